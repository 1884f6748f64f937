"""The translation memory: pairs, a row of columns for each target token, and their search."""
