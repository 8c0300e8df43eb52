"""Find each point's nearest neighbours under a metric, and weight the links to them."""

from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from structent.core.arrays import FloatArray, IntArray
from structent.core.executor import Executor
from structent.neighbors.approximate import search_approximate
from structent.neighbors.exact import allocate_lists, search_all_pairs, search_exact
from structent.neighbors.kernels import NeighborLists, expand_duplicates

_MAX_SORTED_PAIRS, _MAX_SORTED_COORDINATES = 1 << 14, 1 << 21  # the limits of `search_all_pairs`
_MAX_KD_TREE_DIMENSIONS = 8
_MIN_KD_TREE_POINTS = 2048
_MAX_EXACT_POINTS = 20_000
# The largest coordinate is scaled to 2**400. No squared distance then overflows, and only
# distances under 1e-270 of that coordinate underflow.
_MAX_EXPONENT = 400


class Neighbors(NamedTuple):
    """Three [queries, k] arrays, with the nearest neighbour first in each row."""

    position: IntArray  # the neighbour's row in the searched points
    weight: FloatArray  # 0 marks an empty slot
    distance: FloatArray  # in an arbitrary unit; infinite in an empty slot, NaN if unknown

    def take_nearest(self, k: int) -> Neighbors:
        """Return the first `k` neighbours of each query."""
        return Neighbors(self.position[:, :k], self.weight[:, :k], self.distance[:, :k])


class SearchSettings(NamedTuple):
    """The checked `exact`, `seed` and `threads` arguments of `knn_graph`."""

    exact: bool | None = None
    seed: int = 0
    thread_count: int = 1


def check_points(X: Any) -> FloatArray:
    """Return `X`, an array or tensor [points, dimensions], as finite float64 values."""
    X = X.detach().cpu().double().numpy() if hasattr(X, "detach") else X
    if sparse.issparse(X):
        raise TypeError(
            'a sparse X needs metric="precomputed-similarity" or "precomputed-distance"; '
            "pass points as X.toarray()"
        )
    if np.iscomplexobj(X):
        raise TypeError("X must hold real numbers")
    points = np.asarray(X, np.float64)
    if points.ndim != 2 or not points.shape[1]:
        raise ValueError(f"X must have shape [points, dimensions], not {list(points.shape)}")
    if not np.isfinite(points).all():
        raise ValueError(f"row {np.isfinite(points).all(axis=1).argmin()} of X is not finite")
    return points


def find_neighbors(
    points: FloatArray,
    queries: FloatArray | None,
    k: int,
    metric: str,
    absolute: bool,
    settings: SearchSettings = SearchSettings(),  # noqa: B008
) -> Neighbors:
    """Return the `k` nearest `points` [n, d] of each of `queries` [m, d].

    With `queries=None` the points are their own queries, and none is its own neighbour. Only then
    may the search be approximate. `metric` and `absolute` are as for `knn_graph`.
    """
    if metric in ("pearson", "cosine"):
        return _find_by_direction(points, queries, k, metric == "pearson", absolute, settings)
    largest = max(np.abs(rows).max(initial=0) for rows in (points, queries) if rows is not None)
    shift = _MAX_EXPONENT - np.frexp(largest)[1]
    if queries is None:
        lists = _search_points(np.ldexp(points, shift), None, min(k + 1, len(points)), settings)
        indices, distances = _remove_self(lists)
    else:
        indices, distances = _search_points(
            np.ldexp(points, shift), np.ldexp(queries, shift), min(k, len(points)), settings
        )
    return Neighbors(indices, compute_gaussian_weights(distances), distances)


def compute_gaussian_weights(distances: FloatArray) -> FloatArray:
    """Return exp(-(d / s)²) for `distances` [queries, k], with s the mean finite d of its row."""
    is_filled = distances < np.inf
    means = distances.sum(axis=1, where=is_filled) / np.maximum(is_filled.sum(axis=1), 1)
    return np.exp(-((distances / np.where(means > 0, means, 1)[:, None]) ** 2))


def group_rows(points: FloatArray) -> tuple[IntArray, IntArray, IntArray]:
    """Return the first index of each distinct row, each row's group, and each group's size."""
    rows = np.ascontiguousarray(points + 0.0)  # adding 0.0 turns -0.0 into 0.0
    keys = rows.view(f"V{rows[0].nbytes}").ravel()
    return np.unique(keys, return_index=True, return_inverse=True, return_counts=True)[1:]


def normalize_rows(points: FloatArray, center: bool) -> FloatArray:
    """Scale rows to length 1, after subtracting their mean if `center`. Zero rows stay zero."""
    rows = points / np.maximum(np.abs(points).max(axis=1, keepdims=True), 5e-324)
    if center:
        rows -= rows.mean(axis=1, keepdims=True)
    lengths = np.sqrt(np.vecdot(rows, rows))[:, None]
    return np.divide(rows, lengths, out=np.zeros_like(rows), where=lengths > 1e-14)


def _find_by_direction(
    points: FloatArray,
    queries: FloatArray | None,
    k: int,
    center: bool,
    absolute: bool,
    settings: SearchSettings,
) -> Neighbors:
    """Search among unit vectors, whose distance gives their cosine. Zero rows get no links."""
    directions = normalize_rows(points, center)
    query_directions = directions if queries is None else normalize_rows(queries, center)
    point_rows = np.flatnonzero(directions.any(axis=1))
    query_rows = np.flatnonzero(query_directions.any(axis=1))
    count = min(k + (queries is None), len(point_rows))
    lists = allocate_lists(len(query_directions), count)
    if count:
        candidates = directions[point_rows]
        if absolute:
            candidates = np.concatenate([candidates, -candidates])
        found = _search_points(
            candidates, None if queries is None else query_directions[query_rows], count, settings
        )
        lists.indices[query_rows] = point_rows[found.indices[: len(query_rows)] % len(point_rows)]
        lists.keys[query_rows] = found.keys[: len(query_rows)]
    indices, distances = _remove_self(lists) if queries is None and count else lists
    cosines = 1 - distances**2 / 2
    return Neighbors(indices, np.where(cosines > 1e-12, cosines, 0), distances)


def _search_points(
    points: FloatArray, queries: FloatArray | None, k: int, settings: SearchSettings
) -> NeighborLists:
    """Return the `k` nearest `points` of each query, or of each point, keyed by distance.

    Each distinct point is searched once, since ties among copies defeat every pruning rule.
    """
    targets = points if queries is None else queries
    pair_count = len(points) * len(targets)
    if pair_count <= min(_MAX_SORTED_PAIRS, _MAX_SORTED_COORDINATES // points.shape[1]):
        indices, squared_distances = search_all_pairs(points, targets, k)
        return NeighborLists(indices, np.sqrt(squared_distances))
    first_rows, groups, sizes = group_rows(points)
    if len(first_rows) == len(points):
        return _search_distinct(points, queries, k, settings)
    found = _search_distinct(points[first_rows], queries, min(k, len(first_rows)), settings)
    lists = allocate_lists(len(found.keys), k)
    offsets = np.cumulative_sum(sizes, include_initial=True)
    expand_duplicates(found, offsets, np.argsort(groups, stable=True), lists)
    return NeighborLists(lists.indices[groups], lists.keys[groups]) if queries is None else lists


def _search_distinct(
    points: FloatArray, queries: FloatArray | None, k: int, settings: SearchSettings
) -> NeighborLists:
    """Run the fastest search that `settings.exact` allows, on points without duplicates."""
    point_count, dimension_count = points.shape
    is_exact = point_count <= _MAX_EXACT_POINTS if settings.exact is None else settings.exact
    targets = points if queries is None else queries
    if dimension_count <= _MAX_KD_TREE_DIMENSIONS and point_count > _MIN_KD_TREE_POINTS:
        from scipy.spatial import KDTree

        distances, indices = KDTree(points).query(
            targets, range(1, k + 1), workers=settings.thread_count
        )
        return NeighborLists(indices, distances)
    with Executor(settings.thread_count) as executor:
        if is_exact or queries is not None or point_count == 1:
            lists = search_exact(points, targets, k, executor)
        else:
            lists = search_approximate(points, k, settings.seed, executor)
    np.sqrt(lists.keys, out=lists.keys)
    return lists


def _remove_self(lists: NeighborLists) -> NeighborLists:
    """Remove each point from its own list or, if copies displaced it, the last entry."""
    point_count, k = lists.indices.shape
    is_removable = lists.indices == np.arange(point_count)[:, None]
    is_removable[:, -1] = True
    is_kept = np.arange(k) != is_removable.argmax(axis=1)[:, None]
    shape = (point_count, k - 1)
    return NeighborLists(lists.indices[is_kept].reshape(shape), lists.keys[is_kept].reshape(shape))
