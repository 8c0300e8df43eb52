"""Checks for lines of an edge list that may be an edge, or else a header or a comment."""

import re
from collections.abc import Sequence
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from structent.core.errors import Argument, ArgumentError
from structent.graph.columns import ColumnIndices, ColumnSelection
from structent.graph.headers import is_numbered
from structent.graph.matrix_tables import has_edge_headers
from structent.graph.weights import SAMPLE_SIZE
from structent.io.readers.cells import Cells
from structent.io.readers.layout import Layout, get_line_number, is_number, mask_digits, split_row


def check_first_row(cells: Cells, columns: Sequence[Any], selection: ColumnSelection) -> None:
    """Ask for the `header` argument if the first row of `columns` may be a header."""
    if cells.row_count < 2:
        return
    first_row = [column[0].as_py() for column in columns]
    samples = [column[1:SAMPLE_SIZE].to_pylist() for column in columns]
    indices = [i for i in selection[1:] if isinstance(i, int) and 0 <= i < len(columns)]
    source, target = indices if len(indices) == 2 else (0, 1)
    names = first_row[source], first_row[target]
    is_numeric = [all(map(is_number, sample)) for sample in samples]

    if is_numbered(first_row):  # pandas' headers for unnamed columns, if one has no integers
        may_be_header = any(not any(map(str.isdecimal, sample)) for sample in samples)
    elif any(map(is_number, names)) or not all(names):
        may_be_header = False
    elif any(
        numeric and cell and not is_number(cell)
        for cell, numeric in zip(first_row[2:], is_numeric[2:], strict=True)
    ):
        may_be_header = True
    elif any(map(is_number, first_row)) and not _has_header_cells(first_row):
        may_be_header = is_numeric[source] and is_numeric[target]
    else:
        other_names = pa.chunked_array(columns[source][1:].chunks + columns[target][1:].chunks)
        may_be_header = not (
            any(pc.index(other_names, name).as_py() >= 0 for name in names)
            or _is_uniform_matching(names, other_names)
        )
    if may_be_header:
        raise _make_header_error(cells.get_line(0))


def _has_header_cells(row: Sequence[str]) -> bool:
    """Return whether a `row` with numbers also has usual headers, or a year."""
    return has_edge_headers(row) or any(re.fullmatch(r"(19|20)\d\d", cell) for cell in row)


def _is_uniform_matching(names: Sequence[str], other_names: Any) -> bool:
    """Return whether no name repeats and all are of one series, so that no row stands out."""
    sample = other_names[:SAMPLE_SIZE].to_pylist()
    patterns = {"a" if len(name) == 1 else mask_digits(name) for name in (*names, *sample)}
    return len(patterns) == 1 and len(other_names.unique()) == len(other_names)


def check_header_row(
    text: str,
    layout: Layout,
    cells: Cells,
    columns: ColumnIndices,
    names: Any,
    endpoints: NDArray[Any],
) -> None:
    """Raise if the inferred header recurs as a row, or has two cells of which one is a vertex.

    `endpoints`, of shape (rows, 2), indexes the Arrow array `names`.
    """
    assert layout.headers is not None
    if is_numbered(layout.headers[1:]) and not layout.headers[0]:  # from pandas, with its index
        return
    source, target = (pc.index(names, layout.headers[index]).as_py() for index in columns[:2])
    if min(source, target) >= 0:
        is_repeat = (endpoints[:, 0] == source) & (endpoints[:, 1] == target)
        if is_repeat.any():
            raise ValueError(f"line {cells.get_line(int(is_repeat.argmax()))} repeats the header")
    if layout.column_count == 2 and max(source, target) >= 0:
        raise _make_header_error(get_line_number(text, layout.start - 1))


def _make_header_error(line: int) -> ArgumentError:
    return ArgumentError(
        t"line {line} may be a header or an edge: pass {Argument('header', True)} or "
        t"{Argument('header', False)}"
    )


def check_comments(
    text: str, layout: Layout, cells: Cells, columns: ColumnIndices, names: Any
) -> None:
    """Ask for the `comments` argument if a line that starts with # or % may be either kind.

    That is a comment with the cells of an edge and a vertex among them, or a row that would be an
    edge of the graph without its marker. `names` is the Arrow array of the vertex names.
    """
    candidates = [line for line in cells.comments if re.match(r"[ \t]*[#%][^\s#%]", line)]
    marked_names = names.filter(pc.starts_with(names, "#")).to_pylist()
    if not candidates and not marked_names:
        return
    vertices = set(names.to_pylist())
    ambiguous_line = None
    for line in candidates:
        row = split_row(line.partition(" {")[0], layout.delimiter)
        if len(row) < layout.column_count or any(row[layout.column_count :]):
            continue
        has_weight = columns.weight is None or columns.weight >= len(row)
        has_weight = has_weight or is_number(row[columns.weight or 0])
        endpoints = [row[index] for index in columns[:2] if index < len(row)]
        if has_weight and not vertices.isdisjoint(endpoints):
            ambiguous_line = get_line_number(text, f"\n{text}".find(f"\n{line}"))
            break
    if ambiguous_line is None and marked_names and not layout.first_column:
        is_marked = pc.starts_with(cells.get_column(0), "#").to_numpy()
        if (
            is_marked.any()
            and all(name[1:] in vertices for name in marked_names)
            and not pc.any(pc.starts_with(cells.get_column(1), "#")).as_py()
        ):
            ambiguous_line = cells.get_line(int(is_marked.argmax()))
    if ambiguous_line is not None:
        raise ArgumentError(
            t"line {ambiguous_line} may be a comment or an edge: pass "
            t"{Argument('comments', True)} to skip such lines, or {Argument('comments', False)} to "
            t"read them as edges"
        )
