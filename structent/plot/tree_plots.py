"""The plots that need only a tree: the icicle chart and the entropy curve."""

from collections.abc import Iterator
from itertools import islice
from typing import Any, NamedTuple

import numpy as np

from structent.io.writers.record import TreeRecord
from structent.io.writers.text import (
    format_attribute_summary,
    format_name,
    format_summary,
    format_vertex_count,
)
from structent.plot.style import FONT_SIZE, format_caption, get_color

_OVERFLOW_COLOR = "#e4e4e4"
_OVERFLOW_ALPHA = "55"  # appended to the parent's color, below the first column
_LINE_SPACING = 1.1
_CHARACTER_WIDTH = 0.55 * FONT_SIZE  # points, on average
_MAX_ANNOTATED_POINTS = 12
_MAX_ATTRIBUTE_COUNT = 2


class _Box(NamedTuple):
    """One rectangle of the icicle chart. `top` and `height` are fractions of the total volume."""

    column: int
    top: float
    height: float
    color: str
    lines: list[str]


def draw_icicle(ax: Any, tree: TreeRecord, depth: int) -> Any:
    """Draw `depth` columns of boxes. Siblings that are too thin to see share an overflow box."""
    width, height = ax.get_position().size * ax.figure.get_size_inches() * 72  # points
    line_height = _LINE_SPACING * FONT_SIZE / height
    max_characters = int(width / depth / _CHARACTER_WIDTH)
    boxes = list(_iterate_boxes(tree, depth, line_height / 6, max_characters))

    style = {"va": "center", "size": FONT_SIZE, "parse_math": False, "linespacing": _LINE_SPACING}
    for box in boxes:
        if lines := box.lines[: int(box.height / line_height)]:
            ax.text(box.column + 0.015, box.top + box.height / 2, "\n".join(lines), **style)
    if boxes:
        columns, tops, heights, colors, _ = zip(*boxes, strict=True)
        ax.barh(tops, 0.99, heights, columns, align="edge", color=colors, edgecolor="white", lw=0.4)
    ax.set(xlim=(0, depth), ylim=(1, 0), ylabel="share of the random walk's visits")
    ax.set_xticks(np.arange(depth) + 0.5, [f"level {level + 1}" for level in range(depth)])
    ax.yaxis.set_major_formatter(lambda share, _: f"{share:.0%}")
    ax.tick_params(axis="x", length=0)
    ax.spines[:].set_visible(False)
    ax.set_title(format_summary(tree.statistics), size=10)
    return ax


def _iterate_boxes(
    tree: TreeRecord, depth: int, min_volume: float, max_characters: int
) -> Iterator[_Box]:
    """Yield a box for each node above `min_volume`, and one for its remaining siblings."""
    ids, sizes = tree.community_id, tree.size
    stack = [(tree.root, 0, 0.0, "")]
    while stack:
        node, column, top, parent_color = stack.pop()
        children = tree.get_children(node)
        visible_count = int((tree.volume[children] > min_volume).sum())
        for index, child in enumerate(children[:visible_count].tolist()):
            color, volume = parent_color or get_color(index), tree.volume[child]
            lines = [format_caption(tree, child, max_characters)]
            if child >= tree.vertex_count:
                lines.append(f"[{ids[child]}] {format_vertex_count(sizes[child])}, {volume:.1%}")
                lines += [
                    format_name(format_attribute_summary(tree, child, name, 2), max_characters)
                    for name in tree.categorical_attributes[:_MAX_ATTRIBUTE_COUNT]
                ]
            yield _Box(column, top, volume, color, lines)
            if column + 1 < depth:
                stack.append((child, column + 1, top, color))
            top += volume
        if len(overflow := children[visible_count:]):
            color = parent_color + _OVERFLOW_ALPHA if parent_color else _OVERFLOW_COLOR
            vertex_count = int(sizes[overflow].sum())
            line = f"{len(overflow):,} more, with {format_vertex_count(vertex_count)}"
            yield _Box(column, top, tree.volume[overflow].sum(), color, [line])


def draw_entropy_curve(ax: Any, entropy_by_height: dict[int, float]) -> Any:
    """Draw the entropy, in bits, against the tree's height."""
    ax.plot(list(entropy_by_height), list(entropy_by_height.values()), "o-", color="#0077bb")
    for height, bits in islice(entropy_by_height.items(), _MAX_ANNOTATED_POINTS):
        ax.annotate(
            f"{bits:.2f}", (height, bits), (4, 5), textcoords="offset points", size=FONT_SIZE
        )
    ax.xaxis.get_major_locator().set_params(integer=True)
    ax.margins(0.08, 0.12)
    ax.set(xlabel="K, the height of the tree", ylabel="entropy (bits per step)")
    ax.spines[["top", "right"]].set_visible(False)
    return ax
