"""The random walk on a graph: its adjustment, stationary distribution and edge flows."""
