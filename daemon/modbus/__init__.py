"""A Modbus TCP server for a PLC. To the daemon it is an ordinary client."""
