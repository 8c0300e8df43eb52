"""Shared infrastructure: array types, kernel compilation and threads."""
