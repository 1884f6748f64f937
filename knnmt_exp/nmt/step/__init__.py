"""Lean incremental decoders: one token a step, on weights borrowed from the network."""
