"""Convert a hierarchy or a labelling that the user supplies to a topology over given vertices."""

from collections.abc import Hashable, Iterable, Mapping, Sequence, Set
from itertools import chain
from typing import Any

import numpy as np

from structent.core.arrays import IntArray
from structent.graph.convert import get_igraph_names
from structent.graph.edge_list import VertexNames
from structent.graph.index import VertexIndex, factorize_names
from structent.tree.data import TreeData
from structent.tree.label_table import LabelTable, is_label_table, read_label_table
from structent.tree.names import check_matches
from structent.tree.topology import Topology


def coerce_topology(tree: Any, vertices: VertexNames, exact: bool = True) -> Topology:
    """Return the topology of `tree`, with its leaves in the order of `vertices`.

    `tree` is a `TreeData`, a `LabelTable`, or any other form that `encode` accepts. Unless
    `exact`, a tree that names its vertices may differ from `vertices`: extra leaves are removed,
    and missing vertices become children of the root.
    """
    if is_label_table(tree):
        tree = read_label_table(tree)
    if isinstance(tree, LabelTable):
        indices, topology = tree.find_rows(vertices, exact), tree.build_topology()
    else:
        names, topology = _parse_tree(tree, len(vertices))
        if names is None or names == vertices:
            return topology
        indices = VertexIndex(vertices).find_indices(names)
        check_matches(indices, names, vertices, exact)
    return _reindex_leaves(topology, indices, len(vertices))


def _reindex_leaves(topology: Topology, indices: IntArray, vertex_count: int) -> Topology:
    """Move leaf `i` to `indices[i]`, or remove it where that is -1."""
    leaf_count, is_kept_leaf = topology.leaf_count, indices >= 0
    is_kept = topology.sum_subtrees(is_kept_leaf)[leaf_count:] > 0  # for each internal node
    is_kept[-1] = True
    # The last entry maps the root's parent, -1, to itself.
    new_index = np.concatenate([indices, vertex_count - 1 + np.cumsum(is_kept), [-1]])
    internal_parent = new_index[topology.parent[leaf_count:][is_kept]]
    parent = np.concatenate([np.full(vertex_count, new_index[-2]), internal_parent])
    parent[indices[is_kept_leaf]] = new_index[topology.parent[:leaf_count][is_kept_leaf]]
    return Topology(parent, vertex_count, keep_unary=topology.has_unary_nodes)


def _parse_tree(tree: Any, vertex_count: int) -> tuple[VertexNames | None, Topology]:
    """Return the leaf names, or None if the leaves are in vertex order, and the topology."""
    if isinstance(tree, TreeData):
        return tree.vertices, tree.topology
    if hasattr(tree, "membership"):  # an igraph clustering
        names = get_igraph_names(tree.graph) if hasattr(tree, "graph") else range(0)
        if not isinstance(names, range):
            return names, _build_flat_topology(tree.membership)
        tree = tree.membership
    if isinstance(tree, Mapping) or hasattr(tree, "items"):  # a pandas Series is not a Mapping
        pairs = list(tree.items())
        return [name for name, _ in pairs], _build_flat_topology([label for _, label in pairs])
    if not isinstance(tree, Iterable) or isinstance(tree, str | bytes | Set):
        raise TypeError(
            "a tree must be an EncodingTree, a parent array, a label for each vertex, a table of "
            f"labels or a list of communities, not {type(tree).__name__}"
        )
    if (dimension_count := getattr(tree, "ndim", 1)) != 1:
        raise ValueError(f"an array of labels or parents must be flat, not {dimension_count}-D")

    items = tree.tolist() if hasattr(tree, "tolist") else list(tree)
    if items and all(isinstance(item, Set | list | range | np.ndarray) for item in items):
        labels = np.repeat(np.arange(len(items)), [len(item) for item in items])
        return list(chain.from_iterable(items)), _build_flat_topology(labels.tolist())
    if len(items) == vertex_count:
        return None, _build_flat_topology(items)
    if len(items) > vertex_count and -1 in items:
        return None, Topology(np.array(items), vertex_count)
    raise ValueError(f"there are {len(items)} labels for {vertex_count} vertices")


def _build_flat_topology(labels: Sequence[Hashable]) -> Topology:
    return Topology.from_levels([factorize_names(labels, "label")[1]])
