"""Soft membership in the communities of one partition, from other partitions and from edge flow.

Every matrix here is CSR with one column per community of the reference partition.
"""

from collections.abc import Iterable
from typing import Any

import numpy as np
from scipy import sparse

from structent.core.arrays import FloatArray, IntArray
from structent.tree.matching import match_communities

# A consensus keeps this many communities per row, so that its size stays linear in the graph's.
_MAX_ROW_ENTRIES = 8
# An entry of the result below this fraction of its row's largest is removed.
_MIN_RELATIVE_MEMBERSHIP = 0.005


def combine_memberships(
    pair_flow: Any, volume: FloatArray, labels: IntArray, other_partitions: Iterable[IntArray]
) -> Any:
    """Return the mean of each vertex's consensus membership and that of its neighbors.

    Args:
        pair_flow: The symmetric CSR matrix of the flow between distinct vertices.
        volume: Each vertex's stationary probability.
        labels: The reference partition, numbered from 0.
        other_partitions: Labels of the same vertices. With none, the consensus is `labels`.
    """
    own = _build_indicator(labels)
    consensus = None
    for other_labels in other_partitions:
        projection = _project_partition(pair_flow, volume, labels, other_labels)
        consensus = projection if consensus is None else consensus + projection
    consensus = own if consensus is None else _keep_largest_entries(consensus)
    # A constrained search may group isolated vertices arbitrarily.
    consensus = _select_rows(pair_flow.sum(axis=1) > 0, consensus, own)
    membership = consensus + _normalize_rows(pair_flow) @ consensus
    row_max = np.repeat(membership.max(axis=1).toarray(), np.diff(membership.indptr))
    membership.data[membership.data < _MIN_RELATIVE_MEMBERSHIP * row_max] = 0
    membership.eliminate_zeros()
    return _normalize_rows(membership).sorted_indices()


def _project_partition(
    pair_flow: Any, volume: FloatArray, labels: IntArray, other_labels: IntArray
) -> Any:
    """Express each vertex's community in `other_labels` as a mixture of those in `labels`.

    It is the mean of two mixtures. The first is the community's composition by volume, which
    reveals merges. The second reveals splits: it is the matched community if there is one, and
    otherwise the mixture that the community exchanges flow with.
    """
    own, other = _build_indicator(labels), _build_indicator(other_labels)
    weights = sparse.diags_array(np.maximum(volume, np.finfo(float).tiny))
    composition = _keep_largest_entries((other.T @ (weights @ own)).tocsr())
    predecessor = match_communities(labels, other_labels, other.shape[1])
    is_matched = predecessor >= 0
    match = _build_indicator(np.maximum(predecessor, 0), own.shape[1])
    match = _select_rows(is_matched, match, composition)

    unmatched_flow = _scale_rows(other.T.tocsr(), ~is_matched) @ pair_flow @ other
    unmatched_flow = unmatched_flow - sparse.diags_array(unmatched_flow.diagonal())
    neighborhood = _keep_largest_entries(unmatched_flow @ match)
    match = _select_rows(neighborhood.sum(axis=1) > 0, neighborhood, match)
    return ((composition + match) / 2)[other_labels]


def _build_indicator(labels: IntArray, column_count: int | None = None) -> Any:
    """Return the matrix with a 1 in column `labels[row]` of each row."""
    row_count = len(labels)
    shape = row_count, column_count or int(labels.max()) + 1
    return sparse.csr_array((np.ones(row_count), labels, np.arange(row_count + 1)), shape)


def _scale_rows(matrix: Any, factors: Any) -> Any:
    """Return `matrix` with each row multiplied by its entry of `factors`, without zeros."""
    return sparse.diags_array(factors.astype(np.float64), format="csr") @ matrix


def _select_rows(condition: Any, if_true: Any, if_false: Any) -> Any:
    return _scale_rows(if_true, condition) + _scale_rows(if_false, ~condition)


def _normalize_rows(matrix: Any) -> Any:
    """Return `matrix`, whose stored entries are positive, with each nonempty row summing to 1."""
    row_sum = np.repeat(matrix.sum(axis=1), np.diff(matrix.indptr))
    return sparse.csr_array((matrix.data / row_sum, matrix.indices, matrix.indptr), matrix.shape)


def _keep_largest_entries(matrix: Any) -> Any:
    """Remove all but the `_MAX_ROW_ENTRIES` largest entries of each row, and normalize the rows."""
    row_length = np.diff(matrix.indptr)
    row = np.repeat(np.arange(matrix.shape[0]), row_length)
    entries = np.flatnonzero(row_length[row] > _MAX_ROW_ENTRIES)
    by_value = entries[np.lexsort((-matrix.data[entries], row[entries]))]
    matrix.data[by_value[entries - matrix.indptr[row[entries]] >= _MAX_ROW_ENTRIES]] = 0
    matrix.eliminate_zeros()
    return _normalize_rows(matrix)
