"""The running daemon: its threads, state machine and work."""
