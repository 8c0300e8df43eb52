"""Parsing of a text column of weights, with a decimal point or a decimal comma."""

from collections.abc import Callable
from contextlib import suppress
from string.templatelib import Template
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from structent.core.arrays import BoolArray, FloatArray
from structent.core.errors import Argument, ArgumentError
from structent.graph.edge_list import NO_WEIGHT
from structent.graph.weights import SAMPLE_SIZE, build_number_pattern

# An integer, or one with a period between its thousands.
_GROUPED_INTEGER = r"^\+?(\d+|[1-9]\d?\d?\.\d\d\d)$"
_DECIMAL_ADVICE = t"is ambiguous: pass {Argument('decimal', '.')} or {Argument('decimal', ',')}"
_WEIGHT_ADVICE = t" ({NO_WEIGHT} ignores weights)"


def parse_weights(
    cells: Any, get_line: Callable[[int], int], delimiter: str, decimal: str | None
) -> FloatArray:
    """Convert `cells`, an Arrow ChunkedArray of strings, to finite non-negative weights.

    `get_line` maps the index of a cell to its line number, for errors. If `decimal` is None, the
    decimal mark is inferred from the cells and the file's `delimiter`.
    """

    def check_cells(is_valid: BoolArray, problem: Template) -> None:
        if not is_valid.all():
            index = int(is_valid.argmin())
            raise ArgumentError(
                t"line {get_line(index)}: the weight {cells[index].as_py()[:40]!r} {problem}"
            )

    weights = None
    if decimal == "." or (decimal is None and delimiter != ";"):
        with suppress(pa.ArrowInvalid):
            weights = cells.cast(pa.float64()).to_numpy()
    if weights is None:
        weights = _parse_formatted_numbers(cells, delimiter, decimal, check_cells)
    elif decimal is None and _may_group_thousands(cells):
        check_cells(pc.ascii_is_decimal(cells).to_numpy(), _DECIMAL_ADVICE)
    is_valid = (weights >= 0) & (weights < np.inf)
    check_cells(is_valid, t"is not a finite number, 0 or more{_WEIGHT_ADVICE}")
    return weights


def _may_group_thousands(cells: Any) -> bool:
    """Return whether `cells` mix plain integers with ones like 1.500, and hold nothing else."""
    if pc.match_substring_regex(cells[:SAMPLE_SIZE], _GROUPED_INTEGER).to_numpy().all():
        is_integer = pc.ascii_is_decimal(cells).to_numpy()
        if is_integer.any() and not is_integer.all():
            has_period = pc.match_substring(cells, ".").to_numpy().any()
            return has_period and pc.match_substring_regex(cells, _GROUPED_INTEGER).to_numpy().all()
    return False


def _parse_formatted_numbers(
    cells: Any,
    delimiter: str,
    decimal: str | None,
    check_cells: Callable[[BoolArray, Template], None],
) -> FloatArray:
    """Parse `cells` that may have a decimal comma or separators between thousands."""
    matches = {
        mark: pc.match_substring_regex(cells, build_number_pattern(mark)).to_numpy()
        for mark in decimal or ".,"
    }
    if decimal is None:
        decimal = "," if matches[","].sum() > matches["."].sum() else "."
        if matches[","].all() and matches["."].all():
            has_comma = pc.match_substring(cells, ",").to_numpy()
            if delimiter == ";" and has_comma.any():
                decimal = ","
            else:
                check_cells(~pc.match_substring_regex(cells, "[.,]").to_numpy(), _DECIMAL_ADVICE)
    check_cells(matches[decimal], t"is not a number{_WEIGHT_ADVICE}")
    digits = pc.replace_substring_regex(cells, rf"[^-+\deE{decimal}]", "")
    return pc.replace_substring(digits, ",", ".").cast(pa.float64()).to_numpy()
