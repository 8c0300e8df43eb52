"""The display names and attributes of a graph's vertices, from the `nodes` argument."""

import math
import re
from collections.abc import Hashable, Mapping, Sequence
from io import IOBase
from itertools import chain
from os import PathLike
from typing import Any, NamedTuple

import numpy as np

from structent.core.arrays import IntArray
from structent.core.errors import Argument, ArgumentError
from structent.graph.convert import is_table
from structent.graph.edge_list import VertexNames
from structent.io.registry import read_table
from structent.io.writers.record import AttributeValue
from structent.tree.names import CellIndex

# The headers of a column of display names, in lower case, by priority.
_NAME_HEADERS = ("display_name", "display name", "name", "label", "title")
# Text that loses nothing as a number: "007" and "1e5" are codes.
_DECIMAL = re.compile(r"-?(0|[1-9]\d{0,14})(\.\d+)?", re.ASCII)
# The header given to a mapping's keys. As a tuple, it cannot collide with an attribute name.
_MAPPING_KEYS = ("keys",)

type _Columns = dict[Hashable, list[Any]]


class VertexTable(NamedTuple):
    """Columns with one entry per vertex, in leaf order."""

    display_names: Sequence[str] | None
    attributes: Mapping[str, Sequence[AttributeValue]]

    def select_rows(self, rows: IntArray, vertices: VertexNames) -> VertexTable:
        """Return the table of `vertices`, given each one's row in this table, or -1 for none."""
        indices, names = rows.tolist(), self.display_names
        if names is not None:
            names = [
                names[row] if row >= 0 and names[row] else str(vertex)
                for row, vertex in zip(indices, vertices, strict=True)
            ]
        attributes = {
            name: [values[row] if row >= 0 else None for row in indices]
            for name, values in self.attributes.items()
        }
        return VertexTable(names, attributes)


def coerce_vertex_table(
    nodes: Any,
    vertices: VertexNames,
    name_column: Hashable | None = None,
    encoding: str | None = None,
) -> VertexTable | None:
    """Return the table of `vertices`, or None if `nodes` is None.

    `nodes` and `name_column` are as for `EncodingTree.attach_nodes`, and `encoding` is that of a
    text file.
    """
    if nodes is None:
        return None
    columns = _read_columns(nodes, encoding)
    key_header, row_vertex = _find_key_column(columns, vertices)
    matched_rows = np.flatnonzero(row_vertex >= 0)
    row_counts = np.bincount(row_vertex[matched_rows], minlength=1)
    if row_counts.max() > 1:
        vertex = vertices[int(row_counts.argmax())]
        raise ArgumentError(t"{Argument('nodes')} has more than one row for vertex {vertex!r}")
    rows = np.full(len(vertices), -1)
    rows[row_vertex[matched_rows]] = matched_rows

    name_header = _find_name_column(columns, key_header, name_column)
    names = None
    if name_header is not None:
        cells = map(_convert_value, columns[name_header])
        names = ["" if cell is None else str(cell) for cell in cells]
    attributes = {
        str(header): _convert_column(cells)
        for header, cells in columns.items()
        if header not in (key_header, name_header)
    }
    return VertexTable(names, attributes).select_rows(rows, vertices)


def _read_columns(nodes: Any, encoding: str | None) -> _Columns:
    if hasattr(nodes, "to_frame"):  # a pandas Series
        nodes = nodes.to_frame("name" if nodes.name is None else nodes.name)
    if is_table(nodes) or isinstance(nodes, str | PathLike | IOBase):
        return read_table(nodes, encoding)
    if not isinstance(nodes, Mapping):
        raise TypeError(f"nodes must be a table, a path or a mapping, not {type(nodes).__name__}")
    rows = [row if isinstance(row, Mapping) else {"name": row} for row in nodes.values()]
    headers = dict.fromkeys(chain.from_iterable(rows))
    return {_MAPPING_KEYS: list(nodes)} | {key: [row.get(key) for row in rows] for key in headers}


def _find_key_column(columns: _Columns, vertices: VertexNames) -> tuple[Hashable | None, IntArray]:
    """Return the header of the column that names the most vertices, and each row's vertex index.

    If the vertices are 0 to n - 1 and no column of n rows names them all, row `i` is vertex `i`,
    and the header is None.
    """
    index, row_count = CellIndex(vertices), len(next(iter(columns.values()), ()))
    best_header, best_indices, best_count = None, np.full(row_count, -1), 0
    for header, cells in columns.items():
        if not all(isinstance(cell, Hashable) for cell in cells):
            continue
        indices = index.find_indices(cells)
        match_count = np.count_nonzero(np.bincount(indices + 1)[1:])
        if match_count > best_count:
            best_header, best_indices, best_count = header, indices, int(match_count)
        if best_count == min(row_count, len(vertices)):
            break
    is_positional = _MAPPING_KEYS not in columns and vertices == range(row_count)
    if is_positional and best_count < row_count:
        return None, np.arange(row_count)
    if len(vertices) and not best_count:
        raise ArgumentError(
            t"{Argument('nodes')} names no vertex of the graph, such as {vertices[0]!r}"
        )
    return best_header, best_indices


def _find_name_column(
    columns: _Columns, key_header: Hashable | None, name_column: Hashable | None
) -> Hashable | None:
    """Return the header of the display names: `name_column`, or else a usual one, or None."""
    if name_column is not None:
        if name_column not in columns:
            argument = Argument("name_column", name_column)
            raise ArgumentError(t"{argument}, but the vertex table has columns {list(columns)}")
        return name_column
    headers = {str(header).lower(): header for header in columns if header != key_header}
    for header in (headers[name] for name in _NAME_HEADERS if name in headers):
        # A `label` column with few distinct values holds classes, which are an attribute.
        cells = columns[header]
        if str(header).lower() != "label" or len(set(map(str, cells))) > len(cells) / 2:
            return header
    return None


def _convert_column(cells: list[Any]) -> list[AttributeValue]:
    """Return `cells` as JSON scalars, and as numbers if all of them are decimal text."""
    values = list(map(_convert_value, cells))
    present = [value for value in values if value is not None]
    if all(isinstance(value, str) and _DECIMAL.fullmatch(value) for value in present):
        values = [None if value is None else float(value) for value in values]
    # pandas stores integers as floats if one is missing.
    if all(value is None or (type(value) is float and value.is_integer()) for value in values):
        return [None if value is None else int(value) for value in values]
    return values


def _convert_value(cell: Any) -> AttributeValue:
    if isinstance(cell, np.number | np.bool_):
        cell = cell.item()
    if isinstance(cell, float):
        return cell if math.isfinite(cell) else None if math.isnan(cell) else str(cell)
    return cell if cell is None or type(cell) in (str, int, bool) else str(cell)
