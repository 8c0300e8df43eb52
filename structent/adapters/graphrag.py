"""A replacement for graspologic's `hierarchical_leiden`, which GraphRAG clusters its graph with."""

from collections.abc import Hashable, Iterator
from functools import partial
from itertools import repeat
from typing import Any, NamedTuple

import numpy as np
from scipy.sparse.csgraph import connected_components

from structent import api
from structent.core.arrays import BoolArray, IntArray
from structent.core.validation import check_integer
from structent.graph.columns import DEFAULT_WEIGHT
from structent.tree.encoding_tree import EncodingTree
from structent.walk.flow import Flow

# Three levels of clusters. With fewer, the cap leaves more singletons.
_HEIGHT = 4


class HierarchicalCluster(NamedTuple):
    """The membership of one vertex in one cluster, with graspologic's fields."""

    node: Any  # the vertex
    cluster: int  # unique over all levels
    parent_cluster: int | None  # None at level 0
    level: int  # 0 for the largest clusters
    is_final_cluster: bool  # whether `cluster` has no subclusters


class HierarchicalClusters(list[HierarchicalCluster]):
    """The records of `cluster_graph`, by level, with graspologic's two views of them."""

    def first_level_hierarchical_clustering(self) -> dict[Any, int]:
        """Return each vertex's cluster at level 0."""
        return {record.node: record.cluster for record in self if record.level == 0}

    def final_level_hierarchical_clustering(self) -> dict[Any, int]:
        """Return each vertex's smallest cluster."""
        return {record.node: record.cluster for record in self if record.is_final_cluster}


class _Level(NamedTuple):
    """The records of one level, as columns."""

    level: int
    vertices: IntArray
    clusters: IntArray
    parents: IntArray
    is_final: BoolArray


def cluster_graph(
    edges: Any,
    max_cluster_size: int = 10,
    *,
    random_seed: int | None = None,
    weight_attribute: Hashable | None = DEFAULT_WEIGHT,
    threads: int | None = None,
) -> HierarchicalClusters:
    """Cluster an undirected graph, and subdivide every cluster above `max_cluster_size`.

    Every cluster is connected. A vertex without edges gets no record, as in graspologic.

    Args:
        edges: A list of `(source, target, weight)`, a NetworkX graph, an adjacency matrix,
            GraphRAG's table of relationships, or any other graph that `structent.flow` takes.
            Direction is ignored, and the weights of repeated edges add up.
        max_cluster_size: The maximum vertex count of a final cluster. It is never exceeded.
        random_seed: The seed of the search. None means 0, so the result is always reproducible.
        weight_attribute: The edge attribute or column that holds the weights. None ignores them.
        threads: The number of threads; all cores by default.

    >>> edges = [(u, v, 1.0) for u, v in ["ab", "bc", "ca", "cd", "de", "ef", "fd"]]
    >>> cluster_graph(edges, max_cluster_size=3)[-1]
    HierarchicalCluster(node='f', cluster=1, parent_cluster=None, level=0, is_final_cluster=True)
    """
    max_size = check_integer("max_cluster_size", max_cluster_size, 1)
    seed = 0 if random_seed is None else check_integer("random_seed", random_seed, 0)
    flow = api.flow(edges, False, weight_attribute, threads=threads)
    tree = api.optimize(flow, _HEIGHT, effort="fast", seed=seed, threads=threads, max_size=max_size)

    names = np.fromiter(tree.vertices, object, len(tree.vertices))
    records = HierarchicalClusters()
    make_record = partial(tuple.__new__, HierarchicalCluster)  # skips the Python-level constructor
    for level, vertices, clusters, parents, is_final in _iterate_levels(flow, tree, max_size):
        columns = (
            names[vertices].tolist(),
            clusters.tolist(),
            parents.tolist() if level else repeat(None),
            repeat(level),
            is_final.tolist(),
        )
        records.extend(map(make_record, zip(*columns, strict=False)))
    return records


def _iterate_levels(flow: Flow, tree: EncodingTree, max_size: int) -> Iterator[_Level]:
    """Yield the levels of `tree`, each without the vertices that already have a final cluster."""
    vertices = np.flatnonzero(tree.volume[: len(tree.vertices)])
    parents, cluster_count = np.full(len(vertices), -1), 0
    first_depth = 0 if len(vertices) <= max_size and _is_indivisible(flow, tree, vertices) else 1
    for level, depth in enumerate(range(first_depth, tree.height + 1)):
        _, labels, sizes = np.unique(
            tree.labels(depth)[vertices], return_inverse=True, return_counts=True
        )
        clusters, is_final = cluster_count + labels, sizes[labels] <= max_size
        yield _Level(level, vertices, clusters, parents, is_final)
        vertices, parents = vertices[~is_final], clusters[~is_final]
        cluster_count += len(sizes)


def _is_indivisible(flow: Flow, tree: EncodingTree, vertices: IntArray) -> bool:
    """Return whether `vertices` are connected, and `tree` divides them only with a singleton.

    A tree of least entropy never has one top community, so it divides even a triangle or a star.
    """
    has_singleton = 1 in np.bincount(tree.labels()[vertices])
    return has_singleton and connected_components(flow.to_scipy()[vertices][:, vertices])[0] == 1
