"""The array types that kernels exchange."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

FloatArray = NDArray[np.float64]
IntArray = NDArray[np.int64]
BoolArray = NDArray[np.bool_]
RecordArray = NDArray[Any]
# Unsigned, so that compiled code indexes with them without a negative-index check.
IndexArray = NDArray[np.uint32]


class SparseRows(NamedTuple):
    """A sparse square matrix. Row `u` is the slice `start[u]:stop[u]` of `column` and `value`.

    Unlike CSR it may have gaps between rows, so threads can fill one in a single pass.
    """

    start: IntArray
    stop: IntArray
    column: IndexArray
    value: FloatArray


def view_rows(matrix: Any) -> SparseRows:
    """Return a view of the rows of a SciPy CSR `matrix`, or the columns of a CSC one."""
    offsets = matrix.indptr.astype(np.int64)
    column = matrix.indices.astype(np.int32, copy=False).view(np.uint32)
    return SparseRows(offsets[:-1], offsets[1:], column, matrix.data)


def allocate_rows(count: int, capacity: int) -> SparseRows:
    """Allocate `count` uninitialized rows, with `capacity` entries in total."""
    return SparseRows(
        np.empty(count, np.int64),
        np.empty(count, np.int64),
        np.empty(capacity, np.uint32),
        np.empty(capacity),
    )


def list_entries(rows: SparseRows) -> tuple[IntArray, IntArray, FloatArray]:
    """Return the row index, column index and value of every entry of `rows`."""
    length = rows.stop - rows.start
    row = np.repeat(np.arange(len(length)), length)
    entries = concatenate_ranges(rows.start, length)
    return row, rows.column[entries].astype(np.int64), rows.value[entries]


def list_upper_entries(rows: SparseRows) -> tuple[IntArray, IntArray, FloatArray]:
    """Return the row index, column index and value of the entries above the diagonal."""
    row, column, value = list_entries(rows)
    upper = row < column
    return row[upper], column[upper], value[upper]


def concatenate_ranges(start: IntArray, length: IntArray) -> IntArray:
    """Concatenate `range(s, s + n)` for each `s` in `start` and `n` in `length`."""
    return np.arange(length.sum()) + np.repeat(start + length - np.cumsum(length), length)


def sum_by_group(group: NDArray[Any], values: FloatArray, count: int) -> FloatArray:
    """Return the sum of `values` for each `group` index in `range(count)`."""
    return np.bincount(group, values, count).astype(np.float64, copy=False)


def view_readonly[Array: NDArray[Any]](array: Array) -> Array:
    """Return a read-only view of `array`."""
    view = array.view()
    view.flags.writeable = False
    return view
