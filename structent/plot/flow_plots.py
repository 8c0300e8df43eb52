"""The plots of edge flows: the matrix, and the arrows between communities."""

from typing import Any

import numpy as np

from structent.core.arrays import FloatArray
from structent.io.writers.text import format_name
from structent.plot.style import FONT_SIZE, MAX_NAMED_VERTICES, format_caption, get_color
from structent.tree.data import TreeData
from structent.tree.measure import compute_group_flow
from structent.walk.flow import Flow

_MAX_IMAGE_SIZE = 400  # pixels along a side of the matrix
_MAX_ARROW_COUNT = 40


def draw_adjacency(ax: Any, flow: Flow, tree: TreeData) -> Any:
    """Draw the flow matrix. With more vertices than pixels, each pixel shows a sum of flows."""
    _check_has_edges(tree)
    vertex_count, record = tree.topology.leaf_count, tree.record
    image_size = min(vertex_count, _MAX_IMAGE_SIZE)
    pixel_index = record.leaf_start[:vertex_count] * image_size // vertex_count
    pixels = compute_group_flow(flow, pixel_index, image_size).toarray()
    low_flow, high_flow = np.quantile(pixels[pixels > 0], [0.02, 0.995])
    image = ax.imshow(
        np.where(pixels > 0, pixels, np.nan),
        "Greys",
        norm="log",
        vmin=max(low_flow, high_flow * 1e-6) / 3,
        vmax=high_flow,
        extent=(0, vertex_count, vertex_count, 0),
        interpolation="nearest",
    )
    unit = "flow" if image_size == vertex_count else "flow per pixel"
    ax.figure.colorbar(image, ax=ax, shrink=0.7, label=unit)
    _draw_outlines(ax, tree)
    if vertex_count <= MAX_NAMED_VERTICES:
        names = [
            format_name(record.get_display_name(vertex), 20)
            for vertex in record.leaf_order.tolist()
        ]
        ticks = np.arange(vertex_count) + 0.5
        ax.set_xticks(ticks, names, rotation=90, size=7, parse_math=False)
        ax.set_yticks(ticks, names, size=7, parse_math=False)
    ax.set(xlim=(0, vertex_count), ylim=(vertex_count, 0), xlabel="to vertex", ylabel="from vertex")
    return ax


def _draw_outlines(ax: Any, tree: TreeData) -> None:
    """Outline the diagonal blocks of the communities at levels 1 and 2 that are wide enough."""
    is_visible = tree.record.size > max(1, tree.topology.leaf_count / 150)
    for level, color in ((2, "#ee7733"), (1, "#0077bb")):
        nodes = np.flatnonzero((tree.topology.ancestry.depth == level) & is_visible)
        if len(nodes):
            start, size = tree.record.leaf_start[nodes], tree.record.size[nodes]
            style = {"fill": False, "edgecolor": color, "lw": 1.5 / level}
            ax.bar(start, size, size, start, align="edge", label=f"level {level}", **style)
    if ax.patches:
        ax.legend(loc="lower center", bbox_to_anchor=(0.5, 1), ncols=2, frameon=False, reverse=True)


def draw_community_flow(ax: Any, flow: Flow, tree: TreeData, depth: int, max_count: int) -> Any:
    """Draw the `max_count` communities of largest volume, and the largest flows between them."""
    _check_has_edges(tree)
    labels, nodes = tree.topology.get_partition(depth)
    selected = np.argsort(-tree.volume[nodes], kind="stable")[:max_count]
    selected = selected[np.argsort(tree.record.leaf_start[nodes[selected]])]
    flow_matrix = compute_group_flow(flow, labels, len(nodes))[selected][:, selected].toarray()
    np.fill_diagonal(flow_matrix, 0)

    count, volume = len(selected), tree.volume[nodes[selected]]
    angle = 2 * np.pi * (np.arange(count) + 0.5) / count
    centers = np.column_stack([np.sin(angle), np.cos(angle)])
    radii = 4 + min(28, 220 / count) * np.sqrt(volume / volume.max())  # points
    ax.scatter(*centers.T, (2 * radii) ** 2, [get_color(index) for index in range(count)])
    community_ids = tree.get_level_ids(depth, len(nodes)).by_label
    for index, label in enumerate(selected.tolist()):
        names = format_caption(tree.record, nodes[label], 26)
        caption = f"[{community_ids[label]}] {volume[index]:.1%}\n{names}"
        _annotate_circle(ax, caption, centers[index], radii[index])
    arrow_count = _draw_arrows(ax, flow_matrix, centers, radii)

    ax.set(xlim=(-2, 2), ylim=(-1.4, 1.4), aspect="equal")
    ax.set_axis_off()
    ax.set_title(
        f"{count} of {len(nodes):,} communities at level {depth}, "
        f"with {volume.sum():.0%} of the random walk's visits\n"
        f"the {arrow_count} largest flows; the widest is {flow_matrix.max():.2%} of all steps",
        size=10,
    )
    return ax


def _annotate_circle(ax: Any, caption: str, center: FloatArray, radius: float) -> None:
    """Write `caption` outside the marker of `radius` points at `center`, on the unit circle."""
    x, y = center
    ax.annotate(
        caption,
        (x, y),
        (radius + 6) * center,
        textcoords="offset points",
        size=FONT_SIZE,
        parse_math=False,
        ha="left" if x > 0 else "right",
        va="bottom" if y > 0.5 else "top" if y < -0.5 else "center",
    )


def _draw_arrows(ax: Any, flow_matrix: FloatArray, centers: FloatArray, radii: FloatArray) -> int:
    """Draw the largest entries of `flow_matrix` (row = source), and return the arrow count."""
    arrow_count = min(int(np.count_nonzero(flow_matrix)), _MAX_ARROW_COUNT)
    entries = np.argsort(-flow_matrix, axis=None)[:arrow_count]
    for source, target in zip(*np.divmod(entries[::-1], len(centers)), strict=True):
        relative_flow = flow_matrix[source, target] / flow_matrix.max()
        style = {
            "arrowstyle": f"simple,tail_width={0.04 + 0.6 * relative_flow},"
            f"head_width={0.45 + relative_flow},head_length={0.7 + 0.5 * relative_flow}",
            "connectionstyle": "arc3,rad=0.12",
            "color": str(0.7 - 0.5 * relative_flow),
            "linewidth": 0,
            "shrinkA": radii[source] + 2,
            "shrinkB": radii[target] + 2,
        }
        ax.annotate("", tuple(centers[target]), tuple(centers[source]), arrowprops=style)
    return arrow_count


def _check_has_edges(tree: TreeData) -> None:
    if not tree.volume[-1]:
        raise ValueError("the graph has no edges to draw")
