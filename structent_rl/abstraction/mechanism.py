"""Grouping of embeddings into abstract states or actions (section 4.1 of the SIDM paper)."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from scipy import sparse
from torch_geometric.data import Data

import structent
from structent.core import validation
from structent.core.arrays import FloatArray, IntArray
from structent.neighbors.search import check_points, find_neighbors
from structent.pyg import Level, entropy_pool, tree_levels, with_tree

_METRICS = ("auto", "pearson", "cosine", "gaussian")


@dataclass(frozen=True, eq=False)
class Abstraction:
    """Groups of similar embeddings, each represented by a centre."""

    tree: structent.EncodingTree
    labels: IntArray  # (embeddings,): the index of the root's child that contains each one
    centres: FloatArray  # (groups, dimensions)
    metric: str
    absolute: bool = False

    def assign(self, embeddings: Any) -> IntArray:
        """Return the index of each row's most similar centre under `metric` (Equation 16)."""
        rows, width = check_points(embeddings), self.centres.shape[1]
        if rows.shape[1] != width:
            raise ValueError(f"rows must have {width} values, not {rows.shape[1]}")
        nearest = find_neighbors(self.centres, rows, 1, self.metric, self.absolute).position
        return nearest[:, 0] if nearest.size else np.zeros(len(rows), np.int64)


def abstract(
    embeddings: Any,
    K: int = 2,
    k: int | str = "auto",
    metric: str = "auto",
    *,
    absolute: bool = False,
    **options: Any,
) -> Abstraction:
    """Group embeddings by the encoding tree of their neighbour graph, and pool each group.

    If every row is one-hot, each distinct row is one group: distinct one-hot rows are all equally
    similar, so a neighbour graph would link them arbitrarily.

    Args:
        embeddings: An array or tensor with one row per state or action.
        K: The tree's height.
        k, metric, absolute: As for `structent.knn_graph`, except for the precomputed metrics.
        options: Passed to `structent.optimize`, such as `method`, `effort` and `seed`.

    >>> abstraction = abstract([[0.0], [0.1], [0.2], [5.0], [5.1], [5.2]], k=2)
    >>> abstraction.labels, abstraction.assign([[4.0], [1.0]])
    (array([0, 0, 0, 1, 1, 1]), array([1, 0]))
    """
    points = check_points(embeddings)
    validation.check_choice("metric, for embeddings,", metric, _METRICS)
    if _is_one_hot(points):
        tree = _build_category_tree(points.argmax(axis=1))
    else:
        graph = structent.knn_graph(points, k, metric, absolute=absolute)
        tree = structent.optimize(graph, K, False, **options)
    centres = torch.tensor(points)
    for level in build_levels(tree, max(tree.height, 1))[:-1]:
        centres = entropy_pool(centres, level)
    return Abstraction(tree, tree.labels(), centres.numpy(), metric, absolute)


def build_levels(tree: structent.EncodingTree, K: int, device: Any = "cpu") -> list[Level]:
    """Return the K pooling levels from the leaves of `tree` up to its root."""
    leaves = Data(edge_index=torch.zeros(2, 0, dtype=torch.long), num_nodes=len(tree.vertices))
    return tree_levels(with_tree(leaves, tree, K).to(device))


def _is_one_hot(points: FloatArray) -> bool:
    return bool((np.count_nonzero(points, axis=1) == 1).all() and (points.max(axis=1) == 1).all())


def _build_category_tree(categories: IntArray) -> structent.EncodingTree:
    """Return a tree with one community per category, on a graph of one star per category."""
    _, first_rows, labels = np.unique(categories, return_index=True, return_inverse=True)
    count = len(labels)
    stars = sparse.csr_array((np.ones(count), (np.arange(count), first_rows[labels])), (count,) * 2)
    return structent.encode(stars.maximum(stars.T), labels, directed=False)
