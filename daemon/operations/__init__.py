"""What the command line and the worker both do. No click and no sockets."""
