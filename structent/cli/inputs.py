"""Read the files that the command's options name."""

import errno
import io
import sys
from argparse import Namespace
from collections.abc import Hashable
from typing import Any, NamedTuple

import numpy as np

import structent as se
from structent.core.errors import Argument, ArgumentError
from structent.core.executor import Executor
from structent.core.validation import resolve_thread_count
from structent.graph.edge_list import VertexNames
from structent.io.registry import ReadOptions, read_edges, read_table
from structent.io.tree_json import is_saved_tree
from structent.tree.label_table import VERTEX_HEADER, LabelTable, read_label_table
from structent.tree.names import CellIndex
from structent.tree.storage import parse_tree
from structent.tree.vertex_table import VertexTable, coerce_vertex_table

STANDARD_STREAM = "-"

type InputFile = io.BufferedReader[Any]


class GraphSummary(NamedTuple):
    """What was used of a graph file. The field names are keys of the JSON output."""

    vertices: int
    edges: int  # parallel edges count separately, and edges of weight 0 do not count
    directed: bool
    weight: Hashable | None  # the header or index of the weight column


def open_input(path: str) -> InputFile:
    """Open `path` for reading bytes, or standard input if it is "-"."""
    if path != STANDARD_STREAM:
        return open(path, "rb")
    if sys.stdin is None:
        raise OSError(errno.EBADF, "standard input is closed")
    return sys.stdin.buffer  # type: ignore[return-value]


def has_saved_tree(file: InputFile) -> bool:
    """Return whether `file` holds a saved tree, without consuming it."""
    return is_saved_tree(file.peek(64))


def read_flow(file: InputFile, options: Namespace) -> tuple[se.Flow, GraphSummary]:
    """Read the graph in `file`, and solve its random walk."""
    read_options = ReadOptions(**{name: getattr(options, name) for name in ReadOptions._fields})
    # `read_graph` would build the matrix a second time, to check the direction.
    with file, Executor(resolve_thread_count(options.threads)) as executor:
        edges = read_edges(file, read_options, executor)
    flow = se.flow(edges, options.directed, adjust=options.adjust, threads=options.threads)
    is_directed = False not in (edges.directed, options.directed)
    edge_count = int(np.count_nonzero(edges.weight))
    return flow, GraphSummary(len(edges.vertices), edge_count, is_directed, edges.weighted_by)


def read_saved_tree(file: InputFile) -> se.EncodingTree:
    """Read the saved tree in `file`."""
    with file:
        return se.EncodingTree(parse_tree(file.read(), file.name))


def read_hierarchy(path: str | None, encoding: str | None) -> se.EncodingTree | LabelTable | None:
    """Read the saved tree or the table of labels at `path`, unless that is None."""
    if path is None:
        return None
    with open_input(path) as file:
        return read_saved_tree(file) if has_saved_tree(file) else read_label_table(file, encoding)


def read_vertex_table(options: Namespace, vertices: VertexNames) -> VertexTable | None:
    """Read the table of `vertices` that `--nodes` names, if it is given."""
    if options.nodes is None:
        if options.name_column is not None:
            raise ArgumentError(t"{Argument('name_column')} needs {Argument('nodes')}")
        return None
    with open_input(options.nodes) as file:
        return coerce_vertex_table(file, vertices, options.name_column, options.encoding)


def read_fixed_labels(options: Namespace, vertices: VertexNames) -> dict[Hashable, Hashable] | None:
    """Read the labels that `--fixed` names, if it is given. An empty label leaves a vertex free."""
    if options.fixed is None:
        return None
    with open_input(options.fixed) as file:
        columns = read_table(file, options.encoding)
    index, headers = CellIndex(vertices), list(columns)
    if len(headers) != 2 or (headers[0] != VERTEX_HEADER and index.find_indices(headers[:1]) >= 0):
        raise ValueError(
            f"{options.fixed} must have two columns and a header row such as "
            f"'{VERTEX_HEADER},label', but its first row is {headers}"
        )
    names, cells = columns.values()
    labels: dict[Hashable, Hashable] = {}
    for name, vertex, label in zip(names, index.find_indices(names).tolist(), cells, strict=True):
        if label is None:
            continue
        if vertex < 0:
            raise ValueError(f"{options.fixed}: {name!r} is not a vertex of the graph")
        if labels.setdefault(vertices[vertex], label) != label:
            raise ValueError(f"{options.fixed}: vertex {name!r} has two labels")
    return labels
