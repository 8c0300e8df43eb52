"""Exact Euclidean search by matrix products.

Single-precision products give a lower bound on each distance. Only the candidates that the bound
cannot exclude get their distance computed, in double precision from the original coordinates.
"""

from collections.abc import Callable
from contextlib import nullcontext

import numpy as np
from threadpoolctl import threadpool_limits

from structent.core.arrays import FloatArray, IntArray
from structent.core.executor import Executor
from structent.neighbors.kernels import (
    NeighborLists,
    PointSet,
    SelectionBuffers,
    allocate_scratch,
    fill_squared_distances,
    finish_selection,
    merge_tile,
)

_TILE_ROWS, _TILE_COLUMNS = 256, 1024
# Clipping keeps the products finite. It never increases a distance, so the bounds still hold.
_MAX_FILTER_COORDINATE = 1e15
_MIN_PARALLEL_PAIRS = 1 << 23


def allocate_lists(query_count: int, k: int) -> NeighborLists:
    """Return `query_count` lists of `k` empty slots."""
    return NeighborLists(np.zeros((query_count, k), np.int64), np.full((query_count, k), np.inf))


def prepare_points(points: FloatArray, queries: FloatArray) -> tuple[PointSet, PointSet]:
    """Return the candidate set of `points` [n, d] and the query set of `queries` [m, d].

    The product of a query's and a candidate's `filter_rows` is at least the query's `half_norms`
    entry minus half their squared distance. The candidates are shuffled, since on sorted input
    every candidate would displace an earlier one.
    """
    sample = points[:: len(points) // 32 + 1]
    centre = np.median(sample, axis=0)  # medians, so that an outlier costs no precision
    scale = 1 / max(float(np.median(np.abs(sample - centre).max(axis=1))), 2.0**-400)
    relative_error = (points.shape[1] + 8) * 2.0**-23

    def build_set(indices: IntArray, coordinates: FloatArray) -> PointSet:
        rows = np.ones((len(coordinates), coordinates.shape[1] + 1), np.float32)
        centred = coordinates - centre
        centred *= scale
        rows[:, :-1] = centred.clip(-_MAX_FILTER_COORDINATE, _MAX_FILTER_COORDINATE, out=centred)
        half_norms = np.vecdot(centred, centred) * (1 - relative_error) / 2 - 1e-30
        return PointSet(indices, np.ascontiguousarray(coordinates), rows, half_norms, scale)

    order = np.random.default_rng(0).permutation(len(points))
    query_set = build_set(np.arange(len(queries)), queries)
    candidates = (
        take_points(query_set, order) if queries is points else build_set(order, points[order])
    )
    candidates.filter_rows[:, -1] = -candidates.half_norms
    return candidates, query_set


def take_points(points: PointSet, rows: IntArray | slice) -> PointSet:
    """Return the given `rows` of `points`."""
    return PointSet(
        points.indices[rows],
        points.coordinates[rows],
        points.filter_rows[rows],
        points.half_norms[rows],
        points.filter_scale,
    )


def merge_candidates(
    queries: PointSet,
    rows: IntArray,
    candidates: PointSet,
    columns: range,
    buffers: SelectionBuffers,
) -> None:
    """Merge the `candidates` in `columns` into the `buffers` of the `queries` in `rows`."""
    scratch = allocate_scratch()
    for first_row in range(0, len(rows), _TILE_ROWS):
        tile_rows = rows[first_row : first_row + _TILE_ROWS]
        filter_rows = queries.filter_rows[tile_rows]
        for start in columns[::_TILE_COLUMNS]:
            stop = min(start + _TILE_COLUMNS, columns.stop)
            products = filter_rows @ candidates.filter_rows[start:stop].T
            merge_tile(products, queries, tile_rows, candidates, start, buffers, scratch)


def search_blocks(
    merge_block: Callable[[PointSet, SelectionBuffers], None],
    queries: PointSet,
    k: int,
    block_size: int,
    candidate_count: int,
    executor: Executor,
) -> NeighborLists:
    """Call `merge_block` on each block of `queries`, and return the `k` best pairs that it merged.

    The lists are in the order of `queries.indices`, and each is sorted by key and then index.
    """
    lists = allocate_lists(len(queries.indices), k)

    def search_block(start: int) -> None:
        block = take_points(queries, slice(start, start + block_size))
        row_count = len(block.indices)
        buffers = SelectionBuffers(*allocate_lists(row_count, 2 * k), np.full(row_count, k))
        buffers.indices[:] = np.arange(-2 * k, 0)  # equal pairs would make selection quadratic
        merge_block(block, buffers)
        finish_selection(buffers)
        lists.indices[block.indices], lists.keys[block.indices] = _sort_lists(
            buffers.indices[:, :k], buffers.keys[:, :k], k
        )

    is_large = len(queries.indices) * candidate_count >= _MIN_PARALLEL_PAIRS
    # The executor's threads replace those of BLAS, which gain little on one tile.
    with threadpool_limits(1, "blas") if is_large else nullcontext():
        block_executor = executor if is_large else executor.make_serial()
        block_executor.map(search_block, range(0, len(queries.indices), block_size))
    return lists


def search_exact(
    points: FloatArray, queries: FloatArray, k: int, executor: Executor
) -> NeighborLists:
    """Return the `k` nearest `points` of each of `queries`, keyed by squared distance."""
    candidates, query_set = prepare_points(points, queries)

    def merge_block(block: PointSet, buffers: SelectionBuffers) -> None:
        rows = np.arange(len(block.indices))
        merge_candidates(block, rows, candidates, range(len(points)), buffers)

    return search_blocks(merge_block, query_set, k, _TILE_ROWS, len(points), executor)


def search_all_pairs(points: FloatArray, queries: FloatArray, k: int) -> NeighborLists:
    """Return what `search_exact` does by sorting all distances, which is faster on small inputs."""
    keys = compute_squared_distances(queries, points)
    return _sort_lists(np.broadcast_to(np.arange(len(points)), keys.shape), keys, k)


def compute_squared_distances(queries: FloatArray, points: FloatArray) -> FloatArray:
    """Return the squared distances [queries, points]."""
    distances = np.empty((len(queries), len(points)))
    fill_squared_distances(np.ascontiguousarray(queries), np.ascontiguousarray(points), distances)
    return distances


def _sort_lists(indices: IntArray, keys: FloatArray, k: int) -> NeighborLists:
    """Return the first `k` pairs of each row, sorted by key and then index."""
    rows, order = np.arange(len(keys))[:, None], keys.argsort(axis=1)
    sorted_keys = keys[rows, order[:, : k + 1]]
    has_ties = (sorted_keys[:, 1:] == sorted_keys[:, :-1]).any(axis=1)
    order[has_ties] = np.lexsort((indices[has_ties], keys[has_ties]))  # many times slower
    return NeighborLists(indices[rows, order[:, :k]], sorted_keys[:, :k])
