"""Creating and saving Matplotlib figures."""

import os
from pathlib import Path
from typing import Any

from structent.core.atomic_write import open_atomic
from structent.core.extras import import_optional


def resolve_axes(ax: Any, figure_size: tuple[float, float]) -> Any:
    """Return `ax`, or if it is None the axes of a new figure of `figure_size` inches."""
    if ax is not None:
        return ax
    pyplot = import_optional("matplotlib.pyplot", "plot", "plotting")
    return pyplot.subplots(figsize=figure_size, layout="constrained")[1]


def save_figure(figure: Any, path: str | os.PathLike[str], dpi: int = 150) -> None:
    """Write `figure` to `path` atomically, in the format of the suffix, or as PNG without one."""
    with open_atomic(path) as file:
        figure.savefig(file, format=Path(path).suffix[1:].lower() or "png", dpi=dpi)
