"""What the library holds of each object, and its arrays on disk."""
