"""The command's argument parser. An option has the name of the Python argument that it sets."""

from argparse import ArgumentParser, BooleanOptionalAction
from collections.abc import Callable
from typing import get_args

import structent
from structent.cli.outputs import TABLES
from structent.io.registry import FORMATS
from structent.search.options import EFFORTS, METHODS
from structent.tracking import Objective
from structent.walk.adjust import ADJUSTMENTS

PLOT_KINDS = ("icicle", "matrix", "flow", "heights")

_GRAPH_HELP = "an edge list, an adjacency matrix or another graph file; - for standard input"
_SEED_HELP = "the same seed gives the same tree (default: 0)"
_HEIGHT_HELP = (
    "the maximum height of the tree, not a number of communities: "
    "2, the default, gives one level of communities, and 3 gives two"
)


def build_parser() -> ArgumentParser:
    """Return the parser of all subcommands."""
    parser = ArgumentParser(
        prog="structent",
        description="Find the communities and the hierarchy of a graph by structural entropy.",
    )
    parser.add_argument("--version", action="version", version=f"structent {structent.__version__}")
    subparsers = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")

    def add_command(
        name: str, summary: str, file_help: str | None, *groups: Callable[[ArgumentParser], None]
    ) -> None:
        command = subparsers.add_parser(name, help=summary, description=summary, allow_abbrev=False)
        if file_help:
            command.add_argument("file", metavar="FILE", help=file_help)
        for add_group in groups:  # with `parents=`, exclusive options would lose their heading
            add_group(command)

    input_groups = _add_graph_options, _add_vertex_options
    add_command(
        "detect",
        "find the communities that the data supports",
        _GRAPH_HELP,
        _add_detect_options,
        *input_groups,
        _add_output_options,
    )
    add_command(
        "optimize",
        "find the hierarchy of lowest structural entropy",
        _GRAPH_HELP,
        _add_optimize_options,
        *input_groups,
        _add_output_options,
    )
    add_command(
        "track",
        "follow communities over snapshots of a changing graph",
        None,
        _add_track_options,
        _add_graph_options,
    )
    add_command(
        "entropy",
        "compute the entropy of a graph, alone or under a tree",
        _GRAPH_HELP,
        _add_entropy_options,
        _add_graph_options,
    )
    add_command(
        "show",
        "describe or convert a saved tree",
        "a saved tree; - for standard input",
        _add_output_options,
        _add_saved_tree_options,
        *input_groups,
    )
    add_command(
        "plot",
        "draw a tree",
        "a saved tree, or a graph file to optimize first; - for standard input",
        _add_plot_options,
        _add_saved_tree_options,
        _add_optimize_options,
        *input_groups,
    )
    add_command(
        "demo", "find the hierarchy of Python's standard library", None, _add_output_options
    )
    return parser


def parse_column(text: str) -> str | int:
    """Return `text` as a column index if it is a number, and otherwise as a header."""
    return int(text) if text.isdecimal() else text


def parse_height(text: str) -> str | int:
    """Return `text` as an integer, unless it is "auto"."""
    return text if text == "auto" else int(text)


def _add_graph_options(parser: ArgumentParser) -> None:
    group = parser.add_argument_group("reading the graph")
    add = group.add_mutually_exclusive_group().add_argument
    add("--directed", action="store_const", const=True, help="edges go from source to target")
    add(
        "--undirected",
        action="store_const",
        const=False,
        dest="directed",
        help="edges go both ways",
    )
    add = group.add_mutually_exclusive_group().add_argument
    add("--weight", type=parse_column, metavar="COLUMN", help="a header or an index from 0")
    add("--unweighted", action="store_const", const=None, dest="weight", help="ignore any weights")
    parser.set_defaults(weight="weight")
    add = group.add_argument
    add("--source", type=parse_column, metavar="COLUMN", help="the column of source vertices")
    add("--target", type=parse_column, metavar="COLUMN", help="the column of target vertices")
    add("--bipartite", action="store_true", help="source and target are separate namespaces")
    add("--format", choices=FORMATS, metavar="NAME", help=f"one of {', '.join(FORMATS)}")
    add("--encoding", metavar="NAME", help="the encoding of text files, such as cp1252")
    add("--header", action=BooleanOptionalAction, help="whether the first row is a header")
    add("--comments", action=BooleanOptionalAction, help="whether # and %% start comment lines")
    add("--delimiter", metavar="CHARACTER", help=r"the column separator; \t for a tab")
    add("--decimal", choices=[".", ","], metavar="MARK", help="the decimal mark: . or ,")
    add("--sheet", metavar="NAME", help="the worksheet of an xlsx file")
    add(
        "--adjust",
        choices=ADJUSTMENTS,
        default="balance",
        help="the random walk of a graph that is not strongly connected (default: balance)",
    )
    add("--threads", type=int, metavar="N", help="the thread count (default: all cores)")


def _add_vertex_options(parser: ArgumentParser) -> None:
    add = parser.add_argument_group("describing the vertices").add_argument
    add("--nodes", metavar="TABLE", help="display names and attributes, one row per vertex")
    add("--name-column", metavar="HEADER", help="the column of display names (default: name)")


def _add_search_options(add: Callable[..., object]) -> None:
    """Add the options that `detect` and `optimize` share, with the group's `add` method."""
    add("--n-communities", type=int, metavar="N", help="the exact number of top communities")
    add("--max-size", type=int, metavar="N", help="the maximum size of a bottom community")
    add("--fixed", metavar="TABLE", help="vertices with known top communities: vertex, label")
    add("--init", metavar="TREE", help="a saved tree or its table, to start from and take ids from")
    add("--seed", type=int, default=0, help=_SEED_HELP)


def _add_detect_options(parser: ArgumentParser) -> None:
    add = parser.add_argument_group("searching").add_argument
    add("-K", type=parse_height, default=2, help=f"{_HEIGHT_HELP}; auto lets the data decide")
    _add_search_options(add)


def _add_optimize_options(parser: ArgumentParser) -> None:
    add = parser.add_argument_group("searching").add_argument
    add("-K", type=int, default=2, help=_HEIGHT_HELP)
    _add_search_options(add)
    add("--ordered", action="store_true", help="make each community an interval of the vertices")
    add("--max-length", type=int, metavar="N", help="the maximum length of such an interval")
    add("--method", choices=METHODS, default="multilevel", help="default: multilevel")
    add("--effort", choices=EFFORTS, default="default", help="how long multilevel searches")


def _add_track_options(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("files", nargs="+", metavar="FILE", help="the graph files, in time order")
    add("-K", type=int, default=2, help=_HEIGHT_HELP)
    add("--coupling", type=float, help="a larger value keeps more ids, at a higher entropy")
    add("--objective", choices=get_args(Objective), help="that of optimize (default) or of detect")
    add("--seed", type=int, default=0, help=_SEED_HELP)
    add("-o", "--out", action="append", default=[], help="a .csv file; - for standard output")
    add("--table", choices=["vertices", "events"], help="the rows of the table (default: vertices)")


def _add_entropy_options(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("--tree", help="a saved tree or a table of labels (default: one-dimensional entropy)")
    add("--json", action="store_true", help="print one JSON object")


def _add_saved_tree_options(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--graph", metavar="FILE", help="the saved tree's graph, for outputs that show its flows"
    )


def _add_plot_options(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("-o", "--out", required=True, help="a .png, .svg, .pdf or .html file")
    add("--kind", choices=PLOT_KINDS, default="icicle", help="default: icicle")
    add("--depth", type=int, help="the level count of an icicle, or the level of a flow plot")


def _add_output_options(parser: ArgumentParser) -> None:
    add = parser.add_argument_group("output").add_argument
    add(
        "-o",
        "--out",
        action="append",
        default=[],
        metavar="FILE",
        help="also write a table (.csv), the explorer page (.html), a plot (.png, .svg, .pdf), "
        "Newick (.nwk), intervals (.bed) or the tree (.json, .tree); - prints the table instead "
        "of the summary; may be repeated",
    )
    add("--table", choices=TABLES, help="the rows of the table (default: vertices)")
    add("--json", action="store_true", help="print one JSON object instead of the summary")
    add("--depth", type=int, default=2, help="the levels in the summary (default: 2)")
    add("--most", type=int, default=8, metavar="N", help="the children listed per community")
    add = parser.add_argument_group("BED output").add_argument
    add("--chromosome", metavar="NAME", help="the chromosome of the bins")
    add("--bin-size", type=int, metavar="BP", help="the length of a bin in base pairs")
    add("--offset", type=int, default=0, metavar="BP", help="the start of bin 0 (default: 0)")
