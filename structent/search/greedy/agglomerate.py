"""The kernel that joins adjacent siblings, best pair first (Equations 24 and 25).

Combining two siblings gives them a new parent. Merging them gives their children one parent, a
leaf counting as its own child. Any merge that gains goes before any combine. Gains are in nats.

Stretching joins the children of the roots in the order of their merge gain, even at a loss, but
keeps every joined node, so that it ends with binary trees. A node's `lca_flow` is then all the flow
under it.
"""

import math
from typing import NamedTuple

import numpy as np

from structent.core.arrays import FloatArray, IndexArray, IntArray, RecordArray
from structent.core.jit import hash_uint64, inline_kernel, kernel, prefetch, to_int64
from structent.search.greedy.structures import (
    ABSENT,
    find_max_item,
    insert_cell,
    remove_cell,
    set_key,
)

# `slot` heads the list of the node's pairs. Slots are reassigned, so that of two joined nodes only
# the one with fewer pairs has to move them. `delay` is the work left until a rescoring.
NODE_DTYPE = np.dtype(
    [(name, "f8") for name in ("volume", "lca_flow")]
    + [(name, "i8") for name in ("parent", "height", "slot", "delay")]
)
# Each edge (u, v) is in the circular list, linked by `next`, of the sibling pair that it joins. One
# edge of the list represents the pair: it is `live`, and holds its two slots and its `pair_flow`.
EDGE_DTYPE = np.dtype(
    [(name, "f8") for name in ("edge_flow", "pair_flow")]
    + [(name, "u4") for name in ("u", "v", "next", "a", "b")]
    + [(name, "?") for name in ("live", "is_stale")],
    align=True,
)
NO_PARENT, UNUSED = -1, -2
# A pair whose gain fell below this fraction of its key is requeued.
_REQUEUE_RATIO = 0.8


class Agglomeration(NamedTuple):
    """A forest under construction.

    With N nodes and M edges, `cells` holds N slots, N heads of child lists, N cells for those
    lists, three cells for each pair (in its two slots and in its bucket), then the buckets.
    """

    nodes: RecordArray
    edges: RecordArray
    slot_owner: IntArray
    cells: IndexArray
    queue: FloatArray  # a merge's key is its gain, a combine's is -1 / gain
    stale_pairs: IntArray  # a stack of pairs to rescore; [0] is its length
    free_nodes: IntArray  # a stack of nodes, likewise
    is_stretching: bool
    max_height: int  # ignored when stretching
    work_per_step: int  # the rescoring work that each step permits


@inline_kernel
def _mark_stale(state: Agglomeration, pair: int) -> None:
    if not state.edges[pair]["is_stale"]:
        state.edges[pair]["is_stale"] = True
        state.stale_pairs[0] += 1
        state.stale_pairs[state.stale_pairs[0]] = pair


@inline_kernel
def _find_bucket(state: Agglomeration, a: int, b: int) -> int:
    first = 3 * (len(state.nodes) + len(state.edges))
    hashed = hash_uint64((to_int64(min(a, b)) << 32) + max(a, b)) >> np.uint64(32)
    return first + to_int64((hashed * np.uint64(len(state.cells) - first)) >> np.uint64(32))


@inline_kernel
def _add_pair(state: Agglomeration, pair: int, a: int, b: int) -> None:
    """Add an edge list as the pair of slots `a` and `b`, or append it to their existing pair."""
    cells, edges, base = state.cells, state.edges, 3 * len(state.nodes)
    bucket, new = _find_bucket(state, a, b), edges[pair]
    cell = to_int64(cells[bucket, 0])
    while cell != bucket:
        old = edges[(cell - base) // 3]
        if min(old["a"], old["b"]) == min(a, b) and max(old["a"], old["b"]) == max(a, b):
            old["pair_flow"] += new["pair_flow"]
            old["next"], new["next"] = new["next"], old["next"]
            pair = (cell - base) // 3
            break
        cell = to_int64(cells[cell, 0])
    if cell == bucket:
        new["a"], new["b"], new["live"] = a, b, True
        for i in range(3):
            insert_cell(cells, a if i == 0 else b if i == 1 else bucket, base + 3 * pair + i)
    _mark_stale(state, pair)


@inline_kernel
def _remove_pair(state: Agglomeration, pair: int) -> None:
    edge = state.edges[pair]
    a, b, edge["live"] = to_int64(edge["a"]), to_int64(edge["b"]), False
    for i in range(3):
        head = a if i == 0 else b if i == 1 else _find_bucket(state, a, b)
        remove_cell(state.cells, head, 3 * (len(state.nodes) + pair) + i)
    set_key(state.queue, pair, ABSENT)


@inline_kernel
def _compute_key(state: Agglomeration, pair: int) -> float:
    edge, nodes = state.edges[pair], state.nodes
    x, y = nodes[state.slot_owner[edge["a"]]], nodes[state.slot_owner[edge["b"]]]
    joined_volume, above = x["volume"] + y["volume"], x["parent"]
    combine_gain = edge["pair_flow"] * math.log(nodes[above]["volume"] / joined_volume)
    min_gain = 1e-12 * edge["pair_flow"]
    if state.is_stretching:
        min_gain = ABSENT if state.cells[len(nodes) + above, 2] > 2 else math.inf
    if combine_gain <= min_gain:
        return ABSENT
    free_height = state.max_height - 1
    while nodes[above]["parent"] >= 0:
        free_height, above = free_height - 1, nodes[above]["parent"]
    merge_gain = combine_gain - x["lca_flow"] * math.log(joined_volume / x["volume"])
    merge_gain -= y["lca_flow"] * math.log(joined_volume / y["volume"])
    if merge_gain > min_gain and (state.is_stretching or free_height >= 1):
        return merge_gain
    return -1.0 / combine_gain if max(x["height"], y["height"]) < free_height else ABSENT


@inline_kernel
def _set_parent(state: Agglomeration, parent: int, child: int) -> None:
    node_count, node = len(state.nodes), state.nodes[child]
    if node["parent"] >= 0:
        remove_cell(state.cells, node_count + node["parent"], 2 * node_count + child)
    node["parent"] = parent
    if parent >= 0:
        insert_cell(state.cells, node_count + parent, 2 * node_count + child)


@inline_kernel
def _prefetch_pair(state: Agglomeration, cell: int) -> None:
    pair = (cell - 3 * len(state.nodes)) // 3
    prefetch(state.edges, pair)
    prefetch(state.cells, 3 * cell)
    for level in range(4):
        prefetch(state.queue, (len(state.queue) // 2 + pair) >> level)


@inline_kernel
def _join_pair(state: Agglomeration, pair: int, merge: bool) -> int:
    """Merge or combine the two nodes of `pair`, and return the resulting node."""
    nodes, cells, slot_owner, free_nodes = (
        state.nodes,
        state.cells,
        state.slot_owner,
        state.free_nodes,
    )
    node_count, edge = len(nodes), state.edges[pair]
    large, small = to_int64(edge["a"]), to_int64(edge["b"])
    if cells[large, 2] < cells[small, 2]:
        large, small = small, large
    x, y = slot_owner[large], slot_owner[small]
    if cells[node_count + x, 2] < cells[node_count + y, 2]:
        x, y = y, x
    _remove_pair(state, pair)
    while cells[small, 2]:
        other = (cells[small, 0] - 3 * node_count) // 3
        _prefetch_pair(state, cells[cells[small, 0], 0])
        _remove_pair(state, other)
        _add_pair(
            state, other, large, to_int64(state.edges[other]["a"] + state.edges[other]["b"]) - small
        )

    above, joined = nodes[x]["parent"], x
    if not merge or nodes[x]["height"] == 0:
        joined = free_nodes[free_nodes[0]]
        free_nodes[0] -= 1
        nodes[joined]["volume"], nodes[joined]["lca_flow"] = nodes[x]["volume"], 0.0
        nodes[joined]["height"], nodes[joined]["delay"] = nodes[x]["height"] + 1, nodes[x]["delay"]
        nodes[x]["slot"], slot_owner[nodes[joined]["slot"]] = nodes[joined]["slot"], x
        _set_parent(state, above, joined)
        _set_parent(state, joined, x)
    new = nodes[joined]
    new["slot"], slot_owner[large], nodes[y]["slot"], slot_owner[small] = large, joined, small, y
    new["volume"] += nodes[y]["volume"]
    new["lca_flow"] += edge["pair_flow"]
    nodes[above]["lca_flow"] -= edge["pair_flow"]
    is_dissolved = merge and nodes[y]["height"] > 0
    if state.is_stretching:
        new["lca_flow"] += nodes[x]["lca_flow"] + nodes[y]["lca_flow"]
    if is_dissolved:
        new["lca_flow"] += nodes[y]["lca_flow"]
        while cells[node_count + y, 2]:
            _set_parent(state, joined, cells[node_count + y, 0] - 2 * node_count)
        free_nodes[0] += 1
        free_nodes[free_nodes[0]] = y
    _set_parent(state, UNUSED if is_dissolved else joined, y)
    new["height"] = max(new["height"], nodes[y]["height"] + (not is_dissolved))
    height = new["height"]
    while above >= 0:
        height = nodes[above]["height"] = max(nodes[above]["height"], height + 1)
        above = nodes[above]["parent"]
    return joined


@inline_kernel
def _redistribute_edges(state: Agglomeration, first_edge: int, joined: int) -> None:
    """Assign the edges in the list at `first_edge` to the pairs of children of `joined`."""
    nodes, edge_index = state.nodes, first_edge
    while True:
        edge = state.edges[edge_index]
        u, v, next_edge = to_int64(edge["u"]), to_int64(edge["v"]), to_int64(edge["next"])
        while nodes[u]["parent"] != joined:
            u = nodes[u]["parent"]
        while nodes[v]["parent"] != joined:
            v = nodes[v]["parent"]
        edge["next"], edge["pair_flow"] = edge_index, edge["edge_flow"]
        _add_pair(state, edge_index, nodes[u]["slot"], nodes[v]["slot"])
        edge_index = next_edge
        if edge_index == first_edge:
            break


@inline_kernel
def _invalidate_node(state: Agglomeration, node: int) -> None:
    """Mark the pairs of `node` and of its children as stale, once its `delay` has elapsed.

    Doing so at every step would take quadratic time at a hub.
    """
    nodes, cells, node_count = state.nodes, state.cells, len(state.nodes)
    nodes[node]["delay"] -= state.work_per_step
    if nodes[node]["delay"] > 0 or nodes[node]["parent"] < 0:
        return
    work, member, child = 0, node, node_count + node
    for _ in range(1 + cells[node_count + node, 2]):
        cell = nodes[member]["slot"]
        for _ in range(cells[cell, 2]):
            cell = to_int64(cells[cell, 0])
            _mark_stale(state, (cell - 3 * node_count) // 3)
        work += 1 + cells[nodes[member]["slot"], 2]
        child = to_int64(cells[child, 0])
        member = child - 2 * node_count
    nodes[node]["delay"] = work


@inline_kernel
def _prefetch_stale_pairs(state: Agglomeration) -> None:
    """Prefetch what the next rescorings read, each stage from the previous stage's data."""
    stale_pairs, edges = state.stale_pairs, state.edges
    far, near, nearest = (
        max(stale_pairs[0] - 6, 1),
        max(stale_pairs[0] - 4, 1),
        max(stale_pairs[0] - 2, 1),
    )
    prefetch(edges, stale_pairs[far])
    for level in range(4):
        prefetch(state.queue, (len(state.queue) // 2 + stale_pairs[near]) >> level)
    prefetch(state.slot_owner, edges[stale_pairs[near]]["a"])
    prefetch(state.slot_owner, edges[stale_pairs[near]]["b"])
    prefetch(state.nodes, state.slot_owner[edges[stale_pairs[nearest]]["a"]])
    prefetch(state.nodes, state.slot_owner[edges[stale_pairs[nearest]]["b"]])


@kernel
def attach_leaves(state: Agglomeration, leaf_count: int, parent: IntArray) -> None:
    """Attach the first `leaf_count` nodes to `parent`, and make each edge a pair."""
    for v in range(leaf_count):
        _set_parent(state, parent[v], v)
    for pair in range(len(state.edges)):
        _add_pair(state, pair, to_int64(state.edges[pair]["u"]), to_int64(state.edges[pair]["v"]))


@kernel
def join_best_pairs(state: Agglomeration, max_steps: int) -> tuple[int, float]:
    """Join up to `max_steps` pairs. Return their number and, unless stretching, their gain."""
    queue, stale_pairs, step_count, gain, is_rescored = (
        state.queue,
        state.stale_pairs,
        0,
        0.0,
        False,
    )
    while step_count < max_steps:
        while stale_pairs[0]:
            _prefetch_stale_pairs(state)
            pair = stale_pairs[stale_pairs[0]]
            stale_pairs[0] -= 1
            state.edges[pair]["is_stale"] = False
            set_key(queue, pair, _compute_key(state, pair) if state.edges[pair]["live"] else ABSENT)
        if queue[1] == ABSENT:
            if is_rescored:
                break
            is_rescored = True
            for pair in range(len(state.edges)):
                _mark_stale(state, pair)
            continue
        pair = find_max_item(queue)
        key = _compute_key(state, pair)
        if key < min(queue[1] * _REQUEUE_RATIO, queue[1] / _REQUEUE_RATIO):
            set_key(queue, pair, key)
            continue
        joined = _join_pair(state, pair, key > 0.0 and not state.is_stretching)
        if not state.is_stretching:
            _redistribute_edges(state, pair, joined)
        for i in range(2):
            _invalidate_node(state, state.nodes[joined]["parent"] if i else joined)
        step_count, gain, is_rescored = (
            step_count + 1,
            gain + (key if key > 0.0 else -1.0 / key),
            False,
        )
    return step_count, gain
