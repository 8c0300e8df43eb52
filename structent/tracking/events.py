"""The events that begin and end the community ids in a sequence of trees."""

from collections.abc import Hashable, Iterator, Sequence
from typing import Literal, NamedTuple

import numpy as np

from structent.core.arrays import IntArray
from structent.graph.index import VertexIndex
from structent.tree.data import TreeData
from structent.tree.matching import count_overlaps

type EventKind = Literal["birth", "split", "merge", "death"]


class Event(NamedTuple):
    """The first snapshot with a community's id (birth, split) or without it (merge, death).

    A new community is a split if more than half of its vertices come from `related_community`. A
    vanished one is a merge if more than half of its vertices went to `related_community`.
    """

    snapshot: Hashable
    depth: int
    event: EventKind
    community: int
    related_community: int | None
    vertex_count: int  # of `community`, in its first or its last snapshot


def list_events(snapshots: Sequence[Hashable], trees: Sequence[TreeData]) -> list[Event]:
    """Return the events by snapshot and depth, except for ids that never have two vertices."""
    depths = max((tree.topology.community_depths for tree in trees), key=len, default=range(0))
    ids = {depth: [tree.get_community_ids(depth) for tree in trees] for depth in depths}
    is_listed = {depth: _compute_max_sizes(ids[depth]) > 1 for depth in depths}

    events = []
    for index, (snapshot, tree) in enumerate(zip(snapshots, trees, strict=True)):
        old_index = VertexIndex(trees[index - 1].vertices if index else ()).find_indices(
            tree.vertices
        )
        is_shared = old_index >= 0
        for depth in depths:
            new_ids = ids[depth][index]
            old_ids = ids[depth][index - 1] if index else new_ids[:0]
            old, new, overlap = count_overlaps(old_ids[old_index[is_shared]], new_ids[is_shared])
            for community, related, size in _find_unmatched(new_ids, old_ids, new, old, overlap):
                kind: EventKind = "birth" if related is None else "split"
                events.append(Event(snapshot, depth, kind, community, related, size))
            for community, related, size in _find_unmatched(old_ids, new_ids, old, new, overlap):
                kind = "death" if related is None else "merge"
                events.append(Event(snapshot, depth, kind, community, related, size))
    return [event for event in events if is_listed[event.depth][event.community]]


def _compute_max_sizes(ids_by_snapshot: Sequence[IntArray]) -> IntArray:
    """Return the largest vertex count that each id has in any snapshot."""
    max_sizes = np.zeros(max(ids.max(initial=-1) for ids in ids_by_snapshot) + 1, np.int64)
    for ids in ids_by_snapshot:
        communities, sizes = np.unique(ids, return_counts=True)
        max_sizes[communities] = np.maximum(max_sizes[communities], sizes)
    return max_sizes


def _find_unmatched(
    ids: IntArray,
    other_ids: IntArray,
    pair_id: IntArray,
    pair_other_id: IntArray,
    overlap: IntArray,
) -> Iterator[tuple[int, int | None, int]]:
    """Yield each of `ids` that is not in `other_ids`, its majority's other id or None, its size.

    Pair `i` is the community `pair_id[i]` and the other snapshot's `pair_other_id[i]`, which share
    `overlap[i]` vertices.
    """
    communities, sizes = np.unique(ids, return_counts=True)
    is_majority = 2 * overlap > sizes[np.searchsorted(communities, pair_id)]
    related = dict(np.column_stack([pair_id, pair_other_id])[is_majority].tolist())
    is_unmatched = ~np.isin(communities, other_ids)
    for community, size in np.column_stack([communities, sizes])[is_unmatched].tolist():
        yield community, related.get(community), size
