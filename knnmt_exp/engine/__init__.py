"""Translation for people: exact matches, protected text, checks and corrections."""
