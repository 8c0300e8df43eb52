"""Splitting of delimited text into Arrow string columns, with `pyarrow.csv`."""

import re
from collections.abc import Callable
from itertools import islice
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from structent.core.arrays import IntArray, view_readonly
from structent.core.executor import Executor
from structent.io.readers.attribute_dicts import split_attribute_dicts
from structent.io.readers.kernels import collapse_whitespace
from structent.io.readers.layout import (
    WHITESPACE,
    Layout,
    get_line_number,
    iterate_rows,
)
from structent.io.readers.tokens import find_mismatch

MAX_COLUMNS = 10_000
_BLOCK_LENGTH = 1 << 22  # characters for one task
_QUOTED_CELL = r'(?:"[^"]*")+'


class _Block(NamedTuple):
    """The parsed rows of one range of lines."""

    columns: list[Any]  # Arrow string columns, without empty rows
    row_indices: IntArray  # of those rows, among all the block's rows
    get_line: Callable[[int], int]  # maps an index among all the block's rows to a line number
    comments: list[str]


class Cells:
    """The columns of a delimited text, without comments and empty rows.

    If the layout has attribute dictionaries, their text is an additional last column.
    """

    def __init__(self, text: str, layout: Layout, executor: Executor) -> None:
        """Split `text` from `layout.start` on. A row with too many cells raises `ValueError`."""
        if layout.cell_count > MAX_COLUMNS:
            raise ValueError(
                f"the table has {layout.cell_count:,} columns, and the limit is {MAX_COLUMNS:,}"
            )
        # A quoted cell may contain a line break, so only text without quotes is divided.
        block_length = len(text) if text.find('"', layout.start) >= 0 else _BLOCK_LENGTH
        spans: list[tuple[int, int]] = []
        start = layout.start
        while start < len(text) or not spans:
            spans.append((start, text.find("\n", start + block_length) + 1 or len(text)))
            start = spans[-1][1]
        self._blocks = executor.map(lambda span: _parse_block(text, *span, layout), spans)
        self.row_count = sum(len(block.row_indices) for block in self._blocks)
        self.comments = [comment for block in self._blocks for comment in block.comments]

    def get_column(self, index: int) -> Any:
        """Return column `index` as an Arrow ChunkedArray of strings. A missing cell is empty."""
        chunks = [chunk for block in self._blocks for chunk in block.columns[index].chunks]
        return pa.chunked_array(chunks, pa.large_string())

    def get_line(self, row: int) -> int:
        """Return the number of the line on which `row` starts."""
        for block in self._blocks:
            if row < len(block.row_indices):
                break
            row -= len(block.row_indices)
        return block.get_line(int(block.row_indices[row]))


def _parse_block(full_text: str, start: int, stop: int, layout: Layout) -> _Block:
    """Parse the lines in `full_text[start:stop]`."""
    text, comments = _remove_comments(full_text[start:stop], layout)
    text = text.removesuffix("\n") + "\n"
    attribute_dicts = None
    if layout.dict_opening:
        text, attribute_dicts = split_attribute_dicts(text, layout.dict_opening)

    def get_line(row_index: int) -> int:
        offset = next(islice(iterate_rows(text), row_index, None), None)
        lines_before = text.count("\n", 0, offset.start() if offset else len(text) - 1)
        return get_line_number(full_text, start) + lines_before

    if layout.cell_count * text.count("\n") > 16 * len(text) + 1_000_000:
        raise ValueError(f"most rows have far fewer cells than the {layout.cell_count:,} columns")
    data = text.encode()
    if layout.delimiter == WHITESPACE:
        output = np.empty(len(data), np.uint8)
        length = collapse_whitespace(view_readonly(np.frombuffer(data, np.uint8)), output)
        data = output[:length].tobytes()
    if '"' in text:
        data = _check_quotes(data, layout.delimiter, get_line(0))
    columns = _parse_rows(data, layout, get_line)
    if '"' in text or (layout.delimiter != WHITESPACE and _has_padding(text, layout.delimiter)):
        columns = [pc.ascii_trim(column, " \t") for column in columns]

    for column in columns[layout.column_count :]:
        if (lengths := pc.binary_length(column).to_numpy()).any():
            raise ValueError(
                f"line {get_line(int(lengths.nonzero()[0][0]))} has more than "
                f"{layout.column_count} cells"
            )
    columns = columns[: layout.column_count]
    is_filled = np.zeros(len(columns[0]), bool)
    for column in columns:
        if not is_filled.all():
            is_filled |= pc.binary_length(column).to_numpy() > 0
    if attribute_dicts is not None:
        if len(attribute_dicts) != len(is_filled):
            raise ValueError("a quoted cell spans lines that have attribute dictionaries")
        columns.append(pa.chunked_array([attribute_dicts], pa.large_string()))
    if not is_filled.all():
        columns = [column.filter(is_filled) for column in columns]
    return _Block(columns, np.flatnonzero(is_filled), get_line, comments)


def _has_padding(text: str, delimiter: str) -> bool:
    return " " in text or (delimiter != "\t" and "\t" in text)


def _remove_comments(text: str, layout: Layout) -> tuple[str, list[str]]:
    """Return `text` with each comment line emptied, and those comments."""
    comments: list[str] = []
    if layout.comment_pattern is None or not ("#" in text or "%" in text):
        return text, comments

    def remove_comment(match: re.Match[str]) -> str:
        if match["comment"] is None:
            return match[0]
        comments.append(match["comment"])
        return "\n"

    text = "\n" + text
    pattern = rf"\n(?P<comment>{layout.comment_pattern}.*)"
    if '"' in text and re.search(pattern, text):  # a line within a quoted cell is not a comment
        pattern += rf'|(?<=[\n\t {re.escape(layout.delimiter)}])"(?:[^"]++|"")*+"'
    return re.sub(pattern, remove_comment, text)[1:], comments


def _check_quotes(data: bytes, delimiter: str, first_line: int) -> bytes:
    """Raise on an unbalanced quotation mark, and remove any padding before an opening one.

    Arrow accepts both, and would merge rows or keep the quotation marks.
    """
    escaped = rf"\x{ord(delimiter):02x}"
    blanks = {WHITESPACE: "", "\t": " "}.get(delimiter, r" \t")
    padding = f"[{blanks}]*" if blanks else ""
    plain_cell = rf'{padding}(?:[^"{blanks}{escaped}\n][^{escaped}\n]*)?'
    cell = rf"(?:{_QUOTED_CELL}{padding}|{plain_cell})[{escaped}\n]"
    if find_mismatch(data, cell.encode()) is None:
        return data
    padded_cell = rf"(?m)(^|{escaped}){padding}({_QUOTED_CELL})"
    scalar = pa.scalar(data, pa.large_binary())
    data = pc.replace_substring_regex(scalar, padded_cell, r"\1\2").as_py()
    if (offset := find_mismatch(data, cell.encode())) is not None:
        line = first_line + data.count(b"\n", 0, offset)
        raise ValueError(f"line {line} has a misplaced quotation mark")
    return data


def _parse_rows(data: bytes, layout: Layout, get_line: Callable[[int], int]) -> list[Any]:
    """Parse `data` into `layout.cell_count` columns, with one row even for an empty line.

    Unless the delimiter is white space, a row may omit or add empty cells at its end.
    """
    delimiter, cell_count = layout.delimiter, layout.cell_count
    repaired_rows: dict[int, str] = {}
    invalid_rows = []

    def repair_row(row: Any) -> str:
        excess = row.actual_columns - cell_count
        kept, *extra_cells = row.text.rsplit(delimiter, max(excess, 0))
        if delimiter == WHITESPACE or any(cell.strip() not in ("", '""') for cell in extra_cells):
            invalid_rows.append(row)
            return "error"
        repaired_rows[row.number - 1] = kept + delimiter * -excess + "\n"
        return "skip"

    def parse_csv(content: bytes) -> Any:
        names = list(map(str, range(cell_count)))
        return csv.read_csv(
            pa.BufferReader(content),
            csv.ReadOptions(
                use_threads=False,
                block_size=min(len(content) + 1, 1 << 30),
                column_names=names,
            ),
            csv.ParseOptions(
                delimiter=delimiter,
                newlines_in_values=b'"' in content,
                ignore_empty_lines=False,
                invalid_row_handler=repair_row,
            ),
            csv.ConvertOptions(
                check_utf8=False, column_types=dict.fromkeys(names, pa.large_string())
            ),
        )

    try:
        table = parse_csv(data)
    except pa.ArrowInvalid:
        if not invalid_rows:
            raise
        row = invalid_rows[0]
        raise ValueError(
            f"line {get_line(row.number - 1)} has {row.actual_columns} cells, not "
            f"{layout.column_count}"
        ) from None
    if repaired_rows:
        is_repaired = np.zeros(len(table) + len(repaired_rows), bool)
        is_repaired[list(repaired_rows)] = True
        table = pa.concat_tables([table, parse_csv("".join(repaired_rows.values()).encode())])
        table = table.take(np.argsort(np.argsort(is_repaired, kind="stable")))
    return table.columns
