"""Kernels that solve a walk one strong component at a time, in topological order.

The unknown `x[v]` is the flow on each edge from `v` per unit of weight. A component that the walk
enters and leaves is closed into a chain by one more state, the outside, which is numbered last.
"""

from typing import NamedTuple

import numpy as np

from structent.core.arrays import FloatArray, IndexArray, IntArray, SparseRows
from structent.core.jit import inline_kernel, kernel, prefetch, prefetch_row, to_int64
from structent.walk.components import Components
from structent.walk.solvers.dense import solve_dense

# Within each block of this many vertices, a larger component is sorted by row length.
SORT_BLOCK_SIZE = 1024
_MAX_SORTED_LENGTH = 255


class System(NamedTuple):
    """The equations `x[v] * (inside[v] + leak[v]) == entry_weight[v] + Σ W[u, v] * x[u]`, u ≠ v."""

    arrivals: SparseRows  # the transpose of W
    components: Components
    inside: FloatArray  # the weight to other vertices of the same component
    leak: FloatArray  # the weight that leaves the component, by edges or exits
    entry_weight: FloatArray
    x: FloatArray  # the solution; 0 in components that are not yet solved
    position: IndexArray  # each vertex's index in `components.order`, once its component is reached


class ComponentArrays(NamedTuple):
    """One component's chain, indexed by position within the component."""

    arrivals: SparseRows
    exit_rate: FloatArray
    leak: FloatArray
    inflow: FloatArray  # from other components and from re-entry


@inline_kernel
def _sum_inflow(system: System, v: np.uint32) -> float:
    """Return the flow into `v` from re-entry and from the components that are solved."""
    rows, inflow = system.arrivals, system.entry_weight[v]
    for e in range(np.uint64(rows.start[v]), np.uint64(rows.stop[v])):
        inflow += rows.value[e] * system.x[rows.column[e]]
    return inflow


@inline_kernel
def _solve_dense_component(
    system: System, lo: int, size: int, rates: FloatArray, x: FloatArray
) -> bool:
    """Solve the component at `order[lo:lo + size]`. Returns False if its range is too wide."""
    rows, (label, order, _) = system.arrivals, system.components
    for i in range(size + 1):
        for j in range(size + 1):
            rates[i, j] = 0.0
    inflow, leak = 0.0, 0.0
    for j in range(size):
        v = order[lo + j]
        system.position[v] = lo + j
        rates[size, j], rates[j, size] = _sum_inflow(system, v), system.leak[v]
        inflow += rates[size, j]
        leak += rates[j, size]
    if leak > 0.0 and inflow == 0.0:  # the inflow underflowed
        return True
    for j in range(size):
        v = order[lo + j]
        if leak > 0.0:
            rates[size, j] /= inflow
        for e in range(rows.start[v], rows.stop[v]):
            if label[rows.column[e]] == label[v]:
                rates[to_int64(system.position[rows.column[e]]) - lo, j] = rows.value[e]
    if not solve_dense(rates, size + (leak > 0.0), x):
        return False
    for j in range(size):
        system.x[order[lo + j]] = x[j] * inflow if leak > 0.0 else x[j]
    return True


@kernel
def solve_small_components(
    system: System, starts: IntArray, rates: FloatArray, x: FloatArray
) -> int:
    """Solve the components that begin at the indices `starts` of `order`, one after another.

    Stops at a component that the dense solver cannot solve, and returns the number solved. `rates`
    and `x` are scratch; a component must have fewer vertices than `x` has elements.
    """
    rows, (label, order, sizes) = system.arrivals, system.components
    for index, lo in enumerate(starts):
        if lo + 8 < len(order):
            prefetch(rows.start, order[lo + 8])
            prefetch(rows.stop, order[lo + 8])
            prefetch_row(rows, order[lo + 4])
        v = order[lo]
        size = to_int64(sizes[label[v]])
        if size == 1:
            system.x[v] = _sum_inflow(system, v) / system.leak[v] if system.leak[v] > 0.0 else 1.0
        elif size >= len(x) or not _solve_dense_component(system, lo, size, rates, x):
            return index
    return len(starts)


@kernel
def assign_rounds(
    arrivals: SparseRows,
    components: Components,
    across: FloatArray,
    max_serial_size: int,
    rounds: IndexArray,
) -> None:
    """Write each component's round to `rounds`, which must be zeros.

    A component with more than `max_serial_size` vertices gets an odd round, later than that of any
    component upstream. The others get an even round, no earlier than any upstream. `across` is
    each vertex's in-degree from other components.
    """
    label, order, sizes = components
    for v in order:
        own = label[v]
        parity = 1 if sizes[own] > max_serial_size else 0
        earliest = max(to_int64(rounds[own]), parity)
        if across[v] > 0.0:
            for e in range(np.uint64(arrivals.start[v]), np.uint64(arrivals.stop[v])):
                other = label[arrivals.column[e]]
                if other != own:
                    earliest = max(earliest, (to_int64(rounds[other]) + 1) // 2 * 2 + parity)
        rounds[own] = earliest


@kernel
def number_vertices(
    system: System, lo: int, hi: int, lengths: IntArray, scratch: IndexArray
) -> bool:
    """Set the `position` of the vertices `order[lo:hi]`, and write their row `lengths`.

    Each full block is first sorted by length, so that the processor predicts the loops of a sweep.
    `scratch` has twice `SORT_BLOCK_SIZE` elements. Returns whether any of the vertices has a leak.
    """
    rows, order, has_leak = system.arrivals, system.components.order, False
    block, offsets = scratch[:SORT_BLOCK_SIZE], scratch[SORT_BLOCK_SIZE:]
    for first in range(lo, hi - SORT_BLOCK_SIZE + 1, SORT_BLOCK_SIZE):
        for key in range(_MAX_SORTED_LENGTH + 2):
            offsets[key] = 0
        for i in range(SORT_BLOCK_SIZE):
            v = block[i] = order[first + i]
            lengths[i] = min(rows.stop[v] - rows.start[v], _MAX_SORTED_LENGTH)
        for i in range(SORT_BLOCK_SIZE):
            offsets[lengths[i] + 1] += 1
        for key in range(_MAX_SORTED_LENGTH):
            offsets[key + 1] += offsets[key]
        for i in range(SORT_BLOCK_SIZE):
            order[first + to_int64(offsets[lengths[i]])] = block[i]
            offsets[lengths[i]] += 1
    for i in range(lo, hi):
        v = order[i]
        system.position[v], lengths[i - lo] = i, rows.stop[v] - rows.start[v]
        has_leak |= system.leak[v] > 0.0
    return has_leak


@kernel
def extract_component_rows(
    lo: int, hi: int, system: System, first: int, is_open: bool, out: ComponentArrays
) -> tuple[int, float]:
    """Write states `lo:hi` of the component at `order[first:]`, from offset `start[lo]` of `out`.

    If `is_open`, a row ends with the rate from the outside. Returns the number of entries and the
    smallest rate.
    """
    rows, order, size = system.arrivals, system.components.order[first:], len(out.leak)
    end, min_rate = np.uint64(out.arrivals.start[lo]), np.inf
    for i in range(lo, hi):
        if i + 12 < hi:
            prefetch(rows.start, order[i + 12])
            prefetch(rows.stop, order[i + 12])
            prefetch_row(rows, order[i + 6])
            prefetch(system.leak, order[i + 6])
            prefetch(system.inside, order[i + 6])
            prefetch(system.entry_weight, order[i + 6])
        v = order[i]
        out.arrivals.start[i], inflow = end, system.entry_weight[v]
        for e in range(np.uint64(rows.start[v]), np.uint64(rows.stop[v])):
            u = rows.column[e]
            source = np.uint32(to_int64(system.position[u]) - first)  # wraps around if upstream
            if source >= size:
                inflow += rows.value[e] * system.x[u]
            elif u != v:
                out.arrivals.column[end], out.arrivals.value[end] = source, rows.value[e]
                min_rate = min(min_rate, rows.value[e])
                end += np.uint64(1)
        if is_open and inflow > 0.0:
            out.arrivals.column[end], out.arrivals.value[end] = size, inflow
            min_rate = min(min_rate, inflow)
            end += np.uint64(1)
        out.arrivals.stop[i], out.inflow[i], out.leak[i] = end, inflow, system.leak[v]
        out.exit_rate[i] = system.inside[v] + system.leak[v]
    return to_int64(end) - out.arrivals.start[lo], min_rate
