"""Revised keys (Cao et al. 2023): mine key-query pairs, then move the keys offline."""
