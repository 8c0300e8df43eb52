"""The choice of the source, target and weight among the columns of an edge table."""

import datetime
import re
from collections.abc import Callable, Hashable, Sequence
from typing import Any, NamedTuple

from structent.core.errors import Argument, ArgumentError
from structent.graph.edge_list import NO_WEIGHT
from structent.graph.headers import (
    EndpointPair,
    find_endpoint_pairs,
    get_leading_columns,
    is_index_name,
    is_numbered,
    is_weight_name,
    normalize_header,
)
from structent.graph.weights import DEFAULT_WEIGHT as DEFAULT_WEIGHT
from structent.graph.weights import choose_weight_name, classify_times, extract_numbers

type ColumnSampler = Callable[[int], Sequence[Any]]

_INCOMPLETE_TABLE_HEADERS = ("source", "target", "date", "time", "timestamp")
_DATE_OR_TIME = re.compile(r"\d{1,4}([-/.])\d\d?\1\d{1,4}(?![\d.])|\d\d?:\d\d")


class ColumnSelection(NamedTuple):
    """The `weight`, `source` and `target` arguments: each a header, or an index from 0."""

    weight: Hashable | None = DEFAULT_WEIGHT
    source: Hashable | None = None
    target: Hashable | None = None


class ColumnIndices(NamedTuple):
    """The indices of the chosen columns."""

    source: int
    target: int
    weight: int | None
    is_weight_unnamed: bool  # whether `weight` was chosen only for being the third column


def choose_columns(
    headers: Sequence[Hashable], selection: ColumnSelection, get_sample: ColumnSampler
) -> ColumnIndices:
    """Resolve `selection` against `headers`, or raise `ArgumentError` if that is ambiguous.

    `get_sample(index)` returns a sample of a column's values. Under the headers 0, 1 and 2, the
    columns are source, target and weight.
    """
    if (selection.source is None) != (selection.target is None):
        raise ArgumentError(t"pass both {Argument('source')} and {Argument('target')}, or neither")
    weight = None
    if selection.weight not in (None, DEFAULT_WEIGHT):
        weight = _find_column(headers, "weight", selection.weight)
    data_columns = [index for index, header in enumerate(headers) if not is_index_name(header)]
    is_unnamed = is_numbered([headers[index] for index in data_columns])

    if selection.source is not None:
        source = _find_column(headers, "source", selection.source)
        target = _find_column(headers, "target", selection.target)
    else:
        candidates = [i for i in data_columns if i != weight and not is_weight_name(headers[i])]
        source, target = _choose_endpoints(
            headers, candidates[:2] if is_unnamed else candidates, get_sample
        )

    others = [index for index in data_columns if index not in (source, target)]
    is_weight_unnamed = selection.weight == DEFAULT_WEIGHT and is_unnamed and bool(others)
    if is_weight_unnamed:
        if len(others) > 1 or selection.source is not None:
            raise ArgumentError(
                t"there are {len(data_columns)} columns and no header: pass the index of the "
                t"weights, from 0, such as {Argument('weight', others[0])}, or {NO_WEIGHT}"
            )
        weight = others[0]
    elif selection.weight == DEFAULT_WEIGHT:
        index_of = {headers[index]: index for index in others}
        name = choose_weight_name(
            list(index_of), DEFAULT_WEIGHT, lambda header: get_sample(index_of[header])
        )
        weight = None if name is None else index_of[name]
    _check_distinct(headers, [source, target] + [weight] * (weight is not None), selection)
    return ColumnIndices(source, target, weight, is_weight_unnamed)


def _choose_endpoints(
    headers: Sequence[Hashable], candidates: list[int], get_sample: ColumnSampler
) -> tuple[int, int]:
    """Return the only plausible pair of endpoint columns, by name or as the two `candidates`."""

    def is_time_interval(pair: EndpointPair) -> bool:
        return normalize_header(headers[pair.source]).startswith(("start", "from")) and all(
            _holds_times(get_sample(index)) for index in pair[:2]
        )

    pairs = find_endpoint_pairs(headers)
    if len(candidates) > 3:  # otherwise no other columns could be the endpoints
        pairs = [pair for pair in pairs if not is_time_interval(pair)]
    names = {normalize_header(headers[pair.source]) for pair in pairs if pair.is_usual}
    if "source" in names:  # Gephi's `start` and `end` are times, in any unit
        pairs = [pair for pair in pairs if normalize_header(headers[pair.source]) != "start"]
    if names - {"start"}:
        leading = get_leading_columns(headers)
        pairs = [pair for pair in pairs if pair.is_usual or set(pair[:2]) == leading]
    if len(pairs) == 1:
        return pairs[0].source, pairs[0].target
    # A lone `source`, or a date, shows that the other endpoint's column is missing.
    is_incomplete = any(
        normalize_header(headers[i]) in _INCOMPLETE_TABLE_HEADERS for i in candidates
    )
    if not pairs and len(candidates) == 2 and not is_incomplete:
        return candidates[0], candidates[1]
    raise ArgumentError(
        t"cannot identify the source and target among the columns {_format_headers(headers)}: "
        t"name them with {Argument('source')} and {Argument('target')}"
    )


def _holds_times(sample: Sequence[Any]) -> bool:
    numbers = extract_numbers(sample)
    if numbers is not None:
        return classify_times(numbers) is not None
    return bool(sample) and all(
        isinstance(value, datetime.date) or _DATE_OR_TIME.match(str(value)) for value in sample
    )


def _find_column(headers: Sequence[Hashable], argument: str, value: Hashable) -> int:
    """Return the index that `value` selects: as a header, an index, or a header in another case."""
    if value in headers:
        return headers.index(value)
    if isinstance(value, int) and 0 <= value < len(headers):
        return value
    lower_headers = [str(header).lower() for header in headers]
    if str(value).lower() in lower_headers:
        return lower_headers.index(str(value).lower())
    raise ArgumentError(
        t"{Argument(argument, value)}, but the columns are {_format_headers(headers)}"
    )


def _check_distinct(
    headers: Sequence[Hashable], chosen: Sequence[Any], selection: ColumnSelection
) -> None:
    """Raise if the `chosen` indices repeat, or if one was found by a header that is not unique."""
    if len(set(chosen)) < len(chosen):
        raise ValueError("the source, the target and the weight must be different columns")
    for index in chosen:
        if headers.count(headers[index]) > 1 and index not in selection:
            raise ValueError(f"two columns are named {headers[index]!r}")


def _format_headers(headers: Sequence[Hashable]) -> str:
    return f"{list(headers[:20])}" + f" and {len(headers) - 20:,} more" * (len(headers) > 20)
