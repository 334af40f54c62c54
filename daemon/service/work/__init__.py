"""What the daemon does when it is asked to: runs, teaching, and moving the rig."""
