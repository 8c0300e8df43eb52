"""Add community ids, display names and attributes to a measured tree."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import islice
from typing import Any

import numpy as np

from structent.core.arrays import IntArray
from structent.graph.index import VertexIndex
from structent.tree.data import MAX_ID_DEPTH, CommunityIds, TreeData
from structent.tree.label_table import LabelTable, is_label_table, read_label_table
from structent.tree.matching import inherit_ids, match_communities
from structent.tree.vertex_table import VertexTable

# The label of each leaf of a previous tree at one depth, and the ids of those labels.
type _Level = tuple[IntArray, CommunityIds]


def annotate_tree(tree: TreeData, init: Any, vertex_table: VertexTable | None = None) -> TreeData:
    """Return `tree` with `vertex_table`, and with the community ids of `init`.

    `init` is None or any tree that `coerce_topology` has accepted. Only an `EncodingTree` and a
    table with `level_N` columns have ids. Without a `vertex_table`, that of `init` is kept.
    """
    previous = read_label_table(init) if is_label_table(init) else getattr(init, "data", init)
    if isinstance(previous, TreeData):
        tree = _inherit_from_tree(tree, previous)
    elif isinstance(previous, LabelTable):
        tree = _inherit_from_table(tree, previous)
    return tree if vertex_table is None else replace(tree, vertex_table=vertex_table)


def _inherit_from_tree(tree: TreeData, previous: TreeData) -> TreeData:
    community_ids, vertex_table = previous.community_ids, previous.vertex_table
    previous_leaf = np.arange(len(tree.vertices))
    has_same_leaves = previous.vertices == tree.vertices
    if not has_same_leaves:
        previous_leaf = VertexIndex(previous.vertices).find_indices(tree.vertices)
        vertex_table = vertex_table and vertex_table.select_rows(previous_leaf, tree.vertices)
    if not has_same_leaves or previous.topology is not tree.topology:
        community_ids = _match_levels(tree, _iterate_levels(previous, tree), previous_leaf)
    return replace(tree, community_ids=community_ids, vertex_table=vertex_table)


def _iterate_levels(previous: TreeData, tree: TreeData) -> Iterator[_Level]:
    """Yield the levels of `previous`, down to the last depth at which either tree has ids."""
    depth_count = max(
        len(tree.topology.community_depths),
        len(previous.topology.community_depths),
        len(previous.community_ids),
    )
    for depth in range(1, depth_count + 1):
        labels, nodes = previous.topology.get_partition(depth)
        yield labels, previous.get_level_ids(depth, len(nodes))


def _inherit_from_table(tree: TreeData, table: LabelTable) -> TreeData:
    levels = []
    for row_ids in table.parse_ids():
        ids, labels = np.unique(row_ids, return_inverse=True)
        levels.append((labels, CommunityIds(ids, int(ids.max(initial=-1)) + 1)))
    row_vertex = table.find_rows(tree.vertices, exact=False)
    previous_leaf = np.full(len(tree.vertices), -1)
    previous_leaf[row_vertex[row_vertex >= 0]] = np.flatnonzero(row_vertex >= 0)
    return replace(tree, community_ids=_match_levels(tree, levels, previous_leaf))


def _match_levels(
    tree: TreeData, previous_levels: Iterable[_Level], previous_leaf: IntArray
) -> tuple[CommunityIds, ...]:
    """Return the ids of `tree` at each depth, given each vertex's previous leaf index, or -1."""
    shared = np.flatnonzero(previous_leaf >= 0)
    levels = []
    for depth, (old_labels, old_ids) in enumerate(islice(previous_levels, MAX_ID_DEPTH), 1):
        labels, nodes = tree.topology.get_partition(depth)
        predecessor = match_communities(
            old_labels[previous_leaf[shared]], labels[shared], len(nodes)
        )
        levels.append(inherit_ids(predecessor, old_ids))
    return tuple(levels)
