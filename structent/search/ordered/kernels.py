"""Kernels of the dynamic program over intervals.

Every table has shape (vertex count, max_length + 1), and entry `[start, length]` describes the
interval of `length` vertices from `start`. A subtree's cost is the sum over its nodes of c · ln V,
where V is the node's volume and c the flow whose lowest common ancestor it is. A child interval
therefore adds `cost - internal_flow * ln V(parent)` to its parent's cost: its child term.
"""

import math
from typing import NamedTuple

import numpy as np

from structent.core.arrays import FloatArray, IntArray, SparseRows
from structent.core.jit import finite_kernel, inline_kernel, kernel, to_int64

# The number of parent intervals that one vectorized pass solves.
LANE_COUNT = 64
# A longer child replaces shorter ones only for a relative improvement above this.
_TOLERANCE = 1e-13
_MIN_VOLUME = 1e-300


class ChildTables(NamedTuple):
    """The intervals that a parent can be partitioned into."""

    internal_flow: FloatArray  # the flow between distinct vertices of each interval
    cost: FloatArray  # the cost of each interval's best subtree; infinite if none is allowed


@inline_kernel
def _compute_log_volume(volume: float) -> float:
    return math.log(max(volume, _MIN_VOLUME))


@inline_kernel
def _get_max_length(table: FloatArray, start: int) -> int:
    return min(table.shape[1] - 1, table.shape[0] - start)


@kernel
def fill_internal_flow(pair_flow: SparseRows, internal_flow: FloatArray) -> None:
    """Fill the zeroed table `internal_flow`. It only adds, so small flows keep their precision."""
    for start in range(len(internal_flow) - 1, -1, -1):
        max_length = _get_max_length(internal_flow, start)
        for entry in range(pair_flow.start[start], pair_flow.stop[start]):
            length = to_int64(pair_flow.column[entry]) - start + 1
            if 1 < length <= max_length:
                internal_flow[start, length] = pair_flow.value[entry]
        start_flow = 0.0
        for length in range(2, max_length + 1):
            start_flow += internal_flow[start, length]
            internal_flow[start, length] = start_flow + internal_flow[start + 1, length - 1]


@kernel
def fill_bottom_costs(volume: FloatArray, max_size: int, tables: ChildTables) -> None:
    """Fill `tables.cost` for subtrees of height 1, which have at most `max_size` vertices."""
    for start in range(len(volume)):
        interval_volume = 0.0
        for length in range(1, _get_max_length(tables.cost, start) + 1):
            interval_volume += volume[start + length - 1]
            cost = tables.internal_flow[start, length] * _compute_log_volume(interval_volume)
            tables.cost[start, length] = cost if length <= max_size else np.inf


@finite_kernel
def find_child_length_bounds(
    first_start: int,
    stop_start: int,
    children: ChildTables,
    max_parent_volume: FloatArray,
    prefix_cost: FloatArray,
    length_bound: IntArray,
) -> None:
    """Set `length_bound[start]` to the longest child from `start` that any parent needs.

    A smaller parent volume favors shorter children. So a child that loses to one of its own
    partitions under `max_parent_volume[start]` loses under every parent. `prefix_cost` is scratch
    space of max_length + 1 entries.
    """
    for start in range(first_start, stop_start):
        log_volume = _compute_log_volume(max_parent_volume[start])
        max_length = _get_max_length(children.cost, start)
        for length in range(max_length + 1):
            prefix_cost[length] = np.inf
        length_bound[start] = 1
        for offset in range(1, max_length + 1):
            term = children.cost[start, offset] - log_volume * children.internal_flow[start, offset]
            if term < prefix_cost[offset]:
                prefix_cost[offset], length_bound[start] = term, offset
            if offset == max_length:
                break
            cost, flow = children.cost[start + offset], children.internal_flow[start + offset]
            base, extended = prefix_cost[offset], prefix_cost[offset:]
            for index in range(np.uint64(1), np.uint64(max_length - offset + 1)):
                extended[index] = min(
                    extended[index], base + cost[index] - log_volume * flow[index]
                )


@finite_kernel
def fill_parent_costs(
    first_start: int,
    stop_start: int,
    volume: FloatArray,
    children: ChildTables,
    length_bound: IntArray,
    scratch: FloatArray,
    parent_cost: FloatArray,
) -> None:
    """Fill rows `first_start:stop_start` of `parent_cost` from the best partitions into `children`.

    Parents with one start differ in volume, so each needs its own shortest path over the child
    terms. `LANE_COUNT` of them are solved at once. `scratch` has shape
    (max_length + 2, LANE_COUNT): a row for each prefix length, and one for the log volumes.
    """
    log_volume = scratch[len(scratch) - 1]
    for start in range(first_start, stop_start):
        max_length = _get_max_length(parent_cost, start)
        parent_volume, first_length = 0.0, 1
        while first_length <= max_length:
            # The incomplete pass comes first, where the intervals are shortest.
            lane_count = (max_length - first_length) % LANE_COUNT + 1
            for lane in range(lane_count):
                parent_volume += volume[start + first_length + lane - 1]
                log_volume[lane] = _compute_log_volume(parent_volume)
            last_length = first_length + lane_count - 1
            _fill_prefix_costs(start, last_length, children, length_bound, log_volume, scratch)
            for lane in range(lane_count):
                length = first_length + lane
                own_cost = children.internal_flow[start, length] * log_volume[lane]
                parent_cost[start, length] = own_cost + scratch[length, lane]
            first_length += lane_count


@inline_kernel
def _fill_prefix_costs(
    start: int,
    max_length: int,
    children: ChildTables,
    length_bound: IntArray,
    log_volume: FloatArray,
    prefix_cost: FloatArray,
) -> None:
    """Set `prefix_cost[length, lane]` to the least sum of child terms under `log_volume[lane]`."""
    for length in range(max_length + 1):
        for lane in range(LANE_COUNT):
            prefix_cost[length, lane] = np.inf if length else 0.0
    for offset in range(max_length):
        child_start, source = start + offset, prefix_cost[offset]
        for length in range(1, min(length_bound[child_start], max_length - offset) + 1):
            cost, flow = (
                children.cost[child_start, length],
                children.internal_flow[child_start, length],
            )
            target = prefix_cost[offset + length]
            for lane in range(LANE_COUNT):
                target[lane] = min(target[lane], source[lane] + cost - log_volume[lane] * flow)


@kernel
def partition_interval(
    start: int,
    volume: FloatArray,
    children: ChildTables,
    prefix_cost: FloatArray,
    last_length: IntArray,
) -> float:
    """Find the best children of the interval from `start` whose vertices have `volume`.

    Sets `last_length[k]` to the length of the last child in the best partition of the first `k`
    vertices, and returns the sum of the child terms. Ties go to the shorter child, so no child of
    several vertices begins or ends with an isolated vertex.
    """
    parent_volume = 0.0
    for vertex_volume in volume:
        parent_volume += vertex_volume
    log_volume = _compute_log_volume(parent_volume)
    prefix_cost[0] = 0.0
    for stop in range(1, len(volume) + 1):
        best_cost, last_length[stop] = prefix_cost[stop - 1], 1
        for length in range(2, min(stop, children.cost.shape[1] - 1) + 1):
            child_start = start + stop - length
            child_cost = children.cost[child_start, length]
            parent_term = log_volume * children.internal_flow[child_start, length]
            cost = prefix_cost[stop - length] + child_cost - parent_term
            if cost < best_cost + _TOLERANCE * (best_cost + parent_term):
                best_cost, last_length[stop] = cost, length
        prefix_cost[stop] = best_cost
    return float(prefix_cost[len(volume)])
