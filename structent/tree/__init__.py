"""Encoding trees: validation, measurement, annotation, queries and storage."""
