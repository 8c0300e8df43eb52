"""The columns of the tables that describe a tree."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from structent.core.arrays import IntArray
from structent.core.errors import Argument, ArgumentError
from structent.core.validation import check_integer
from structent.io.writers.table import Columns
from structent.tree.data import TreeData
from structent.tree.label_table import LEVEL_HEADER, VERTEX_HEADER

_TOP_VERTEX_COUNT = 5


def build_vertex_columns(tree: TreeData) -> Columns:
    """Return one row per vertex: its community id at every depth, volume, name and attributes."""
    columns: dict[str, Any] = {VERTEX_HEADER: list(tree.vertices)}
    for depth in tree.topology.community_depths:
        columns[f"level_{depth}"] = tree.get_community_ids(depth)
    columns["volume"] = tree.volume[: tree.topology.leaf_count]
    display_names, attributes = tree.vertex_table or (None, {})
    if display_names is not None:
        columns["name"] = display_names
    for attribute, values in attributes.items():
        _add_column(columns, attribute, values)
    return columns


def build_community_columns(tree: TreeData, depth: int | None) -> Columns:
    """Return one row per community at `depth`, or at every depth if that is None."""
    record = tree.record
    columns, nodes = _list_communities(tree, _resolve_depths(tree, depth))
    columns |= {"size": record.size[nodes], "volume": tree.volume[nodes]}
    columns["top_vertices"] = [
        ", ".join(map(record.get_display_name, record.find_top_vertices(node, _TOP_VERTEX_COUNT)))
        for node in nodes.tolist()
    ]
    for attribute in record.categorical_attributes:
        counts = (record.count_attribute_values(node, attribute) for node in nodes.tolist())
        modes = [value_counts[0] if value_counts else (None, 0) for value_counts in counts]
        mode_counts = np.array([count for _, count in modes])
        _add_column(columns, attribute, [value for value, _ in modes])
        _add_column(columns, f"{attribute}_share", mode_counts / record.size[nodes])
    return columns


def build_interval_columns(tree: TreeData, depth: int | None) -> Columns:
    """Return one row per interval of leaves at `depth`, or at every depth if that is None."""
    depths = _resolve_depths(tree, depth)
    columns, nodes = _list_communities(tree, depths)
    starts, stops = [], []
    for level in depths:
        labels = tree.topology.get_partition(level)[0]
        # Labels are numbered by first appearance, so those of intervals never decrease.
        steps = np.diff(labels, prepend=-1)
        if (steps < 0).any():
            vertex = tree.vertices[int((steps < 0).argmax())]
            raise ArgumentError(
                t"the community of vertex {vertex!r} at depth {level} is not an interval of the "
                t"vertex order: optimize with {Argument('ordered', True)}"
            )
        starts.append(np.flatnonzero(steps))
        stops.append(starts[-1] + np.bincount(labels))
    start, stop = np.concatenate(starts), np.concatenate(stops)
    return columns | {
        "start": start,
        "stop": stop,
        "first": [tree.vertices[index] for index in start.tolist()],
        "last": [tree.vertices[index - 1] for index in stop.tolist()],
        "size": stop - start,
        "volume": tree.volume[nodes],
    }


def _resolve_depths(tree: TreeData, depth: int | None) -> Sequence[int]:
    return tree.topology.community_depths if depth is None else [check_integer("depth", depth, 0)]


def _list_communities(tree: TreeData, depths: Sequence[int]) -> tuple[dict[str, Any], IntArray]:
    """Return the `level` and `community` columns, in label order, and each row's node."""
    levels, ids, nodes = [], [], []
    for depth in depths:
        nodes.append(tree.topology.get_partition(depth)[1])
        levels.append(np.full(len(nodes[-1]), depth))
        ids.append(tree.get_level_ids(depth, len(nodes[-1])).by_label)
    columns = {"level": np.concatenate(levels), "community": np.concatenate(ids)}
    return columns, np.concatenate(nodes)


def _add_column(columns: dict[str, Any], header: str, values: Any) -> None:
    """Add a column of the user's, with the prefix `node_` if `header` is taken or reserved."""
    while header in columns or LEVEL_HEADER.fullmatch(header):
        header = f"node_{header}"
    columns[header] = values
