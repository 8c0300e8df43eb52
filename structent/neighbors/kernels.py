"""Kernels on neighbour lists, which have one row for each query.

A search appends (key, index) pairs to a buffer of 2k slots, and keeps the smallest k whenever the
buffer is full. That costs constant time for each pair, and the result does not depend on the order
in which the pairs arrive.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from structent.core.arrays import FloatArray, IndexArray, IntArray
from structent.core.jit import hash_uint64, inline_kernel, kernel, to_int64, vector_kernel

_CHUNK_SIZE = 512  # the columns that are filtered against one value of the threshold


class NeighborLists(NamedTuple):
    """Two [queries, k] arrays. An infinite `key` marks an empty slot."""

    indices: IntArray
    keys: FloatArray


class SelectionBuffers(NamedTuple):
    """The candidates of each query. Slot k - 1 holds the limit that a new pair must be under."""

    indices: IntArray  # [queries, 2k]
    keys: FloatArray  # [queries, 2k]
    sizes: IntArray  # [queries] the number of slots in use; the first k start as empty slots


class PointSet(NamedTuple):
    """Points with the single-precision copy that bounds their distances from below."""

    indices: IntArray  # [n] the index that a neighbour list records for each row
    coordinates: FloatArray  # [n, d]
    filter_rows: NDArray[np.float32]  # [n, d + 1] centred and scaled; see `exact.prepare_points`
    half_norms: FloatArray  # [n] a lower bound on half the squared norm of each centred row
    filter_scale: float  # the factor from distances in `coordinates` to those in `filter_rows`


class FilterScratch(NamedTuple):
    """Scratch space for filtering one chunk of products."""

    flags: NDArray[np.uint8]  # one for each column
    words: NDArray[np.uint64]  # the same memory as `flags`
    word_indices: IndexArray
    columns: IndexArray


def allocate_scratch() -> FilterScratch:
    """Return the scratch space that `merge_tile` needs."""
    flags = np.empty(_CHUNK_SIZE, np.uint8)
    word_indices, columns = np.empty((2, _CHUNK_SIZE), np.uint32)
    return FilterScratch(flags, flags.view(np.uint64), word_indices, columns)


@inline_kernel
def _filter_scores(scores: NDArray[np.float32], threshold: float, scratch: FilterScratch) -> int:
    """Write the columns of the `scores` that reach `threshold` to `scratch`, and count them.

    Few columns pass, so the flags are set by vector instructions and then read eight at a time.
    """
    flags, words, word_indices, columns = scratch
    word_count, rounded_threshold = (len(scores) + 7) // 8, np.float32(max(threshold, -3e38))
    words[word_count - 1] = 0
    for column in range(len(scores)):
        flags[column] = scores[column] >= rounded_threshold
    nonzero_count = passed_count = np.uint64(0)
    for word in range(word_count):
        word_indices[nonzero_count] = word
        nonzero_count += np.uint64(words[word] != 0)
    for word in word_indices[:nonzero_count]:
        for offset in range(8):
            flag_index = np.uint64(8 * word + offset)
            columns[passed_count] = flag_index
            passed_count += flags[flag_index]
    return to_int64(passed_count)


@inline_kernel
def _is_less(key: float, index: int, other_key: float, other_index: int) -> bool:
    """Compare two (key, index) pairs, without a branch."""
    return (key < other_key) | ((key == other_key) & (index < other_index))


@inline_kernel
def _select_smallest(indices: IntArray, keys: FloatArray, size: int) -> None:
    """Move the k smallest of the first `size` pairs to the front, with the k-th in slot k - 1."""
    target, start, stop = len(keys) // 2 - 1, 0, size
    while stop - start > 1:
        pivot = start + to_int64(hash_uint64(start + stop) >> np.uint64(1)) % (stop - start)
        pivot_index, pivot_key = indices[pivot], keys[pivot]
        stop -= 1
        indices[pivot], keys[pivot] = indices[stop], keys[stop]
        boundary = np.uint64(start)
        for slot in range(np.uint64(start), np.uint64(stop)):
            index, key = indices[slot], keys[slot]
            indices[slot], keys[slot] = indices[boundary], keys[boundary]
            indices[boundary], keys[boundary] = index, key
            boundary += np.uint64(_is_less(key, index, pivot_key, pivot_index))
        split = to_int64(boundary)
        indices[stop], keys[stop] = indices[split], keys[split]
        indices[split], keys[split] = pivot_index, pivot_key
        if split == target:
            return
        start, stop = (split + 1, stop + 1) if split < target else (start, split)


@inline_kernel
def _compute_squared_distance(first: FloatArray, second: FloatArray) -> float:
    """Sum the squared differences, which stays accurate where norms and products would cancel."""
    total = 0.0
    for axis in range(len(first)):
        difference = first[axis] - second[axis]
        total += difference * difference
    return total


@vector_kernel
def merge_tile(
    products: NDArray[np.float32],
    queries: PointSet,
    query_rows: IntArray,
    candidates: PointSet,
    first_candidate: int,
    buffers: SelectionBuffers,
    scratch: FilterScratch,
) -> None:
    """Merge consecutive candidates into the `buffers` of `query_rows`, by squared distance.

    `products` [len(query_rows), candidates] holds the products of the `filter_rows`. It only
    excludes candidates that are certainly too far, so its rounding never changes the result.
    """
    half_squared_scale, last = queries.filter_scale**2 / 2, buffers.keys.shape[1] // 2 - 1
    for tile_row in range(len(query_rows)):
        row = query_rows[tile_row]
        indices, keys, size = buffers.indices[row], buffers.keys[row], buffers.sizes[row]
        for start in range(0, products.shape[1], _CHUNK_SIZE):
            scores = products[tile_row, start : start + _CHUNK_SIZE]
            threshold = queries.half_norms[row] - keys[last] * half_squared_scale
            for column in scratch.columns[: _filter_scores(scores, threshold, scratch)]:
                if scores[column] < threshold:
                    continue
                candidate = first_candidate + start + column
                index = candidates.indices[candidate]
                key = _compute_squared_distance(
                    queries.coordinates[row], candidates.coordinates[candidate]
                )
                indices[size], keys[size] = index, key
                size += int(_is_less(key, index, keys[last], indices[last]))
                if size == len(keys):
                    _select_smallest(indices, keys, size)
                    size = last + 1
                    threshold = queries.half_norms[row] - keys[last] * half_squared_scale
        buffers.sizes[row] = size


@kernel
def finish_selection(buffers: SelectionBuffers) -> None:
    """Move the k smallest pairs of each row of `buffers` into its first k slots, unsorted."""
    for row in range(len(buffers.sizes)):
        _select_smallest(buffers.indices[row], buffers.keys[row], buffers.sizes[row])


@vector_kernel
def fill_squared_distances(queries: FloatArray, points: FloatArray, out: FloatArray) -> None:
    """Write the squared distance from each query to each point into `out` [queries, points]."""
    for row in range(len(queries)):
        for column in range(len(points)):
            out[row, column] = _compute_squared_distance(queries[row], points[column])


@kernel
def expand_duplicates(
    distinct: NeighborLists, offsets: IntArray, members: IntArray, out: NeighborLists
) -> None:
    """Replace each listed distinct point by its copies, until the row of `out` is full.

    The copies of distinct point `i` are `members[offsets[i]:offsets[i + 1]]`.
    """
    for row in range(len(out.keys)):
        filled = 0
        for rank in range(distinct.keys.shape[1]):
            index = distinct.indices[row, rank]
            count = min(offsets[index + 1] - offsets[index], out.keys.shape[1] - filled)
            for member in members[offsets[index] : offsets[index] + count]:
                out.indices[row, filled], out.keys[row, filled] = member, distinct.keys[row, rank]
                filled += 1


@kernel
def accumulate_entropies(
    indices: IntArray,
    weights: FloatArray,
    reverse_ranks: IntArray,
    degrees: FloatArray,
    out: FloatArray,
) -> None:
    """Write the one-dimensional entropy in bits of the graph for each k from 1 into `out`.

    An edge has the larger of the weights from its two ends. `reverse_ranks[u, rank]` is the rank
    of `u` in the list of `indices[u, rank]`, or k if it is absent. `degrees` must be zeros.
    """
    for rank in range(indices.shape[1]):
        for u in range(len(indices)):
            v, reverse_rank = indices[u, rank], reverse_ranks[u, rank]
            is_counted = reverse_rank < rank or (reverse_rank == rank and v < u)
            increase = weights[u, rank] - (weights[v, reverse_rank] if is_counted else 0.0)
            if increase > 0.0:
                degrees[u] += increase
                degrees[v] += increase
        volume, weighted_log_sum = 0.0, 0.0
        for degree in degrees:
            if degree > 0.0:
                volume += degree
                weighted_log_sum += degree * math.log2(degree)
        out[rank] = math.log2(volume) - weighted_log_sum / volume if volume else 0.0
