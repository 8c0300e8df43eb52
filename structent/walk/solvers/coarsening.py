"""Aggregate a chain's states into the states of a smaller chain."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from structent.core.arrays import FloatArray, IndexArray, IntArray, SparseRows, allocate_rows
from structent.core.executor import Executor
from structent.core.grouping import sort_rows_by_group
from structent.core.jit import kernel, prefetch, prefetch_row, to_int64
from structent.walk.solvers.chain import MIN_VALUE

# An arriving flow is strong if it is at least this share of the largest that the state receives.
STRENGTH_THRESHOLD = 0.5
# With fewer entries than this for each state, an aggregate reaches two steps from its root.
_LOW_DEGREE = 6
_UNASSIGNED = 255


class Restriction(NamedTuple):
    """For each aggregate, the range `start:stop` of the transitions that enter it from others."""

    start: IntArray
    stop: IntArray
    entry: IndexArray  # the transition's index in the fine chain
    source: IndexArray  # the fine state that it leaves
    rate: FloatArray
    slot: IndexArray  # its index within the aggregate's row of the coarse chain


class CoarseLevel(NamedTuple):
    """A coarse chain, and the map to it from the next finer one."""

    group: IndexArray  # the aggregate of each fine state
    restriction: Restriction
    flows: SparseRows  # row `g` holds the flow from each other aggregate to `g`; no gaps


def coarsen_chain(
    arrivals: SparseRows, entry_count: int, x: FloatArray, executor: Executor
) -> CoarseLevel:
    """Aggregate the states of `arrivals` along the strong flows under the vector `x`."""
    n = len(x)
    group, members = np.empty(n, np.uint32), np.empty(n, np.uint32)
    max_depth = 2 if entry_count < _LOW_DEGREE * n else 1
    depth, sizes = np.full(n, _UNASSIGNED, np.uint8), np.zeros(n, np.uint32)
    count = assign_aggregates(
        arrivals, x, STRENGTH_THRESHOLD, max_depth, depth, members, sizes, group
    )
    member_offsets, entry_offsets = np.zeros(count + 2, np.int64), np.zeros(count + 2, np.int64)
    sort_rows_by_group(group, arrivals, member_offsets, entry_offsets, members)

    capacity = entry_count + count  # the kernel writes one entry past each slice's last
    flows = allocate_rows(count, capacity)
    restriction = Restriction(
        np.empty(count, np.int64),
        np.empty(count, np.int64),
        np.empty(capacity, np.uint32),
        np.empty(capacity, np.uint32),
        np.empty(capacity),
        np.empty(capacity, np.uint32),
    )

    def aggregate_slice(_: int, lo: int, hi: int) -> slice:
        offset, latest = int(entry_offsets[lo]) + lo, np.full(count, -1, np.int64)
        inputs = arrivals, x, group, member_offsets, members
        return slice(offset, _aggregate_rows(lo, hi, *inputs, offset, latest, restriction, flows))

    parts = executor.map_ranges(count, entry_count, aggregate_slice)
    offsets = np.concatenate([[0], np.cumsum(flows.stop - flows.start)])
    column = np.concatenate([flows.column[part] for part in parts])
    value = np.concatenate([flows.value[part] for part in parts])
    return CoarseLevel(group, restriction, SparseRows(offsets[:-1], offsets[1:], column, value))


@kernel
def assign_aggregates(
    arrivals: SparseRows,
    x: FloatArray,
    threshold: float,
    max_depth: int,
    depth: NDArray[np.uint8],
    strongest_source: IndexArray,
    sizes: IndexArray,
    group: IndexArray,
) -> int:
    """Write each state's aggregate to `group`, and return the number of aggregates.

    From the last state to the first, each joins the aggregate of its strongest source that is fewer
    than `max_depth` steps from a root, if that flow is at least `threshold` times its largest.
    Otherwise it becomes a root. A root that stays alone then joins its strongest source. So a state
    joins only one that determines much of its value, and no aggregate spans a weak link.

    `depth` must be filled with 255 and `sizes` with 0. `strongest_source` is scratch.
    """
    count = 0
    for v in range(len(group) - 1, -1, -1):
        max_flow, max_eligible_flow, source, parent = -1.0, -1.0, np.uint32(v), np.uint32(v)
        for e in range(np.uint64(arrivals.start[v]), np.uint64(arrivals.stop[v])):
            u = arrivals.column[e]
            flow = arrivals.value[e] * x[u]
            source = u if flow > max_flow else source
            max_flow = max(max_flow, flow)
            flow -= 1e300 * (depth[u] >= max_depth)
            parent = u if flow > max_eligible_flow else parent
            max_eligible_flow = max(max_eligible_flow, flow)
        if max_eligible_flow >= threshold * max_flow:
            group[v], depth[v] = group[parent], depth[parent] + 1
        else:
            group[v], depth[v], count = count, 0, count + 1
        strongest_source[v] = source
        sizes[group[v]] += 1
    for v in range(len(group)):
        if sizes[group[v]] == 1:
            sizes[group[v]] = 0
            group[v] = group[strongest_source[v]]
            sizes[group[v]] += 1
    nonempty_count = 0
    for g in range(count - 1, -1, -1):  # `sizes` becomes the final numbers, in the roots' order
        sizes[g], nonempty_count = nonempty_count, nonempty_count + (sizes[g] > 0)
    for v in range(len(group)):
        group[v] = sizes[group[v]]
    return nonempty_count


@kernel
def _aggregate_rows(
    lo: int,
    hi: int,
    arrivals: SparseRows,
    x: FloatArray,
    group: IndexArray,
    member_offsets: IntArray,
    members: IndexArray,
    offset: int,
    latest: IntArray,
    restriction: Restriction,
    flows: SparseRows,
) -> int:
    """Write rows `lo:hi` of `restriction` and `flows` from `offset`. Returns the end of `flows`.

    `latest`, filled with -1, is scratch for the index of each aggregate's latest entry in `flows`.
    The inner loop has no branch: a transition within the aggregate is written, then overwritten.
    """
    end, crossing_end = offset, np.uint64(offset)
    for g in range(lo, hi):
        row_start = flows.start[g] = end
        restriction.start[g] = crossing_end
        for i in range(member_offsets[g], member_offsets[g + 1]):
            if i + 8 < len(members):
                prefetch(arrivals.start, members[i + 8])
                prefetch(arrivals.stop, members[i + 8])
                prefetch_row(arrivals, members[i + 4])
            v = members[i]
            for e in range(np.uint64(arrivals.start[v]), np.uint64(arrivals.stop[v])):
                source = group[arrivals.column[e]]
                is_new = to_int64(latest[source] < row_start)
                latest[source] += (end - latest[source]) * is_new
                flows.column[np.uint64(end)] = source
                restriction.entry[crossing_end] = e
                restriction.source[crossing_end] = arrivals.column[e]
                restriction.rate[crossing_end] = arrivals.value[e]
                restriction.slot[crossing_end] = latest[source] - row_start
                end += is_new & to_int64(source != g)
                crossing_end += np.uint64(source != g)
        latest[g] = -1
        flows.stop[g], restriction.stop[g] = end, crossing_end
        for e in range(np.uint64(row_start), np.uint64(end)):
            flows.value[e] = MIN_VALUE
        for k in range(np.uint64(restriction.start[g]), crossing_end):
            flow = restriction.rate[k] * x[restriction.source[k]]
            flows.value[np.uint64(row_start + restriction.slot[k])] += flow
    return end
