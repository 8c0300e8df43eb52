"""Optimize many tiny graphs as one forest, each exactly as it would be alone.

The overhead of a kernel call exceeds a tiny graph's search time, so the graphs share the calls.
No decision may then depend on another graph: see `LocalSearch.is_batched`.
"""

from collections.abc import Sequence

import numpy as np

from structent.core.arrays import FloatArray, SparseRows
from structent.core.executor import Executor
from structent.search.layers import Layer, Layers, build_parent_array
from structent.search.multilevel.crossover import compute_root_costs
from structent.search.multilevel.growth import add_layer
from structent.search.multilevel.local_search import LocalSearch
from structent.search.multilevel.operators import split_layer
from structent.search.units import UnitGraph
from structent.tree.topology import Topology


def optimize_batch(
    graphs: Sequence[UnitGraph], height: int, executor: Executor
) -> tuple[list[Topology], FloatArray]:
    """Return each graph's tree, and the costs at heights 2 to `height`, one row per graph."""
    vertex_counts = [len(graph.volume) for graph in graphs]
    units = _concatenate_graphs(graphs, vertex_counts)
    search = LocalSearch(0, -np.inf, executor, is_batched=True)
    graph_index = np.repeat(np.arange(len(graphs), dtype=np.uint32), vertex_counts)
    roots = Layer(graph_index, np.ones(len(graphs)), np.zeros(len(graphs)))
    layers = split_layer(search, units, roots)
    costs = [compute_root_costs(layers)]
    while len(layers) < height:
        layers = add_layer(search, units, layers)
        costs.append(compute_root_costs(layers))
    return _split_forest(layers, vertex_counts), np.transpose(costs)


def _concatenate_graphs(graphs: Sequence[UnitGraph], vertex_counts: list[int]) -> UnitGraph:
    start, stop, column, value = map(
        np.concatenate, zip(*(graph.rows for graph in graphs), strict=True)
    )
    capacities = [len(graph.rows.value) for graph in graphs]
    entry_offset = np.repeat(np.cumsum(capacities) - capacities, vertex_counts)
    column += np.repeat((np.cumsum(vertex_counts) - vertex_counts).astype(np.uint32), capacities)
    volume = np.concatenate([graph.volume for graph in graphs])
    return UnitGraph(
        SparseRows(start + entry_offset, stop + entry_offset, column, value),
        sum(graph.entry_count for graph in graphs),
        volume,
        np.zeros(len(volume)),
        np.ones(len(volume), np.uint32),
    )


def _split_forest(layers: Layers, vertex_counts: list[int]) -> list[Topology]:
    """Return the tree under each root."""
    layer_roots = [np.arange(len(vertex_counts))]
    for layer in reversed(layers):
        layer_roots.insert(0, layer_roots[0][layer.assignment])
    node_root = np.concatenate(layer_roots)
    order, node_counts = np.argsort(node_root, kind="stable"), np.bincount(node_root)
    stops = np.cumsum(node_counts)
    local_index = np.full(len(node_root) + 1, -1)
    local_index[order] = np.arange(len(node_root)) - np.repeat(stops - node_counts, node_counts)
    parent = local_index[build_parent_array(layers)[order]]
    return [
        Topology(parent[stop - node_count : stop], leaf_count)
        for stop, node_count, leaf_count in zip(
            stops.tolist(), node_counts.tolist(), vertex_counts, strict=True
        )
    ]
