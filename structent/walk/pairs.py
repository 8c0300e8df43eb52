"""Symmetric matrices of the weight or flow between each pair of vertices, in both directions."""

from typing import NamedTuple

import numpy as np

from structent.core.arrays import FloatArray, SparseRows, allocate_rows
from structent.core.executor import Executor
from structent.core.jit import inline_kernel, kernel, mask_value, prefetch, to_int64
from structent.core.sparse import transpose_rows
from structent.graph.adjacency import Adjacency

# Smaller pair values are dropped, so that no kernel meets a zero or a subnormal number.
MIN_PAIR_VALUE = 1e-290
# Smaller weights, relative to the largest, are raised to this, so that their inverses are finite.
MIN_RELATIVE_WEIGHT = 1e-290


class PairWeights(NamedTuple):
    """A matrix A as A + Aᵀ without its diagonal, and the sums of A, which include the diagonal."""

    rows: SparseRows  # columns increase within a row; there may be gaps between rows
    entry_count: int
    out_degree: FloatArray
    in_degree: FloatArray
    loop_weight: FloatArray  # the diagonal of A


def compute_pair_weights(graph: Adjacency, executor: Executor) -> PairWeights:
    """Return the pair weights of `graph`, in units of its largest weight."""
    if graph.symmetric:
        pairs = copy_symmetric_rows(graph, executor)
        scale_rows(pairs.rows, 2.0, executor)
        return pairs
    rows = normalize_weights(graph.rows, graph.max_weight, executor)
    return sum_directions(rows, transpose_rows(rows, executor), np.ones(len(rows.start)), executor)


def normalize_weights(rows: SparseRows, max_weight: float, executor: Executor) -> SparseRows:
    """Return `rows`, which has no gaps, divided by `max_weight`. It may share the arrays."""
    size = len(rows.value)
    if max_weight == 1.0:
        minima = executor.map_ranges(size, size // 4, lambda _, lo, hi: rows.value[lo:hi].min())
        if min(minima) >= MIN_RELATIVE_WEIGHT:
            return rows
    value = np.empty_like(rows.value)

    def normalize_slice(_: int, lo: int, hi: int) -> None:
        np.divide(rows.value[lo:hi], max_weight, out=value[lo:hi])
        np.maximum(value[lo:hi], MIN_RELATIVE_WEIGHT, out=value[lo:hi])

    executor.map_ranges(size, size // 4, normalize_slice)
    return rows._replace(value=value)


def copy_symmetric_rows(graph: Adjacency, executor: Executor) -> PairWeights:
    """Return the pair weights of a symmetric `graph` over its largest weight, `rows` halved."""
    n, size = len(graph.vertices), len(graph.rows.value)
    out = allocate_rows(n, size), np.empty(n), np.zeros(n)
    counts = executor.map_ranges(
        n, size, lambda _, lo, hi: _copy_rows(lo, hi, graph.rows, graph.max_weight, *out)
    )
    rows, degree, loop = out
    return PairWeights(rows, sum(counts), degree, degree, loop)


def scale_rows(rows: SparseRows, factor: float, executor: Executor) -> None:
    """Multiply the values of `rows` by `factor`, in place."""
    executor.map_ranges(
        len(rows.start), len(rows.value), lambda _, lo, hi: _scale_values(lo, hi, rows, factor)
    )


def sum_directions(
    rows: SparseRows, arrivals: SparseRows, scale: FloatArray, executor: Executor
) -> PairWeights:
    """Return the pair weights of `diag(scale) @ rows`. `arrivals` is the transpose of `rows`."""
    n, capacity = len(scale), 2 * len(rows.value)
    out = PairWeights(allocate_rows(n, capacity), 0, np.empty(n), np.empty(n), np.zeros(n))
    counts = executor.map_ranges(
        n, capacity, lambda _, lo, hi: _merge_rows(lo, hi, rows, arrivals, scale, out)
    )
    return out._replace(entry_count=sum(counts))


@kernel
def _copy_rows(
    lo: int,
    hi: int,
    rows: SparseRows,
    max_weight: float,
    out: SparseRows,
    degree: FloatArray,
    loop: FloatArray,
) -> int:
    """Copy rows `lo:hi` over `max_weight`, the diagonal to `loop`. Returns the entry count."""
    first = rows.start[lo] if lo < hi else 0
    end = np.uint64(first)
    for u in range(lo, hi):
        out.start[u], total = end, 0.0
        for e in range(np.uint64(rows.start[u]), np.uint64(rows.stop[u])):
            v, value = rows.column[e], rows.value[e] / max_weight
            total += value
            if v == u:
                loop[u] = value
            elif value > MIN_PAIR_VALUE:
                out.column[end], out.value[end] = v, value
                end += np.uint64(1)
        out.stop[u], degree[u] = end, total
    return to_int64(end) - first


@kernel
def _scale_values(lo: int, hi: int, rows: SparseRows, factor: float) -> None:
    """Multiply rows `lo:hi` by `factor`, one gapless run of rows at a time."""
    first = rows.start[lo]
    for u in range(lo, hi):
        if u + 1 == hi or rows.start[u + 1] != rows.stop[u]:
            for e in range(np.uint64(first), np.uint64(rows.stop[u])):
                rows.value[e] *= factor
            first = rows.start[min(u + 1, hi - 1)]


@inline_kernel
def _append_pair(out: PairWeights, end: np.uint64, u: int, v: np.uint32, value: float) -> np.uint64:
    """Write the pair (`u`, `v`) at index `end`, unless it is a loop. Returns the next index."""
    if v == u:
        out.loop_weight[u] = 0.5 * value
    elif value > MIN_PAIR_VALUE:
        out.rows.column[end], out.rows.value[end] = v, value
        return end + np.uint64(1)
    return end


@kernel
def _merge_rows(
    lo: int, hi: int, rows: SparseRows, arrivals: SparseRows, scale: FloatArray, out: PairWeights
) -> int:
    """Merge rows `lo:hi` of `rows` and `arrivals` into `out`. Returns the entry count."""
    first = rows.start[lo] + arrivals.start[lo]
    end, last = np.uint64(first), np.uint64(len(rows.value) - 1)
    for u in range(lo, hi):
        out.rows.start[u], own_scale, outflow, inflow = end, scale[u], 0.0, 0.0
        i, j = np.uint64(rows.start[u]), np.uint64(arrivals.start[u])
        i_stop, j_stop = np.uint64(rows.stop[u]), np.uint64(arrivals.stop[u])
        while (i < i_stop) & (j < j_stop):
            # Which row has the next column is unpredictable, so this does not branch on it.
            target, source = rows.column[i], arrivals.column[j]
            prefetch(scale, arrivals.column[min(j + np.uint64(24), last)])
            leaving = mask_value(own_scale * rows.value[i], target <= source)
            arriving = mask_value(scale[source] * arrivals.value[j], source <= target)
            i += np.uint64(target <= source)
            j += np.uint64(source <= target)
            outflow += leaving
            inflow += arriving
            end = _append_pair(out, end, u, min(target, source), leaving + arriving)
        for e in range(i, i_stop):
            leaving = own_scale * rows.value[e]
            outflow += leaving
            end = _append_pair(out, end, u, rows.column[e], leaving)
        for e in range(j, j_stop):
            prefetch(scale, arrivals.column[min(e + np.uint64(24), last)])
            arriving = scale[arrivals.column[e]] * arrivals.value[e]
            inflow += arriving
            end = _append_pair(out, end, u, arrivals.column[e], arriving)
        out.rows.stop[u], out.out_degree[u], out.in_degree[u] = end, outflow, inflow
    return to_int64(end) - first
