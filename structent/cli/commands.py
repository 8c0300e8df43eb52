"""The subcommands."""

import json
from argparse import Namespace
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

import structent as se
from structent.cli import inputs, outputs
from structent.cli.demo import build_import_graph
from structent.cli.inputs import GraphSummary, open_input
from structent.cli.summary import format_json, format_text
from structent.cli.track import run_track
from structent.tree.annotation import annotate_tree
from structent.tree.names import match_vertices
from structent.tree.vertex_table import VertexTable

# The options that are passed on as they are, to the search function of each command.
_SHARED_OPTIONS = ("K", "n_communities", "max_size", "seed", "threads")
_OPTIMIZE_OPTIONS = ("method", "effort", "ordered", "max_length")


def run_search(options: Namespace) -> None:
    """Run `detect` or `optimize`: find a tree, and report it."""
    outputs.check_report_options(options)
    flow, graph_summary = inputs.read_flow(open_input(options.file), options)
    _report_tree(_search_tree(flow, options), options, graph_summary)


def run_entropy(options: Namespace) -> None:
    """Print the entropy of a graph, alone or under `--tree`."""
    outputs.check_output_paths(options, [])
    tree = inputs.read_hierarchy(options.tree, options.encoding)
    flow, graph_summary = inputs.read_flow(open_input(options.file), options)
    bits = se.entropy(flow, tree, threads=options.threads)
    result = graph_summary._asdict() | {"entropy": bits}
    outputs.print_text(json.dumps(result) if options.json else f"{bits:.6f} bits")


def run_show(options: Namespace) -> None:
    """Report a saved tree."""
    outputs.check_report_options(options)
    if options.table == "membership" and options.graph is None:
        raise ValueError("--table membership needs the tree's graph: pass --graph")
    _report_tree(_load_tree(open_input(options.file), options), options, None)


def run_plot(options: Namespace) -> None:
    """Draw a saved tree, or the optimized tree of a graph."""
    suffix = Path(options.out).suffix.lower()
    if suffix not in outputs.IMAGE_SUFFIXES and (suffix != ".html" or options.kind != "icicle"):
        raise ValueError(f"{options.out}: name a .png, .svg or .pdf file, or .html for an icicle")
    outputs.check_output_paths(options, [options.out])
    file = open_input(options.file)
    if inputs.has_saved_tree(file):
        tree = _load_tree(file, options)
    else:
        tree = _search_tree(inputs.read_flow(file, options)[0], options)
    if suffix == ".html":
        outputs.write_tree(tree, options.out, options)
    else:
        se.plot.save_figure(_draw_tree(tree, options.kind, options.depth).figure, options.out)


def run_demo(options: Namespace) -> None:
    """Find the hierarchy of the standard library's imports, and report it."""
    outputs.check_report_options(options)
    edges, options.file = build_import_graph(), "Imports in Python's standard library"
    tree = se.optimize(edges, K=3, directed=True)
    _report_tree(tree, options, GraphSummary(len(tree.vertices), len(edges), True, None))


COMMANDS: dict[str, Callable[[Namespace], None]] = {
    "detect": run_search,
    "optimize": run_search,
    "track": run_track,
    "entropy": run_entropy,
    "show": run_show,
    "plot": run_plot,
    "demo": run_demo,
}


def _search_tree(flow: se.Flow, options: Namespace) -> se.EncodingTree:
    """Run the search that `options` describe. All input files are read before it starts."""
    vertex_table = inputs.read_vertex_table(options, flow.vertices)
    arguments = {name: getattr(options, name) for name in _SHARED_OPTIONS}
    arguments["init"] = inputs.read_hierarchy(options.init, options.encoding)
    arguments["fixed"] = inputs.read_fixed_labels(options, flow.vertices)
    if options.command == "detect":
        return _attach_table(se.detect_communities(flow, **arguments), vertex_table)
    arguments |= {name: getattr(options, name) for name in _OPTIMIZE_OPTIONS}
    return _attach_table(se.optimize(flow, **arguments), vertex_table)


def _load_tree(file: inputs.InputFile, options: Namespace) -> se.EncodingTree:
    """Read the saved tree in `file`, with the table of `--nodes` and the flow of `--graph`."""
    tree = inputs.read_saved_tree(file)
    if options.graph is not None:
        flow = inputs.read_flow(open_input(options.graph), options)[0]
        match_vertices(tree.vertices, flow.vertices)
        tree = se.EncodingTree(replace(tree.data, flow=flow))
    return _attach_table(tree, inputs.read_vertex_table(options, tree.vertices))


def _attach_table(tree: se.EncodingTree, vertex_table: VertexTable | None) -> se.EncodingTree:
    return se.EncodingTree(annotate_tree(tree.data, None, vertex_table))


def _draw_tree(tree: se.EncodingTree, kind: str, depth: int | None) -> Any:
    """Draw the plot that `--kind` names, and return its axes."""
    if kind == "icicle":
        return se.plot.icicle(tree, depth)
    if kind == "heights":
        return se.plot.entropy_by_height(tree)
    if tree.data.flow is None:
        raise ValueError(f"--kind {kind} needs the tree's graph: pass --graph")
    if kind == "matrix":
        return se.plot.adjacency(tree.data.flow, tree)
    return se.plot.community_flow(tree.data.flow, tree, 1 if depth is None else depth)


def _report_tree(
    tree: se.EncodingTree, options: Namespace, graph_summary: GraphSummary | None
) -> None:
    """Write the `--out` files, then print the JSON or the summary if standard output is free."""
    for path in options.out:
        outputs.write_tree(tree, path, options)
    if options.json:
        outputs.print_text(format_json(tree, graph_summary))
    elif outputs.should_print_summary(options.out):
        outputs.print_text(format_text(tree, graph_summary, options))
