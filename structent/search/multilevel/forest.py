"""The node table that moves modify, and its conversion from and to layers."""

from typing import NamedTuple

import numpy as np

from structent.core.arrays import FloatArray, IndexArray, IntArray, RecordArray
from structent.core.jit import kernel
from structent.search.constraints import Constraints
from structent.search.layers import Layer, Layers
from structent.search.objectives import Objective
from structent.search.units import MIN_VOLUME, UnitGraph

# Half a cache line. A root is its own parent, and an unused node has `vertex_count` 0.
NODE_DTYPE = np.dtype(
    [(name, "f8") for name in ("volume", "lca_flow", "code_length")]
    + [(name, "u4") for name in ("parent", "vertex_count")]
)
NO_NODE = 0xFFFFFFFF


class Forest(NamedTuple):
    """The layers above the units. Every unit has `depth` ancestors below its root."""

    unit_parent: IndexArray
    unit_size: IndexArray  # each unit's vertex count
    nodes: RecordArray  # of NODE_DTYPE
    free_nodes: IntArray  # a stack of unused nodes; `free_nodes[0]` is its length
    slack: FloatArray  # per unit: the change in its neighborhood that triggers another visit
    depth: int
    first_root: int  # the index in `nodes` of the first root
    constraints: Constraints


class MoveScratch(NamedTuple):
    """One thread's working memory."""

    flow: FloatArray  # the unit's flow to each node; zero between visits
    neighbor_ancestors: IndexArray  # [layer, j]: the ancestor of the unit's j-th neighbor
    score: FloatArray  # per upper node: the cost down to it, and its code length with the unit
    path: RecordArray  # of NODE_DTYPE: the nodes that a move leaves (even) and joins (odd)
    path_flow: FloatArray  # the unit's flow to the nodes of `path`


def build_forest(
    units: UnitGraph, layers: Layers, objective: Objective, reserve_all: bool = False
) -> Forest:
    """Write `layers` to one node table, with unused nodes for those that moves create.

    A move that finds no unused node is postponed; with `reserve_all`, that cannot happen.
    """
    unit_count, depth, roots = len(units.volume), len(layers) - 1, layers[-1]
    used_count = sum(len(layer.volume) for layer in layers)
    max_new_count = unit_count * depth - used_count + len(roots.volume)
    free_count = (max_new_count if reserve_all else min(max_new_count, used_count)) + depth
    nodes = np.empty(used_count + free_count, NODE_DTYPE)
    child_offset, offset = -1, 0
    for layer in layers:
        _write_layer(nodes, child_offset, offset, *layer[:3], units.vertex_count)
        child_offset, offset = offset, offset + len(layer.volume)
    _write_code_lengths(nodes, child_offset, used_count, objective)
    free_nodes = np.arange(used_count - 1, 2 * used_count + free_count, dtype=np.int64)
    free_nodes[0] = free_count
    held_count = len(roots.assignment) if roots.holds_count else 0
    return Forest(
        layers[0].assignment.copy(),
        units.vertex_count,
        nodes,
        free_nodes,
        np.full(unit_count, -1.0),
        depth,
        child_offset,
        units.constraints._replace(community_count=held_count),
    )


def allocate_scratch(units: UnitGraph, forest: Forest) -> MoveScratch:
    """Allocate one thread's working memory."""
    max_degree = (units.rows.stop - units.rows.start).max()
    node_count, path_length = len(forest.nodes), 2 * forest.depth + 2
    return MoveScratch(
        np.zeros(node_count),
        np.empty((forest.depth, max_degree), np.uint32),
        np.zeros((node_count + 1, 2)),
        np.empty(path_length, NODE_DTYPE),
        np.empty(path_length),
    )


def read_layers(forest: Forest, roots: Layer) -> Layers:
    """Convert the node table back to layers. The `roots` keep their indices."""
    layers, node_indices = [], forest.unit_parent
    new_index = np.full(len(forest.nodes), NO_NODE, np.uint32)
    for _ in range(forest.depth):
        assignment, parents = np.empty_like(node_indices), np.empty_like(node_indices)
        volume, lca_flow = np.empty(len(node_indices)), np.empty(len(node_indices))
        node_count = _read_layer(
            forest.nodes, node_indices, new_index, assignment, volume, lca_flow, parents
        )
        layers.append(Layer(assignment, volume[:node_count], lca_flow[:node_count]))
        node_indices = parents[:node_count]
    first_root = forest.first_root
    lca_flow = forest.nodes["lca_flow"][first_root : first_root + len(roots.volume)].copy()
    assignment = node_indices - np.uint32(first_root)
    return [*layers, roots._replace(assignment=assignment, lca_flow=lca_flow)]


@kernel
def _write_layer(
    nodes: RecordArray,
    child_offset: int,
    offset: int,
    assignment: IndexArray,
    volume: FloatArray,
    lca_flow: FloatArray,
    unit_size: IndexArray,
) -> None:
    """Write a layer to `nodes[offset:]` as roots, and attach the layer at `child_offset` to it.

    `child_offset` is negative if the children are the units.
    """
    for i in range(len(volume)):
        node = nodes[offset + i]
        node["volume"], node["lca_flow"] = max(volume[i], MIN_VOLUME), lca_flow[i]
        node["parent"], node["vertex_count"] = offset + i, 0
    for i in range(len(assignment)):
        parent = offset + assignment[i]
        if child_offset < 0:
            nodes[parent]["vertex_count"] += unit_size[i]
        else:
            nodes[child_offset + i]["parent"] = parent
            nodes[parent]["vertex_count"] += nodes[child_offset + i]["vertex_count"]


@kernel
def _write_code_lengths(
    nodes: RecordArray, first_root: int, node_count: int, objective: Objective
) -> None:
    for i in range(first_root):
        root = nodes[i]["parent"]
        while root < first_root:
            root = nodes[root]["parent"]
        nodes[i]["code_length"] = objective.compute_code_length(
            nodes[i]["volume"], root - first_root
        )
    for i in range(first_root, node_count):
        nodes[i]["code_length"] = objective.compute_root_code_length(nodes[i]["volume"])


@kernel
def _read_layer(
    nodes: RecordArray,
    node_indices: IndexArray,
    new_index: IndexArray,
    assignment: IndexArray,
    volume: FloatArray,
    lca_flow: FloatArray,
    parents: IndexArray,
) -> int:
    """Number the nodes at `node_indices` by first appearance, copy them, and return their count.

    `new_index` must be NO_NODE at those indices.
    """
    node_count = 0
    for i in range(len(node_indices)):
        index = node_indices[i]
        if new_index[index] == NO_NODE:
            new_index[index] = node_count
            node = nodes[index]
            volume[node_count], lca_flow[node_count] = node["volume"], node["lca_flow"]
            parents[node_count] = node["parent"]
            node_count += 1
        assignment[i] = new_index[index]
    return node_count
