"""Datastores, and the indexes that search them."""
