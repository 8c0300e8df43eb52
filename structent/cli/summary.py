"""The command's summary of a tree, as text and as JSON."""

import json
from argparse import Namespace

import structent as se
from structent.cli.inputs import STANDARD_STREAM, GraphSummary
from structent.io.writers.text import format_name, format_vertex_count


def format_json(tree: se.EncodingTree, graph_summary: GraphSummary | None) -> str:
    """Return the figures and the partitions of `tree` as one JSON object."""
    depths = tree.data.topology.community_depths
    result = {
        "vertices": len(tree.vertices),
        "height": tree.height,
        "communities": tree.community_counts(),
        "entropy": tree.entropy,
        "one_dimensional_entropy": tree.one_dimensional_entropy,
        "entropy_by_height": tree.entropy_by_height,
        "description_length_saved": tree.description_length_saved,
        "names": [name if type(name) in (str, int) else str(name) for name in tree.vertices],
        "labels": [tree.labels(depth).tolist() for depth in depths],
        "community_ids": [tree.get_community_ids(depth).tolist() for depth in depths],
    }
    return json.dumps(result | (graph_summary._asdict() if graph_summary else {}))


def format_text(
    tree: se.EncodingTree, graph_summary: GraphSummary | None, options: Namespace
) -> str:
    """Return the figures of `tree`, and its outline to the size that `options` give."""
    counts = " > ".join(f"{count:,}" for count in tree.community_counts()) or "none"
    rows = {
        "Graph": _describe_graph(len(tree.vertices), graph_summary),
        "Height": f"{tree.height}, with communities per level: {counts}",
        "Entropy": f"{tree.entropy:.4f} bits a step, "
        f"against {tree.one_dimensional_entropy:.4f} without a tree",
    }
    if (saved_bits := tree.description_length_saved) is not None:
        rows["Evidence"] = f"{saved_bits:,.1f} bits of description length saved over one community"
    elif curve := tree.entropy_by_height:
        rows["By height"] = ", ".join(f"K={height} {bits:.3f}" for height, bits in curve.items())
    lines = [] if options.file == STANDARD_STREAM else [format_name(options.file, 200)]
    lines += [f"{heading:<10} {text}" for heading, text in rows.items()]
    outline_heading = "Share of the walk, [community id], size and most visited vertices:"
    return "\n".join([*lines, "", outline_heading, tree.outline(options.depth, options.most)])


def _describe_graph(vertex_count: int, summary: GraphSummary | None) -> str:
    if summary is None:
        return format_vertex_count(vertex_count)
    direction = "directed" if summary.directed else "undirected"
    edges = f"{summary.edges:,} {direction} {'edge' if summary.edges == 1 else 'edges'}"
    column = f"column {summary.weight}" if isinstance(summary.weight, int) else repr(summary.weight)
    weights = "unweighted" if summary.weight is None else f"weighted by {column}"
    return f"{format_vertex_count(vertex_count)}, {edges}, {weights}"
