"""How bytes and time reach the drivers."""
