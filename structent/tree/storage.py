"""Save a tree, and validate a loaded one."""

from os import PathLike
from typing import get_args

import numpy as np

from structent.io import tree_json
from structent.io.writers.record import AttributeValue
from structent.tree.data import MAX_ID_DEPTH, CommunityIds, TreeData
from structent.tree.topology import Topology
from structent.tree.vertex_table import VertexTable


def save_tree(path: str | PathLike[str], tree: TreeData) -> None:
    """Write `tree` to `path` atomically."""
    saved = tree_json.SavedTree(
        tree.vertices,
        tree.topology.parent,
        tree.volume,
        tree.cut,
        tree.edge_inflow,
        tree.entropy_by_height,
        tree.description_length_saved,
        tree.community_ids,
        *(tree.vertex_table or VertexTable(None, {})),
    )
    tree_json.write_tree(path, saved)


def parse_tree(data: bytes, path: str) -> TreeData:
    """Return the tree in `data`, which is the contents of the file at `path`."""
    content = tree_json.parse_document(data, path)
    try:
        return _build_tree(tree_json.decode_tree(content))
    except tree_json.CONTENT_ERRORS as error:
        raise ValueError(f"{path} is corrupt: {error!r}") from None


def _build_tree(saved: tree_json.SavedTree) -> TreeData:
    vertex_count = len(saved.vertices)
    topology = Topology(saved.parent, vertex_count, keep_unary=True)
    if not isinstance(saved.vertices, range) and len(set(saved.vertices)) < vertex_count:
        raise ValueError("two vertices have the same name")
    if not np.array_equal(topology.parent, saved.parent):
        raise ValueError("the nodes are not in canonical order")
    _check_flows(saved, topology)
    _check_community_ids(saved, topology)
    _check_vertex_table(saved)
    has_table = saved.display_names is not None or saved.attributes
    return TreeData(
        saved.vertices,
        topology,
        saved.volume,
        saved.cut,
        saved.edge_inflow,
        saved.entropy_by_height,
        saved.description_length_saved,
        tuple(CommunityIds(*level) for level in saved.community_ids),
        VertexTable(saved.display_names, saved.attributes) if has_table else None,
    )


def _check_flows(saved: tree_json.SavedTree, topology: Topology) -> None:
    node_count, leaf_count = len(topology.parent), topology.leaf_count
    for key, length in (("volume", node_count), ("cut", node_count), ("edge_inflow", leaf_count)):
        values = getattr(saved, key)
        if values.shape != (length,) or not ((values >= 0) & (values < 1 + 1e-6)).all():
            raise ValueError(f"{key} must have {length} values from 0 to 1")
    expected_volume = topology.sum_subtrees(saved.volume[:leaf_count])
    if not np.allclose(saved.volume, expected_volume, rtol=1e-9, atol=0):
        raise ValueError("a node's volume is not the sum of its children's")


def _check_community_ids(saved: tree_json.SavedTree, topology: Topology) -> None:
    if len(saved.community_ids) > MAX_ID_DEPTH:
        raise ValueError(f"community_ids has more than {MAX_ID_DEPTH} depths")
    for depth, (ids, next_id) in enumerate(saved.community_ids, 1):
        count = len(topology.get_partition(depth)[1])
        in_range = ((ids >= 0) & (ids < next_id)).all()
        if ids.shape != (count,) or not in_range or len(np.unique(ids)) < count:
            raise ValueError(f"depth {depth} must have {count} distinct ids below {next_id}")


def _check_vertex_table(saved: tree_json.SavedTree) -> None:
    columns = [(values, get_args(AttributeValue.__value__)) for values in saved.attributes.values()]
    if saved.display_names is not None:
        columns.append((saved.display_names, (str,)))
    for values, value_types in columns:
        is_list = isinstance(values, list) and len(values) == len(saved.vertices)
        if not is_list or not set(map(type, values)) <= set(value_types):
            raise ValueError("display_names and attributes must have one scalar per vertex")
