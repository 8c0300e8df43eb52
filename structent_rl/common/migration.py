"""Helpers for the methods' migrations between run-directory versions."""

from collections.abc import Mapping
from typing import Any


def rename_keys(values: Mapping[str, Any], new_names: Mapping[str, str]) -> dict[str, Any]:
    """Return a copy of `values`, in the same order, with the keys in `new_names` renamed."""
    return {new_names.get(key, key): value for key, value in values.items()}
