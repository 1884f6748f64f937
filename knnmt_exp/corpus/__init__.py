"""Parallel text, from files to token ids."""
