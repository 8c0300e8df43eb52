"""The three adjustments that give a graph a walk with a unique stationary distribution."""

from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from structent.core.arrays import FloatArray, IndexArray, SparseRows, sum_by_group, view_rows
from structent.core.executor import Executor
from structent.core.jit import inline_kernel, kernel
from structent.core.sparse import transpose_rows
from structent.graph.adjacency import view_as_csr
from structent.walk.components import (
    Components,
    Degrees,
    find_strong_components,
    label_weak_components,
    match_sinks,
    split_degrees,
)

JUMP_PROBABILITY = 0.15
# The weight of an edge that "minimal" adds, relative to the smallest weight.
ADDED_WEIGHT = 1e-6


class Digraph(NamedTuple):
    """A weighted directed graph, with its strong components and its degrees."""

    rows: SparseRows
    arrivals: SparseRows  # the transpose of `rows`
    components: Components
    out_degree: Degrees
    in_degree: Degrees


class Walk(NamedTuple):
    """A walk that leaves each vertex by an edge of `graph` or by an exit, in proportion to weight.

    After an exit it re-enters at a vertex of the same `region`, in proportion to `entry_weight`.
    """

    graph: Digraph
    exit_weight: FloatArray
    entry_weight: FloatArray
    region: IndexArray  # below the number of strong components
    added_weight: float = 0.0  # the weight of the edges that the adjustment added to `graph`


def analyze_digraph(rows: SparseRows, executor: Executor) -> Digraph:
    """Transpose the adjacency matrix `rows`, and find its strong components and degrees."""
    jobs: list[Any] = [lambda: find_strong_components(rows), lambda: transpose_rows(rows, executor)]
    parts = executor.map_ranges(2, len(rows.value), lambda _, lo, hi: [f() for f in jobs[lo:hi]])
    components, arrivals = (result for part in parts for result in part)
    out_degree = split_degrees(rows, components.label, executor)
    in_degree = split_degrees(arrivals, components.label, executor)
    return Digraph(rows, arrivals, components, out_degree, in_degree)


def adjust_by_balance(graph: Digraph, executor: Executor) -> Walk:
    """Give each strong component the exits or entries that equalise its inflow and outflow."""
    label, count = graph.components.label, len(graph.components.sizes)
    exit_weight, entry_weight = np.zeros(len(label)), np.zeros(len(label))
    if count == 1:
        return Walk(graph, exit_weight, entry_weight, label)
    degrees = graph.out_degree, graph.in_degree
    _distribute_imbalance(label, *degrees, np.zeros((count, 3)), exit_weight, entry_weight)
    region = label_weak_components(graph.rows, graph.components, graph.out_degree)
    return Walk(graph, exit_weight, entry_weight, region)


def adjust_by_teleport(graph: Digraph, executor: Executor) -> Walk:
    """Jump to a random non-isolated vertex with `JUMP_PROBABILITY`, and from every dead end."""
    out_degree = _sum_degree_parts(graph.out_degree)
    has_edges = (out_degree + _sum_degree_parts(graph.in_degree) > 0).astype(np.float64)
    jump_weight = out_degree * (JUMP_PROBABILITY / (1 - JUMP_PROBABILITY))
    exit_weight = np.where(out_degree > 0, jump_weight, has_edges)
    return Walk(graph, exit_weight, has_edges, np.zeros(len(has_edges), np.uint32))


def adjust_by_minimal_edges(graph: Digraph, executor: Executor) -> Walk:
    """Add the fewest low-weight edges that strongly connect the non-isolated vertices."""
    rows, _, (label, _, sizes), out_degree, in_degree = graph
    n, count = len(label), len(sizes)
    degree = _sum_degree_parts(out_degree) + _sum_degree_parts(in_degree)
    has_edges = sum_by_group(label, degree, count) > 0
    if has_edges.sum() <= 1:
        return adjust_by_balance(graph, executor)
    representative = np.full(count, n)
    np.minimum.at(representative, label, np.arange(n))
    is_source = has_edges & (sum_by_group(label, in_degree.across, count) == 0)
    is_unmatched_sink = has_edges & (sum_by_group(label, out_degree.across, count) == 0)
    sources = np.sort(representative[is_source])
    match = np.empty(len(sources), np.int64)
    scratch = np.full(n, -1), np.empty(n, np.uint32)
    match_sinks(rows, sources, label, is_unmatched_sink, match, *scratch)

    # The matched pairs form a cycle. The others are paired, and any that remain join the cycle.
    cycle_sources, cycle_sinks = sources[match >= 0], representative[match[match >= 0]]
    other_sources, other_sinks = sources[match < 0], np.sort(representative[is_unmatched_sink])
    pair_count = max(len(other_sources), len(other_sinks))
    padding_sinks = np.resize(cycle_sinks, pair_count - len(other_sinks))
    padding_sources = np.resize(cycle_sources, pair_count - len(other_sources))
    tails = np.concatenate([cycle_sinks, other_sinks, padding_sinks], dtype=np.int32)
    heads = np.concatenate(
        [np.roll(cycle_sources, -1), other_sources, padding_sources], dtype=np.int32
    )
    weight = ADDED_WEIGHT * float(rows.value.min())
    added = sparse.coo_array((np.full(len(tails), weight), (tails, heads)), (n, n))
    connected = analyze_digraph(view_rows(view_as_csr(rows) + added.tocsr()), executor)
    return adjust_by_balance(connected, executor)._replace(added_weight=weight)


ADJUSTMENTS = {
    "balance": adjust_by_balance,
    "minimal": adjust_by_minimal_edges,
    "teleport": adjust_by_teleport,
}


def _sum_degree_parts(degrees: Degrees) -> FloatArray:
    return degrees.loop + degrees.inside + degrees.across


@inline_kernel
def _compute_shares(
    v: int, net: float, out_degree: Degrees, in_degree: Degrees
) -> tuple[float, float]:
    """Return the imbalance of `v` in the direction of `net`: on all edges, and on those across."""
    across = in_degree.across[v] - out_degree.across[v]
    inside = in_degree.inside[v] - out_degree.inside[v]
    if abs(inside) < 1e-13 * in_degree.inside[v]:  # rounding error
        inside = 0.0
    return max(np.sign(net) * (inside + across), 0.0), max(np.sign(net) * across, 0.0)


@kernel
def _distribute_imbalance(
    label: IndexArray,
    out_degree: Degrees,
    in_degree: Degrees,
    sums: FloatArray,
    exit_weight: FloatArray,
    entry_weight: FloatArray,
) -> None:
    """Share each component's net incoming weight among its vertices, as exits or entries.

    `sums` must be zeros of shape (components, 3), for the net weight and both kinds of share.
    """
    for v in range(len(label)):
        sums[label[v], 0] += in_degree.across[v] - out_degree.across[v]
    for v in range(len(label)):
        share, across_share = _compute_shares(v, sums[label[v], 0], out_degree, in_degree)
        sums[label[v], 1] += share
        sums[label[v], 2] += across_share
    for v in range(len(label)):
        net, total, across_total = sums[label[v], 0], sums[label[v], 1], sums[label[v], 2]
        share, across_share = _compute_shares(v, net, out_degree, in_degree)
        if total == 0.0:  # rounding hid every share, but the edges across must have one
            share, total = across_share, across_total
        amount = net * (share / total) if total > 0.0 else 0.0
        exit_weight[v], entry_weight[v] = max(amount, 0.0), max(-amount, 0.0)
