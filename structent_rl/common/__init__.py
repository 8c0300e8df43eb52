"""Base classes and helpers that all methods share."""
