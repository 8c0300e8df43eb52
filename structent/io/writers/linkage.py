"""A tree as a SciPy linkage matrix."""

import numpy as np

from structent.core.arrays import FloatArray
from structent.io.writers.record import TreeRecord


def build_linkage(tree: TreeRecord) -> FloatArray:
    """Merge each node's children in pairs, at a distance of the tree's height less its depth."""
    leaf_count = tree.vertex_count
    if leaf_count < 2:
        raise ValueError(f"a linkage needs at least 2 vertices, and the tree has {leaf_count}")
    rows: list[tuple[int, int, int, int]] = []
    clusters = {leaf: (leaf, 1) for leaf in range(leaf_count)}  # node: cluster index, size
    deepest_first = np.argsort(-tree.depth[leaf_count:].astype(np.int64), kind="stable")
    for node in (leaf_count + deepest_first).tolist():
        distance = tree.statistics.height - int(tree.depth[node])
        # Merging in queue order keeps the result shallow: SciPy's dendrogram is recursive.
        queue = [clusters[child] for child in tree.get_children(node).tolist()]
        for head in range(0, 2 * len(queue) - 2, 2):
            (left, left_size), (right, right_size) = queue[head : head + 2]
            queue.append((leaf_count + len(rows), left_size + right_size))
            rows.append((left, right, distance, left_size + right_size))
        clusters[node] = queue[-1]
    return np.array(rows, np.float64)
