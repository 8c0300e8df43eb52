"""Conversion of pandas and Arrow tables to edge lists."""

import sys
from collections.abc import Callable, Hashable, Sequence
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from structent.graph.columns import ColumnSelection, choose_columns
from structent.graph.edge_list import (
    EdgeList,
    apply_edge_directions,
    build_edge_list,
    convert_to_floats,
    separate_name_spaces,
)
from structent.graph.headers import find_endpoint_pairs, is_numbered
from structent.graph.index import factorize_names
from structent.graph.matrix_tables import (
    convert_labelled_matrix,
    has_edge_headers,
    is_adjacency_matrix,
)
from structent.graph.weights import (
    DEFAULT_WEIGHT,
    SAMPLE_SIZE,
    check_unnamed_weights,
    check_weight_exists,
    sample_values,
)


class Table(NamedTuple):
    """A view of a pandas or Arrow table."""

    headers: list[Hashable]
    get_column: Callable[[int], Any]  # by index: a pandas Series or an Arrow ChunkedArray
    row_count: int
    row_labels: Any  # the pandas index, or None if the rows are only numbered


def view_table(table: Any) -> Table:
    """Wrap a `table` for which `convert.is_table` holds."""
    if not hasattr(table, "iloc"):
        arrow_table = pa.table(table)
        return Table(
            arrow_table.column_names,
            lambda index: _decode_column(arrow_table.column(index)),
            arrow_table.num_rows,
            None,
        )

    def get_column(index: int) -> Any:
        column = table.iloc[:, index]
        is_arrow = hasattr(column.dtype, "pyarrow_dtype")
        return _decode_column(pa.chunked_array(pa.array(column))) if is_arrow else column

    has_labels = not isinstance(table.index, sys.modules["pandas"].RangeIndex)
    return Table(
        table.columns.tolist(), get_column, len(table), table.index if has_labels else None
    )


def _decode_column(column: Any) -> Any:
    """Cast dictionary and view types, which many Arrow functions lack, to plain ones."""
    if pa.types.is_dictionary(column.type):
        chunks = [_decode_column(chunk.dictionary).take(chunk.indices) for chunk in column.chunks]
        return pa.chunked_array(chunks, None if chunks else pa.large_string())
    if column.type in (pa.string(), pa.string_view()):
        return column.cast(pa.large_string())
    return column.cast(pa.large_binary()) if column.type == pa.binary_view() else column


def list_column(column: Any) -> list[Any]:
    """Return a pandas or Arrow `column` as Python objects, with None for each missing value."""
    if isinstance(column, pa.ChunkedArray):
        return column.to_pylist()
    return column.astype(object).where(column.notna(), None).tolist()


def list_named_columns(table: Any) -> list[tuple[Hashable, list[Any]]]:
    """Return the header and the values of each column of `table`, after any pandas index."""
    view = view_table(table)
    if hasattr(table, "iloc") and (view.row_labels is not None or table.index.name is not None):
        view = view_table(table.reset_index(allow_duplicates=True))
    return [(header, list_column(view.get_column(i))) for i, header in enumerate(view.headers)]


def sample_column(column: Any) -> Sequence[Any]:
    """Return evenly spaced values of a pandas or Arrow `column`, without missing or empty ones."""
    if not isinstance(column, pa.ChunkedArray):
        return sample_values(column.dropna().array).tolist()  # type: ignore[attr-defined]
    if column.type == pa.large_string():
        indices = np.flatnonzero(pc.binary_length(column).fill_null(0).to_numpy())
    else:
        indices = np.flatnonzero(column.is_valid().to_numpy())
    return [column[index].as_py() for index in indices[:: len(indices) // SAMPLE_SIZE + 1]]


def convert_table(
    table: Any, selection: ColumnSelection, format: str | None = None, bipartite: bool = False
) -> EdgeList:
    """Convert an edge table or an adjacency matrix.

    Args:
        table: A table for which `convert.is_table` holds.
        selection: The requested columns.
        format: "edges", "matrix", or None to decide from the labels and values.
        bipartite: Whether sources and targets are separate name spaces.
    """
    view = view_table(_move_endpoints_from_index(table))
    selects_columns = selection.source is not None or selection.weight not in (None, DEFAULT_WEIGHT)
    if format == "matrix" or (format is None and not selects_columns):
        matrix = _move_labels_from_column(view, format == "matrix")
        if format == "matrix" or _is_matrix(matrix, table):
            return _convert_matrix(matrix, selection.weight, bipartite)

    columns = choose_columns(view.headers, selection, lambda i: sample_column(view.get_column(i)))
    vertices, endpoints = _factorize_endpoints(view, columns.source, columns.target)
    source, target = endpoints.T
    if columns.weight is None:
        edges = build_edge_list(vertices, source, target, None, None)
    else:
        weights = view.get_column(columns.weight).to_numpy()
        edges = build_edge_list(
            vertices, source, target, weights, None, view.headers[columns.weight]
        )
        if columns.is_weight_unnamed:
            check_unnamed_weights(edges.weight, columns.weight)
    edges = separate_name_spaces(edges) if bipartite else edges
    return apply_type_column(edges, view.headers, view.get_column)


def apply_type_column(
    edges: EdgeList, headers: Sequence[Hashable], get_column: Callable[[int], Any]
) -> EdgeList:
    """Set the direction of `edges` from Gephi's `Type` column, if the table has one."""
    lower_headers = [str(header).lower() for header in headers]
    if "type" not in lower_headers or not len(edges.source):
        return edges
    column = get_column(lower_headers.index("type"))
    if not {str(value).lower() for value in sample_column(column)} <= {"directed", "undirected"}:
        return edges
    if not isinstance(column, pa.ChunkedArray):
        column = pa.chunked_array(pa.array(column.astype(str)))
    types = pc.ascii_lower(column.cast(pa.large_string()))
    if not set(types.unique().to_pylist()) <= {"directed", "undirected"}:
        return edges
    return apply_edge_directions(edges, pc.equal(types, "directed").to_numpy())


def _move_endpoints_from_index(table: Any) -> Any:
    """Turn the index of a DataFrame into columns if it holds endpoints, as after `groupby`."""
    if not hasattr(table, "iloc") or None in table.index.names:
        return table
    headers = table.columns.tolist()
    if find_endpoint_pairs(headers, ordinals=False):
        return table
    if table.index.nlevels == 2 or find_endpoint_pairs([*table.index.names, *headers], False):
        return table.reset_index(allow_duplicates=True)
    return table


def _move_labels_from_column(table: Table, is_matrix: bool) -> Table:
    """Take the first or last column as row labels if it repeats the other headers.

    If `is_matrix`, any non-numeric first column qualifies.
    """
    size = len(table.headers) - 1
    if size < 2 or is_numbered(table.headers) or not (is_matrix or table.row_count == size):
        return table
    for label_index, first in ((0, 1), (size, 0)):
        headers = table.headers[first : first + size]
        column = table.get_column(label_index)
        labels = list_column(column)
        if set(map(str, labels)) == set(map(str, headers)) or (
            is_matrix and not _is_numeric(column)
        ):
            columns = [table.get_column(first + index) for index in range(size)]
            return Table(headers, columns.__getitem__, len(labels), labels)
    return table


def _is_numeric(column: Any) -> bool:
    if isinstance(column, pa.ChunkedArray):
        return column.slice(0, 0).to_numpy().dtype.kind in "biuf"
    return column.dtype.kind in "biuf"


def _is_matrix(table: Table, original: Any) -> bool:
    """Return whether `table`, a view of `original`, is an adjacency matrix."""
    size = len(table.headers)
    is_square = size == table.row_count
    if not is_square and (is_numbered(table.headers) or has_edge_headers(table.headers)):
        return False
    row_labels = set() if table.row_labels is None else set(map(str, table.row_labels))
    has_shared_labels = not row_labels.isdisjoint(map(str, table.headers))
    if not (has_shared_labels or is_square) or size < 2:
        return False
    columns = [table.get_column(index) for index in range(size)]
    if is_square and row_labels == set(map(str, table.headers)) and not is_numbered(table.headers):
        return True
    if not all(map(_is_numeric, columns)):
        return False
    if has_shared_labels:
        # pandas gives an edge list the numbered headers as a RangeIndex.
        if type(getattr(original, "columns", None)).__name__ != "RangeIndex":
            return True
    elif not all(label.isdecimal() for label in row_labels):
        return False
    return is_adjacency_matrix(
        table.headers, lambda: np.column_stack([convert_to_floats(c.to_numpy()) for c in columns])
    )


def _convert_matrix(table: Table, weight: Hashable | None, bipartite: bool) -> EdgeList:
    check_weight_exists(weight, [])
    row_labels: Sequence[Hashable] = range(table.row_count)
    if table.row_labels is not None:
        row_labels = list(table.row_labels)
    elif not bipartite and table.row_count != len(table.headers):
        raise ValueError(
            "an adjacency matrix without row labels must be square, not of shape "
            f"{(table.row_count, len(table.headers))}"
        )
    elif not bipartite and set(map(str, table.headers)) != set(map(str, row_labels)):
        row_labels = table.headers
    rows, values = [np.empty(0, np.int64)], [np.empty(0)]
    for index in range(len(table.headers)):
        column = convert_to_floats(table.get_column(index).to_numpy())
        rows.append(np.flatnonzero(column))
        values.append(column[rows[-1]])
    columns = np.repeat(np.arange(len(table.headers)), [len(row) for row in rows[1:]])
    entries = np.concatenate(rows), columns, np.concatenate(values)
    return convert_labelled_matrix(
        row_labels, table.headers, entries, weight is not None, bipartite
    )


def _factorize_endpoints(
    table: Table, source_index: int, target_index: int
) -> tuple[tuple[Hashable, ...], NDArray[Any]]:
    """Return the vertices in order of first appearance, and their indices of shape (rows, 2)."""
    source, target = columns = table.get_column(source_index), table.get_column(target_index)
    is_arrow = [isinstance(column, pa.ChunkedArray) for column in columns]
    for column, arrow in zip(columns, is_arrow, strict=True):
        is_missing = (column.is_null(nan_is_null=True) if arrow else column.isna()).to_numpy()
        if is_missing.any():
            index = int(is_missing.argmax())
            row = index if table.row_labels is None else table.row_labels[index]
            raise ValueError(f"row {row} of the edge table has no source or no target")

    vertices: Sequence[Hashable]
    endpoints: NDArray[Any]
    if all(is_arrow) and source.type == target.type and not pa.types.is_nested(source.type):
        names, endpoints = factorize_arrow_columns(source, target)
        return tuple(names.to_pylist()), endpoints
    if not any(is_arrow) and source.dtype == target.dtype:
        pandas = sys.modules["pandas"]
        interleaved = np.arange(2 * len(source)).reshape(2, -1).T.ravel()
        endpoints, names = pandas.concat(columns).array.take(interleaved).factorize()
        vertices = pandas.Series(names, dtype=names.dtype).tolist()  # Python scalars
    else:  # a common numeric type could round large ids
        names = [None] * (2 * len(source))
        names[0::2], names[1::2] = map(list_column, columns)
        vertices, endpoints = factorize_names(names, "vertex")
    return _merge_integers_with_text(tuple(vertices), endpoints.reshape(-1, 2))


def factorize_arrow_columns(source: Any, target: Any) -> tuple[Any, NDArray[np.int32]]:
    """Return the distinct values of two Arrow columns of one type, and indices of shape (rows, 2).

    The values are in order of first appearance, row by row.
    """
    if not len(source):
        return source.combine_chunks(), np.empty((0, 2), np.int32)
    if pa.types.is_integer(source.type):
        interleaved = np.column_stack([source.to_numpy(), target.to_numpy()]).ravel()
        encoded = pa.array(interleaved).dictionary_encode()
        return encoded.dictionary, encoded.indices.to_numpy().reshape(-1, 2)
    chunks = pa.chunked_array(source.chunks + target.chunks).dictionary_encode().chunks
    codes = np.concatenate([chunk.indices.to_numpy() for chunk in chunks]).reshape(2, -1).T.ravel()
    first_positions = np.full(len(chunks[-1].dictionary), len(codes))
    np.minimum.at(first_positions, codes, np.arange(len(codes)))
    order = np.argsort(first_positions)
    rank = np.empty(len(order), np.int32)
    rank[order] = np.arange(len(order))
    return chunks[-1].dictionary.take(order), rank[codes].reshape(-1, 2)


def _merge_integers_with_text(
    vertices: tuple[Hashable, ...], endpoints: NDArray[Any]
) -> tuple[tuple[Hashable, ...], NDArray[Any]]:
    """Write all integer `vertices` as text if one, such as 1, also occurs as text, "1".

    Table readers infer each column's type separately, and so give one vertex both types.
    """
    types = set(map(type, vertices))
    if str not in types or types.isdisjoint((int, float)):
        return vertices, endpoints
    as_text = [
        str(int(name)) if isinstance(name, int | float) and name % 1 == 0 else name
        for name in vertices
    ]
    merged, indices = factorize_names(as_text, "vertex")
    return (merged, indices[endpoints]) if len(merged) < len(vertices) else (vertices, endpoints)
