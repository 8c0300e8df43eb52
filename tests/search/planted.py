"""Random graphs with known groups."""

import numpy as np
from scipy import sparse


def sample_graph(probability, seed=0, directed=False):
    """Return a simple graph with independent edges, given an n × n matrix of probabilities."""
    edges = np.random.default_rng(seed).random(probability.shape) < probability
    np.fill_diagonal(edges, False)
    edges = edges if directed else np.triu(edges) | np.triu(edges).T
    return sparse.csr_array(edges.astype(float))


def sample_blocks(sizes, inside, outside, **options):
    """Return a block model with edge probabilities `inside` and `outside`, and its groups."""
    groups = np.repeat(np.arange(len(sizes)), sizes)
    return sample_graph(np.where(groups[:, None] == groups, inside, outside), **options), groups


def apply_weights(W, draw_weights):
    """Return the undirected graph `W` with the weights `draw_weights(source, target)`."""
    upper = sparse.triu(W).tocoo()
    upper.data = np.asarray(draw_weights(upper.row, upper.col), float)
    return (upper + upper.T).tocsr()
