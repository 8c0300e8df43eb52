"""Kernels on trees that are stored as parent arrays."""

from typing import NamedTuple

import numpy as np

from structent.core.arrays import FloatArray, IndexArray, IntArray, SparseRows
from structent.core.jit import inline_kernel, kernel


class Ancestry(NamedTuple):
    """An index for ancestor queries in logarithmic time. The root is its own parent."""

    parent: IndexArray
    depth: IndexArray
    jump: IndexArray  # an ancestor; the distances form a skew-binary number (Myers's jump pointers)


@kernel
def renumber_nodes(
    parent: IntArray,
    leaf_count: int,
    keep_unary: bool,
    child_count: IndexArray,
    pending_count: IndexArray,
    queue: IndexArray,
    new_parent: IntArray,
) -> int:
    """Write the canonical form of `parent` to `new_parent`, by a topological sort from the leaves.

    Unless `keep_unary`, nodes with one child are removed. `pending_count` is passed as a copy of
    `child_count`, and `queue` is scratch space. Returns the new node count, or -1 if a node is
    not an ancestor of any leaf, as in a cycle.
    """
    new_index = pending_count  # a node's entry is reused once all its children are numbered
    node_count, visited_count = leaf_count, 0
    for leaf in range(leaf_count):
        queue[leaf] = leaf
    head = 0
    while head < node_count:
        ancestor = parent[queue[head]]
        visited_count += 1
        while not keep_unary and ancestor >= 0 and child_count[ancestor] == 1:
            ancestor = parent[ancestor]
            visited_count += 1
        new_parent[head] = ancestor
        head += 1
        if ancestor >= 0:
            pending_count[ancestor] -= 1
            if pending_count[ancestor] == 0:
                queue[node_count], new_index[ancestor] = ancestor, node_count
                node_count += 1
    for node in range(node_count):
        if new_parent[node] >= 0:
            new_parent[node] = new_index[new_parent[node]]
    return node_count if visited_count == len(parent) else -1


@kernel
def index_ancestors(parent: IntArray, ancestry: Ancestry) -> None:
    """Fill `ancestry` for a `parent` array in which children precede their parents."""
    depth, jump = ancestry.depth, ancestry.jump
    root = len(parent) - 1
    ancestry.parent[root], depth[root], jump[root] = root, 0, root
    for node in range(root - 1, -1, -1):
        parent_node = parent[node]
        target = jump[parent_node]
        equal_jumps = depth[parent_node] - depth[target] == depth[target] - depth[jump[target]]
        ancestry.parent[node], depth[node] = parent_node, depth[parent_node] + 1
        jump[node] = jump[target] if equal_jumps else ancestry.parent[node]


@kernel
def accumulate_subtrees(parent: IntArray, values: FloatArray) -> None:
    """Replace each node's entry of `values` by the sum over its subtree."""
    for node in range(len(parent) - 1):
        values[parent[node]] += values[node]


@kernel
def accumulate_paths(parent: IntArray, values: FloatArray) -> None:
    """Replace each node's entry of `values` by the sum over its path from the root."""
    for node in range(len(parent) - 2, -1, -1):
        values[node] += values[parent[node]]


@inline_kernel
def find_ancestor(ancestry: Ancestry, node: np.uint32, depth: np.uint32) -> np.uint32:
    """Return the ancestor of `node` at `depth`, or `node` if it is no deeper than that."""
    while ancestry.depth[node] > depth:
        target = ancestry.jump[node]
        node = target if ancestry.depth[target] >= depth else ancestry.parent[node]
    return node


@inline_kernel
def find_lca(ancestry: Ancestry, a: np.uint32, b: np.uint32) -> np.uint32:
    """Return the lowest common ancestor of nodes `a` and `b`."""
    a, b = (
        find_ancestor(ancestry, a, ancestry.depth[b]),
        find_ancestor(ancestry, b, ancestry.depth[a]),
    )
    while a != b:
        if ancestry.jump[a] != ancestry.jump[b]:
            a, b = ancestry.jump[a], ancestry.jump[b]
        else:
            a, b = ancestry.parent[a], ancestry.parent[b]
    return a


@kernel
def find_leaf_ancestors(ancestry: Ancestry, depth: int, out: IntArray) -> None:
    """Write each leaf's ancestor at `depth` to `out`."""
    for leaf in range(len(out)):
        out[leaf] = find_ancestor(ancestry, np.uint32(leaf), np.uint32(depth))


@kernel
def find_pairwise_lcas(ancestry: Ancestry, a: IntArray, b: IntArray, out: IntArray) -> None:
    """Write the lowest common ancestor of nodes `a[i]` and `b[i]` to `out[i]`."""
    for i in range(len(out)):
        out[i] = find_lca(ancestry, np.uint32(a[i]), np.uint32(b[i]))


@kernel
def accumulate_lca_flow(
    start: int, stop: int, pair_flow: SparseRows, ancestry: Ancestry, lca_flow: FloatArray
) -> None:
    """Add each entry in rows `start:stop` of `pair_flow` to its lowest common ancestor's total.

    `lca_flow` has one entry for each internal node. Columns must increase within a row, because
    each pair is read only from the row of its higher vertex.
    """
    leaf_count = len(pair_flow.start)
    for u in range(start, stop):
        for entry in range(np.uint64(pair_flow.start[u]), np.uint64(pair_flow.stop[u])):
            v = pair_flow.column[entry]
            if v > u:
                break
            node = find_lca(ancestry, ancestry.parent[u], ancestry.parent[v])
            lca_flow[np.uint64(node - leaf_count)] += pair_flow.value[entry]


@kernel
def assign_leaf_ranges(
    parent: IntArray, children: IntArray, size: IntArray, start: IntArray
) -> None:
    """Write to `start` the offset of each node's range of `size` leaves, inside its parent's.

    `children` lists every node but the root, sorted by parent, with siblings in the order of
    their ranges. The root's entry of `start` must be 0.
    """
    stop = 0
    for i in range(len(children) - 1, -1, -1):
        node, parent_node = children[i], parent[children[i]]
        if i == len(children) - 1 or parent[children[i + 1]] != parent_node:
            stop = start[parent_node] + size[parent_node]
        stop -= size[node]
        start[node] = stop


@kernel
def match_greedily(
    left: IntArray, right: IntArray, left_match: IntArray, right_match: IntArray
) -> None:
    """Match `left[i]` with `right[i]`, in order, wherever both are still unmatched (-1)."""
    for i in range(len(left)):
        if left_match[left[i]] < 0 and right_match[right[i]] < 0:
            left_match[left[i]], right_match[right[i]] = right[i], left[i]
