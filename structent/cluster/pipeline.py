"""From a neighbour graph to cluster labels."""

from typing import Any

import numpy as np
from sklearn.cluster import KMeans

from structent.api import detect_communities
from structent.cluster.merging import build_indicator, merge_by_null_model, merge_to_count
from structent.core.arrays import FloatArray, IntArray


def cluster_neighbor_graph(
    graph: Any,
    dimension: float,
    points: FloatArray | None,
    count: int | None,
    seed: int,
    threads: int | None,
) -> IntArray:
    """Return each vertex's cluster, numbered from 0.

    Args:
        graph: A symmetric CSR array of neighbour weights.
        dimension: The intrinsic dimension of the points.
        points: [vertices, d], or None if only the graph is known.
        count: The exact number of clusters, or None to let the null model decide.
        seed, threads: As for `detect_communities`.
    """
    if count is not None and count > graph.shape[0]:
        raise ValueError(f"n_clusters={count}, but there are {graph.shape[0]} distinct points")
    if count == 1:
        return np.zeros(graph.shape[0], np.int64)

    def detect_labels(n_communities: int | None) -> IntArray:
        return detect_communities(
            graph, directed=False, seed=seed, threads=threads, n_communities=n_communities
        ).labels()

    communities = detect_labels(None)
    if count is None:
        return merge_by_null_model(graph, communities, dimension, seed, points)
    if communities.max() + 1 < count:
        return detect_labels(count)
    labels = merge_to_count(graph, communities, dimension, seed, count)
    if labels.max() + 1 == count:
        return labels
    # The graph has more than `count` components, so only the points can say which are close.
    if points is None:
        return detect_labels(count)
    sizes = np.bincount(labels)
    centroids = build_indicator(labels).T @ (points / np.abs(points).max()) / sizes[:, None]
    model = KMeans(count, n_init=10, random_state=seed % 2**32)
    return model.fit_predict(centroids, sample_weight=sizes).astype(np.int64)[labels]
