"""Ways to share a token's probability between the model and the neighbours."""
