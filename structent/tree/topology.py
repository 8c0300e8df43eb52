"""The structure of a tree, independent of any graph."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from structent.core.arrays import FloatArray, IndexArray, IntArray
from structent.tree.kernels import (
    Ancestry,
    accumulate_subtrees,
    find_leaf_ancestors,
    index_ancestors,
    renumber_nodes,
)


class Topology:
    """A validated parent array in canonical form.

    Nodes `0..leaf_count-1` are the leaves. Every node precedes its parent, so the root is last,
    and its entry is -1. Unless `keep_unary`, nodes with one child are removed, except the root of
    a single leaf. A unary node changes no entropy, but it keeps a community that is not split
    further as one community at the next depth.
    """

    def __init__(self, parent: NDArray[Any], leaf_count: int, keep_unary: bool = False) -> None:
        self.leaf_count = leaf_count
        self.parent = _canonicalize_parents(parent, leaf_count, keep_unary)
        self.ancestry = Ancestry(*np.empty((3, len(self.parent)), np.uint32))
        index_ancestors(self.parent, self.ancestry)
        self.height = int(self.ancestry.depth.max())

    @classmethod
    def from_labels(cls, labels: IntArray, keep_unary: bool = False) -> Topology:
        """Build the tree of height 2 whose communities are numbered 0, 1, ... in `labels`."""
        leaf_count, community_count = len(labels), int(labels.max(initial=-1)) + 1
        root = leaf_count + community_count
        parent = np.concatenate([leaf_count + labels, np.full(community_count, root), [-1]])
        return cls(parent, leaf_count, keep_unary)

    @classmethod
    def from_levels(cls, levels: Sequence[IntArray]) -> Topology:
        """Build the tree whose partition at depth `d` is `levels[d - 1]`.

        Each level has one label per leaf, numbered 0, 1, ..., and refines the level before it.
        A community of one vertex becomes a leaf, and other unary nodes are kept.
        """
        leaf_count = len(levels[0])
        parent = [np.full(leaf_count, leaf_count), np.array([-1])]
        leaf_parent, node_count = parent[0], leaf_count + 1
        for labels in levels:
            is_internal = np.bincount(labels) > 1
            index = np.cumsum(is_internal) - 1
            leaves = np.flatnonzero(is_internal[labels])
            level_parent = np.empty(np.count_nonzero(is_internal), np.int64)
            level_parent[index[labels[leaves]]] = leaf_parent[leaves]
            leaf_parent[leaves] = node_count + index[labels[leaves]]
            parent.append(level_parent)
            node_count += len(level_parent)
        return cls(np.concatenate(parent), leaf_count, keep_unary=True)

    @property
    def has_unary_nodes(self) -> bool:
        """Whether any node has exactly one child."""
        return bool((np.bincount(self.parent[:-1] - self.leaf_count) == 1).any())

    @property
    def community_depths(self) -> range:
        """The depths that have communities: from 1 to `height - 1`, and 1 in a flat tree."""
        return range(1, max(self.height, 2))

    def get_partition(self, depth: int) -> tuple[IntArray, IntArray]:
        """Return each leaf's label at `depth`, by first appearance, and each label's node."""
        leaves = np.arange(self.leaf_count)
        ancestor = np.empty_like(leaves)
        find_leaf_ancestors(self.ancestry, min(depth, self.height), ancestor)
        first_leaf = np.full(len(self.parent), self.leaf_count)
        np.minimum.at(first_leaf, ancestor, leaves)
        nodes = ancestor[first_leaf[ancestor] == leaves]
        node_label = first_leaf  # reuses the buffer
        node_label[nodes] = np.arange(len(nodes))
        return node_label[ancestor], nodes

    def count_communities(self) -> list[int]:
        """Return the number of communities at each depth from 1 to `height - 1`."""
        depth, depth_count = self.ancestry.depth, self.height + 1
        leaves_up_to_depth = np.cumsum(np.bincount(depth[: self.leaf_count], minlength=depth_count))
        return (np.bincount(depth, minlength=depth_count)[1:-1] + leaves_up_to_depth[:-2]).tolist()

    def sum_subtrees(
        self, leaf_values: NDArray[Any], internal_values: FloatArray | None = None
    ) -> FloatArray:
        """Return the sum of `leaf_values` and `internal_values` over each node's subtree."""
        values = np.zeros(len(self.parent))
        values[: self.leaf_count] = leaf_values
        if internal_values is not None:
            values[self.leaf_count :] = internal_values
        accumulate_subtrees(self.parent, values)
        return values


def _canonicalize_parents(parent: NDArray[Any], leaf_count: int, keep_unary: bool) -> IntArray:
    """Validate `parent`, and renumber its internal nodes by the tree's structure alone."""
    _check_parent_range(parent, leaf_count)
    parent = np.require(parent, np.int64, ["C", "W"])
    child_count = _count_children(parent, leaf_count)
    new_parent, queue = np.empty_like(parent), np.empty_like(child_count)
    node_count = renumber_nodes(
        parent, leaf_count, keep_unary, child_count, child_count.copy(), queue, new_parent
    )
    if node_count < 0 and len(parent) > 1:
        raise ValueError("the parent array has a cycle, or a node with no vertex in its subtree")
    if node_count <= 1:  # a tree always has a root
        return np.array([1] * leaf_count + [-1], np.int64)
    return new_parent if node_count == len(parent) else new_parent[:node_count].copy()


def _check_parent_range(parent: NDArray[Any], leaf_count: int) -> None:
    node_count = len(parent)
    if parent.ndim != 1 or parent.dtype.kind not in "iu":
        raise TypeError(f"a parent array must be a flat array of integers, not {parent.dtype}")
    if node_count <= leaf_count:
        raise ValueError(
            f"a parent array over {leaf_count} vertices needs more than {node_count} entries"
        )
    if parent.min() < -1 or parent.max() >= node_count:
        node = int(((parent < -1) | (parent >= node_count)).argmax())
        raise ValueError(
            f"node {node} has parent {parent[node]}, but the nodes are 0 to {node_count - 1}"
        )


def _count_children(parent: IntArray, leaf_count: int) -> IndexArray:
    """Return each node's child count, and check that exactly the first `leaf_count` have none."""
    counts = np.bincount(parent + 1, minlength=len(parent) + 1)
    root_count, child_count = counts[0], counts[1:]
    if root_count != 1:
        raise ValueError(f"a parent array needs one root, marked -1, and this one has {root_count}")
    if child_count[:leaf_count].any():
        node = int(child_count[:leaf_count].argmax())
        raise ValueError(f"node {node} is a vertex and must be a leaf, but it has a child")
    if leaf_count and not child_count[leaf_count:].all():
        node = leaf_count + int(child_count[leaf_count:].argmin())
        raise ValueError(f"node {node} has no child, but only 0 to {leaf_count - 1} are vertices")
    return child_count.astype(np.uint32)
