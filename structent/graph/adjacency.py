"""The validated adjacency matrix that every input is converted to."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from structent.core.arrays import SparseRows, view_readonly, view_rows
from structent.core.errors import Argument, ArgumentError
from structent.core.executor import Executor
from structent.core.sparse import build_csr, transpose_rows
from structent.graph.edge_list import EdgeList, VertexNames, build_edge_list, check_size
from structent.graph.validation import check_sparse_indices, check_square, validate_rows


@dataclass(frozen=True, eq=False)
class Adjacency:
    """Named vertices and their adjacency matrix, with the source as row.

    Attributes:
        vertices: The vertex names.
        rows: The matrix, without gaps. Columns increase within a row, and weights are positive and
            finite. The arrays may belong to the caller's input and must not be modified.
        symmetric: Whether the matrix equals its transpose exactly.
        max_weight: The largest weight, or 0 if there are no edges.
    """

    vertices: VertexNames
    rows: SparseRows
    symmetric: bool
    max_weight: float


def view_as_csr(rows: SparseRows) -> Any:
    """View `rows`, which must have no gaps, as a SciPy CSR matrix."""
    size = len(rows.start)
    offsets = np.concatenate([[0], rows.stop]).astype(np.int32)
    return sparse.csr_array((rows.value, rows.column.view(np.int32), offsets), shape=(size, size))


def apply_direction(edges: EdgeList, directed: bool | None, executor: Executor) -> EdgeList:
    """Combine the `directed` argument with `edges.directed`, which is not None in the result."""
    if edges.directed is None and directed is None:
        build_adjacency(edges, None, executor)  # raises unless the edges are symmetric
        return replace(edges, directed=True)
    if edges.directed and directed is False:
        # W + Wᵀ counts each loop twice. Halving first keeps the largest weights finite.
        weight = edges.weight / (1 + (edges.weight.max(initial=0) > 1e307))
        weight *= 1 + (edges.source == edges.target)
        return replace(edges, weight=view_readonly(weight), directed=False)
    return edges if edges.directed is not None else replace(edges, directed=directed)


def build_adjacency(edges: EdgeList, directed: bool | None, executor: Executor) -> Adjacency:
    """Sum the parallel `edges` into a matrix, after applying the `directed` argument."""
    if directed is not None:
        edges = apply_direction(edges, directed, executor)
    weight = edges.weight / (edges.weight.max(initial=0.0) or 1.0)  # so that no sum overflows
    endpoints = edges.source.astype(np.uint32), edges.target.astype(np.uint32)
    rows = build_csr(len(edges.vertices), *endpoints, weight, edges.directed is False, executor)
    graph = _wrap_canonical_rows(edges.vertices, rows, executor)
    assert graph is not None
    if edges.directed is None and not graph.symmetric:
        _check_symmetry(edges.vertices, view_as_csr(rows))
    return graph


def convert_matrix(
    matrix: Any, directed: bool | None, is_weighted: bool, executor: Executor
) -> Adjacency:
    """Validate and convert a SciPy or NumPy `matrix`. A canonical CSR matrix is not copied."""
    check_matrix(matrix, "; to give edges, pass a list of (u, v) or (u, v, weight)")
    if sparse.issparse(matrix) and matrix.format in ("csr", "csc"):
        graph = _convert_compressed_matrix(matrix, directed, is_weighted, executor)
        if graph is not None:
            return graph
    return build_adjacency(list_matrix_edges(matrix, is_weighted), directed, executor)


def check_matrix(matrix: Any, shape_advice: str = "") -> None:
    """Validate the shape, type and index arrays of `matrix`. `shape_advice` ends a shape error."""
    check_square(matrix.shape, shape_advice)
    if matrix.dtype.kind not in "biuf":
        raise TypeError(f"an adjacency matrix must hold real numbers, not {matrix.dtype}")
    if sparse.issparse(matrix):
        check_sparse_indices(matrix)
        check_size(0, matrix.nnz)


def list_matrix_edges(matrix: Any, is_weighted: bool) -> EdgeList:
    """List the entries of a `matrix` that passed `check_matrix`. Duplicate entries are summed."""
    if sparse.issparse(matrix):
        entries = matrix.tocoo()
        is_boolean = entries.dtype == bool
        # In the other cases, duplicates are summed later, as parallel edges.
        if is_boolean or not is_weighted or (entries.data < 0).any():
            values = entries.data if is_boolean else entries.data.astype(np.float64)
            entries = sparse.csr_array((values, entries.coords), entries.shape).tocoo()
        source, target, values = entries.row, entries.col, entries.data
    else:
        source, target = np.nonzero(matrix)
        values = matrix[source, target]
    return build_matrix_edges(range(matrix.shape[0]), source, target, values, is_weighted)


def build_matrix_edges(
    vertices: VertexNames,
    row: NDArray[Any],
    column: NDArray[Any],
    values: NDArray[Any],
    is_weighted: bool,
) -> EdgeList:
    """Build directed edges from matrix entries. NaN is an error even if not `is_weighted`."""
    is_nan = np.isnan(values)
    if is_nan.any():
        index = is_nan.argmax()
        raise ValueError(
            f"edge ({vertices[row[index]]!r}, {vertices[column[index]]!r}) has weight nan. If NaN "
            "marks masked rows or absent edges, replace it with 0: numpy.nan_to_num(matrix) for an "
            "array, the same on matrix.data if it is sparse, or fillna(0) for a DataFrame"
        )
    if not is_weighted:
        return build_edge_list(vertices, row, column, values != 0, True)
    return build_edge_list(vertices, row, column, values, True, "weight")


def _convert_compressed_matrix(
    matrix: Any, directed: bool | None, is_weighted: bool, executor: Executor
) -> Adjacency | None:
    """Use the arrays of a CSR or CSC `matrix` directly. Return None if it is not canonical."""
    vertices = range(matrix.shape[0])
    rows = view_rows(matrix)
    column, value = rows.column[: matrix.nnz], rows.value[: matrix.nnz]
    if not is_weighted:
        value = np.sign(np.abs(value, dtype=np.float64))  # keeps 0 and NaN
    rows = rows._replace(
        column=np.require(column, None, ["C", "W"]), value=np.require(value, np.float64, ["C", "W"])
    )
    graph = _wrap_canonical_rows(vertices, rows, executor)
    if graph is None or graph.symmetric or (matrix.format == "csr" and directed is not False):
        return graph
    if directed is not False:
        return replace(graph, rows=transpose_rows(rows, executor))
    scaled = view_as_csr(rows._replace(value=rows.value / graph.max_weight))
    return _wrap_canonical_rows(vertices, view_rows(scaled + scaled.T), executor)


def _wrap_canonical_rows(
    vertices: VertexNames, rows: SparseRows, executor: Executor
) -> Adjacency | None:
    """Return an `Adjacency` of `rows`, or None if they are not canonical."""
    value_bits = rows.value.view(np.uint64)
    results = executor.map_ranges(
        len(vertices),
        len(value_bits),
        lambda _, start, stop: validate_rows(start, stop, rows, value_bits),
    )
    is_canonical, maxima, is_asymmetric, checksums = zip(*results, strict=True)
    if not all(is_canonical):
        return None
    symmetric = not any(is_asymmetric) and sum(map(int, checksums)) % 2**64 == 0
    return Adjacency(vertices, rows, symmetric, max(maxima))


def _check_symmetry(vertices: VertexNames, matrix: Any) -> None:
    """Ask for the `directed` argument unless `matrix` is symmetric up to rounding."""
    unmatched = (matrix * (1 - 1e-12) > matrix.T).tocoo()
    if unmatched.nnz:
        u, v = vertices[unmatched.row[0]], vertices[unmatched.col[0]]
        raise ArgumentError(
            t"the edge list does not declare whether it is directed, and ({u!r}, {v!r}) has no "
            t"reverse edge of equal weight: pass {Argument('directed', True)} or "
            t"{Argument('directed', False)}"
        )
