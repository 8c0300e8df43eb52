"""Mapping between vertex names and dense indices."""

from collections import defaultdict
from collections.abc import Hashable, Sequence
from functools import cached_property
from itertools import count, repeat
from typing import Any

import numpy as np

from structent.core.arrays import IntArray


def factorize_names(names: Sequence[Any], noun: str) -> tuple[tuple[Hashable, ...], IntArray]:
    """Return the distinct `names` in order of first appearance, and each name's index among them.

    None and NaN mark a missing name and raise `ValueError`. Errors call a name a `noun`.
    """
    index_of: defaultdict[Hashable, int] = defaultdict(count().__next__)
    try:
        indices = np.fromiter(map(index_of.__getitem__, names), np.int64, len(names))
    except TypeError as error:
        raise TypeError(f"a {noun} must be hashable: {error}") from None
    if set(map(type, index_of)) - {int, str, tuple}:  # these types have no missing value
        for name in index_of:
            if name is None or (isinstance(name, float | np.floating) and np.isnan(name)):
                raise ValueError(f"{name!r} cannot be a {noun}")
    return tuple(index_of), indices


def find_duplicate(names: Sequence[Hashable]) -> Hashable | None:
    """Return the first of `names` that occurs twice, or None."""
    last_index = dict(zip(names, count()))
    if len(last_index) == len(names):
        return None
    return next(name for index, name in enumerate(names) if last_index[name] != index)


class VertexIndex:
    """Lookup of indices into `vertices` by name."""

    def __init__(self, vertices: Sequence[Hashable]) -> None:
        self._vertices = vertices

    @cached_property
    def _index_of(self) -> dict[Hashable, int]:
        return dict(zip(self._vertices, count()))

    def find_indices(self, names: Any) -> IntArray:
        """Return the index of each of `names`, or -1 for a name that is not a vertex."""
        if isinstance(names, range):
            names = np.arange(names.start, names.stop, names.step)
        if isinstance(names, np.ndarray):
            if isinstance(self._vertices, range) and names.dtype.kind in "iu":
                in_range = (names >= 0) & (names < len(self._vertices))
                return np.where(in_range, names.astype(np.int64), -1)
            names = names.tolist()
        return np.fromiter(map(self._index_of.get, names, repeat(-1)), np.int64, len(names))
