"""What the neighbour distances of a sample say about its distribution."""

import numpy as np
from scipy import sparse

from structent.core.arrays import FloatArray
from structent.neighbors.search import Neighbors, compute_gaussian_weights, find_neighbors

#: The intrinsic dimension that is assumed where distances are unknown.
DEFAULT_DIMENSION = 5.0
_DIMENSION_RANK = 4
# A neighbour list ends where the next distance is this many times the last, if a locally uniform
# density gives such a gap a probability under exp(-_MIN_GAP_SURPRISAL).
_MIN_GAP_RATIO, _MIN_GAP_SURPRISAL = 2.0, 6.0
_OVERLAP_SAMPLE_SIZE, _OVERLAP_NEIGHBOR_COUNT = 1000, 15


def estimate_dimension(distances: FloatArray) -> float:
    """Return the maximum-likelihood intrinsic dimension from sorted `distances` [points, k].

    In dimension d, the log ratio of the j-th distance to a smaller one has mean 1 / d.
    """
    nearest = distances[:, :_DIMENSION_RANK]
    nearest = nearest[((nearest > 0) & (nearest < np.inf)).all(axis=1)]
    log_ratios = np.log(nearest[:, -1:] / nearest[:, :-1])
    return max(1 / float(log_ratios.mean()), 1.0) if log_ratios.any() else DEFAULT_DIMENSION


def compute_contrast_weights(neighbors: Neighbors, dimension: float) -> Neighbors:
    """Return `neighbors` with the Gaussian kernel on each distance minus the row's smallest.

    Subtracting it keeps near and far neighbours distinct in a high `dimension`, where all
    distances are similar. Neighbours beyond a significant gap in the distances get weight 0.
    """
    is_linked, distances = neighbors.weight > 0, neighbors.distance
    with np.errstate(divide="ignore", invalid="ignore"):
        log_ratios = np.log(distances[:, 1:] / distances[:, :-1])
    ranks = np.arange(1, distances.shape[1])
    is_gap = (log_ratios > np.log(_MIN_GAP_RATIO)) & (ranks > 1)
    is_gap &= ranks * dimension * log_ratios > _MIN_GAP_SURPRISAL
    keys = np.where(np.isnan(distances), -neighbors.weight, distances)  # similarities, if unknown
    excess = np.subtract(keys, keys[:, :1], out=np.full_like(keys, np.inf), where=is_linked)
    weights = compute_gaussian_weights(excess)
    weights[:, 1:] *= ~np.logical_or.accumulate(is_gap, axis=1)
    return neighbors._replace(weight=weights)


def compute_overlap_excess(points: FloatArray, rng: np.random.Generator) -> float:
    """Return the neighbour overlap of `points` [n, d], divided by that of an elliptical sample.

    The elliptical sample has the same principal axes and the same distances from the mean. The
    result is about 1 for one blob, and larger for points that lie in many local groups.
    """
    sample = points[rng.permutation(len(points))[:_OVERLAP_SAMPLE_SIZE]]
    sample = sample - sample.mean(axis=0)
    if not sample.any():
        return 1.0
    sample /= np.abs(sample).max()
    singular_values = np.linalg.svd(sample, compute_uv=False)
    surrogate = rng.normal(size=(len(sample), len(singular_values))) * singular_values
    surrogate *= (np.linalg.norm(sample, axis=1) / np.linalg.norm(surrogate, axis=1))[:, None]
    return _count_shared_neighbors(sample) / max(_count_shared_neighbors(surrogate), 1)


def _count_shared_neighbors(points: FloatArray) -> int:
    """Count the triples in which a point lists two others, and the first lists the second."""
    indices = find_neighbors(points, None, _OVERLAP_NEIGHBOR_COUNT, "gaussian", False).position
    point_count, k = indices.shape
    links = sparse.csr_array(
        (np.ones(indices.size), indices.ravel(), np.arange(point_count + 1) * k),
        (point_count, point_count),
    )
    return int((links @ links).multiply(links).sum())
