"""Recorded transitions."""

from collections.abc import Iterable
from typing import Any, NamedTuple, Self

import numpy as np


class Transitions(NamedTuple):
    """Arrays with one row per step, in order. A demonstrations file is their `.npz` archive."""

    observations: np.ndarray
    actions: np.ndarray
    rewards: np.ndarray
    next_observations: np.ndarray
    terminated: np.ndarray
    truncated: np.ndarray

    @classmethod
    def from_rows(cls, rows: Iterable[tuple[Any, ...]]) -> Self:
        """Stack `rows`, each of which holds one step's values in the order of the fields."""
        return cls(*map(np.array, zip(*rows, strict=True)))
