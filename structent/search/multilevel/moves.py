"""Kernels that move one unit at a time to the tree node where it costs least.

Costs are those of `objectives`. A unit's `internal_flow` counts towards the `lca_flow` of
whichever node it is attached to.
"""

import math

import numpy as np

from structent.core.arrays import FloatArray, IndexArray, RecordArray, SparseRows
from structent.core.jit import (
    finite_kernel,
    hash_uint64,
    inline_kernel,
    mask_value,
    prefetch,
    prefetch_row,
    to_int64,
)
from structent.search.coarsen import UNCACHED_UNIT_COUNT
from structent.search.constraints import is_move_allowed
from structent.search.multilevel.forest import NO_NODE, Forest, MoveScratch
from structent.search.objectives import Objective
from structent.search.units import MIN_VOLUME

# Costs this close, relative to the unit's volume, are a tie, which the first candidate wins.
_TIE_TOLERANCE = 1e-9
# A gain must exceed this fraction of the terms that it is the difference of.
_ROUNDING_TOLERANCE = 1e-13
# From this many nodes on, the node table exceeds a core's private cache.
_UNCACHED_NODE_COUNT = 1 << 16
_MIN_PREFETCH_UNITS = 20_000


@inline_kernel
def _gather_flows(unit: int, rows: SparseRows, forest: Forest, scratch: MoveScratch) -> None:
    """Sum the unit's flow to every ancestor of its neighbors.

    Duplicates stay in `neighbor_ancestors`: removing them would make each store depend on a load.
    """
    flow, ancestors = scratch.flow, scratch.neighbor_ancestors
    first, degree = np.uint64(rows.start[unit]), np.uint64(rows.stop[unit] - rows.start[unit])
    for j in range(degree):
        node = ancestors[0, j] = forest.unit_parent[rows.column[first + j]]
        flow[node] += rows.value[first + j]
    for layer in range(1, forest.depth):
        for j in range(degree):
            node = ancestors[layer, j] = forest.nodes[ancestors[layer - 1, j]]["parent"]
            flow[node] += rows.value[first + j]


@inline_kernel
def propose_move(
    unit: int,
    rows: SparseRows,
    volume: float,
    internal_flow: float,
    max_loss: float,
    forest: Forest,
    scratch: MoveScratch,
    objective: Objective,
) -> tuple[int, float]:
    """Return the best other node to attach `unit` under, and the estimated gain.

    If no gain is above `-max_loss`, return NO_NODE and an upper bound on the gains. Costs
    accumulate top-down: first along the unit's own ancestors, then through its neighbors'.
    """
    nodes, flow, score, path = forest.nodes, scratch.flow, scratch.score, scratch.path
    _gather_flows(unit, rows, forest, scratch)
    root = forest.unit_parent[unit]
    for layer in range(forest.depth):
        path[layer]["parent"], root = root, nodes[root]["parent"]
    root_index, size = root - forest.first_root, to_int64(forest.unit_size[unit])
    unit_length = objective.compute_code_length(volume, root_index)
    tie = _TIE_TOLERANCE * volume

    best, best_cost = NO_NODE, math.inf
    current_cost, above, above_length = 0.0, root, nodes[root]["code_length"]
    for layer in range(forest.depth - 1, -1, -1):
        score[above, 0], score[above, 1] = current_cost, above_length
        index = path[layer]["parent"]
        node = nodes[index]
        if node["vertex_count"] > size:
            singleton_cost = current_cost + internal_flow * (unit_length - above_length)
            if singleton_cost < best_cost - tie and is_move_allowed(
                forest.constraints, unit, 0, above == root
            ):
                best, best_cost = above, singleton_cost
            other_volume = max(node["volume"] - volume, MIN_VOLUME)
            flow_below = flow[path[layer - 1]["parent"]] if layer else -internal_flow
            other_flow = min(max(node["lca_flow"] - flow[index] + flow_below, 0.0), other_volume)
            if volume < other_volume:
                growth = objective.estimate_growth(other_volume, volume, root_index)
            else:
                other_length = objective.compute_code_length(other_volume, root_index)
                growth = node["code_length"] - other_length
            current_cost += other_flow * growth
            current_cost += objective.compute_join_cost(
                node["vertex_count"] - size, size, root_index
            )
        current_cost += (flow[index] + internal_flow) * (node["code_length"] - above_length)
        above, above_length, flow[index] = index, node["code_length"], 0.0

    lowest_cost, threshold = best_cost, min(best_cost, current_cost + max_loss) - tie
    best = best if best_cost < current_cost + max_loss - tie else NO_NODE
    ancestors = scratch.neighbor_ancestors
    for layer in range(forest.depth - 1, -1, -1):
        for j in range(rows.stop[unit] - rows.start[unit]):
            index = ancestors[layer, j]
            above = ancestors[layer + 1, j] if layer + 1 < forest.depth else root
            is_duplicate = flow[index] == 0.0
            joined_flow, flow[index] = flow[index] + internal_flow, 0.0
            # A lower bound, as no node is smaller than the unit. It rejects most candidates.
            cost = score[above, 0] + joined_flow * (unit_length - score[above, 1])
            join_cost = objective.compute_join_cost(nodes[index]["vertex_count"], size, root_index)
            cost += join_cost + 1e300 * is_duplicate  # a branch here would be mispredicted
            if cost < threshold:
                node = nodes[index]
                length = max(node["code_length"], unit_length) + objective.estimate_growth(
                    max(node["volume"], volume), min(node["volume"], volume), root_index
                )
                cost = score[above, 0] + node["lca_flow"] * (length - node["code_length"])
                cost += joined_flow * (length - score[above, 1]) + join_cost
                if layer:
                    score[index, 0], score[index, 1] = cost, length
                    cost += internal_flow * (unit_length - length)
                joined_size = 0 if layer else node["vertex_count"] + size
                if cost < threshold and is_move_allowed(
                    forest.constraints, unit, joined_size, False
                ):
                    best, threshold = index, cost - tie
            elif layer:
                score[np.uint32(len(score) - 1) if is_duplicate else index, 0] = math.inf
            lowest_cost = min(lowest_cost, cost)
    return best, current_cost - lowest_cost


@inline_kernel
def _trace_paths(unit: int, target: int, forest: Forest, path: RecordArray) -> bool:
    """Write the unit's current ancestors (even entries of `path`) and new ones (odd entries).

    An ancestor that the move must create is NO_NODE. Return whether the move is still possible.
    """
    nodes, size = forest.nodes, forest.unit_size[unit]
    node, missing_count = np.uint32(target), forest.depth
    while nodes[node]["parent"] != node:
        node, missing_count = nodes[node]["parent"], missing_count - 1
    old, new = forest.unit_parent[unit], np.uint32(target)
    for layer in range(forest.depth + 1):
        path[2 * layer]["parent"] = old
        path[2 * layer + 1]["parent"] = new if layer >= missing_count else NO_NODE
        old = nodes[old]["parent"]
        if layer >= missing_count:
            new = nodes[new]["parent"]
    old_top, new_top = path[2 * forest.depth - 2]["parent"], path[2 * forest.depth - 1]["parent"]
    changes_count = new_top == NO_NODE or nodes[old_top]["vertex_count"] == size
    joined_size = 0 if missing_count else to_int64(nodes[target]["vertex_count"] + size)
    return (
        nodes[target]["vertex_count"] > 0
        and 0 <= missing_count <= forest.free_nodes[0]
        and old == new
        and is_move_allowed(forest.constraints, unit, joined_size, changes_count)
    )


@inline_kernel
def _sum_path_flows(
    unit: int, rows: SparseRows, forest: Forest, scratch: MoveScratch, slack_per_flow: float
) -> None:
    """Sum the unit's flow to each node of `scratch.path`, and reduce its neighbors' slack."""
    path, flow = scratch.path, scratch.path_flow
    for i in range(2 * forest.depth + 2):
        flow[i] = 0.0
    old, new, flow_to_old, flow_to_new = path[0]["parent"], path[1]["parent"], 0.0, 0.0
    for entry in range(np.uint64(rows.start[unit]), np.uint64(rows.stop[unit])):
        neighbor, value = rows.column[entry], rows.value[entry]
        node = forest.unit_parent[neighbor]
        to_old, to_new = mask_value(value, node == old), mask_value(value, node == new)
        flow_to_old += to_old
        flow_to_new += to_new
        forest.slack[neighbor] -= slack_per_flow * (value + to_old - to_new)
        for layer in range(1, forest.depth):
            node = forest.nodes[node]["parent"]
            flow[2 * layer] += mask_value(value, node == path[2 * layer]["parent"])
            flow[2 * layer + 1] += mask_value(value, node == path[2 * layer + 1]["parent"])
    flow[0], flow[1] = flow_to_old, flow_to_new


@inline_kernel
def _commit_move(
    unit: int,
    volume: float,
    internal_flow: float,
    max_loss: float,
    forest: Forest,
    scratch: MoveScratch,
    objective: Objective,
) -> float:
    """Apply the traced move if its exact gain is above `-max_loss`. Return the gain, or else 0."""
    nodes, path, flow, free_nodes = forest.nodes, scratch.path, scratch.path_flow, forest.free_nodes
    root_index = path[2 * forest.depth]["parent"] - forest.first_root
    size = to_int64(forest.unit_size[unit])
    gain, magnitude, changed_count = 0.0, 0.0, 0
    while path[changed_count]["parent"] != path[changed_count + 1]["parent"]:
        changed_count += 2
    if changed_count == 0:
        return 0.0
    for i in range(changed_count):
        updated, sign = path[i], 2 * (i & 1) - 1
        updated["volume"] = sign * volume
        updated["lca_flow"] = sign * (flow[i] - (flow[i - 2] if i > 1 else -internal_flow))
        updated["vertex_count"] = size
        if updated["parent"] != NO_NODE:
            node = nodes[updated["parent"]]
            updated["volume"] += node["volume"]
            updated["lca_flow"] += node["lca_flow"]
            updated["vertex_count"] = node["vertex_count"] + sign * size
            size_cost = objective.compute_size_cost(node["vertex_count"], root_index)
            gain += node["lca_flow"] * node["code_length"] + size_cost
            magnitude += abs(node["lca_flow"] * node["code_length"]) + abs(size_cost)
        updated["volume"] = max(updated["volume"], MIN_VOLUME)
        lca_flow = min(max(updated["lca_flow"], 0.0), updated["volume"])
        updated["lca_flow"] = lca_flow if updated["vertex_count"] else 0.0
        updated["code_length"] = objective.compute_code_length(updated["volume"], root_index)
        gain -= updated["lca_flow"] * updated["code_length"]
        gain -= objective.compute_size_cost(updated["vertex_count"], root_index)
    common_ancestor = nodes[path[changed_count]["parent"]]
    cut_change = flow[changed_count - 2] - flow[changed_count - 1]
    gain -= cut_change * common_ancestor["code_length"]
    if gain <= _ROUNDING_TOLERANCE * magnitude + _TIE_TOLERANCE * volume - max_loss:
        return 0.0

    common_ancestor["lca_flow"] += cut_change
    for i in range(changed_count - 1, -1, -1):
        updated = path[i]
        if updated["parent"] == NO_NODE:
            updated["parent"] = free_nodes[free_nodes[0]]
            free_nodes[0] -= 1
        node = nodes[updated["parent"]]
        node["volume"], node["lca_flow"] = updated["volume"], updated["lca_flow"]
        node["code_length"], node["vertex_count"] = updated["code_length"], updated["vertex_count"]
        node["parent"] = path[i + 2]["parent"]
        if updated["vertex_count"] == 0:
            free_nodes[0] += 1
            free_nodes[free_nodes[0]] = updated["parent"]
    forest.unit_parent[unit] = path[1]["parent"]
    return gain


@inline_kernel
def _prefetch_visits(
    i: int,
    queue: IndexArray,
    targets: IndexArray,
    rows: SparseRows,
    volume: FloatArray,
    internal_flow: FloatArray,
    forest: Forest,
    scratch: MoveScratch,
    proposes: bool,
) -> None:
    """Prefetch what the visits after `queue[i]` read, each stage from the previous stage's data."""
    unit = queue[i + 8]
    prefetch(rows.start, unit)
    prefetch(rows.stop, unit)
    prefetch(forest.unit_parent, unit)
    prefetch(forest.unit_size, unit)
    prefetch(forest.slack, unit)
    prefetch(volume, unit)
    prefetch(internal_flow, unit)
    unit = queue[i + 4]
    prefetch(forest.nodes, forest.unit_parent[unit])
    prefetch(forest.nodes, targets[i + 4])
    prefetch_row(rows, unit)
    if not proposes and len(volume) > _UNCACHED_NODE_COUNT:
        unit = queue[i + 2]
        for entry in range(np.uint64(rows.start[unit]), np.uint64(rows.stop[unit])):
            prefetch(forest.slack, rows.column[entry])
    if len(volume) > UNCACHED_UNIT_COUNT:
        unit = queue[i + 2]
        for entry in range(np.uint64(rows.start[unit]), np.uint64(rows.stop[unit])):
            prefetch(forest.unit_parent, rows.column[entry])
    if len(forest.nodes) > _UNCACHED_NODE_COUNT and proposes:
        unit = queue[i + 1]
        for entry in range(np.uint64(rows.start[unit]), np.uint64(rows.stop[unit])):
            node = forest.unit_parent[rows.column[entry]]
            prefetch(scratch.flow, node)
            prefetch(forest.nodes, node)


@finite_kernel
def visit_units(
    queue: IndexArray,
    targets: IndexArray,
    rows: SparseRows,
    volume: FloatArray,
    internal_flow: FloatArray,
    forest: Forest,
    scratch: MoveScratch,
    objective: Objective,
    proposes: bool,
    commits: bool,
    min_gain: float,
    temperature: float,
    seed: int,
) -> float:
    """For each unit in `queue`, write its best move to `targets`, apply that move, or both.

    A proposal writes nothing that another reads, so threads can share a queue. A commit recomputes
    the gain exactly. A move must gain `min_gain` times the unit's volume. With `temperature`, it
    may instead lose a random amount whose mean is `temperature` times that volume.

    Return the total gain.
    """
    total_gain = 0.0
    uses_prefetch = len(volume) > _MIN_PREFETCH_UNITS
    for i in range(len(queue)):
        unit = queue[i]
        if uses_prefetch and i + 8 < len(queue):
            _prefetch_visits(
                i, queue, targets, rows, volume, internal_flow, forest, scratch, proposes
            )
        max_loss = -min_gain * volume[unit]
        if temperature > 0.0:
            uniform = ((hash_uint64(seed + to_int64(unit)) >> np.uint64(11)) + 1.0) / 2.0**53
            max_loss = -temperature * volume[unit] * math.log(uniform)
        if proposes:
            targets[i], gain = propose_move(
                unit, rows, volume[unit], internal_flow[unit], max_loss, forest, scratch, objective
            )
            forest.slack[unit] = max(-gain, 0.0)
        if commits and targets[i] != NO_NODE:
            gain = 0.0
            if _trace_paths(unit, targets[i], forest, scratch.path):
                root = forest.nodes[scratch.path[2 * forest.depth]["parent"]]
                length_saved = root["code_length"] - forest.nodes[targets[i]]["code_length"]
                _sum_path_flows(unit, rows, forest, scratch, max(length_saved, 1.0))
                gain = _commit_move(
                    unit, volume[unit], internal_flow[unit], max_loss, forest, scratch, objective
                )
            if gain == 0.0:
                forest.slack[unit] = -1.0
            total_gain += gain
    return total_gain
