"""Exception types."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from string.templatelib import Template, convert
from typing import Any


class ConvergenceError(RuntimeError):
    """The walk's stationary distribution could not be found to full accuracy."""


@dataclass(frozen=True)
class Argument:
    """A reference to the Python argument `name`, with its `value`, or `...` for the name alone."""

    name: str
    value: object = ...

    def __str__(self) -> str:
        return self.name if self.value is ... else f"{self.name}={self.value!r}"


class ArgumentError(ValueError):
    """A `ValueError` whose message holds `Argument` references as data.

    Each interface can then write the arguments in its own syntax.

    Each of `parts` is a string, an `Argument`, or a template string. A template's `Argument`
    fields stay references, and its other fields are formatted as in an f-string.

    >>> error = ArgumentError("the direction is ambiguous: pass ", Argument("directed", True))
    >>> str(error)
    'the direction is ambiguous: pass directed=True'
    >>> error.format_message(lambda argument: f"--{argument.name}")
    'the direction is ambiguous: pass --directed'
    """

    def __init__(self, *parts: Template | Argument | str) -> None:
        self.parts = tuple(item for part in parts for item in _flatten_part(part))
        super().__init__(self.format_message(str))

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), self.parts, self.__dict__

    def format_message(self, format_argument: Callable[[Argument], str]) -> str:
        """Return the message, with each `Argument` written by `format_argument`."""
        return "".join(
            format_argument(part) if isinstance(part, Argument) else part for part in self.parts
        )


def _flatten_part(part: Template | Argument | str) -> Iterator[Argument | str]:
    """Yield the text and the `Argument` references of `part`, in order."""
    if not isinstance(part, Template):
        yield part
        return
    for item in part:
        if isinstance(item, str):
            yield item
        elif isinstance(item.value, Template | Argument):
            yield from _flatten_part(item.value)
        else:
            yield format(convert(item.value, item.conversion), item.format_spec)
