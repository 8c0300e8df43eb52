"""Approximate Euclidean search with an inverted file.

k-means divides the points into cells, and each point is compared with the points of its nearest
cells only. The number of cells to probe is calibrated against exact search on a sample, so the
recall holds on any data and only the time depends on its structure.
"""

import math

import numpy as np
from scipy import sparse

from structent.core.arrays import FloatArray, IntArray
from structent.core.executor import Executor
from structent.neighbors import exact
from structent.neighbors.kernels import NeighborLists, PointSet, SelectionBuffers

_TARGET_RECALL = 0.97
_CALIBRATION_QUERIES = 512
_TRAINING_POINTS_PER_CELL = 48
_KMEANS_ITERATIONS = 5
_BLOCK_SIZE = 2048


def search_approximate(points: FloatArray, k: int, seed: int, executor: Executor) -> NeighborLists:
    """Return about the `k` nearest `points` of each point, keyed by squared distance."""
    rng = np.random.default_rng(seed)
    centroids = _fit_centroids(points, math.isqrt(len(points)), rng, executor)
    cells = _assign_cells(points, centroids, executor)
    probe_count = _calibrate_probe_count(points, k, centroids, cells, rng, executor)

    candidates, queries = exact.prepare_points(points, points)
    candidates = exact.take_points(candidates, np.argsort(cells[candidates.indices], stable=True))
    queries = exact.take_points(queries, candidates.indices)
    offsets = np.searchsorted(cells[candidates.indices], np.arange(len(centroids) + 1)).tolist()

    def merge_block(block: PointSet, buffers: SelectionBuffers) -> None:
        distances = exact.compute_squared_distances(block.coordinates, centroids)
        limits = np.partition(distances, probe_count - 1, axis=1)[:, probe_count - 1]
        is_own = np.arange(len(centroids))[:, None] == cells[block.indices]
        # A query's own cell comes first: its neighbours there exclude most later candidates.
        for is_probed in (is_own, (limits >= distances.T) & ~is_own):
            for cell in np.flatnonzero(is_probed.any(axis=1)).tolist():
                executor.check_cancelled()
                rows, columns = np.flatnonzero(is_probed[cell]), range(*offsets[cell : cell + 2])
                exact.merge_candidates(block, rows, candidates, columns, buffers)

    lists = exact.search_blocks(merge_block, queries, k, _BLOCK_SIZE, len(points), executor)
    incomplete = np.flatnonzero(np.isinf(lists.keys[:, -1]))  # their cells held under k points
    if len(incomplete):
        lists.indices[incomplete], lists.keys[incomplete] = exact.search_exact(
            points, points[incomplete], k, executor
        )
    return lists


def _fit_centroids(
    points: FloatArray, cell_count: int, rng: np.random.Generator, executor: Executor
) -> FloatArray:
    """Return at most `cell_count` k-means centroids of a sample of `points`."""
    sample = points[rng.permutation(len(points))[: _TRAINING_POINTS_PER_CELL * cell_count]]
    centroids = sample[:cell_count]
    for _ in range(_KMEANS_ITERATIONS):
        _, cells, sizes = np.unique(
            _assign_cells(sample, centroids, executor), return_inverse=True, return_counts=True
        )
        centroids = sparse.csr_array((1 / sizes[cells], (cells, np.arange(len(sample))))) @ sample
    return centroids


def _assign_cells(points: FloatArray, centroids: FloatArray, executor: Executor) -> IntArray:
    """Return the index of each point's nearest centroid."""
    return exact.search_exact(centroids, points, 1, executor).indices[:, 0]


def _calibrate_probe_count(
    points: FloatArray,
    k: int,
    centroids: FloatArray,
    cells: IntArray,
    rng: np.random.Generator,
    executor: Executor,
) -> int:
    """Return the fewest nearest cells that hold `_TARGET_RECALL` of a sample's true neighbours."""
    sample = points[rng.permutation(len(points))[:_CALIBRATION_QUERIES]]
    neighbors = exact.search_exact(points, sample, max(k, 2), executor).indices[:, 1:]
    cell_ranks = exact.compute_squared_distances(sample, centroids).argsort(axis=1).argsort(axis=1)
    neighbor_ranks = np.take_along_axis(cell_ranks, cells[neighbors], axis=1)
    return int(np.quantile(neighbor_ranks, _TARGET_RECALL, method="higher")) + 1
