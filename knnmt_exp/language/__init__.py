"""What differs from one language to the next: codes, scripts, punctuation, plurals and numbers."""
