"""Poses, shapes, neighbours and ray casting."""
