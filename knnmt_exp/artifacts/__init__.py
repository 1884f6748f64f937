"""The cache that builds each artefact once. Knows nothing of translation."""
