"""Reader for delimited edge lists: CSV, TSV, and those of SNAP, KONECT and NetworkX."""

import re
from collections.abc import Hashable
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from structent.core.executor import Executor
from structent.graph.columns import choose_columns
from structent.graph.edge_list import EdgeList, build_edge_list, separate_name_spaces
from structent.graph.tables import apply_type_column, factorize_arrow_columns, sample_column
from structent.graph.weights import DEFAULT_WEIGHT, check_unnamed_weights
from structent.io.readers.ambiguity import check_comments, check_first_row, check_header_row
from structent.io.readers.attribute_dicts import parse_attribute_dicts
from structent.io.readers.cells import Cells
from structent.io.readers.layout import infer_layout, take_sample
from structent.io.readers.numbers import parse_weights
from structent.io.readers.options import ReadOptions
from structent.io.readers.text_matrix import is_text_matrix, read_text_matrix


def read_delimited(text: str, options: ReadOptions, executor: Executor) -> EdgeList:
    """Read `text` as an edge list, or as an adjacency matrix if it is one. Names stay as typed."""
    sample = take_sample(text, options)
    directed, konect_type = _parse_declarations(sample.comments)
    if options.format == "matrix" or (
        options.format is None and directed is None and is_text_matrix(sample, options)
    ):
        return read_text_matrix(text, sample, options)
    if sample.dict_opening:  # NetworkX writes no header, and a decimal point
        options = options._replace(header=False, decimal=".")
    layout = infer_layout(sample, options)
    cells = Cells(text, layout, executor)
    if not cells.row_count:
        raise ValueError("the file has no edges")

    column_count = layout.column_count - layout.first_column
    headers: list[Hashable] = list(layout.headers or range(column_count))
    attributes = {}
    if layout.dict_opening:
        if column_count <= 3:
            headers = list(("source", "target", "weight")[:column_count])
        attributes = parse_attribute_dicts(cells.get_column(layout.column_count), cells.get_line)
        headers += attributes
    elif konect_type and layout.headers is None:  # the format fixes the columns and the notation
        has_weights = options.weight == DEFAULT_WEIGHT and column_count > 2
        options = options._replace(weight=2 if has_weights else options.weight)
        options = options._replace(decimal=options.decimal or ".")

    def get_column(index: int) -> Any:
        if index < column_count:
            return cells.get_column(layout.first_column + index)
        return attributes[str(headers[index])]

    if layout.headers is None and options.header is None:
        check_first_row(cells, list(map(get_column, range(column_count))), options.columns)
    columns = choose_columns(headers, options.columns, lambda i: sample_column(get_column(i)))
    names, endpoints = _factorize_endpoints(
        get_column(columns.source), get_column(columns.target), cells
    )
    if layout.headers and options.header is None:
        check_header_row(text, layout, cells, columns, names, endpoints)
    if options.comments is None:
        check_comments(text, layout, cells, columns, names)

    weights, weighted_by = None, None
    if columns.weight is not None:
        weight_cells = get_column(columns.weight).fill_null("1")  # null marks an absent attribute
        weights = parse_weights(weight_cells, cells.get_line, layout.delimiter, options.decimal)
        weighted_by = headers[columns.weight]
        if columns.is_weight_unnamed:
            check_unnamed_weights(weights, columns.weight)
    source, target = endpoints.T
    edges = build_edge_list(
        tuple(names.to_pylist()), source, target, weights, directed, weighted_by
    )
    if options.bipartite or konect_type == "bip":
        edges = separate_name_spaces(edges)
    return apply_type_column(edges, headers, get_column)


def read_delimited_columns(text: str, options: ReadOptions) -> list[tuple[str, list[str | None]]]:
    """Return the header and the cells of each column of `text`, with None for an empty cell."""
    options = options._replace(header=True, comments=False)
    layout = infer_layout(take_sample(text, options), options)._replace(comment_pattern=None)
    if not layout.headers:
        raise ValueError("the file has no rows")
    cells = Cells(text, layout, Executor())
    return [
        (header, [cell or None for cell in cells.get_column(index).to_pylist()])
        for index, header in enumerate(layout.headers)
    ]


def _parse_declarations(comments: list[str]) -> tuple[bool | None, str | None]:
    """Return the direction that SNAP's or KONECT's `comments` declare, and KONECT's graph type."""
    for comment in comments:
        if konect := re.match(r"%\s*(sym|asym|bip)\b", comment):
            return konect[1] == "asym", konect[1]
        if snap := re.match(r"#\s*(un)?directed\b", comment, re.IGNORECASE):
            return snap[1] is None, None
    return None, None


def _factorize_endpoints(source: Any, target: Any, cells: Cells) -> tuple[Any, NDArray[Any]]:
    """Return the distinct names as an Arrow array, and their indices of shape (rows, 2)."""
    max_length = 0
    for column in (source, target):
        lengths = pc.binary_length(column).fill_null(0).to_numpy()
        if not lengths.all():
            raise ValueError(
                f"line {cells.get_line(int(lengths.argmin()))} lacks a source or a target: remove "
                "titles, totals and node rows from the edge table"
            )
        max_length = max(max_length, lengths.max())
    columns = _strip_float_suffix(source, target), _strip_float_suffix(target, source)
    # Integers hash about three times as fast as text.
    if max_length <= 8:
        packed_names, endpoints = factorize_arrow_columns(*map(_pack_names, columns))
        names = pa.array(packed_names.to_numpy().view("S8"), pa.large_binary())
    else:
        integers = list(map(_cast_to_integers, columns))
        is_integer = integers[0] is not None and integers[1] is not None
        names, endpoints = factorize_arrow_columns(*(integers if is_integer else columns))
    return names.cast(pa.large_string()), endpoints


def _strip_float_suffix(column: Any, other_column: Any) -> Any:
    """Remove ".0" from `column` if that leaves only integers, like those in `other_column`.

    pandas writes the integers of a column as floats if it once had a missing value.
    """
    if not column[0].as_py().endswith(".0"):
        return column
    stripped = pc.utf8_slice_codeunits(column, 0, -2)
    conditions = pc.ends_with(column, ".0"), *map(pc.ascii_is_decimal, (stripped, other_column))
    return stripped if all(pc.all(condition).as_py() for condition in conditions) else column


def _pack_names(column: Any) -> Any:
    """Store each name in `column`, of at most 8 bytes and without NUL, in one 64-bit integer."""
    chunks = pc.ascii_rpad(column, 8, "\0").chunks
    return pa.chunked_array(
        [np.frombuffer(c.buffers()[2], np.uint64, len(c)) for c in chunks if len(c)]
    )


def _cast_to_integers(column: Any) -> Any:
    """Cast `column` to int64 if that preserves the text of every cell, else return None."""
    if not pc.all(pc.ascii_is_decimal(column)).as_py():
        return None
    lengths = pc.binary_length(column).to_numpy()
    is_padded = pc.starts_with(column, "0").to_numpy() & (lengths > 1)
    return None if is_padded.any() or lengths.max() > 18 else column.cast(pa.int64())
