"""Conversion of graph objects and tables to a validated adjacency matrix."""
