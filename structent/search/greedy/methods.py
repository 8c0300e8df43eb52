"""Merge-combine (Algorithm 4) and stretch-compress (Algorithm 2).

Each yields its tree for the heights 2, 3, ..., and ends when another layer cannot gain.
"""

from collections.abc import Iterator
from functools import partial
from itertools import count

import numpy as np

from structent.core.arrays import list_upper_entries, sum_by_group
from structent.core.executor import Executor
from structent.search.greedy import agglomerate
from structent.search.greedy.agglomerate import Agglomeration
from structent.search.greedy.compress import compress_forest
from structent.search.greedy.structures import allocate_lists, allocate_queue
from structent.search.layers import (
    Layer,
    Layers,
    build_layers,
    compute_cost,
    insert_groups,
    list_insertions,
    make_root_layer,
)
from structent.search.units import UnitGraph, restrict_to_groups
from structent.tree.topology import Topology

_STEPS_PER_CALL = 2000  # between two checks for cancellation


def run_merge_combine(units: UnitGraph, executor: Executor) -> Iterator[Layers]:
    """Join siblings while a step gains and stays within the height limit.

    Greedy steps can end worse under a higher limit, so the cheapest tree so far is kept.
    """
    root = make_root_layer(units)
    best = [root]
    for max_height in count(2):
        state = _run_steps(initialize_agglomeration(units, root, max_height), executor)
        topology = _extract_topology(state, len(units.volume))
        best = min(best, build_layers(units, topology, max_height, executor), key=compute_cost)
        yield best
        if topology.height < max_height:
            return


def run_stretch_compress(units: UnitGraph, executor: Executor) -> Iterator[Layers]:
    """Add one layer at a time, at the position where it gains most."""
    layers, split_layer = [make_root_layer(units)], partial(_stretch_and_compress, executor)
    while True:
        taller = min(list_insertions(units, layers, split_layer, executor), key=compute_cost)
        if compute_cost(taller) > compute_cost(layers) - 1e-15:
            yield layers
            return
        yield (layers := taller)


def _stretch_and_compress(executor: Executor, units: UnitGraph, above: Layer) -> Layers:
    """Stretch the children of each node of `above` into a binary tree, and compress it."""
    unit_count = len(units.volume)
    first_joined = unit_count + len(above.volume)
    restricted = restrict_to_groups(units, above.assignment, executor)
    nodes = _run_steps(initialize_agglomeration(restricted, above, None), executor).nodes
    parent, node_count = nodes["parent"].copy(), len(nodes)
    flow_below = sum_by_group(parent[parent >= 0], nodes["lca_flow"][parent >= 0], node_count)
    compress_forest(
        parent,
        nodes["volume"].copy(),
        nodes["lca_flow"] - flow_below,
        first_joined,
        np.arange(node_count),
        np.zeros((2, node_count), np.int64),
        allocate_queue(node_count),
    )
    unit_parent = parent[:unit_count]
    group = np.where(unit_parent < first_joined, np.arange(unit_count), unit_parent)
    return insert_groups(units, np.unique(group, return_inverse=True)[1], above, executor)


def _extract_topology(state: Agglomeration, leaf_count: int) -> Topology:
    parent = state.nodes["parent"]
    is_used = parent != agglomerate.UNUSED
    return Topology(np.append(np.cumsum(is_used) - 1, -1)[parent[is_used]], leaf_count)


def initialize_agglomeration(
    units: UnitGraph, roots: Layer, max_height: int | None
) -> Agglomeration:
    """Attach `units`, with no flow between roots, to `roots`. No `max_height` means stretching."""
    unit_count = len(units.volume)
    first_joined = unit_count + len(roots.volume)
    node_count = first_joined + unit_count
    nodes = np.zeros(node_count, agglomerate.NODE_DTYPE)
    nodes["volume"][:first_joined] = np.concatenate([units.volume, roots.volume])
    nodes["lca_flow"][:unit_count] = units.internal_flow
    nodes["parent"], nodes["slot"] = agglomerate.UNUSED, np.arange(node_count)
    nodes["parent"][unit_count:first_joined] = agglomerate.NO_PARENT
    nodes["height"][unit_count:first_joined] = 1

    source, target, flow = list_upper_entries(units.rows)
    edges = np.zeros(len(flow), agglomerate.EDGE_DTYPE)
    edges["u"], edges["v"], edges["next"] = source, target, np.arange(len(edges))
    edges["edge_flow"] = edges["pair_flow"] = flow
    state = Agglomeration(
        nodes,
        edges,
        slot_owner=np.arange(node_count),
        cells=allocate_lists(3 * node_count + 4 * len(edges) + 1),
        queue=allocate_queue(len(edges)),
        stale_pairs=np.zeros(len(edges) + 1, np.int64),
        free_nodes=np.concatenate([[unit_count], np.arange(node_count - 1, first_joined - 1, -1)]),
        is_stretching=max_height is None,
        max_height=max_height or 0,
        work_per_step=16 + 100_000 // unit_count,
    )
    agglomerate.attach_leaves(state, unit_count, roots.assignment.astype(np.int64) + unit_count)
    return state


def _run_steps(state: Agglomeration, executor: Executor) -> Agglomeration:
    while agglomerate.join_best_pairs(state, _STEPS_PER_CALL)[0]:
        executor.check_cancelled()
    return state
