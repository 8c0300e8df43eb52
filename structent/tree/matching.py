"""Match the communities of two trees, so that a continuing community keeps its id."""

import numpy as np

from structent.core.arrays import IntArray
from structent.tree.data import CommunityIds
from structent.tree.kernels import match_greedily

# The least Jaccard index, over the vertices in both trees, of a community and its predecessor.
MIN_JACCARD = 0.1


def count_overlaps(
    old_labels: IntArray, new_labels: IntArray
) -> tuple[IntArray, IntArray, IntArray]:
    """Return the old label, new label and vertex count of each pair that shares a vertex.

    `old_labels` and `new_labels` are non-negative, and describe the same vertices.
    """
    stride = int(new_labels.max(initial=0)) + 1
    pairs, shared_count = np.unique(old_labels * stride + new_labels, return_counts=True)
    return pairs // stride, pairs % stride, shared_count


def match_communities(old_labels: IntArray, new_labels: IntArray, new_count: int) -> IntArray:
    """Return the old label that each of the `new_count` new labels continues, or -1.

    Pairs are matched one to one, by decreasing number of shared vertices, if their Jaccard index
    is at least `MIN_JACCARD`. The label arrays are as for `count_overlaps`.
    """
    old, new, shared_count = count_overlaps(old_labels, new_labels)
    old_size, new_size = np.bincount(old_labels), np.bincount(new_labels)
    jaccard = shared_count / (old_size[old] + new_size[new] - shared_count)
    order = np.lexsort((-jaccard, -shared_count))
    order = order[jaccard[order] >= MIN_JACCARD]
    predecessor = np.full(new_count, -1)
    match_greedily(old[order], new[order], np.full(len(old_size), -1), predecessor)
    return predecessor


def inherit_ids(predecessor: IntArray, old_ids: CommunityIds) -> CommunityIds:
    """Give each label the id of its `predecessor`, or an unused id where that is -1."""
    is_new = predecessor < 0
    by_label = old_ids.next_id - 1 + np.cumsum(is_new)
    by_label[~is_new] = old_ids.by_label[predecessor[~is_new]]
    return CommunityIds(by_label, old_ids.next_id + int(is_new.sum()))
