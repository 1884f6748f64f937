"""Beam search, and translation with or without retrieval."""
