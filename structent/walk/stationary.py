"""The stationary distribution of an adjusted walk."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from structent.core.arrays import FloatArray, IndexArray, IntArray, allocate_rows
from structent.core.executor import Executor
from structent.core.jit import kernel
from structent.walk.adjust import Digraph, Walk
from structent.walk.blocks import (
    SORT_BLOCK_SIZE,
    ComponentArrays,
    System,
    assign_rounds,
    extract_component_rows,
    number_vertices,
    solve_small_components,
)
from structent.walk.solvers.chain import MIN_RELIABLE_VALUE, Chain
from structent.walk.solvers.elimination import solve_by_elimination
from structent.walk.solvers.iteration import MULTIGRID_ATTEMPTS, SWEEP_ATTEMPTS, solve_iteratively
from structent.walk.solvers.underflow import find_unreliable_states

# Components with at most this many vertices are solved as dense matrices.
MAX_DENSE_VERTICES = 256
# Independent components between these sizes run concurrently, if there are enough of them. Smaller
# ones are not worth a task, and larger ones use all threads themselves.
_MAX_SERIAL_VERTICES, _MAX_CONCURRENT_VERTICES = 64, 20_000
_MIN_CONCURRENT_COMPONENTS = 8
# In a chain with at most this many transitions per state, most states are cheap to eliminate.
_MAX_SPARSE_DEGREE = 3
_UNREACHED = 0xFFFFFFFF


class SteadyState(NamedTuple):
    """A walk's steady state, with one element for each vertex."""

    stationary: FloatArray
    flow_per_weight: FloatArray  # times an outgoing edge's weight, the flow on that edge
    reentry: FloatArray  # the flow that arrives by exit and re-entry


def solve_steady_state(walk: Walk, initial: FloatArray | None, executor: Executor) -> SteadyState:
    """Solve `walk`. Each region's share of π is its share of the edge and exit weights.

    `initial` is an estimate of π to start from, with 0 or NaN where it is unknown, or None.
    """
    graph, n = walk.graph, len(walk.region)
    inside, leak = graph.out_degree.inside, graph.out_degree.across + walk.exit_weight
    total_weight = graph.out_degree.loop + inside + leak
    x, position = np.zeros(n), np.full(n, _UNREACHED, np.uint32)
    system = System(graph.arrivals, graph.components, inside, leak, walk.entry_weight, x, position)
    log_solutions: list[tuple[IndexArray, FloatArray]] = []

    def solve_in_turn(starts: IntArray, max_size: int) -> None:
        """Solve the components that begin at `starts` in `order`, and have up to `max_size`."""
        capacity = min(max_size, MAX_DENSE_VERTICES) + 1
        scratch = np.empty((capacity, capacity)), np.empty(capacity)
        while len(starts := starts[solve_small_components(system, starts, *scratch) :]):
            lo, starts = int(starts[0]), starts[1:]
            hi = lo + int(sizes[label[order[lo]]])
            # Overflow shows as a non-finite iterate, and the solver then falls back on logarithms.
            with np.errstate(all="ignore"):
                log_x = _solve_component(system, lo, hi, total_weight, initial, executor)
            if log_x is not None:
                log_solutions.append((order[lo:hi], log_x))

    label, order, sizes = graph.components
    for starts, batch_sizes, is_parallel in _plan_batches(graph, executor.threads):
        if is_parallel:
            tasks = list(zip(starts[:, None], batch_sizes.tolist(), strict=True))
            executor.map(lambda task: solve_in_turn(*task), tasks)
        else:
            solve_in_turn(starts, int(batch_sizes.max()))
    if log_solutions:
        x = _rescale_regions(x, log_solutions, walk.region, total_weight)

    state = SteadyState(np.empty(n), x, np.empty(n))
    sums = np.zeros((len(sizes), 4))
    weights = total_weight, walk.exit_weight, walk.entry_weight
    _normalize_regions(walk.region, *weights, total_weight.sum(), sums, state)
    return state


def _plan_batches(graph: Digraph, threads: int) -> Iterator[tuple[IntArray, IndexArray, bool]]:
    """Yield batches of components: their starts in `order`, their sizes, and if they are parallel.

    A component depends only on earlier batches and, unless its own is parallel, on earlier
    components of that batch.
    """
    sizes = graph.components.sizes[::-1]
    starts = np.cumsum(sizes, dtype=np.int64) - sizes
    is_medium = (sizes > _MAX_SERIAL_VERTICES) & (sizes <= _MAX_CONCURRENT_VERTICES)
    if threads == 1 or np.count_nonzero(is_medium) < _MIN_CONCURRENT_COMPONENTS:
        yield starts, sizes, False
        return
    rounds = np.zeros(len(sizes), np.uint32)
    across = graph.in_degree.across
    assign_rounds(graph.arrivals, graph.components, across, _MAX_SERIAL_VERTICES, rounds)
    keys = 2 * rounds[::-1] + is_medium
    by_key = np.argsort(keys, kind="stable")
    for batch in np.split(by_key, np.flatnonzero(np.diff(keys[by_key])) + 1):
        yield starts[batch], sizes[batch], bool(is_medium[batch[0]])


def _solve_component(
    system: System,
    lo: int,
    hi: int,
    total_weight: FloatArray,
    initial: FloatArray | None,
    executor: Executor,
) -> FloatArray | None:
    """Write `system.x` for the component `order[lo:hi]`, by the cheapest method that works.

    Returns the logarithm of that solution if it may be outside the range of floats, else None.
    """
    size, members = hi - lo, system.components.order[lo:hi]
    chain, leak = _extract_chain(system, lo, hi, executor)
    is_open = len(chain.exit_rate) > size
    if is_open and chain.exit_rate[size] == 0.0:  # the inflow underflowed
        return None

    if size > MAX_DENSE_VERTICES:
        x = np.ones(size + is_open)
        if initial is not None:
            _apply_estimate(initial[members] / total_weight[members], x[:size])
        if is_open:
            x[size] = np.einsum("i,i", x[:size], leak) / chain.exit_rate[size]
        solved = solve_iteratively(chain, x, SWEEP_ATTEMPTS, executor)
        is_sparse = chain.entry_count <= _MAX_SPARSE_DEGREE * len(x)
        if not solved and not is_sparse and x.min() > MIN_RELIABLE_VALUE:
            solved = solve_iteratively(chain, x, MULTIGRID_ATTEMPTS, executor)
        in_range = x.min() > MIN_RELIABLE_VALUE * x.max()
        if solved and in_range and not find_unreliable_states(chain, x).any():
            system.x[members] = x[:size] / x[size] if is_open else x
            return None

    log_x = solve_by_elimination(chain, executor)
    log_x = log_x[:size] - (log_x[size] if is_open else log_x.max())
    system.x[members] = np.exp(np.minimum(log_x, 705.0))
    return log_x if log_x.max() > 600.0 else None


def _apply_estimate(estimate: FloatArray, x: FloatArray) -> None:
    """Copy the positive finite entries of `estimate` to `x`, and their median to the others."""
    is_known = (estimate > 0.0) & (estimate < np.inf)
    if is_known.all():
        x[:] = estimate
    elif is_known.any():
        x[:] = np.where(is_known, estimate, np.median(estimate[is_known]))


def _extract_chain(
    system: System, lo: int, hi: int, executor: Executor
) -> tuple[Chain, FloatArray]:
    """Return the chain of the component `order[lo:hi]`, and each of its vertices' leak."""
    size = hi - lo
    lengths = np.empty(size, np.int64)

    def number_blocks(_: int, first_block: int, last_block: int) -> bool:
        first, last = first_block * SORT_BLOCK_SIZE, min(last_block * SORT_BLOCK_SIZE, size)
        scratch = np.empty(2 * SORT_BLOCK_SIZE, np.uint32)
        return number_vertices(system, lo + first, lo + last, lengths[first:last], scratch)

    is_open = any(executor.map_ranges(-(-size // SORT_BLOCK_SIZE), 4 * size, number_blocks))
    lengths += 1  # for the rate from the outside
    capacity = int(lengths.sum())
    rows = allocate_rows(size + is_open, capacity + size * is_open)
    rows.start[0] = 0
    np.cumsum(lengths[:-1], out=rows.start[1:size])
    out = ComponentArrays(rows, np.empty(size + is_open), np.empty(size), np.empty(size))
    parts = executor.map_ranges(
        size, capacity, lambda _, i, j: extract_component_rows(i, j, system, lo, is_open, out)
    )
    entry_count, min_rate = sum(part[0] for part in parts), min(part[1] for part in parts)
    if is_open:
        sources = np.flatnonzero(out.leak > 0.0)
        outside = slice(rows.stop[size - 1], rows.stop[size - 1] + len(sources))
        rows.start[size], rows.stop[size] = outside.start, outside.stop
        rows.column[outside], rows.value[outside] = sources, out.leak[sources]
        out.exit_rate[size] = out.inflow.sum()
        entry_count, min_rate = entry_count + len(sources), min(min_rate, rows.value[outside].min())
    return Chain(rows, out.exit_rate, entry_count, min_rate), out.leak


def _rescale_regions(
    x: FloatArray,
    log_solutions: list[tuple[IndexArray, FloatArray]],
    region: IndexArray,
    total_weight: FloatArray,
) -> FloatArray:
    """Return `x`, corrected by `log_solutions`, with `x * total_weight` up to 1 in each region."""
    with np.errstate(divide="ignore"):
        log_x, log_weight = np.log(x * (total_weight > 0.0)), np.log(total_weight)
    for members, values in log_solutions:
        log_x[members] = values
    largest = np.full(len(x), -1e300)
    np.maximum.at(largest, region, log_x + log_weight)
    return np.exp(log_x - largest[region])


@kernel
def _normalize_regions(
    region: IndexArray,
    total_weight: FloatArray,
    exit_weight: FloatArray,
    entry_weight: FloatArray,
    weight_sum: float,
    sums: FloatArray,
    out: SteadyState,
) -> None:
    """Scale `out.flow_per_weight` in each region, and fill the rest of `out` from it.

    `weight_sum` is the sum of `total_weight`. `sums` must be zeros of shape (regions, 4).
    """
    x = out.flow_per_weight
    for v in range(len(x)):
        sums[region[v], 0] += total_weight[v]
        sums[region[v], 1] += total_weight[v] * x[v]
        sums[region[v], 2] += exit_weight[v] * x[v]
        sums[region[v], 3] += entry_weight[v]
    for v in range(len(x)):
        share, mass = sums[region[v], 0] / weight_sum, sums[region[v], 1]
        x[v] = x[v] / mass * share if total_weight[v] > 0.0 else 0.0
        out.stationary[v], out.reentry[v] = x[v] * total_weight[v], 0.0
        if entry_weight[v] > 0.0:
            exit_flow = sums[region[v], 2] / mass * share
            out.reentry[v] = exit_flow * (entry_weight[v] / sums[region[v], 3])
