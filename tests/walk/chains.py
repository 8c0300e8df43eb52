"""Directed graphs whose stationary distribution is hard to compute."""

import networkx as nx
import numpy as np
from scipy import sparse
from scipy.linalg import block_diag

from structent.core.arrays import list_entries
from tests.strategies import make_planted_graph


def convert_to_dense(rows):
    row, column, value = list_entries(rows)
    return sparse.coo_array((value, (row, column)), (len(rows.start),) * 2).toarray()


def make_lattice(*sides):
    return nx.to_scipy_sparse_array(nx.grid_graph(sides), dtype=float)


def draw_normal(n, scale=1.0):
    return np.random.default_rng(0).normal(0, scale, n)


def make_reversible_graph(base, potential):
    """Return a directed graph on the symmetric `base`, and its π, which grows with `potential`."""
    base = sparse.coo_array(base)
    weight = base.data * np.exp((potential[base.col] - potential[base.row]) / 2)
    W = sparse.csr_array((weight, (base.row, base.col)))
    pi = np.exp(potential - potential.max()) * W.sum(axis=1)
    return W, pi / pi.sum()


def make_bridged_expanders(bridge_weight, size=1500, noise=1.0, offset=2.0):
    """Two expanders joined by one edge. The potential of the second is higher by `offset`."""
    half = make_planted_graph(1, size, 5)[0]
    half = half + half.T + sparse.diags_array([np.ones(size - 1)] * 2, offsets=[1, -1])
    bridge = sparse.coo_array(([bridge_weight] * 2, ([0, size], [size, 0])), (2 * size,) * 2)
    potential = draw_normal(2 * size, noise) + offset * (np.arange(2 * size) >= size)
    return make_reversible_graph(sparse.block_diag([half, half]) + bridge, potential)


def join_in_ring(parts, draw_weight, generator, max_extra_links=0):
    """Join dense `parts` in a directed ring, with edge weights from `draw_weight()`."""
    W, offsets, count = block_diag(*parts), np.cumsum([0, *map(len, parts)]), len(parts)
    for a in range(count):
        extra = generator.integers(count, size=generator.integers(max_extra_links + 1))
        for b in (a + 1) % count, *extra:
            u, v = generator.integers(offsets[[a, b]], offsets[[a + 1, b + 1]])
            W[u, v] += draw_weight()
    return W


def make_weakly_coupled_groups(seed):
    """Two to four random groups with log-normal weights, in a ring of edges of 1e-4 to 1e-9."""
    generator, parts = np.random.default_rng(seed), []
    sigma, density = generator.choice([1, 2, 4]), generator.choice([0.04, 0.1, 0.3])
    for size in generator.integers(70, 130, generator.integers(2, 5)):
        pattern = (generator.random((size, size)) < density) | np.roll(
            np.eye(size, dtype=bool), 1, 1
        )
        parts.append(pattern * generator.lognormal(0, sigma, pattern.shape))
    return join_in_ring(parts, lambda: 10 ** -generator.uniform(4, 9), generator)


def make_multiscale_ring(seed):
    """Small planes, paths and cliques in a ring, with one-way links of 1 down to 1e-16."""
    generator, parts = np.random.default_rng(seed), []
    for side in generator.integers(2, 9, 35).tolist():
        shapes = make_lattice(side, side).toarray(), make_lattice(3 * side).toarray()
        part = (*shapes, 1 - np.eye(side))[generator.integers(3)]
        parts.append(part * generator.lognormal(0, generator.choice([0.1, 1, 3]), part.shape))
    return join_in_ring(
        parts, lambda: 10 ** -generator.uniform(0, generator.choice([2, 8, 16])), generator, 1
    )


def make_irregular_groups(seed):
    """Random, geometric and circulant groups in a ring, with weights over many magnitudes."""
    generator, parts = np.random.default_rng(seed), []
    for size in generator.integers(30, 200, generator.integers(2, 7)):
        kind, ring = generator.integers(3), np.roll(np.eye(size, dtype=bool), 1, 1)
        if kind == 0:
            pattern = generator.random((size, size)) < generator.choice([2, 5, 20]) / size
        elif kind == 1:
            points = generator.normal(size=(size, 2))
            distance = ((points[:, None] - points) ** 2).sum(axis=2)
            pattern = distance <= np.sort(distance)[:, [5]]
        else:
            pattern = ring.T | np.roll(ring, generator.integers(2, 12), 1)
        weight = generator.lognormal(0, generator.choice([0, 1, 3, 8]), pattern.shape)
        parts.append((pattern | ring) * weight * 10 ** generator.uniform(-3, 3))
    W = join_in_ring(
        parts, lambda: 10 ** -generator.uniform(0, generator.choice([4, 12, 40])), generator, 2
    )
    if generator.random() < 0.3:
        W += (generator.random(W.shape) < 0.01) * 10 ** -generator.uniform(8, 25)
    return W


def _make_lattice_case(sides, compute_potential):
    return lambda: make_reversible_graph(
        make_lattice(*sides), compute_potential(np.arange(np.prod(sides)))
    )


#: Functions that return a graph and its exact π.
SLOW_CHAINS = {
    "short steep path": _make_lattice_case([60], lambda v: 30.0 * v),
    "drift over 1,500 orders of magnitude": _make_lattice_case([5000], lambda v: 0.7 * v),
    "path with two wells": _make_lattice_case([5000], lambda v: 0.7 * abs(v - 2499.2)),
    "plane": _make_lattice_case([70, 70], lambda v: draw_normal(len(v))),
    "rough plane": _make_lattice_case([60, 60], lambda v: draw_normal(len(v), 5)),
    "plane with a drift": _make_lattice_case([70, 70], lambda v: 1.5 * (v % 70)),
    "plane with two wells": _make_lattice_case([60, 60], lambda v: abs(v % 60 - 29.2)),
    "steep plane": _make_lattice_case([300, 30], lambda v: 3.0 * (v % 300)),
    "strip with two wells": _make_lattice_case([5, 900], lambda v: 4 * abs(v // 5 - 449.2)),
    "cube": _make_lattice_case([15, 15, 15], lambda v: draw_normal(len(v))),
    "expanders with a bridge": lambda: make_bridged_expanders(1.0),
    "expanders with a weak bridge": lambda: make_bridged_expanders(1e-13),
    # The initial vector is wrong by only 1e-4, and the bridge is an ordinary edge.
    "large, nearly symmetric expanders": lambda: make_bridged_expanders(0.05, 20_000, 0.0, 1e-4),
}
