"""A tree in Newick format."""

from collections.abc import Hashable

import numpy as np

from structent.io.writers.record import TreeRecord


def format_newick(tree: TreeRecord) -> str:
    """Return the leaves in display order, each with the parentheses that open and close at it."""
    leaf_count = tree.vertex_count
    if not leaf_count:
        return "();"
    start, size = tree.leaf_start[leaf_count:], tree.size[leaf_count:]
    open_counts = np.bincount(start, minlength=leaf_count).tolist()
    close_counts = np.bincount(start + size - 1, minlength=leaf_count).tolist()
    leaves = zip(open_counts, tree.leaf_order.tolist(), close_counts, strict=True)
    items = (
        "(" * open_count + _quote_name(tree.vertices[vertex]) + ")" * close_count
        for open_count, vertex, close_count in leaves
    )
    return ",".join(items) + ";"


def _quote_name(name: Hashable) -> str:
    text = str(name)
    return text if text.isalnum() else "'" + text.replace("'", "''") + "'"
