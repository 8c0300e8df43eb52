"""The scikit-learn estimator."""

from functools import partial
from typing import Any, Self

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator, ClusterMixin
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import (
    check_is_fitted,
    check_non_negative,
    check_random_state,
    validate_data,
)

from structent.api import Effort, build_search_options, flow, optimize
from structent.cluster.density import compute_contrast_weights, estimate_dimension
from structent.cluster.merging import find_row_argmax
from structent.cluster.pipeline import cluster_neighbor_graph
from structent.core import validation
from structent.core.arrays import FloatArray, IntArray
from structent.core.executor import Executor
from structent.neighbors.graph import (
    PRECOMPUTED_METRICS,
    build_graph,
    build_search_settings,
    select_neighbors,
)
from structent.neighbors.precomputed import select_from_matrix
from structent.neighbors.search import Neighbors, find_neighbors, group_rows, normalize_rows
from structent.tree.encoding_tree import EncodingTree
from structent.tree.measure import measure_tree
from structent.tree.topology import Topology

_DEFAULT_NEIGHBOR_COUNT = 15
# With fewer distinct rows than this, the copies of a row are what makes it a cluster.
_MIN_DISTINCT_ROWS = 2 * _DEFAULT_NEIGHBOR_COUNT


class StructuralEntropyClustering(ClusterMixin, BaseEstimator):  # type: ignore[misc]
    """Cluster points by the communities of their nearest-neighbour graph.

    `detect_communities` divides the graph, and adjacent communities are then merged unless the
    boundary between them is a significant bottleneck. One blob is therefore one cluster.

    Args:
        n_clusters: The exact number of clusters. By default, the data decides.
        K: The height of `tree_`, not a number of clusters. The clusters are its top level.
        n_neighbors: `k` of `knn_graph`, except that "auto" is 15.
        metric: That of `knn_graph`, except that "precomputed" means distances, as elsewhere in
            scikit-learn.
        effort: That of `optimize`, which finds the levels below the clusters if `K` is above 2.
        exact: That of `knn_graph`.
        n_jobs: The number of threads; all cores for None or -1. The result does not depend on it.
        random_state: A seed, a `RandomState`, or None for NumPy's global one.

    Attributes:
        labels_: Each training point's cluster.
        n_clusters_: The number of clusters.
        n_neighbors_: The number of neighbours that was used.
        graph_: The neighbour graph, a SciPy CSR array.
        tree_: Its `EncodingTree`.
    """

    def __init__(
        self,
        n_clusters: int | None = None,
        *,
        K: int = 2,
        n_neighbors: int | str = "auto",
        metric: str = "gaussian",
        effort: Effort = "default",
        exact: bool | None = None,
        n_jobs: int | None = None,
        random_state: Any = 0,
    ) -> None:
        self.n_clusters = n_clusters
        self.K = K
        self.n_neighbors = n_neighbors
        self.metric = metric
        self.effort = effort
        self.exact = exact
        self.n_jobs = n_jobs
        self.random_state = random_state

    def fit(self, X: Any, y: object = None) -> Self:
        """Cluster the rows of `X` [points, features], or [points, points] if it is precomputed."""
        X = self._validate_rows(X, ensure_min_samples=2)
        seed = self.random_state
        if not isinstance(seed, int | np.integer):
            seed = check_random_state(seed).randint(2**31 - 1)
        self._check_parameters(seed)
        self._settings = build_search_settings(
            self.exact, seed, None if self.n_jobs == -1 else self.n_jobs
        )
        if self.metric == "precomputed" and X.shape[0] == X.shape[1]:
            _reject_similarity_matrix(X)
        self._is_sparse = sparse.issparse(X)
        self._points = None if self._is_precomputed() else X.copy()

        neighbors, self._dimension = self._select_neighbors(X)
        self.graph_, self.n_neighbors_ = build_graph(neighbors), neighbors.weight.shape[1]
        self.tree_ = self._build_tree(self._compute_labels(X, neighbors))
        self.labels_ = self.tree_.labels()
        self.n_clusters_ = int(self.labels_.max()) + 1
        return self

    def predict(self, X: Any) -> IntArray:
        """Return each row's most probable cluster, or -1 if it is similar to no training point.

        A row that equals a training point gets that point's cluster. With a precomputed metric,
        `X` has a column for each training point.
        """
        return find_row_argmax(self._compute_votes(X))

    # scikit-learn's estimator contract reserves this method on sparse input for classifiers.
    @available_if(lambda self: not getattr(self, "_is_sparse", False))  # type: ignore[untyped-decorator]
    def predict_proba(self, X: Any) -> FloatArray:
        """Return [rows, clusters]: each cluster's share of the weight of a row's neighbours.

        `X` is as for `predict`. A row that is similar to no training point gets equal shares.
        The method is not available after `fit` on a sparse matrix.
        """
        votes = self._compute_votes(X).toarray()
        votes[~votes.any(axis=1)] = 1
        return votes / votes.sum(axis=1, keepdims=True)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.pairwise = tags.input_tags.sparse = self._is_precomputed()
        tags.input_tags.positive_only = self._get_metric() == "precomputed-distance"
        return tags

    def _is_precomputed(self) -> bool:
        return self.metric in PRECOMPUTED_METRICS

    def _get_metric(self) -> str:
        """Return the name that `knn_graph` has for `metric`."""
        return "precomputed-distance" if self.metric == "precomputed" else self.metric

    def _check_parameters(self, seed: int) -> None:
        validation.check_integer("K", self.K, 2)
        build_search_options(self.K, "multilevel", self.effort, seed, None)
        if self.n_clusters is not None:
            validation.check_integer("n_clusters", self.n_clusters, 1)
        if not isinstance(self.n_neighbors, str):
            validation.check_integer("n_neighbors", self.n_neighbors, 1)
        if self.n_jobs not in (None, -1):
            validation.check_integer("n_jobs", self.n_jobs, 1)

    def _validate_rows(self, X: Any, **options: Any) -> Any:
        formats = "csr" if self._is_precomputed() else False
        X = validate_data(self, X, accept_sparse=formats, dtype=np.float64, **options)
        if self._get_metric() == "precomputed-distance":
            check_non_negative(X, type(self).__name__)
        return X

    def _select_neighbors(self, X: Any) -> tuple[Neighbors, float]:
        """Return the weighted neighbours of the rows of `X`, and their intrinsic dimension."""
        k = _DEFAULT_NEIGHBOR_COUNT if self.n_neighbors == "auto" else self.n_neighbors
        neighbors = select_neighbors(X, k, self._get_metric(), False, self._settings)
        dimension = estimate_dimension(neighbors.distance)
        return compute_contrast_weights(neighbors, dimension), dimension

    def _compute_labels(self, X: Any, neighbors: Neighbors) -> IntArray:
        """Return the cluster of each row of `X`, with equal clusters for identical points."""
        if self._points is None:
            rows = np.arange(X.shape[0])[:, None]
            is_copy = (neighbors.distance == 0) & (self.n_clusters is None)
            first_copies = np.c_[rows, np.where(is_copy, neighbors.position, rows)].min(axis=1)
        else:
            first_rows, groups, _ = group_rows(X)
            counts_once = self.n_clusters or len(first_rows) > _MIN_DISTINCT_ROWS
            if counts_once and len(first_rows) < len(X):
                distinct, dimension = self._select_neighbors(X[first_rows])
                return self._cluster_graph(build_graph(distinct), dimension, X[first_rows])[groups]
            first_copies = first_rows[groups]
        labels = self._cluster_graph(self.graph_, self._dimension, self._points)
        return np.unique(labels[first_copies], return_inverse=True)[1]

    def _cluster_graph(self, graph: Any, dimension: float, points: FloatArray | None) -> IntArray:
        """Return the cluster of each vertex of the neighbour `graph` of `points`."""
        if points is not None and self.metric in ("pearson", "cosine"):
            points = normalize_rows(points, self.metric == "pearson")
        _, seed, threads = self._settings
        return cluster_neighbor_graph(graph, dimension, points, self.n_clusters, seed, threads)

    def _build_tree(self, labels: IntArray) -> EncodingTree:
        """Return a tree of height at most `K` whose top level is the partition `labels`."""
        _, seed, threads = self._settings
        walk, levels = flow(self.graph_, False, threads=threads), [labels]
        if self.K > 2:
            search = partial(optimize, walk, effort=self.effort, seed=seed, threads=threads)
            if labels.any():
                return search(self.K, fixed=dict(enumerate(labels.tolist())))
            subtree = search(self.K - 1)  # its root becomes the only cluster
            levels += map(subtree.labels, range(1, subtree.height))
        return EncodingTree(measure_tree(walk, Topology.from_levels(levels), Executor()))

    def _compute_votes(self, X: Any) -> Any:
        """Return the CSR array [rows, clusters] of the summed weights of each row's neighbours."""
        check_is_fitted(self)
        X, metric, k = self._validate_rows(X, reset=False), self._get_metric(), self.n_neighbors_
        if self._points is None:
            is_distance = metric == "precomputed-distance"
            neighbors = select_from_matrix(X, k, is_distance, skip_diagonal=False)
        else:
            neighbors = find_neighbors(self._points, X, k, metric, False, self._settings)
        indices, weights, distances = compute_contrast_weights(neighbors, self._dimension)
        clusters, offsets = self.labels_[indices], np.arange(len(indices) + 1) * indices.shape[1]

        def sum_by_cluster() -> Any:
            cells = (weights.flatten(), clusters.flatten(), offsets.copy())
            votes = sparse.csr_array(cells, (len(indices), self.n_clusters_))
            votes.sum_duplicates()
            return votes

        if weights.size:  # an identical training point adds what its cluster needs to lead
            own_votes = weights.sum(axis=1, where=clusters == clusters[:, :1])
            deficits = sum_by_cluster().max(axis=1).toarray() - own_votes
            weights[:, 0] += (deficits + 1e-9) * (distances[:, 0] == 0)
        return sum_by_cluster()


def _reject_similarity_matrix(matrix: Any) -> None:
    """Raise if the square `matrix` has a nonzero diagonal, which distances cannot have."""
    if matrix.diagonal().max() > 1e-3 * matrix.max():
        raise ValueError(
            'metric="precomputed" means distances, but the diagonal of X is not zero: '
            'for similarities, pass metric="precomputed-similarity"'
        )
