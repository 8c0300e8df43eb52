"""Graphs and trees for the tests to draw from."""

import numpy as np
from hypothesis import strategies as st
from scipy import sparse

seeds = st.integers(0, 2**32 - 1)


@st.composite
def draw_matrices(draw, most=8, least=2, symmetric=None, loops=True, ties=True):
    """Draw a dense adjacency matrix of `least` to `most` vertices, with at least one edge.

    `loops` allows self-loops, and `ties` allows equal weights.
    """
    n, rng = draw(st.integers(least, most)), np.random.default_rng(draw(seeds))
    W = rng.integers(1, 4, (n, n)).astype(float) if ties else rng.uniform(0.2, 3, (n, n))
    W *= rng.random((n, n)) < draw(st.sampled_from([0.15, 0.3, 0.6]))
    W[0, 1] = W[0, 1] or 1.0
    if not (loops and draw(st.booleans())):
        np.fill_diagonal(W, 0)
    return W + W.T if (draw(st.booleans()) if symmetric is None else symmetric) else W


def make_random_parents(n, rng):
    """Return the parent list of a random tree over `n` leaves, which may have unary nodes."""
    parent, roots = [-1] * n, list(range(n))
    while len(roots) > 1:
        rng.shuffle(roots)
        for _ in range(rng.integers(1, min(len(roots), 4) + 1)):
            parent[roots.pop()] = len(parent)
        roots.append(len(parent))
        parent.append(-1)
    return parent


@st.composite
def draw_matrices_with_trees(draw, **options):
    W = draw(draw_matrices(**options))
    return W, make_random_parents(len(W), np.random.default_rng(draw(seeds)))


def make_planted_graph(count, size, degree, seed=0, mixing=0.2):
    """Return a directed graph with `count` planted groups of `size`, and each vertex's group."""
    rng, n = np.random.default_rng(seed), count * size
    u = rng.integers(n, size=n * degree)
    inside = u // size * size + rng.integers(size, size=len(u))
    v = np.where(rng.random(len(u)) < mixing, rng.integers(n, size=len(u)), inside)
    return sparse.coo_array((np.ones(len(u)), (u, v)), (n, n)).tocsr(), np.arange(n) // size


def group_by_label(labels):
    return {frozenset(np.flatnonzero(np.asarray(labels) == label)) for label in set(labels)}
