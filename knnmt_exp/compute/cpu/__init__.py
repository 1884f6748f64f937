"""What kernels for a CPU are made of: numba, explicit vectors, and 8-bit products."""
