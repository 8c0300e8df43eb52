"""Solvers for the stationary distribution of one irreducible Markov chain."""
