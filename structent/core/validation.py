"""Validation of scalar arguments. Each error names the argument, given as `name`."""

import os
from collections.abc import Collection
from numbers import Integral

import numpy as np

from structent.core.errors import Argument, ArgumentError


def check_choice(name: str, value: object, choices: Collection[str]) -> None:
    """Raise unless `value` is one of the strings in `choices`."""
    if not isinstance(value, str) or value not in choices:
        listed = ", ".join(map(repr, choices))
        raise ArgumentError(Argument(name), f" must be one of {listed}, not {value!r}")


def check_integer(name: str, value: object, minimum: int) -> int:
    """Return `value` as an `int`; raise unless it is an integer of at least `minimum`."""
    if isinstance(value, bool) or not isinstance(value, Integral):
        raise TypeError(f"{name} must be an integer, not {value!r}")
    if int(value) < minimum:
        raise ArgumentError(Argument(name), f" must be at least {minimum}, not {value}")
    return int(value)


def check_optional_bool(name: str, value: object) -> bool | None:
    """Return `value` as a `bool` or None; raise for any other type."""
    if value is None:
        return None
    if not isinstance(value, bool | np.bool_):
        raise TypeError(f"{name} must be True, False or None, not {value!r}")
    return bool(value)


def resolve_thread_count(threads: object) -> int:
    """Return the validated `threads`, or for None the number of cores that the process may use."""
    if threads is None:
        return os.process_cpu_count() or 1
    return check_integer("threads", threads, 1)
