"""Stores over HTTP, in the protocols that translation tools speak."""
