"""The kernel that compresses a stretched forest to one layer, cheapest node first."""

import math

from structent.core.arrays import FloatArray, IntArray
from structent.core.jit import kernel
from structent.core.union_find import find_root
from structent.search.greedy.structures import ABSENT, find_max_item, set_key

# A node is requeued this many times for any increase of its cost, then only for a large one.
_EXACT_REQUEUES = 16


@kernel
def compress_forest(
    parent: IntArray,
    volume: FloatArray,
    lca_flow: FloatArray,
    first_joined: int,
    representative: IntArray,
    counts: IntArray,
    queue: FloatArray,
) -> None:
    """Remove nodes from `first_joined` on until none of them is the parent of another.

    Earlier nodes are leaves and roots. `representative` must be 0, 1, 2, ... and `counts` two
    rows of zeros. Afterwards `parent` leads from each leaf to its surviving parent.
    """
    inner_child_counts, requeue_counts = counts[0], counts[1]
    for node in range(first_joined, len(parent)):
        if parent[node] >= 0:
            inner_child_counts[parent[node]] += 1
            set_key(queue, node, 0.0)
    while queue[1] != ABSENT:
        node = find_max_item(queue)
        above = find_root(representative, parent[node])
        key = ABSENT
        if above >= first_joined or inner_child_counts[node]:
            cost = lca_flow[node] * math.log(volume[above] / volume[node])
            requeue_counts[node] += 1
            if cost > -queue[1] * (1.0 if requeue_counts[node] < _EXACT_REQUEUES else 1.25):
                key = -cost
            else:
                representative[node] = above
                lca_flow[above] += lca_flow[node]
                inner_child_counts[above] += inner_child_counts[node] - 1
        set_key(queue, node, key)
    for node in range(first_joined):
        if parent[node] >= 0:
            parent[node] = find_root(representative, parent[node])
