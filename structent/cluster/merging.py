"""Merge the communities of a neighbour graph into clusters, under a unimodal null model.

A neighbour graph has communities even for one blob, since its edges are local. In one blob,
however, a boundary between two communities carries about as much weight as a bisection of either.
Adjacent communities are therefore merged unless their boundary is a significant bottleneck.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from structent.cluster.density import compute_overlap_excess
from structent.core.arrays import BoolArray, FloatArray, IntArray

# In units of the mean degree, a cut counts the points on it, so its square root has a constant
# variance. A boundary is a bottleneck if
#     sqrt(_NULL_CUT_RATIO * bisection) - sqrt(cut) > _NOISE_MARGIN / sqrt(dimension).
# Both constants are calibrated on generated blobs in 1 to 200 dimensions, with 15 neighbours.
_NULL_CUT_RATIO, _NOISE_MARGIN = 1.5, 1.3
# Generated blobs, also uniform, skewed and heavy-tailed ones, stay under 1.6.
_MAX_OVERLAP_EXCESS = 2.0
_MIN_TESTED_COMMUNITIES = 3
_POWER_ITERATIONS, _LAZINESS = 30, 0.3
_REFINEMENT_ROUNDS = 5


class _Groups(NamedTuple):
    """A partition of the vertices, with the weights that the null model compares."""

    labels: IntArray  # [vertices]
    weights: Any  # CSR [groups, groups]; the diagonal counts each internal edge twice
    bisections: FloatArray  # [groups] the estimated weight of a cut through each group's middle


def merge_by_null_model(
    graph: Any, communities: IntArray, dimension: float, seed: int, points: FloatArray | None = None
) -> IntArray:
    """Return each vertex's cluster, numbered from 0.

    Args:
        graph: A symmetric CSR array of neighbour weights.
        communities: Each vertex's community, numbered from 0.
        dimension: The intrinsic dimension of the points.
        seed: The seed of the bisections and of the surrogate samples.
        points: [vertices, d]. If given, a cluster that is far more locally clustered than an
            elliptical sample is divided again, into the groups of highest modularity.
    """
    rng = np.random.default_rng(seed)
    groups = _measure_groups(graph, communities, rng)
    labels = _merge_groups(groups, dimension=dimension).labels
    if points is not None:
        parents = labels[np.unique(communities, return_index=True)[1]]
        is_divided = np.bincount(parents) >= _MIN_TESTED_COMMUNITIES
        for cluster in np.flatnonzero(is_divided):
            excess = compute_overlap_excess(points[labels == cluster], rng)
            is_divided[cluster] = excess > _MAX_OVERLAP_EXCESS
        if is_divided.any():
            modules = _merge_groups(groups, min_affinity=1.0).labels
            keys = labels * len(parents) + modules * is_divided[labels]
            labels = np.unique(keys, return_inverse=True)[1]
    return _refine_labels(graph, labels)


def merge_to_count(
    graph: Any, communities: IntArray, dimension: float, seed: int, count: int
) -> IntArray:
    """Return each vertex's cluster, after merging until `count` remain or none are adjacent.

    Merging bottlenecks last keeps small clusters, but also chance gaps. So both orders are tried,
    and the lower normalised cut decides. The other arguments are as for `merge_by_null_model`.
    """
    groups = _measure_groups(graph, communities, np.random.default_rng(seed))
    starts = groups, _merge_groups(groups, dimension=dimension, min_count=count)
    candidates = [_merge_groups(start, min_count=count) for start in starts]
    return _refine_labels(graph, min(candidates, key=_compute_normalized_cut).labels)


def build_indicator(labels: IntArray) -> Any:
    """Return the one-hot CSR array [len(labels), labels.max() + 1]."""
    return sparse.csr_array((np.ones(len(labels)), labels, np.arange(len(labels) + 1)))


def find_row_argmax(matrix: Any) -> IntArray:
    """Return the first column of each row's maximum in the CSR `matrix`, or -1 if none is positive.

    SciPy's `argmax` loops over the rows in Python.
    """
    entries, columns = matrix.tocoo(), np.full(matrix.shape[0], matrix.shape[1])
    is_best = (entries.data == matrix.max(axis=1).toarray()[entries.row]) & (entries.data > 0)
    np.minimum.at(columns, entries.row[is_best], entries.col[is_best].astype(np.int64))
    return np.where(columns < matrix.shape[1], columns, -1)


def _compute_normalized_cut(groups: _Groups) -> float:
    """Return the sum over the groups of the fraction of their weight that leaves them."""
    volumes = groups.weights.sum(axis=1)
    return float(((volumes - groups.weights.diagonal()) / np.maximum(volumes, 1e-300)).sum())


def _measure_groups(graph: Any, labels: IntArray, rng: np.random.Generator) -> _Groups:
    """Contract `graph` by `labels`, and cut each group at the median of its Fiedler vector."""
    edges, indicator = graph.tocoo(), build_indicator(labels)
    is_internal = labels[edges.row] == labels[edges.col]
    internal = sparse.csr_array(
        (edges.data[is_internal], (edges.row[is_internal], edges.col[is_internal])), graph.shape
    )
    degrees = np.maximum(internal.sum(axis=1), 1e-300)
    volumes, vector = np.bincount(labels, degrees), rng.normal(size=len(labels))
    for _ in range(_POWER_ITERATIONS):
        vector = _LAZINESS * vector + (1 - _LAZINESS) * (internal @ vector) / degrees
        vector -= (np.bincount(labels, degrees * vector) / volumes)[labels]
    order, sizes = np.lexsort((vector, labels)), np.bincount(labels)
    is_lower = np.empty(len(labels), bool)
    is_lower[order] = np.arange(len(labels)) < (sizes.cumsum() - (sizes + 1) // 2)[labels[order]]
    bisections = np.bincount(labels, is_lower * (internal @ ~is_lower))
    return _Groups(labels, (indicator.T @ graph @ indicator).tocsr(), bisections)


def _merge_groups(
    groups: _Groups, *, dimension: float | None = None, min_affinity: float = 0, min_count: int = 1
) -> _Groups:
    """Merge adjacent groups by decreasing affinity: their cut over its configuration-model mean.

    Merging stops at `min_affinity` or `min_count`. Given `dimension`, it skips bottlenecks. Each
    round merges the pairs that prefer each other, since no other merge can change that preference.
    """
    while (group_count := len(groups.bisections)) > min_count:
        pairs, volumes = sparse.triu(groups.weights, 1), groups.weights.sum(axis=1)
        first, second, cuts = pairs.row, pairs.col, pairs.data
        affinities = cuts / volumes[first] * volumes.sum() / volumes[second]
        is_allowed = affinities > min_affinity
        if dimension is not None:
            is_allowed &= ~_find_bottlenecks(groups, volumes, first, second, cuts, dimension)
        if not is_allowed.any():
            break
        order = np.flatnonzero(is_allowed)[np.argsort(-affinities[is_allowed], stable=True)]
        first, second, cuts, ranks = first[order], second[order], cuts[order], np.arange(len(order))
        best_ranks = np.full(group_count, len(order))
        np.minimum.at(best_ranks, first, ranks)
        np.minimum.at(best_ranks, second, ranks)
        is_merged = (best_ranks[first] == ranks) & (best_ranks[second] == ranks)
        # A pair outside the best `group_count - min_count` might never get its turn.
        is_merged &= ranks <= np.sort(best_ranks)[group_count - min_count - 1]
        groups = _contract_pairs(groups, first[is_merged], second[is_merged], cuts[is_merged])
    return groups


def _contract_pairs(
    groups: _Groups, first: IntArray, second: IntArray, cuts: FloatArray
) -> _Groups:
    """Merge each group in `first` with its partner in `second`, across a boundary in `cuts`."""
    parents, sizes = np.arange(len(groups.bisections)), np.bincount(groups.labels)
    parents[second] = first
    parents = np.unique(parents, return_inverse=True)[1]
    bisections = np.bincount(parents, sizes * groups.bisections) / np.bincount(parents, sizes)
    # A group that widens is bisected by its new boundary. Along a chain, that boundary is a third
    # sample of the same width, and taking the maximum would accumulate noise.
    merged = parents[first]
    bisections[merged] = np.maximum(cuts, (2 * bisections[merged] + cuts) / 3)
    indicator = build_indicator(parents)
    weights = (indicator.T @ groups.weights @ indicator).tocsr()
    return _Groups(parents[groups.labels], weights, bisections)


def _find_bottlenecks(
    groups: _Groups,
    volumes: FloatArray,
    first: IntArray,
    second: IntArray,
    cuts: FloatArray,
    dimension: float,
) -> BoolArray:
    """Return whether each of `cuts` is significantly below the bisections of both its groups."""
    narrower = np.where(groups.bisections[first] < groups.bisections[second], first, second)
    mean_degrees = (volumes / np.bincount(groups.labels))[narrower]
    deficits = np.sqrt(_NULL_CUT_RATIO * groups.bisections[narrower]) - np.sqrt(cuts)
    return deficits > _NOISE_MARGIN / math.sqrt(dimension) * np.sqrt(mean_degrees)


def _refine_labels(graph: Any, labels: IntArray) -> IntArray:
    """Move each vertex to the cluster with most of its weight, unless that empties a cluster."""
    for _ in range(_REFINEMENT_ROUNDS):
        indicator = build_indicator(labels)
        votes = graph @ indicator + 1e-9 * indicator  # ties keep the current label
        refined = find_row_argmax(votes)
        if (refined == labels).all() or len(np.unique(refined)) < indicator.shape[1]:
            break
        labels = refined
    return labels
