"""Nearest-neighbour graphs of points (Algorithm 1)."""
