"""Select neighbours from distances or similarities that the user supplies."""

from typing import Any

import numpy as np
from scipy import sparse

from structent.core.arrays import FloatArray, IntArray
from structent.neighbors.exact import allocate_lists
from structent.neighbors.search import Neighbors, check_points, compute_gaussian_weights

_BLOCK_ROWS = 256
# FAISS can round a distance of 0 to a negative value of up to this fraction of the largest one.
_NEGATIVE_DISTANCE_TOLERANCE = 1e-4


def select_from_matrix(matrix: Any, k: int, is_distance: bool, skip_diagonal: bool) -> Neighbors:
    """Select the `k` best entries in each row of `matrix` [queries, points].

    Of a sparse matrix, only the stored entries count. `skip_diagonal` requires a square matrix.
    """
    if skip_diagonal and matrix.shape[0] != matrix.shape[1]:
        raise ValueError(f"a precomputed matrix must be square, not of shape {matrix.shape}")
    if sparse.issparse(matrix):
        entries = sparse.coo_array(matrix)
        rows, columns, values = entries.row, entries.col, entries.data.astype(np.float64)
    else:
        matrix = check_points(matrix)
        count = min(k + skip_diagonal, matrix.shape[1])
        best = np.empty((len(matrix), count), np.int64)
        for start in range(0, len(matrix), _BLOCK_ROWS):
            keys = matrix[start : start + _BLOCK_ROWS] * (1.0 if is_distance else -1.0)
            best[start : start + _BLOCK_ROWS] = _find_smallest_columns(keys, count)
        rows, columns = np.arange(len(matrix)).repeat(count), best.ravel()
        values = matrix[rows, columns]
    return _select_entries(matrix.shape[0], rows, columns, values, k, is_distance, skip_diagonal)


def select_from_lists(values: Any, indices: Any, k: int, is_distance: bool) -> Neighbors:
    """Select the `k` best of each point's neighbours in `values` and `indices` [points, any].

    An index of -1 marks an empty slot.
    """
    values, indices = np.asarray(values, np.float64), np.asarray(indices)
    if indices.ndim != 2 or values.shape != indices.shape or indices.dtype.kind not in "iu":
        raise ValueError("X must be (distances, indices): two arrays of shape [points, neighbours]")
    if indices.max(initial=0) >= len(indices):
        raise ValueError(f"index {indices.max()} is listed, but there are {len(indices)} points")
    rows, ranks = np.nonzero(indices >= 0)
    return _select_entries(
        len(indices), rows, indices[rows, ranks], values[rows, ranks], k, is_distance, True
    )


def _find_smallest_columns(keys: FloatArray, count: int) -> IntArray:
    """Return the columns [rows, count] of each row's smallest `keys`, ties broken by column."""
    limits = np.partition(keys, count - 1, axis=1)[:, count - 1, None]
    is_below, is_tied = keys < limits, keys == limits
    is_tied &= is_tied.cumsum(axis=1) <= count - is_below.sum(axis=1, keepdims=True)
    return np.nonzero(is_below | is_tied)[1].reshape(len(keys), count)


def _select_entries(
    row_count: int,
    rows: IntArray,
    columns: IntArray,
    values: FloatArray,
    k: int,
    is_distance: bool,
    skip_diagonal: bool,
) -> Neighbors:
    """Select the `k` best of each row's entries, with ties broken by column."""
    is_invalid = ~np.isfinite(values)
    if is_distance:
        is_invalid |= values < -_NEGATIVE_DISTANCE_TOLERANCE * np.abs(values).max(initial=0)
    if is_invalid.any():
        entry = is_invalid.argmax()
        raise ValueError(
            f"entry ({rows[entry]}, {columns[entry]}) of X is {values[entry]}, which is not a "
            f"valid {'distance' if is_distance else 'similarity'}"
        )
    order = np.lexsort((columns, values if is_distance else -values, rows))
    order = order[rows[order] != columns[order]] if skip_diagonal else order
    ranks = np.arange(len(order)) - np.searchsorted(rows[order], rows[order])
    order, ranks = order[ranks < k], ranks[ranks < k]
    indices, keys = allocate_lists(row_count, int(ranks.max(initial=-1)) + 1)
    indices[rows[order], ranks] = columns[order]
    keys[rows[order], ranks] = np.maximum(values[order], 0)
    if is_distance:
        return Neighbors(indices, compute_gaussian_weights(keys), keys)
    return Neighbors(indices, np.where(keys < np.inf, keys, 0), np.full_like(keys, np.nan))
