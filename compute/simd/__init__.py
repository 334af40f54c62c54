"""What kernels are made of: their decorators, vector lanes and small solves."""
