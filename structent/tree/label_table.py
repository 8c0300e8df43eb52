"""Read a hierarchy from a table that has one row per vertex and one column per level."""

import re
from collections.abc import Hashable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from structent.core.arrays import IntArray
from structent.graph.convert import is_table
from structent.graph.edge_list import VertexNames
from structent.graph.index import factorize_names
from structent.io.registry import read_table
from structent.tree.names import CellIndex, check_matches
from structent.tree.topology import Topology

VERTEX_HEADER = "vertex"
LEVEL_HEADER = re.compile(r"level_([1-9]\d*)")


class LabelTable(NamedTuple):
    """The community labels in a table, with the coarsest level first."""

    keys: Sequence[Hashable] | None  # each row's vertex; None if the rows are in vertex order
    levels: list[Sequence[Hashable]]
    has_ids: bool  # whether these are structent's `level_N` columns, which hold community ids
    keys_are_indices: bool = False

    def find_rows(self, vertices: VertexNames, exact: bool) -> IntArray:
        """Return each row's index in `vertices`, or -1. `exact` is as for `check_matches`."""
        row_count = len(self.levels[0])
        if self.keys is None or self.keys_are_indices:
            if row_count != len(vertices):
                raise ValueError(
                    f"the table has {row_count} rows for {len(vertices)} vertices, and no "
                    f"{VERTEX_HEADER!r} column"
                )
            if self.keys is None:
                return np.arange(row_count)
        indices = CellIndex(range(row_count) if self.keys_are_indices else vertices).find_indices(
            self.keys
        )
        check_matches(indices, self.keys, vertices, exact)
        return indices

    def build_topology(self) -> Topology:
        """Return the tree over the rows. Equal labels under different parents stay apart."""
        levels: list[IntArray] = []
        for cells in self.levels:
            labels = factorize_names(cells, "label")[1]
            if levels:
                labels = np.unique(levels[-1] * len(labels) + labels, return_inverse=True)[1]
            levels.append(labels)
        return Topology.from_levels(levels)

    def parse_ids(self) -> list[IntArray]:
        """Return each row's community id at each depth, or no arrays if the labels are not ids."""
        if not self.has_ids:
            return []
        try:
            levels = [np.array(cells).astype(np.int64) for cells in self.levels]
        except ValueError, TypeError, OverflowError:
            return []
        return levels if all((ids >= 0).all() for ids in levels) else []


def is_label_table(tree: Any) -> bool:
    """Return whether `tree` is a pandas or Arrow table, or a `level_N` column of a pandas table."""
    name = getattr(tree, "name", None)
    is_level_column = isinstance(name, str) and LEVEL_HEADER.fullmatch(name)
    return is_table(tree) or bool(is_level_column and hasattr(tree, "to_frame"))


def read_label_table(source: Any, encoding: str | None = None) -> LabelTable:
    """Read `source`: a table that `is_label_table` accepts, a path or a binary file."""
    source = source.to_frame() if hasattr(source, "to_frame") else source
    columns = read_table(source, encoding)
    level_headers = _find_level_headers(columns)
    first_header = next(iter(columns), None)
    if VERTEX_HEADER in columns:
        key_header: Hashable | None = VERTEX_HEADER
    elif len(columns) > 1 and first_header not in level_headers:
        is_key = level_headers or len(set(columns[first_header])) == len(columns[first_header])
        key_header = first_header if is_key else None
    else:
        key_header = None
    headers = level_headers or [header for header in columns if header != key_header]
    if not headers:
        raise ValueError(f"the table has no column of labels, only {list(columns)}")

    # The default index of `to_dataframe` holds leaf indices, also after the rows are sorted.
    index = getattr(source, "index", None)
    has_default_index = index is not None and index.name is None and index.dtype.kind == "i"
    keys_are_indices = bool(level_headers) and has_default_index and key_header != VERTEX_HEADER
    keys = None if key_header is None else columns[key_header]
    if keys_are_indices:
        keys = source.index.tolist()
    levels: list[Sequence[Hashable]] = [columns[header] for header in headers]
    return LabelTable(keys, levels, level_headers[:1] == ["level_1"], keys_are_indices)


def _find_level_headers(columns: Mapping[Hashable, Any]) -> list[Hashable]:
    """Return the headers of the form `level_N`, by increasing N."""
    matches = {header: LEVEL_HEADER.fullmatch(str(header)) for header in columns}
    depths = {header: int(match[1]) for header, match in matches.items() if match}
    return sorted(depths, key=depths.__getitem__)
