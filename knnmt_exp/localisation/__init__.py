"""Translating people's own files with their own memory, and showing why."""
