"""Reader for Matrix Market, through SciPy. The vertices are 0 to n - 1."""

import io
import re
from collections.abc import Hashable
from dataclasses import replace

import numpy as np
import scipy.io
from scipy import sparse

from structent.graph.adjacency import list_matrix_edges
from structent.graph.edge_list import EdgeList
from structent.graph.validation import check_square
from structent.graph.weights import check_weight_exists
from structent.io.readers.tokens import find_mismatch

_BANNER = re.compile(
    rb"(?i)%%?MatrixMarket[ \t]+matrix[ \t]+(coordinate|array)[ \t]+(real|double|integer|pattern)"
    rb"[ \t]+(general|symmetric|skew-symmetric|hermitian)\b.*\n(?:[ \t]*+(?:%.*)?\n)*+"
)
_INDEX = rb"\d{1,18}"
_VALUE = rb"[-+]?(?:\d+(?:\.\d*)?|\.\d+)(?:[eE][-+]?\d+)?"


def read_matrix_market(text: str, weight: Hashable | None) -> EdgeList:
    """Read Matrix Market `text`. A symmetric matrix is an undirected graph."""
    check_weight_exists(weight, [])
    data = text.strip().encode() + b"\n"  # SciPy crashes on trailing spaces without a line break
    banner = _BANNER.match(data)
    if banner is None:
        raise ValueError(
            "line 1 must be a banner such as '%%MatrixMarket matrix coordinate real general', "
            "for a real, integer or pattern matrix"
        )
    storage, field, symmetry = (word.decode().lower() for word in banner.groups())
    size, entry_count, start = _parse_size_line(data, banner.end(), storage, symmetry)
    _check_entries(data, start, storage, field, entry_count)

    # SciPy rejects a plus sign, and truncates an "integer" such as 1e3.
    entries = data[start:].replace(b"+", b"")
    field = field if field == "pattern" else "real"
    header = f"%%MatrixMarket matrix {storage} {field} {symmetry}".encode()
    header += b"\n%" * (data.count(b"\n", 0, banner.end()) - 1) + b"\n" + data[banner.end() : start]
    matrix = sparse.coo_array((size, size))
    if entry_count:
        matrix = sparse.coo_array(scipy.io.mmread(io.BytesIO(header + entries), spmatrix=False))
    is_symmetric = symmetry in ("symmetric", "hermitian")
    if is_symmetric:
        if storage == "coordinate":  # SciPy lists the stored entries before their mirror images
            _check_one_triangle(matrix.row[:entry_count], matrix.col[:entry_count], size)
        matrix = sparse.triu(matrix)
    edges = list_matrix_edges(matrix, weight is not None)
    weighted_by = None if field == "pattern" else edges.weighted_by
    return replace(edges, directed=not is_symmetric, weighted_by=weighted_by)


def _parse_size_line(data: bytes, start: int, storage: str, symmetry: str) -> tuple[int, int, int]:
    """Return the matrix's order, its number of stored entries, and the offset of the next line."""
    fields = ("rows", "columns", "entries")[: 2 + (storage == "coordinate")]
    stop = data.find(b"\n", start) + 1 or len(data)
    words = data[start:stop].split()
    if len(words) != len(fields) or not all(re.fullmatch(_INDEX, word) for word in words):
        line = data.count(b"\n", 0, start) + 1
        raise ValueError(f"line {line} must be the size line: {', '.join(fields)}")
    size, column_count, *declared = map(int, words)
    check_square((size, column_count), "; is the size line missing?")
    triangle_count = size * (size + (-1 if symmetry == "skew-symmetric" else 1)) // 2
    dense_count = size * size if symmetry == "general" else triangle_count
    return size, declared[0] if declared else dense_count, stop


def _check_entries(data: bytes, start: int, storage: str, field: str, entry_count: int) -> None:
    """Raise unless `data[start:]` is `entry_count` well-formed lines.

    SciPy ignores the rest of a line once it has its numbers, so it reads "1,5" as 1, and it does
    not detect a truncated symmetric array.
    """
    fields = [_INDEX] * 2 * (storage == "coordinate") + [_VALUE] * (field != "pattern")
    offset = find_mismatch(data[start:], rb"[ \t]*(?:%b[ \t]*)?\n" % rb"[ \t]+".join(fields))
    if offset is not None:
        line = data.count(b"\n", 0, start + offset) + 1
        advice = "; replace NaN with 0" * (b"nan" in data[start + offset :][:80].lower())
        raise ValueError(f"line {line} is not one {storage} {field} entry{advice}")
    found_count = data.count(b"\n", start)
    if found_count != entry_count or storage == "array":  # SciPy counts coordinate entries itself
        found_count -= len(re.compile(rb"\n[ \t]*+(?=\n)").findall(data, start - 1))
    if found_count != entry_count:
        raise ValueError(
            f"the size line implies {entry_count:,} entries, but the file has {found_count:,}"
        )


def _check_one_triangle(row: np.ndarray, column: np.ndarray, size: int) -> None:
    """Raise if a symmetric matrix stores both an entry and its mirror image."""
    is_upper, is_lower = row < column, row > column
    if is_upper.any() and is_lower.any():
        keys = np.minimum(row, column).astype(np.int64) * size + np.maximum(row, column)
        if len(mirrored := np.intersect1d(keys[is_upper], keys[is_lower])):
            u, v = (int(index) + 1 for index in divmod(mirrored[0], size))
            raise ValueError(
                f"the banner says symmetric, but the entries ({u}, {v}) and ({v}, {u}) are both "
                "stored: change it to general"
            )
