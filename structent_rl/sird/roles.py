"""Role discovery from action representations (Algorithm 6, lines 12 to 16)."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from scipy.spatial.distance import pdist, squareform
from sklearn.cluster import KMeans

from structent import EncodingTree
from structent.core import validation
from structent.core.arrays import BoolArray, FloatArray, IntArray
from structent.neighbors.search import check_points
from structent.pyg import Level, entropy_pool
from structent_rl.abstraction.mechanism import abstract

GROUPINGS = ("tree", "complete", "kmeans", "shuffled")


@dataclass(frozen=True, eq=False)
class Roles:
    """Groups of actions with similar effects, numbered in the order of their first actions."""

    labels: IntArray  # (actions,): the role of each action
    centres: FloatArray  # (roles, dimensions): the representation of each role
    masks: BoolArray  # (roles, actions): the role's members and the basic actions


def discover_roles(
    representations: Any,
    K: int = 2,
    *,
    basic: Sequence[int] = (),
    k: int | str = "auto",
    metric: str = "auto",
    absolute: bool = False,
    method: str = "multilevel",
    tolerance: float = 0.2,
    grouping: str = "tree",
    clusters: int = 3,
    seed: int = 0,
) -> Roles:
    """Make each parent of leaves in the action graph's encoding tree a role; merge similar roles.

    Args:
        representations: An array or tensor of shape (actions, dimensions).
        K: The tree's height, not the number of roles.
        basic: Indices of the actions that every role allows, such as no-op, stop and the moves.
        k, metric, absolute: As for `structent.knn_graph`.
        method, seed: As for `structent.optimize`.
        tolerance: Two roles merge if their centres are within this fraction of the largest
            distance between actions, or within the smaller role diameter. 0 merges none.
        grouping: "tree", or an ablation: "complete" keeps every edge (SIRD-SP), "kmeans" makes
            `clusters` roles without a graph (SIRD-ST), and "shuffled" permutes the tree's labels.

    >>> roles = discover_roles([[0, 0], [0, 1], [1, 0], [9, 9], [9, 8], [8, 9]], basic=[0])
    >>> roles.labels, roles.masks[1].nonzero()
    (array([0, 0, 0, 1, 1, 1]), (array([0, 3, 4, 5]),))
    """
    points = check_points(representations)
    validation.check_integer("K (the tree's height)", K, 2)
    validation.check_choice("grouping", grouping, GROUPINGS)
    check_basic_actions(basic, len(points))
    if not 0 <= tolerance <= 1:
        raise ValueError(f"tolerance must be from 0 to 1, not {tolerance!r}")
    if grouping == "kmeans":
        cluster_count = validation.check_integer("clusters", clusters, 1)
        labels, centres = _group_by_kmeans(points, cluster_count, seed)
    else:
        k = len(points) if grouping == "complete" else k
        tree = abstract(points, K, k, metric, absolute=absolute, method=method, seed=seed).tree
        labels, centres = _group_by_parent(points, tree)
        if tolerance:
            labels, centres = _merge_similar_groups(points, labels, centres, tolerance)
    if grouping == "shuffled":
        labels = np.random.default_rng(seed).permutation(labels)
        centres = np.array([points[labels == label].mean(axis=0) for label in range(len(centres))])
    order = labels[np.sort(np.unique(labels, return_index=True)[1])]
    membership = order[:, None] == labels
    masks = membership | np.isin(range(len(points)), basic)
    return Roles(membership.argmax(axis=0), centres[order], masks)


def check_basic_actions(basic_actions: Sequence[int], action_count: int) -> None:
    """Raise `ValueError` unless each of `basic_actions` is an index below `action_count`."""
    for action in basic_actions:
        if validation.check_integer("a basic action", action, 0) >= action_count:
            raise ValueError(
                f"basic action {action} is out of range: there are {action_count} actions"
            )


def _group_by_parent(points: FloatArray, tree: EncodingTree) -> tuple[IntArray, FloatArray]:
    """Group the leaves by parent. A leaf directly under the root is a group of its own."""
    leaves = np.arange(len(points))
    nodes = np.where(tree.depth[leaves] > 1, tree.parent[leaves], leaves)
    parents, labels = np.unique(nodes, return_inverse=True)
    level = Level(*map(torch.tensor, (labels, tree.node_entropy[leaves], np.zeros_like(parents))))
    return labels, entropy_pool(torch.tensor(points), level).numpy()


def _group_by_kmeans(points: FloatArray, count: int, seed: int) -> tuple[IntArray, FloatArray]:
    count = min(count, len(np.unique(points, axis=0)))
    kmeans = KMeans(count, n_init=10, random_state=seed).fit(points)
    return kmeans.labels_, kmeans.cluster_centers_


def _merge_similar_groups(
    points: FloatArray, labels: IntArray, centres: FloatArray, tolerance: float
) -> tuple[IntArray, FloatArray]:
    """Repeatedly merge the closest pair of groups that is within the tolerance.

    Splitting a large group lowers the entropy even if all its members are equal.
    """
    threshold = tolerance * pdist(points).max(initial=0) + 1e-9 * np.abs(points).max()
    while True:
        sizes = np.bincount(labels)
        squared_errors = np.bincount(labels, ((points - centres[labels]) ** 2).sum(1))
        diameters = 2 * np.sqrt(squared_errors / sizes)  # twice the root mean square radius
        distances = squareform(pdist(centres))
        limits = np.maximum(threshold, np.minimum.outer(diameters, diameters))
        mergeable = np.triu(distances <= limits, 1)
        if not mergeable.any():
            return labels, centres
        kept, removed = divmod(int(np.where(mergeable, distances, np.inf).argmin()), len(centres))
        centres[kept] = np.average(centres[[kept, removed]], axis=0, weights=sizes[[kept, removed]])
        labels = np.where(labels == removed, kept, labels - (labels > removed))
        centres = np.delete(centres, removed, axis=0)
