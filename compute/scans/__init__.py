"""Scans, the forms that kernels take them in, and their registration."""
