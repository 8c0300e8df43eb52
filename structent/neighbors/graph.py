"""Choose the number of neighbours, and build the symmetric graph of them."""

import math
from typing import Any

import numpy as np
from scipy import sparse

from structent.core import validation
from structent.core.arrays import FloatArray
from structent.graph.edge_list import check_size
from structent.neighbors.kernels import accumulate_entropies
from structent.neighbors.precomputed import select_from_lists, select_from_matrix
from structent.neighbors.search import Neighbors, SearchSettings, check_points, find_neighbors

PRECOMPUTED_METRICS = ("precomputed", "precomputed-similarity", "precomputed-distance")
METRICS = ("auto", "gaussian", "pearson", "cosine", *PRECOMPUTED_METRICS)
_ENTROPY_RULES = ("first-minimum", "minimum")
# A rule for k lists at most this many links in total, or `_MIN_RULE_LIMIT` for each point.
_MAX_RULE_LINKS = 4_000_000
_MIN_RULE_LIMIT = 32


def knn_graph(
    X: Any,
    k: int | str = "auto",
    metric: str = "auto",
    *,
    absolute: bool = False,
    exact: bool | None = None,
    seed: int = 0,
    threads: int | None = None,
) -> Any:
    """Link each point to its `k` most similar points, and return a symmetric SciPy CSR array.

    Args:
        X: An array or tensor [points, dimensions]. With a precomputed metric, a dense or sparse
            square matrix, or `(values, indices)` as scikit-learn and FAISS list neighbours.
        k: A number; "auto" for about √n; "minimum" for the k with the lowest one-dimensional
            entropy, as in Algorithm 1; or "first-minimum" for its first local minimum above 1.
        metric: "gaussian" or "auto" (a kernel on Euclidean distance), "pearson", "cosine",
            "precomputed-distance", or "precomputed-similarity" ("precomputed" for short).
        absolute: Whether anticorrelated points are neighbours too, under "pearson" or "cosine".
        exact: True finds the exact neighbours, and False about 97% of them. By default the search
            is exact up to 20,000 distinct points, and for any number in up to 8 dimensions.
        seed: The seed of the approximate search.
        threads: The number of threads; all cores by default. The result does not depend on it.

    >>> knn_graph([[0.0], [0.1], [5.0], [5.1]], k=1).nonzero()[1].tolist()
    [1, 0, 3, 2]
    """
    settings = build_search_settings(exact, seed, threads)
    return build_graph(select_neighbors(X, k, metric, absolute, settings))


def build_search_settings(exact: bool | None, seed: int, threads: int | None) -> SearchSettings:
    """Check the `exact`, `seed` and `threads` arguments of `knn_graph`."""
    return SearchSettings(
        validation.check_optional_bool("exact", exact),
        validation.check_integer("seed", seed, 0),
        validation.resolve_thread_count(threads),
    )


def select_neighbors(
    X: Any, k: int | str, metric: str, absolute: bool, settings: SearchSettings
) -> Neighbors:
    """Check the other arguments of `knn_graph`, and return the neighbours that they select."""
    validation.check_choice("metric", metric, METRICS)
    if isinstance(k, str):
        validation.check_choice("k", k, ("auto", *_ENTROPY_RULES))
    is_lists = isinstance(X, tuple) and len(X) == 2 and np.ndim(X[0]) == 2
    is_precomputed = metric in PRECOMPUTED_METRICS
    if not is_lists and not (is_precomputed and sparse.issparse(X)):
        X = check_points(X)
    point_count = len(X[0]) if is_lists else X.shape[0]
    if not point_count:
        raise ValueError("X has no points")
    if absolute and (is_lists or metric not in ("pearson", "cosine")):
        raise ValueError(f'absolute=True needs metric="pearson" or "cosine", not {metric!r}')

    max_k = max(_MAX_RULE_LINKS // point_count, _MIN_RULE_LIMIT)
    if k == "auto":
        max_k = min(math.ceil(math.sqrt(point_count)), max_k)
    elif k not in _ENTROPY_RULES:
        max_k = validation.check_integer("k", k, 1)
    check_size(point_count, point_count * min(max_k, point_count))
    is_distance = metric in ("auto", "precomputed-distance")
    if is_lists:
        validation.check_choice("metric", metric, ("auto", *PRECOMPUTED_METRICS))
        neighbors = select_from_lists(X[0], X[1], max_k, is_distance)
    elif is_precomputed:
        if metric == "precomputed":
            _reject_distance_matrix(X)
        neighbors = select_from_matrix(X, max_k, is_distance, skip_diagonal=True)
    else:
        neighbors = find_neighbors(X, None, max_k, metric, absolute, settings)

    if k not in _ENTROPY_RULES or not neighbors.weight.size:
        return neighbors
    entropies = compute_entropy_curve(neighbors)
    if k == "minimum":
        return neighbors.take_nearest(int(entropies.argmin()) + 1)
    minima = np.flatnonzero((entropies[1:-1] < entropies[:-2]) & (entropies[1:-1] < entropies[2:]))
    return neighbors.take_nearest(
        minima[0] + 2 if len(minima) else math.ceil(math.sqrt(point_count))
    )


def build_graph(neighbors: Neighbors) -> Any:
    """Return a CSR array that links two points if either lists the other, at the larger weight."""
    point_count, k = neighbors.position.shape
    offsets = np.arange(point_count + 1) * k
    links = sparse.csr_array(
        (neighbors.weight.flatten(), neighbors.position.flatten(), offsets),
        (point_count, point_count),
    )
    links.sum_duplicates()
    return links.maximum(links.T)


def compute_entropy_curve(neighbors: Neighbors) -> FloatArray:
    """Return the one-dimensional entropy in bits of the graph for each k from 1, in one pass."""
    indices, weights = neighbors.position.copy(), neighbors.weight.copy()  # contiguous
    point_count, k = indices.shape
    sources = np.arange(point_count)[:, None]
    link_keys = np.where(weights > 0, sources * point_count + indices, -1).ravel()
    reverse_keys, order = indices * point_count + sources, np.argsort(link_keys)
    matches = order[np.searchsorted(link_keys, reverse_keys, sorter=order).clip(max=len(order) - 1)]
    reverse_ranks = np.where(link_keys[matches] == reverse_keys, matches % k, k)
    entropies = np.empty(k)
    accumulate_entropies(indices, weights, reverse_ranks, np.zeros(point_count), entropies)
    return entropies


def _reject_distance_matrix(matrix: Any) -> None:
    """Raise if `matrix` is dense, zero on its diagonal and mostly positive, as distances are."""
    if sparse.issparse(matrix) or matrix.min() < 0:
        return
    is_diagonal_zero = matrix.diagonal().max() <= 1e-6 * matrix.max()
    if is_diagonal_zero and 2 * np.count_nonzero(matrix) > matrix.size:
        raise ValueError(
            'X has a zero diagonal, as distances do, but metric="precomputed" means similarities: '
            'pass metric="precomputed-distance" or metric="precomputed-similarity"'
        )
