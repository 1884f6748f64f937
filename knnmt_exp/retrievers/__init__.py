"""Ways to find the neighbours of a decoder state."""
