"""Plots of a tree. Each function draws on `ax`, or on new Matplotlib axes, and returns the axes."""

from typing import Any

from structent.api import encode, flow
from structent.core.validation import check_integer
from structent.plot import flow_plots, tree_plots
from structent.plot.figures import resolve_axes, save_figure
from structent.plot.style import MAX_NAMED_VERTICES
from structent.tree.encoding_tree import EncodingTree

__all__ = ["adjacency", "community_flow", "entropy_by_height", "icicle", "save_figure"]

_MAX_DEFAULT_DEPTH = 4


def icicle(tree: EncodingTree, depth: int | None = None, ax: Any = None) -> Any:
    """Draw each level of `tree` as a column of boxes, whose heights are the nodes' volumes.

    `depth` is the number of columns. The default is at most 4, and includes the level of the
    vertices only if there are at most 60.
    """
    if depth is None:
        readable_depth = tree.height - (len(tree.vertices) > MAX_NAMED_VERTICES)
        depth = min(max(readable_depth, 1), _MAX_DEFAULT_DEPTH)
    depth = check_integer("depth", depth, 1)
    return tree_plots.draw_icicle(resolve_axes(ax, (10, 6)), tree.data.record, depth)


def adjacency(G: Any, tree: Any, ax: Any = None, **graph_options: Any) -> Any:
    """Draw the edge flows of `G` as a matrix in the tree's order, with its communities outlined.

    `tree` is as for `encode`, and `graph_options` are the arguments of `flow`.
    """
    walk = flow(G, **graph_options)
    data = encode(walk, tree).data
    return flow_plots.draw_adjacency(resolve_axes(ax, (8, 7)), walk, data)


def community_flow(
    G: Any, tree: Any, depth: int = 1, most: int = 12, ax: Any = None, **graph_options: Any
) -> Any:
    """Draw the communities at `depth` on a circle, with arrows for the flows between them.

    `most` is the maximum number of communities, chosen by volume. `tree` is as for `encode`, and
    `graph_options` are the arguments of `flow`.
    """
    depth, max_count = check_integer("depth", depth, 1), check_integer("most", most, 1)
    walk = flow(G, **graph_options)
    data = encode(walk, tree).data
    return flow_plots.draw_community_flow(resolve_axes(ax, (9, 7)), walk, data, depth, max_count)


def entropy_by_height(tree: EncodingTree, ax: Any = None) -> Any:
    """Draw the entropy that `optimize` reached at each height, as an aid to choosing K."""
    if not tree.entropy_by_height:
        raise ValueError("tree.entropy_by_height is empty: only optimize() records it")
    return tree_plots.draw_entropy_curve(resolve_axes(ax, (6, 4)), tree.entropy_by_height)
