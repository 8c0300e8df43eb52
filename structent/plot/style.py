"""The colors, font size and captions that the plots share."""

from structent.io.writers.record import TreeRecord
from structent.io.writers.text import format_name

FONT_SIZE = 8  # points
# A plot names every vertex only up to this vertex count.
MAX_NAMED_VERTICES = 60
# Paul Tol's "light" scheme, which stays distinct for color-blind readers under black text.
_PALETTE = ("#77aadd", "#ee8866", "#44bb99", "#eedd88", "#ffaabb", "#99ddff", "#bbcc33", "#aaaa00")


def get_color(index: int) -> str:
    """Return the color of the community at `index`. The palette repeats after 8."""
    return _PALETTE[index % len(_PALETTE)]


def format_caption(tree: TreeRecord, node: int, max_characters: int) -> str:
    """Return as many names of the top vertices under `node` as fit in `max_characters`."""
    max_length = max_characters - len(", …")
    names = [
        format_name(tree.get_display_name(vertex), max(max_length, 6))
        for vertex in tree.find_top_vertices(node, 8)
    ]
    while len(names) > 1 and len(", ".join(names)) > max_length:
        names.pop()
    return ", ".join(names) + (", …" if len(names) < tree.size[node] else "")
