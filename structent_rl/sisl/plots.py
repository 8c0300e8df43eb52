"""Plots of skills in the plane of their first two features."""

from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.figure import Figure

from structent.core.arrays import FloatArray, IntArray
from structent_rl.sisl.discovery import Skills
from structent_rl.sisl.routes import RoutePlanner

_ARROW_STYLE = {"angles": "xy", "scale_units": "xy", "scale": 1.25, "width": 0.007}
_PANEL_WIDTH, _PANEL_HEIGHT = 3.6, 4  # inches


def draw_skills(skills: Skills, depths: int = 3, ends: str = "commonest") -> Figure:
    """Draw the options of the first `depths` depths, as Figure 5 of the SIDM paper does.

    Each option has a colour, a star at its end, and an arrow from each state towards that end.
    `ends` is passed to `Skills.options`.
    """
    figure = _create_panels(max(min(depths, skills.tree.height), 1))
    for depth, ax in enumerate(figure.axes):
        draw_options(ax, skills, depth, ends)
    return figure


def draw_options(ax: Any, skills: Skills, depth: int, ends: str = "commonest") -> None:
    """Draw the options of one `depth` on the Matplotlib axes `ax`."""
    positions = skills.centres[:, [0, min(1, skills.centres.shape[1] - 1)]]
    options = skills.options(depth, ends)
    planner = RoutePlanner(skills.states.centres, skills.counts)
    ax.set_title(f"depth {depth}: {len(options)} option{'s' * (len(options) > 1)}")
    for index, (states, end) in enumerate(options):
        colour = colormaps["tab10" if len(options) <= 10 else "tab20"](index % 20)
        ax.scatter(*positions[states].T, 45, color=colour, alpha=0.5, linewidths=0)
        ax.scatter(*positions[end], 190, color=colour, marker="*", edgecolors="black", zorder=3)
        costs, next_states = planner.find_routes(end)
        sources = states[np.isfinite(costs[states]) & (states != end)]
        offsets = positions[next_states[sources]] - positions[sources]
        ax.quiver(*positions[sources].T, *offsets.T, color=colour, **_ARROW_STYLE)


def draw_partitions(positions: FloatArray, partitions: IntArray, depths: int = 3) -> Figure:
    """Colour the states at `positions` (states, 2) by the first `depths` rows of `partitions`."""
    figure = _create_panels(min(depths, len(partitions)))
    marker_area = min(45, 30_000 / len(positions))
    for depth, (ax, labels) in enumerate(zip(figure.axes, partitions, strict=False), start=1):
        ax.set_title(f"depth {depth}: {labels.max() + 1} communities")
        colours = colormaps["tab20"](labels % 20)
        ax.scatter(positions[:, 0], positions[:, 1], marker_area, colours, marker="s", linewidths=0)
    return figure


def _create_panels(panel_count: int) -> Figure:
    figure = Figure((_PANEL_WIDTH * panel_count, _PANEL_HEIGHT), layout="constrained")
    figure.subplots(1, panel_count)
    return figure
