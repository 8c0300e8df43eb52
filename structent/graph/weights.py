"""The choice of a weight among columns or edge attributes, the same for every kind of input."""

import re
from collections import defaultdict
from collections.abc import Callable, Hashable, Sequence
from functools import cache
from numbers import Number
from typing import Any

import numpy as np

from structent.core.arrays import FloatArray
from structent.core.errors import Argument, ArgumentError
from structent.graph.edge_list import NO_WEIGHT, convert_to_floats
from structent.graph.headers import (
    EXPLICIT_WEIGHT_NAMES,
    is_id_or_time_name,
    is_weight_name,
    normalize_weight_name,
)

DEFAULT_WEIGHT = "weight"
# The number of values from which the kind of a column is judged.
SAMPLE_SIZE = 200
MISSING_VALUE_MARKERS = ("", "na", "n/a", "#n/a", "nan", "null", "none", "-", "\\n")


def build_number_pattern(decimal: str) -> str:
    """Return a regular expression for a number with the mark `decimal`, and optional grouping."""
    group_separator = "[, '\u00a0\u202f]" if decimal == "." else "[. '\u00a0\u202f]"
    integer = rf"(\d+|[1-9]\d?\d?({group_separator}\d\d\d)+)"
    return rf"^[-+]?({integer}([{decimal}]\d*)?|[{decimal}]\d+)([eE][-+]?\d+)?$"


_NUMBER_PATTERNS = {mark: re.compile(build_number_pattern(mark), re.ASCII) for mark in ".,"}


def parse_number(text: str) -> float | None:
    """Parse `text` with a decimal point or else a decimal comma. Return None if neither fits."""
    for mark, pattern in _NUMBER_PATTERNS.items():
        if pattern.match(text):
            return float(re.sub(rf"[^-+\deE{mark}]", "", text).replace(",", "."))
    return None


def sample_values[T](values: Sequence[T]) -> Sequence[T]:
    """Return about `SAMPLE_SIZE` evenly spaced items of `values`."""
    return values[:: len(values) // SAMPLE_SIZE + 1]


def extract_numbers(sample: Sequence[Any]) -> FloatArray | None:
    """Return the numbers in `sample`, or None unless they are at least half of its values."""
    values = [
        parse_number(value.strip()) if isinstance(value, str) else value
        for value in sample
        if value is not None and str(value).lower() not in MISSING_VALUE_MARKERS
    ]
    numbers = [value for value in values if isinstance(value, Number | np.bool_)]
    return convert_to_floats(numbers) if numbers and 2 * len(numbers) >= len(values) else None


def classify_times(numbers: FloatArray) -> str | None:
    """Return "timestamps", "years" or "dates" if `numbers` vary within that range, else None."""
    low, high = numbers.min(initial=np.inf), numbers.max(initial=0)
    if not low < high < np.inf:
        return None
    # Unix times from 1985 to 2065, in seconds, milliseconds, microseconds or nanoseconds.
    if any(low > 4.7e8 * unit and high < 3e9 * unit for unit in (1, 1e3, 1e6, 1e9)):
        return "timestamps"
    if low >= 1900 and high <= 2100 and (numbers % 1 == 0).all():
        return "years"
    if low >= 19000101 and high <= 21001231 and (numbers % 10000 <= 1231).all():
        return "dates"
    return None


def check_unnamed_weights(weights: FloatArray, column_index: int) -> None:
    """Ask for the `weight` argument if an unnamed column holds times or row numbers."""
    kind = classify_times(weights)
    if len(weights) >= 10 and weights[0] < 2**53 and (np.diff(weights) == 1).all():
        kind = "row numbers"
    if kind:
        raise ArgumentError(
            t"the third column looks like {kind}: pass {NO_WEIGHT} to ignore it, or "
            t"{Argument('weight', column_index)} if it holds the weights"
        )


def check_weight_exists(weight: Hashable | None, names: Sequence[Hashable]) -> None:
    """Raise `ArgumentError` unless the `weight` argument is None, the default or in `names`."""
    if weight not in (None, DEFAULT_WEIGHT, *names):
        raise ArgumentError(
            t"{Argument('weight', weight)}, but the edge attributes are {list(names)}"
        )


def choose_weight_name(
    names: Sequence[Hashable],
    weight: Hashable | None,
    get_sample: Callable[[Any], Sequence[Any]],
    *,
    is_graph_object: bool = False,
) -> Hashable | None:
    """Return the one of `names` that holds the weights, or None.

    Args:
        names: The edge attributes, or the columns other than the endpoints.
        weight: The `weight` argument.
        get_sample: Returns a sample of the values under a name.
        is_graph_object: Whether to ignore attributes that are not numeric or not usually a weight.
            In a table or a file, a numeric column with an unusual name raises `ArgumentError`.
    """
    if weight != DEFAULT_WEIGHT:
        check_weight_exists(weight, names)
        return weight
    if DEFAULT_WEIGHT in names:
        return DEFAULT_WEIGHT
    usual_names = [name for name in names if is_weight_name(name)]
    for explicit_name in EXPLICIT_WEIGHT_NAMES:
        for name in usual_names:
            if normalize_weight_name(name) == explicit_name:
                return name
    numeric_names = [name for name in usual_names if extract_numbers(get_sample(name)) is not None]
    if len(numeric_names) > 1:
        raise _make_weight_error(numeric_names, numeric_names[0])
    if numeric_names or is_graph_object:
        return next(iter(numeric_names), None)
    if usual_names:
        return usual_names[0]  # conversion then reports its first invalid value
    _check_no_numeric_column(names, get_sample)
    return None


def _check_no_numeric_column(
    names: Sequence[Hashable], get_sample: Callable[[Any], Sequence[Any]]
) -> None:
    """Ask for the `weight` argument if one of `names` is numeric and not an id or a time."""
    is_usable = {}
    for name in names:
        numbers = None if is_id_or_time_name(name) else extract_numbers(get_sample(name))
        if numbers is not None and not classify_times(numbers):
            is_usable[name] = bool((numbers >= 0).all())
    if is_usable:
        raise _make_weight_error(list(is_usable), next(filter(is_usable.get, is_usable), None))


def _make_weight_error(names: Sequence[Hashable], example: Hashable | None) -> ArgumentError:
    """Build the error that lists the candidate `names`. `example` is a usable one, if any is."""
    listing = " or ".join(map(repr, names[:10]))
    if example is None:
        return ArgumentError(
            t"{listing} may hold weights, but has negative values: transform them, or pass "
            t"{NO_WEIGHT} for an unweighted graph"
        )
    return ArgumentError(
        t"{listing} may hold the weights: pass {Argument('weight', example)}"
        t"{' or another name' * (len(names) > 1)}, or {NO_WEIGHT} for an unweighted graph"
    )


def choose_attribute_weights(
    attributes: Sequence[Any],
    weight: Hashable | None,
    *,
    defaults: dict[Any, Any] | None = None,
    is_graph_object: bool = False,
) -> tuple[Hashable | None, list[Any] | None]:
    """Return the weight attribute's name and each edge's value, or (None, None) if there is none.

    `attributes` holds one mapping for each edge. An edge without the attribute gets its value in
    `defaults`, or else 1. `weight` and `is_graph_object` are as for `choose_weight_name`.
    """
    if weight is None or not attributes:
        return None, None
    defaults = defaults or {}

    @cache
    def group_values() -> dict[Hashable, list[Any]]:
        values = defaultdict(list)
        for mapping in (defaults, *attributes):
            for key, value in mapping.items():
                values[key].append(value)
        return values

    def get_sample(name: Hashable) -> Sequence[Any]:
        return sample_values(group_values()[name])

    name: Hashable | None = weight
    if weight not in attributes[0]:
        names = sorted(set(defaults).union(*attributes), key=str)
        name = choose_weight_name(names, weight, get_sample, is_graph_object=is_graph_object)
    if name is None:
        return None, None
    default = defaults.get(name, 1)
    return name, [mapping.get(name, default) for mapping in attributes]
