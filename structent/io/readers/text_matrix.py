"""Reader for a dense adjacency matrix in delimited text, with or without labels."""

from collections.abc import Hashable, Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from structent.core.arrays import FloatArray
from structent.core.errors import Argument, ArgumentError
from structent.graph.adjacency import build_matrix_edges
from structent.graph.edge_list import EdgeList, check_size
from structent.graph.headers import is_numbered
from structent.graph.matrix_tables import (
    MAX_AMBIGUOUS_SIZE,
    convert_labelled_matrix,
    has_edge_headers,
    is_adjacency_matrix,
)
from structent.graph.weights import DEFAULT_WEIGHT, check_weight_exists, parse_number
from structent.io.readers.layout import (
    Sample,
    drop_title_rows,
    get_line_number,
    is_number,
    iterate_rows,
    split_row,
)
from structent.io.readers.numbers import parse_weights
from structent.io.readers.options import ReadOptions

_NAN_MARKERS = {"nan", "NaN", "NAN", "-nan", "NA"}
_ZERO_CELLS = {"", "0", "0.0", "0.000000000000000000e+00"}  # the last is `numpy.savetxt`'s


class _MatrixLayout(NamedTuple):
    """Where a matrix and its labels are in a text."""

    column_labels: list[str] | None
    has_row_labels: bool
    rows: list[list[str]]  # the sampled rows below the column labels
    start: int  # the offset of the first of those rows


def is_text_matrix(sample: Sample, options: ReadOptions) -> bool:
    """Return whether `sample` starts an adjacency matrix. Raises `ArgumentError` if ambiguous."""
    selects_columns = options.source is not None or options.weight not in (None, DEFAULT_WEIGHT)
    if selects_columns or sample.dict_opening or len(sample.rows) < 2:
        return False
    labels, has_row_labels, rows, _ = _infer_matrix_layout(sample, options.header)
    if labels and not is_numbered(labels) and len({row[0] for row in rows} & set(labels)) > 2:
        is_labelled = has_row_labels and not has_edge_headers(labels)
        if is_labelled and 2 * sum(is_number(row[-1]) for row in rows) > len(rows):
            return True  # even with an invalid cell or label, which reading then reports
    values = [row[has_row_labels:] for row in rows]
    if len(rows) < 2 or not all(_is_entry(cell) for row in values for cell in row):
        return False
    size = len(labels or values[0])
    is_square = sample.is_complete and len(rows) == size
    if has_row_labels:
        row_labels = {row[0] for row in rows}
        if labels is None or len(row_labels) < len(rows) or not row_labels <= set(labels):
            return False
        if not is_numbered(labels):
            return is_square or not has_edge_headers(labels)
        # pandas numbers the rows and columns of an edge list too, but its diagonal is not zero.
        diagonal = [cell for row in rows for cell in row[1 + int(row[0]) :][:1]]
        if is_square and _ZERO_CELLS.issuperset(diagonal):
            return True
    if not (is_square or size > MAX_AMBIGUOUS_SIZE) or any(len(row) < size for row in values):
        return False

    def get_values() -> FloatArray:
        return np.array([[parse_number(cell) or 0 for cell in row[:size]] for row in values], float)

    return is_adjacency_matrix(labels or range(size), get_values)


def _is_entry(cell: str) -> bool:
    """Return whether `cell` may be a matrix entry. A zero-padded number, like 007, is a name."""
    is_padded = len(cell) > 1 and cell[0] == "0" and cell.isdecimal()
    return not cell or cell in _NAN_MARKERS or (is_number(cell) and not is_padded)


def _infer_matrix_layout(sample: Sample, header: bool | None) -> _MatrixLayout:
    """Locate the labels, assuming that `sample` starts a matrix."""
    first, *others = drop_title_rows(sample)
    rows = [row.cells for row in others]
    while first.cells and not first.cells[-1] and not any(row[-1] for row in rows):
        first, rows = first._replace(cells=first.cells[:-1]), [row[:-1] or [""] for row in rows]
    top, first_column = first.cells, [row[0] for row in rows]
    # R and white-space-delimited files omit the corner cell above the row labels.
    omits_corner = bool(rows) and all(len(row) == len(top) + 1 for row in rows)
    if header is None:
        has_empty_corner = not top[0] and all(top[1:]) and all(first_column)
        has_extra_row = len(rows) == len(top) or not sample.is_complete
        header = (
            not all(map(_is_entry, top))
            or (has_empty_corner and set(first_column) <= set(top))
            or (omits_corner and len(top) > 2)
            or (is_numbered(top) and len(top) > 2 and has_extra_row)
        )
    if not header:
        has_labels = not all(map(_is_entry, first_column))
        return _MatrixLayout(None, has_labels, [top, *rows], first.start)
    has_corner = not omits_corner and (
        not top[0] or not all(map(_is_entry, first_column)) or _labels_match(top, first_column)
    )
    labels = top[1:] if has_corner else top
    return _MatrixLayout(labels, has_corner or omits_corner, rows, first.stop + 1)


def _labels_match(top: Sequence[str], first_column: Sequence[str]) -> bool:
    """Return whether `first_column` holds distinct labels from `top`, after a corner of text."""
    labels = set(first_column)
    return not is_number(top[0]) and len(labels) == len(first_column) and labels <= set(top[1:])


def read_text_matrix(text: str, sample: Sample, options: ReadOptions) -> EdgeList:
    """Read the matrix that `sample` of `text` starts. An empty cell is 0."""
    check_weight_exists(options.weight, [])
    if not sample.rows:
        raise ValueError("the file has no rows")
    labels, has_row_labels, sampled_rows, start = _infer_matrix_layout(sample, options.header)
    width = len(labels) if labels is not None else len(sampled_rows[0]) - has_row_labels

    row_labels, offsets, columns, cells = [], [], [], []
    entry_count = 0
    for match in iterate_rows(text, start):
        row = split_row(match[0], sample.delimiter)
        is_comment = match[0].lstrip().startswith(("#", "%")) and row[0] not in (labels or ())
        if is_comment or not any(row):
            continue
        row_labels.append(row.pop(0) if has_row_labels else "")
        if len(row) < width or any(row[width:]):
            line = get_line_number(text, match.start())
            raise ValueError(f"line {line} has {len(row)} entries of the matrix, not {width}")
        indices = [index for index, cell in enumerate(row) if cell not in _ZERO_CELLS]
        entries = [row[index] for index in indices]
        if not _NAN_MARKERS.isdisjoint(entries):
            raise ValueError(
                f"line {get_line_number(text, match.start())} has a NaN entry. If NaN marks masked "
                "rows or absent edges, replace it with 0 in the file, or load the matrix as an "
                "array and pass numpy.nan_to_num(matrix)"
            )
        check_size(len(row_labels), entry_count := entry_count + len(entries))
        offsets.append(match.start())
        columns.append(np.array(indices, np.int32))
        cells.append(pa.array(entries, pa.large_string()))
    if not options.bipartite:
        _check_square(row_labels if has_row_labels else None, labels, (len(row_labels), width))

    row_indices = np.repeat(np.arange(len(columns), dtype=np.int32), list(map(len, columns)))
    values = parse_weights(
        pa.chunked_array(cells, pa.large_string()),
        lambda index: get_line_number(text, offsets[row_indices[index]]),
        sample.delimiter,
        options.decimal,
    )
    is_edge = values != 0
    column_indices = np.concatenate([np.empty(0, np.int32), *columns])
    entries_found = row_indices[is_edge], column_indices[is_edge], values[is_edge]
    is_weighted = options.weight is not None
    if labels is None and not has_row_labels and not options.bipartite:
        return build_matrix_edges(range(width), *entries_found, is_weighted)
    row_names: Sequence[Hashable] = row_labels if has_row_labels else range(len(row_labels))
    column_names: Sequence[Hashable] = labels or range(width)
    if not options.bipartite:  # labels on one axis also name the other
        row_names = row_names if has_row_labels else column_names
        column_names = labels or row_names
    return convert_labelled_matrix(
        row_names, column_names, entries_found, is_weighted, options.bipartite
    )


def _check_square(
    row_labels: list[str] | None, column_labels: list[str] | None, shape: tuple[int, int]
) -> None:
    """Raise unless the matrix is square and, if it has both kinds of label, they are the same."""
    if row_labels is not None and column_labels is not None:
        unmatched = sorted(set(row_labels) ^ set(column_labels))
        if unmatched:
            raise ArgumentError(
                t"the matrix has the label {unmatched[0]!r} for a row or a column, but not both: "
                t"complete it, or pass {Argument('format', 'matrix')} and "
                t"{Argument('bipartite', True)} if its rows and columns are different vertices"
            )
    if shape[0] != shape[1]:
        raise ArgumentError(
            t"an adjacency matrix must be square, not of shape {shape}; if each row is an edge, "
            t"pass {Argument('format', 'edges')}"
        )
