"""Optional dependencies."""

import importlib
from typing import Any


def import_optional(module: str, extra: str, purpose: str) -> Any:
    """Import `module`, or raise an error that names the `purpose` and the `extra` to install."""
    try:
        return importlib.import_module(module)
    except ModuleNotFoundError as error:
        raise ModuleNotFoundError(
            f'{purpose} needs {error.name}: install it, or structent\'s "{extra}" extra',
            name=error.name,
        ) from None
