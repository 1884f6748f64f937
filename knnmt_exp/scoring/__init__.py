"""Scores for translations and for retrieval."""
