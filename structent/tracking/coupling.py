"""Tie a snapshot to the previous tree with anchors.

An anchor is an extra vertex that stands for one previous community, and has an edge to each of its
remaining members. Every such edge has the same weight, so leaving a community costs every vertex
about the same. The ordinary search then trades that cost against the snapshot's own edges.

That cost would also prevent a whole community from splitting or merging, which gains only about
one bit per visit. So the anchors first follow the clear splits and merges of an uncoupled search.
"""

from typing import Any

import numpy as np
from scipy import sparse

from structent.core.arrays import IntArray
from structent.core.executor import Executor
from structent.graph.adjacency import view_as_csr
from structent.tree.data import TreeData
from structent.tree.matching import count_overlaps
from structent.tree.topology import Topology
from structent.walk.flow import Flow

# A split or merge overrides the anchors if it moves at least this many vertices together, and they
# are at least this share of their old community or of their new one.
_MIN_EVENT_SIZE, _MIN_EVENT_SHARE = 5, 0.8


def symmetrize_flow(flow: Flow) -> Any:
    """Return an undirected graph on which every tree saves as many bits as on `flow`.

    The flow over the adjustment's jumps becomes self-loops, which add volume and are never cut.
    """
    edge_flow = flow.to_scipy()
    if flow.reentry.any():
        jump_flow = flow.stationary - (edge_flow.sum(axis=0) + edge_flow.sum(axis=1)) / 2
        edge_flow = edge_flow + sparse.diags_array(np.maximum(jump_flow, 0))
    return (edge_flow + edge_flow.T) / 2


def symmetrize_weights(flow: Flow, executor: Executor) -> Any:
    """Return W + Wᵀ of the graph behind `flow`, which is what `detect_communities` divides."""
    weights = view_as_csr(flow.recover_adjacency(executor).rows)
    return weights + weights.T


def assign_anchors(previous: Topology, previous_index: IntArray, uncoupled: TreeData) -> IntArray:
    """Return each vertex's anchor label at each depth of `previous`, as depths × vertices.

    `previous_index` is each vertex's leaf in `previous`, or -1, and `uncoupled` is the snapshot's
    tree without anchors. A new or isolated vertex has the label -1. The levels are nested.
    """
    vertex_count = len(previous_index)
    shared = np.flatnonzero((previous_index >= 0) & (uncoupled.volume[:vertex_count] > 0))
    levels = np.full((len(previous.community_depths), vertex_count), -1)
    labels = np.zeros(len(shared), np.int64)
    for depth in previous.community_depths:
        old_labels = previous.get_partition(depth)[0][previous_index[shared]]
        new_labels = uncoupled.topology.get_partition(depth)[0][shared]
        anchors = _renumber_labels(_apply_splits_and_merges(old_labels, new_labels))
        levels[depth - 1, shared] = labels = _renumber_labels(labels * len(shared) + anchors)
    return levels


def add_anchors(matrix: Any, levels: IntArray, coupling: float) -> tuple[Any, Topology]:
    """Return the symmetric `matrix` with the anchors as last rows, and a tree to start at.

    `levels` is from `assign_anchors`. `coupling` is the weight of a vertex's anchor edges, all
    levels together, relative to the mean weighted degree. `matrix` must have an entry.
    """
    degrees = matrix.sum(axis=1)
    anchor_weight = coupling * degrees[degrees > 0].mean() / len(levels)
    incidences, anchor_levels = [], []
    for depth, labels in enumerate(levels, 1):
        incidence, representatives = _build_incidence(labels, anchor_weight)
        incidences.append(incidence)
        anchor_levels.append(levels[:, representatives])
        anchor_levels[-1][depth:] = -1

    anchor_edges = sparse.hstack(incidences)
    coupled = sparse.block_array([[matrix, anchor_edges], [anchor_edges.T, None]])
    levels = np.hstack([levels, *anchor_levels])
    levels = np.where(levels < 0, -1 - np.arange(levels.shape[1]), levels)  # singletons
    return coupled.tocsr(), Topology.from_levels([_renumber_labels(labels) for labels in levels])


def remove_anchors(coupled: Topology, vertex_count: int, keep_unary: bool) -> Topology:
    """Return the part of `coupled` over its first `vertex_count` leaves."""
    levels = [coupled.get_partition(depth)[0][:vertex_count] for depth in coupled.community_depths]
    topology = Topology.from_levels([_renumber_labels(labels) for labels in levels])
    return Topology(topology.parent, vertex_count, keep_unary)


def _apply_splits_and_merges(old_labels: IntArray, new_labels: IntArray) -> IntArray:
    """Return `old_labels`, with the splits and merges that `new_labels` shows unambiguously.

    The intersection of an old and a new community takes the new label if it is nearly all of
    either. Any other vertex follows the largest intersection of its old community.
    """
    old, new, overlap = count_overlaps(old_labels, new_labels)
    smaller_size = np.minimum(np.bincount(old_labels)[old], np.bincount(new_labels)[new])
    is_adopted = overlap >= np.maximum(_MIN_EVENT_SHARE * smaller_size, _MIN_EVENT_SIZE)
    own_label = np.where(is_adopted, -1 - new, old)

    order = np.lexsort((-overlap, old))
    largest = order[np.searchsorted(old, old)]  # `old` is sorted
    pair_label = np.where(is_adopted, own_label, own_label[largest])
    stride = new.max(initial=0) + 1
    return pair_label[np.searchsorted(old * stride + new, old_labels * stride + new_labels)]


def _build_incidence(labels: IntArray, weight: float) -> tuple[Any, IntArray]:
    """Return the vertices × anchors matrix of one level, and one member of each anchor.

    A label gets an anchor if it is not -1 and has at least two vertices.
    """
    members = np.flatnonzero((labels >= 0) & (np.bincount(labels + 1)[labels + 1] > 1))
    _, first_index, anchors = np.unique(labels[members], return_index=True, return_inverse=True)
    shape = (len(labels), len(first_index))
    incidence = sparse.coo_array((np.full(len(members), weight), (members, anchors)), shape)
    return incidence, members[first_index]


def _renumber_labels(labels: IntArray) -> IntArray:
    return np.unique(labels, return_inverse=True)[1]
