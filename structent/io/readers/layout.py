"""Inference of the delimiter and the header of delimited text from its first rows."""

import csv
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from structent.graph.headers import find_endpoint_pairs, is_numbered
from structent.io.readers.options import ReadOptions

# As a delimiter, a space stands for any run of spaces and tabs.
WHITESPACE = " "
MAX_LINE_LENGTH = 4_000_000

_DELIMITERS = ("\t", ";", "|", ",")  # in order of precedence
_SAMPLE_ROW_COUNT = 200
_SAMPLE_LENGTH = 200_000
_MAX_TITLE_ROWS = 20
# A comment line, or a row, which continues over line breaks within a quoted cell.
_ROW = re.compile(
    r'(?m)^(?:[ \t]*+[#%][^\n]*|(?:[^"\n]++|(?<![^\n,;|\t ])"(?:[^"]++|"")*+"|")*+)',
)
# The start of the attribute dictionary that `networkx.write_edgelist` writes after an edge.
_DICT_OPENING = re.compile(r"[ \t,;|]\{(?=['}])")
_NUMBER = re.compile(r"[-+]?(\d[\d.,]*|[.,]\d+)(e[-+]?\d+)?|nan|[-+]?inf(inity)?", re.IGNORECASE)
# Usual headers that are also plausible vertex names.
_VERTEX_LIKE_HEADER = re.compile(r"u|from|.*\d", re.IGNORECASE)


class Row(NamedTuple):
    """One row of a sample."""

    start: int  # offsets into the text
    stop: int
    cells: list[str]
    starts_quoted: bool

    @property
    def values(self) -> list[str]:
        """The cells that are not empty."""
        return [cell for cell in self.cells if cell]


class Sample(NamedTuple):
    """The start of a delimited text."""

    delimiter: str
    rows: list[Row]  # without comments and empty rows
    comments: list[str]  # those before the first row
    is_complete: bool  # whether `rows` are all the rows of the text
    dict_opening: str | None  # the delimiter and brace that start an attribute dictionary


class Layout(NamedTuple):
    """How to split a delimited text into columns."""

    delimiter: str
    headers: list[str] | None
    start: int  # the offset of the first line that may hold data
    first_column: int  # the number of empty columns to the left of a table without headers
    column_count: int  # including those
    cell_count: int  # the usual number of cells in a row, including empty ones at its end
    comment_pattern: str | None  # a regular expression that matches at the start of a comment
    dict_opening: str | None  # the delimiter and brace that start an attribute dictionary


def is_number(cell: str) -> bool:
    """Return whether `cell` is a number, with either decimal mark."""
    return _NUMBER.fullmatch(cell) is not None


def split_row(text: str, delimiter: str) -> list[str]:
    """Split the `text` of one row into cells, without quotes and surrounding white space."""
    if '"' not in text:
        if delimiter == WHITESPACE:
            return list(filter(None, text.replace("\t", " ").split(" ")))
        return [cell.strip(" \t") for cell in text.split(delimiter)]
    if delimiter == WHITESPACE:
        text = text.replace("\t", " ").strip()
    try:
        rows = csv.reader(text.splitlines(True), delimiter=delimiter, skipinitialspace=True)
        return [cell.strip(" \t") for cell in next(rows)]
    except csv.Error as error:
        raise ValueError(f"cannot split the row that starts with {text[:40]!r}: {error}") from None


def iterate_rows(text: str, start: int = 0) -> Iterable[re.Match[str]]:
    """Yield a match for each row or comment of `text` from the offset `start`."""
    return _ROW.finditer(text, start)


def get_line_number(text: str, offset: int) -> int:
    """Return the number, from 1, of the line of `text` that contains `offset`."""
    return text.count("\n", 0, offset) + 1


def take_sample(text: str, options: ReadOptions) -> Sample:
    """Split the first rows of `text`, inferring the delimiter unless `options` gives it."""
    is_comment = re.compile(_build_comment_pattern(",;|", options.comments)).match
    lines: list[tuple[int, int, str]] = []
    comments, is_complete = [], True
    for match in iterate_rows(text):
        line = match[0]
        if len(line) > MAX_LINE_LENGTH:
            raise ValueError(
                f"line {get_line_number(text, match.start())} is longer than the limit of "
                f"{MAX_LINE_LENGTH:,} characters"
            )
        if is_comment(line):
            comments += [line.strip()] * (not lines)
        elif line.strip(' \t,;|"'):
            is_long = len(lines) > 3 and match.start() - lines[0][0] > _SAMPLE_LENGTH
            if is_long or len(lines) == _SAMPLE_ROW_COUNT:
                is_complete = False
                break
            lines.append((*match.span(), line))
    opening = _DICT_OPENING.search(lines[0][2]) if lines else None
    dict_opening = opening[0] if opening else None
    texts = [line.partition(dict_opening)[0] if dict_opening else line for *_, line in lines]
    delimiter = options.delimiter or _infer_delimiter(texts, options)
    rows = [
        Row(start, stop, split_row(line, delimiter), line.startswith('"'))
        for (start, stop, _), line in zip(lines, texts, strict=True)
    ]
    return Sample(
        delimiter, [row for row in rows if row.values], comments, is_complete, dict_opening
    )


def infer_layout(sample: Sample, options: ReadOptions) -> Layout:
    """Locate the header and the columns of the text from which `sample` was taken."""
    header = None
    if options.header is not False:
        header = _find_usual_header(sample, options) or _find_other_header(sample, options.header)
    # In a CSV file, or under a header, `#tag,other` is a row.
    has_marked_rows = sample.delimiter != WHITESPACE and (sample.delimiter != "\t" or bool(header))
    comment_pattern = _build_comment_pattern(sample.delimiter * has_marked_rows, options.comments)

    body = [row for row in sample.rows if header is None or row.start > header.start]
    cell_count = _find_mode(len(row.cells) for row in body)
    headers, start, first_column = None, 0, 0
    if header:
        headers, start = [header.cells[0].lstrip("#%"), *header.cells[1:]], header.stop + 1
        if _has_row_names(header, body):
            headers.insert(0, "")
    elif body and sample.comments and options.header is not False:
        cells = split_row(sample.comments[-1].lstrip("#% \t"), sample.delimiter)
        if len(cells) == len(body[0].cells) and _find_endpoint_headers(cells, options):
            headers, start = cells, body[0].start
    if headers:
        column_count = len(headers)
    else:
        occupied = [[index for index, cell in enumerate(row.cells) if cell] for row in body]
        first_column = min((indices[0] for indices in occupied), default=0)
        column_count = max(_find_mode(indices[-1] + 1 for indices in occupied), first_column + 2)
    return Layout(
        sample.delimiter,
        headers,
        start,
        first_column,
        column_count,
        max(cell_count, column_count) if sample.delimiter != WHITESPACE else column_count,
        comment_pattern,
        sample.dict_opening,
    )


def drop_title_rows(sample: Sample) -> list[Row]:
    """Return the rows of `sample` from the first one that has about as many cells as the last."""
    if not sample.rows:
        return []
    last = sample.rows[-1]
    for index, row in enumerate(sample.rows[:_MAX_TITLE_ROWS]):
        if sample.delimiter == WHITESPACE:
            is_full = len(last.cells) - 1 <= len(row.cells) <= len(last.cells)
        else:
            is_full = len(row.values) >= len(last.values) - 1
        if is_full and len(row.values) >= min(len(last.values), 2):
            return sample.rows[index:]
    return sample.rows


def _build_comment_pattern(delimiters: str, comments: bool | None) -> str:
    """Return a regular expression for the start of a comment, under the `comments` argument.

    By default, a marked word followed by one of `delimiters` and another cell is not a comment.
    """
    marker = r"[ \t]*+[#%]"
    if comments is False:
        return marker + r"(?![^\s#%,;|])"
    if comments or not delimiters:
        return marker
    escaped = re.escape(delimiters)
    return marker + rf"(?![^\s#%{escaped}]++[{escaped}][ \t{escaped}]*+[^\n])"


def _find_mode(values: Iterable[int]) -> int:
    return next((value for value, _ in Counter(values).most_common(1)), 0)


def _find_endpoint_headers(cells: list[str], options: ReadOptions) -> tuple[str, str] | None:
    """Return the headers of the source and the target, if `cells` has both."""
    if isinstance(options.source, str) and isinstance(options.target, str):
        lower_cells = {cell.lower().lstrip("#%") for cell in cells}
        is_found = {options.source.lower(), options.target.lower()} <= lower_cells
        return (options.source, options.target) if is_found else None
    if all(map(is_number, cells)):
        return None
    pairs = find_endpoint_pairs(cells, ordinals=False)
    return (cells[pairs[0].source], cells[pairs[0].target]) if pairs else None


def _is_whitespace_delimited(lines: Sequence[str]) -> bool:
    """Detect "1 2<tab>3" and "a b 0,5", which a tab or a comma would split wrongly."""
    rows = [line.split() for line in lines]
    if not all(len(row) > 1 and not re.search("[,;|]", row[0] + row[1]) for row in rows):
        return False
    if all("\t" in line.strip() for line in lines):
        is_mixed = any(" " in cell for line in lines for cell in split_row(line, "\t"))
        return is_mixed and all(is_number(cell) for row in rows for cell in row)
    return all(is_number(cell) for row in rows for cell in row[2:])


def _infer_delimiter(lines: Sequence[str], options: ReadOptions) -> str:
    """Of the delimiters that split most `lines`, prefer one that yields a usual header."""

    def has_header(delimiter: str) -> bool:
        rows = (split_row(line, delimiter) for line in lines[:_MAX_TITLE_ROWS])
        return any(_find_endpoint_headers(cells, options) for cells in rows)

    split_counts = {}
    for delimiter in (*_DELIMITERS, WHITESPACE):
        is_split = [
            (delimiter in line or delimiter == WHITESPACE)
            and sum(map(bool, split_row(line, delimiter))) > 1
            for line in lines
        ]
        if 2 * sum(is_split) + any(is_split[-1:]) > len(lines):
            split_counts[delimiter] = sum(is_split)
    candidates = [delimiter for delimiter in split_counts if delimiter != WHITESPACE]
    with_header = [delimiter for delimiter in candidates if has_header(delimiter)]
    if not with_header:
        is_rectangular = len({len(split_row(line, WHITESPACE)) for line in lines}) == 1
        if (is_rectangular and has_header(WHITESPACE)) or _is_whitespace_delimited(
            lines[len(lines) // 2 :]
        ):
            return WHITESPACE
    if split_counts:
        return max(with_header or candidates or [WHITESPACE], key=split_counts.__getitem__)
    present = [delimiter for delimiter in _DELIMITERS if any(delimiter in line for line in lines)]
    return next(filter(has_header, present), next(iter(present), WHITESPACE))


def _find_usual_header(sample: Sample, options: ReadOptions) -> Row | None:
    """Find a row that names the source and the target, below at most a title."""
    rows = sample.rows
    for index, row in enumerate(rows[:_MAX_TITLE_ROWS]):
        endpoints = _find_endpoint_headers(row.cells, options)
        is_too_wide = sample.delimiter == WHITESPACE and len(row.cells) > len(rows[-1].cells)
        if endpoints is None or (is_too_wide and index + 1 < len(rows)):
            continue
        if any(map(is_number, row.cells)) and options.source is None and not options.header:
            return None
        rows_above = [
            above.values for above in rows[:index] if len(above.values) == len(row.values)
        ]
        later_values = {value for later in rows[index:] for value in later.values}
        if len(rows_above) > 2 or any(
            not later_values.isdisjoint(values) or all(map(is_number, values))
            for values in rows_above
        ):
            return None  # the rows above are edges, not a title
        if options.source is None and _VERTEX_LIKE_HEADER.fullmatch(endpoints[0]):
            patterns = {mask_digits(cell) for below in rows[index + 1 :] for cell in below.cells}
            resembles_names = not patterns.isdisjoint(map(mask_digits, endpoints))
            if (rows_above or resembles_names) and len(row.values) == 2:
                return None
        return row
    return None


def mask_digits(name: str) -> str:
    """Replace each run of digits in `name` by 0, so that the names of one series are equal."""
    return re.sub(r"\d+", "0", name)


def _find_other_header(sample: Sample, header: bool | None) -> Row | None:
    """Return the first row below any title if `header` is True, or if it has text above numbers."""
    if not sample.rows:
        return None
    row, *body = drop_title_rows(sample)
    has_corner = not row.cells[0] and all(below.cells[0] for below in body)
    if header or (body and has_corner and is_numbered(row.cells[1:])):  # as pandas writes it
        return row
    if not body or any(map(is_number, row.cells)):
        return None
    numeric_count = sum(
        all(index < len(below.cells) and is_number(below.cells[index]) for below in body)
        for index, cell in enumerate(row.cells)
        if cell
    )
    if not set(row.values).isdisjoint(cell for below in body for cell in below.cells):
        return None
    return row if has_corner or (numeric_count and len(body) + numeric_count > 2) else None


def _has_row_names(header: Row, body: Sequence[Row]) -> bool:
    """Detect R's `write.table`, which writes quoted row numbers and no header above them."""
    if not body or any(len(row.cells) != len(header.cells) + 1 for row in body):
        return False
    numbers = {row.cells[0] for row in body if row.cells[0].isdecimal()}
    return len(numbers) == len(body) and all(row.starts_quoted for row in (header, *body))
