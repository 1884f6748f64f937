"""Changes that are made to a store once, offline: revisers and compression."""
