"""A tree stored as a list of layers, from the leaves' parents to the root.

Every vertex has one ancestor in each layer, so a node may have a single child. The last layer
holds the root or, for independent subproblems that are solved together, several roots.
"""

from collections.abc import Callable, Iterator
from itertools import islice
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from structent.core.arrays import FloatArray, IndexArray, IntArray, sum_by_group
from structent.core.executor import Executor
from structent.search.units import UnitGraph, contract_units
from structent.tree.measure import compute_internal_flow
from structent.tree.topology import Topology


class Layer(NamedTuple):
    """The nodes at one height."""

    assignment: IndexArray  # for each node of the layer below, its parent in this layer
    volume: FloatArray
    lca_flow: FloatArray  # the flow whose lowest common ancestor is this node
    holds_count: bool = False  # for a root: whether it has the required number of children


type Layers = list[Layer]


def compute_cost(layers: Layers) -> float:
    """Return the part of the entropy that depends on the tree, in nats. A flat tree costs 0."""
    return sum(float(compute_node_costs(layer).sum()) for layer in layers)


def compute_node_costs(layer: Layer) -> FloatArray:
    """Return each node's term of `compute_cost`."""
    return layer.lca_flow * np.log(layer.volume)


def make_root_layer(units: UnitGraph) -> Layer:
    """Attach every unit to one root. Its volume is 1, so its `lca_flow` costs nothing."""
    return Layer(np.zeros(len(units.volume), np.uint32), np.ones(1), np.zeros(1))


def make_singleton_layer(units: UnitGraph) -> Layer:
    """Give each unit a parent of its own."""
    return Layer(np.arange(len(units.volume), dtype=np.uint32), units.volume, units.internal_flow)


def remove_layer(layer: Layer, above: Layer) -> Layer:
    """Return what the layer `above` becomes when `layer` is removed."""
    lca_flow = above.lca_flow + sum_by_group(above.assignment, layer.lca_flow, len(above.lca_flow))
    return above._replace(assignment=above.assignment[layer.assignment], lca_flow=lca_flow)


def find_roots(layers: Layers) -> IndexArray:
    """Return each unit's ancestor in the last of `layers`."""
    ancestor = layers[0].assignment
    for layer in layers[1:]:
        ancestor = layer.assignment[ancestor]
    return ancestor


def list_levels(layers: Layers) -> list[IndexArray]:
    """Return each unit's ancestor in each layer under the roots, from the bottom upward."""
    return [find_roots(layers[:height]) for height in range(1, len(layers))]


def contract_subtrees(units: UnitGraph, layer: Layer, executor: Executor) -> UnitGraph:
    """Make each node of `layer` one unit, for the layer above it to group."""
    coarse = contract_units(units, layer.assignment, layer.volume, executor)
    return coarse._replace(
        internal_flow=np.zeros(len(layer.volume)),
        constraints=coarse.constraints.remove_size_cap(),
    )


def iterate_layer_units(
    units: UnitGraph, layers: Layers, executor: Executor
) -> Iterator[UnitGraph]:
    """Yield the units that each of `layers` groups, from the bottom up."""
    yield units
    for layer in layers[:-1]:
        yield (units := contract_subtrees(units, layer, executor))


def build_layer_units(
    units: UnitGraph, layers: Layers, index: int, executor: Executor
) -> UnitGraph:
    """Return the units that `layers[index]` groups."""
    return next(islice(iterate_layer_units(units, layers, executor), index, None))


def list_insertions(
    units: UnitGraph,
    layers: Layers,
    split_layer: Callable[[UnitGraph, Layer], Layers],
    executor: Executor,
) -> list[Layers]:
    """Return, for each layer, the tree in which `split_layer` has inserted a layer under it."""
    return [
        [*layers[:index], *split_layer(below, layers[index]), *layers[index + 1 :]]
        for index, below in enumerate(iterate_layer_units(units, layers, executor))
    ]


def insert_groups(
    units: UnitGraph, group: NDArray[Any], above: Layer, executor: Executor
) -> Layers:
    """Insert groups of siblings, numbered from 0, between the units and the layer `above`."""
    group, group_count = group.astype(np.uint32), int(group.max()) + 1
    groups = contract_units(units, group, sum_by_group(group, units.volume, group_count), executor)
    assignment = np.empty(group_count, np.uint32)
    assignment[group] = above.assignment
    lca_flow = above.lca_flow - sum_by_group(assignment, groups.internal_flow, len(above.lca_flow))
    return [
        Layer(group, groups.volume, groups.internal_flow),
        above._replace(assignment=assignment, lca_flow=lca_flow),
    ]


def build_layers(units: UnitGraph, topology: Topology, height: int, executor: Executor) -> Layers:
    """Convert `topology` to `height` layers, aligned by depth. Deeper nodes are omitted."""
    flow_within = compute_internal_flow(
        units.rows, units.entry_count, units.internal_flow, topology, executor
    )
    volume = topology.sum_subtrees(units.volume)
    layers = []
    lower_nodes = lower_labels = np.arange(topology.leaf_count)
    for depth in range(height - 1, -1, -1):
        labels, nodes = topology.get_partition(depth)
        assignment = np.empty(len(lower_nodes), np.uint32)
        assignment[lower_labels] = labels
        flow_below = sum_by_group(assignment, flow_within[lower_nodes], len(nodes))
        layers.append(Layer(assignment, volume[nodes], flow_within[nodes] - flow_below))
        lower_nodes, lower_labels = nodes, labels
    return [*layers[:-1], layers[-1]._replace(volume=np.ones(1))]


def build_parent_array(layers: Layers) -> IntArray:
    """Return each node's parent, layer by layer from the leaves; -1 for a root."""
    parts, offset = [], 0
    for layer in layers:
        offset += len(layer.assignment)
        parts.append(layer.assignment + np.int64(offset))
    return np.concatenate([*parts, np.full(len(layers[-1].volume), -1)])


def build_topology(layers: Layers) -> Topology:
    """Return the tree without its single-child nodes."""
    return Topology(build_parent_array(layers), len(layers[0].assignment))
