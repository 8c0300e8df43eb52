"""Stable counting sorts that build and transpose sparse matrices.

SciPy's constructors take longer to check a small graph than the optimiser takes to solve it, and
they use one thread. A large matrix is first distributed into buckets of consecutive rows, each of
which is then sorted within a core's cache. The result does not depend on the thread count.
"""

import numpy as np

from structent.core.arrays import FloatArray, IndexArray, IntArray, SparseRows, allocate_rows
from structent.core.executor import Executor
from structent.core.jit import inline_kernel, kernel, prefetch, to_int64

# Buckets cost a second pass. It pays from this many entries on one thread, and earlier on several.
_MIN_BUCKETED_ENTRIES = 1 << 22
_BUCKET_ENTRIES = 1 << 15
# Each bucket is three write streams, which must all stay in the cache.
_MAX_BUCKETS = 512


def transpose_rows(rows: SparseRows, executor: Executor | None = None) -> SparseRows:
    """Return the transpose of `rows`, which has no gaps. Columns increase within each row."""
    executor = executor or Executor()
    size, row = len(rows.start), np.empty_like(rows.column)
    executor.map_ranges(size, len(row), lambda _, lo, hi: _expand_row_indices(lo, hi, rows, row))
    return _sort_by_row(size, rows.column, row, rows.value, False, executor)


def build_csr(
    size: int,
    row: IndexArray,
    column: IndexArray,
    value: FloatArray,
    mirrored: bool,
    executor: Executor | None = None,
) -> SparseRows:
    """Build a `size` × `size` matrix from the coordinates `row`, `column` and `value` (≥ 0).

    The result has no gaps, zeros or duplicates, and its columns increase within each row.
    Duplicates are summed in input order. If `mirrored`, each entry off the diagonal also counts at
    the transposed position.
    """
    executor = executor or Executor()
    rows = transpose_rows(_sort_by_row(size, column, row, value, mirrored, executor), executor)
    slices = executor.map_ranges(
        size, len(rows.value), lambda _, lo, hi: (lo, hi, *_sum_duplicates(lo, hi, rows))
    )
    end = 0
    for lo, hi, first, last in slices:
        if gap := first - end:
            rows.column[end : last - gap] = rows.column[first:last]
            rows.value[end : last - gap] = rows.value[first:last]
            rows.start[lo:hi] -= gap
            rows.stop[lo:hi] -= gap
        end = last - gap
    return _truncate_entries(rows, end)


def _truncate_entries(rows: SparseRows, count: int) -> SparseRows:
    return SparseRows(rows.start, rows.stop, rows.column[:count], rows.value[:count])


def _sort_by_row(
    size: int,
    row: IndexArray,
    column: IndexArray,
    value: FloatArray,
    mirrored: bool,
    executor: Executor,
) -> SparseRows:
    """Group the entries by `row`, keeping their order. The parameters are those of `build_csr`."""
    out = allocate_rows(size, len(value) * (1 + mirrored))
    if len(out.value) * min(executor.threads, 16) < _MIN_BUCKETED_ENTRIES:
        return _truncate_entries(out, _sort_bucket(row, column, value, mirrored, 0, size, 0, out))

    shift = (size // min(len(out.value) // _BUCKET_ENTRIES, _MAX_BUCKETS)).bit_length()
    bucket_count = ((size - 1) >> shift) + 1

    def count_slice(_: int, lo: int, hi: int) -> tuple[slice, IntArray]:
        counts = np.zeros(bucket_count, np.int64)
        _count_by_bucket(row[lo:hi], column[lo:hi], mirrored, shift, counts)
        return slice(lo, hi), counts

    slices, slice_counts = zip(*executor.map_ranges(len(row), len(row), count_slice), strict=True)
    counts = np.array(slice_counts).T
    ends = counts.cumsum().reshape(counts.shape)
    bounds = [0, *ends[:, -1].tolist()]
    out_row = np.empty_like(out.column)

    def distribute_slice(index: int) -> None:
        part, cursor = slices[index], ends[:, index] - counts[:, index]
        _distribute_entries(
            row[part], column[part], value[part], mirrored, shift, cursor, out_row, out
        )

    def sort_buckets(_: int, lo: int, hi: int) -> None:
        for bucket in range(lo, hi):
            part = slice(bounds[bucket], bounds[bucket + 1])
            entries = out_row[part], out.column[part].copy(), out.value[part].copy()
            row_range = bucket << shift, min((bucket + 1) << shift, size)
            _sort_bucket(*entries, False, *row_range, part.start, out)

    executor.map(distribute_slice, range(len(slices)))
    executor.map_ranges(bucket_count, bounds[-1], sort_buckets)
    return _truncate_entries(out, bounds[-1])


@kernel
def _expand_row_indices(lo: int, hi: int, rows: SparseRows, row: IndexArray) -> None:
    """Write to `row` the row index of each entry in rows `lo:hi`."""
    if lo == hi:
        return
    first, last = np.uint64(rows.start[lo]), np.uint64(rows.stop[hi - 1])
    # A prefix sum over the row starts has no branch that depends on a row's length.
    for e in range(first, last):
        row[e] = 0
    for u in range(lo + 1, hi):
        if rows.start[u] < rows.stop[hi - 1]:
            row[np.uint64(rows.start[u])] += 1
    current = lo
    for e in range(first, last):
        current += row[e]
        row[e] = current


@kernel
def _count_by_bucket(
    row: IndexArray, column: IndexArray, mirrored: bool, shift: int, counts: IntArray
) -> None:
    """Add to `counts` the number of entries in each bucket, which is `row >> shift`."""
    for e in range(len(row)):
        counts[np.uint64(row[e] >> shift)] += 1
        if mirrored and row[e] != column[e]:
            counts[np.uint64(column[e] >> shift)] += 1


@inline_kernel
def _append_entry(cursor: IntArray, key: int, column: int, value: float, out: SparseRows) -> int:
    """Write an entry to `out` at index `cursor[key]`, increment that, and return the index."""
    index = cursor[np.uint64(key)]
    cursor[np.uint64(key)] = index + 1
    out.column[np.uint64(index)], out.value[np.uint64(index)] = column, value
    return index


@kernel
def _distribute_entries(
    row: IndexArray,
    column: IndexArray,
    value: FloatArray,
    mirrored: bool,
    shift: int,
    cursor: IntArray,
    out_row: IndexArray,
    out: SparseRows,
) -> None:
    """Copy each entry to `out_row` and `out`, at the `cursor` of its bucket."""
    for e in range(len(value)):
        u, v = row[e], column[e]
        out_row[np.uint64(_append_entry(cursor, u >> shift, v, value[e], out))] = u
        if mirrored and u != v:
            out_row[np.uint64(_append_entry(cursor, v >> shift, u, value[e], out))] = v


@kernel
def _sort_bucket(
    row: IndexArray,
    column: IndexArray,
    value: FloatArray,
    mirrored: bool,
    lo: int,
    hi: int,
    offset: int,
    out: SparseRows,
) -> int:
    """Write the entries of rows `lo:hi` to `out` from index `offset`. Returns the end index."""
    for u in range(lo, hi):
        out.stop[u] = 0
    for e in range(len(value)):
        out.stop[row[e]] += 1
        if mirrored and row[e] != column[e]:
            out.stop[column[e]] += 1
    for u in range(lo, hi):
        out.start[u], out.stop[u], offset = offset, offset, offset + out.stop[u]
    for e in range(len(value)):
        if e + 16 < len(value):
            prefetch(out.column, out.stop[row[e + 16]])
            prefetch(out.value, out.stop[row[e + 16]])
        _append_entry(out.stop, row[e], column[e], value[e], out)
        if mirrored and row[e] != column[e]:
            _append_entry(out.stop, column[e], row[e], value[e], out)
    return offset


@kernel
def _sum_duplicates(lo: int, hi: int, rows: SparseRows) -> tuple[int, int]:
    """Sum duplicates and drop zeros in rows `lo:hi`, in place. Returns their new entry range."""
    first = rows.start[lo] if lo < hi else 0
    end = np.uint64(first)
    for u in range(lo, hi):
        row_start, previous = end, -1
        for e in range(np.uint64(rows.start[u]), np.uint64(rows.stop[u])):
            if to_int64(rows.column[e]) == previous:
                rows.value[end - np.uint64(1)] += rows.value[e]
            elif rows.value[e] > 0.0:
                previous = to_int64(rows.column[e])
                rows.column[end], rows.value[end] = rows.column[e], rows.value[e]
                end += np.uint64(1)
        rows.start[u], rows.stop[u] = row_start, end
    return first, to_int64(end)
