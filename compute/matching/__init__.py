"""Shortlists and pose searches. They return poses, never beliefs."""
