"""Nearest-neighbour machine translation experiments. The stages are in `knnmt_exp.pipeline`."""
