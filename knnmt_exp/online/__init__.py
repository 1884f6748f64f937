"""Learning from post-edits, one sentence at a time."""
