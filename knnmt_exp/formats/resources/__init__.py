"""Files that hold one language as keys and values."""
