"""Validation of a user's matrix, before any code indexes with its arrays."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from structent.core.arrays import SparseRows
from structent.core.jit import hash_uint64, inline_kernel, kernel, to_int64
from structent.graph.edge_list import check_size, check_vertex_indices

_PROBE_COUNT = 16


def check_square(shape: tuple[int, ...], advice: str = "") -> None:
    """Raise `ValueError`, ending in `advice`, unless `shape` is (n, n) with n within the limit."""
    if len(shape) != 2 or shape[0] != shape[1]:
        raise ValueError(f"an adjacency matrix must be square, not of shape {shape}{advice}")
    check_size(shape[0], 0)


def check_sparse_indices(matrix: Any) -> None:
    """Raise `ValueError` if the index arrays of a square SciPy `matrix` are inconsistent.

    SciPy's conversions index with them unchecked, and its `check_format` both modifies the matrix
    and skips one whose last offset is 0.
    """
    if matrix.format == "coo":
        for indices in matrix.coords:
            if len(indices) != len(matrix.data):
                raise ValueError("the matrix's index and data arrays differ in length")
            check_vertex_indices(indices, matrix.shape[0])
    elif matrix.format in ("csr", "csc", "bsr"):
        block_shape = matrix.blocksize if matrix.format == "bsr" else (1, 1)
        row_count, column_count = (matrix.shape[0] // length for length in block_shape)
        offsets = matrix.indptr
        if (
            offsets.shape != (row_count + 1,)
            or offsets[0] != 0
            or offsets[-1] > min(len(matrix.indices), len(matrix.data))
            or (offsets[1:] < offsets[:-1]).any()
        ):
            raise ValueError(
                f"the matrix's indptr must be {row_count + 1:,} non-decreasing offsets, from 0 to "
                "at most the length of its indices and data"
            )
        check_vertex_indices(matrix.indices[: offsets[-1]], column_count)
    elif matrix.format == "lil":
        if list(map(len, matrix.rows)) != list(map(len, matrix.data)):
            raise ValueError("the matrix's index and data lists differ in length")
        check_sparse_indices(matrix.tocsr())


@inline_kernel
def _has_mirror_entry(rows: SparseRows, u: int, entry: int) -> bool:
    """Return whether the transposed position of `entry`, in row `u`, holds an equal value."""
    v = rows.column[entry]
    low, high = rows.start[v], rows.stop[v]
    while low < high:
        middle = (low + high) // 2
        if rows.column[middle] < u:
            low = middle + 1
        else:
            high = middle
    return low < rows.stop[v] and rows.column[low] == u and rows.value[low] == rows.value[entry]


@kernel
def validate_rows(
    first_row: int, stop_row: int, rows: SparseRows, value_bits: NDArray[np.uint64]
) -> tuple[bool, float, bool, int]:
    """Scan `rows[first_row:stop_row]`, whose offsets and columns must be in range.

    `value_bits` is `rows.value` viewed as integers.

    Returns:
        Whether the rows are canonical, with increasing columns and positive finite values; their
        largest value; whether a probe of a few entries proved the matrix asymmetric; and, if not,
        a checksum. Entries (u, v) and (v, u) of equal value cancel in it, so its sum over all rows
        is 0 modulo 2**64 for a symmetric matrix, and with probability 2**-64 otherwise.
    """
    is_asymmetric = False
    for u in range(first_row, stop_row, (stop_row - first_row) // _PROBE_COUNT + 1):
        if rows.start[u] < rows.stop[u] and not _has_mirror_entry(rows, u, rows.start[u]):
            is_asymmetric = True
    is_canonical, max_value, checksum = True, 0.0, np.uint64(0)
    for u in range(first_row, stop_row):
        previous_column = -1
        for entry in range(np.uint64(rows.start[u]), np.uint64(rows.stop[u])):
            v, value = to_int64(rows.column[entry]), rows.value[entry]
            is_canonical &= (v > previous_column) & (value > 0.0)
            previous_column = v
            max_value = max(max_value, value)
            if not is_asymmetric:
                pair_hash = hash_uint64((min(u, v) << 32) + max(u, v))
                sign = np.uint64(to_int64(u < v) - to_int64(u > v))
                checksum += hash_uint64(pair_hash ^ value_bits[entry]) * sign
    return is_canonical and max_value < math.inf, max_value, is_asymmetric, to_int64(checksum)
