"""Devices, threads and the few kernels that the hot loops share."""
