"""Dispatch on the type of a graph object. No library is imported in order to test for its types."""

import sys
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from itertools import chain, count
from typing import Any

import numpy as np
from scipy import sparse

from structent.core.errors import Argument, ArgumentError
from structent.core.executor import Executor
from structent.graph.adjacency import Adjacency, build_adjacency, convert_matrix
from structent.graph.columns import ColumnSelection
from structent.graph.edge_list import EdgeList, build_edge_list
from structent.graph.index import find_duplicate
from structent.graph.tensors import convert_pyg_data, convert_tensor
from structent.graph.tuples import convert_tuples, is_weighted_pair
from structent.graph.weights import (
    check_weight_exists,
    choose_attribute_weights,
    choose_weight_name,
    sample_values,
)


def convert_graph(
    G: Any, directed: bool | None, weight: Hashable | None, executor: Executor
) -> Adjacency:
    """Validate and convert any graph object `G`, without modifying it.

    `directed` and `weight` are the arguments of `structent.flow`.
    """
    if is_instance_of(G, "torch", "Tensor"):
        G = convert_tensor(G)
    if sparse.issparse(G) or isinstance(G, np.ndarray):
        check_weight_exists(weight, [])
        matrix = G if sparse.issparse(G) else np.asarray(np.ma.filled(G, 0))
        return executor.run_interruptible(
            matrix.size, lambda: convert_matrix(matrix, directed, weight is not None, executor)
        )
    edges = convert_to_edge_list(G, weight)
    return executor.run_interruptible(
        len(edges.source), lambda: build_adjacency(edges, directed, executor)
    )


def convert_to_edge_list(G: Any, weight: Hashable | None) -> EdgeList:
    """Convert any graph object `G` other than an array or a sparse matrix."""
    if isinstance(G, EdgeList):
        check_weight_exists(weight, [] if G.weighted_by is None else [G.weighted_by])
        weights, name = (None, None) if weight is None else (G.weight, G.weighted_by)
        endpoints = np.asarray(G.source), np.asarray(G.target)
        return build_edge_list(G.vertices, *endpoints, weights, G.directed, name)
    if is_instance_of(G, "networkx", "Graph"):
        return _convert_networkx(G, weight)
    if is_instance_of(G, "igraph", "Graph"):
        return _convert_igraph(G, weight)
    if is_instance_of(G, "torch_geometric.data", "Data"):
        return convert_pyg_data(G, weight)
    if is_instance_of(G, "torch_geometric.data", "HeteroData"):
        raise TypeError("a HeteroData has several vertex types: pass G.to_homogeneous()")
    if is_table(G):
        from structent.graph.tables import convert_table  # imports Arrow, which takes 0.1 s

        with refer_to_read_graph():
            return convert_table(G, ColumnSelection(weight))
    if is_instance_of(G, "networkx.classes.reportviews", "OutEdgeView"):
        return convert_tuples(G(), weight)  # calling a multigraph's view drops its keys
    if is_instance_of(G, "networkx.classes.reportviews", "OutMultiEdgeDataView") and G.keys:
        return convert_tuples((edge[:2] + edge[3:] for edge in G), weight)
    has_items = isinstance(G, Mapping) or is_instance_of(G, "pandas", "Series")
    if has_items and len(G) and all(map(is_weighted_pair, G.items())):
        return convert_tuples(G.items(), weight)
    if isinstance(G, Iterable) and not isinstance(G, Mapping | bytes):
        return convert_tuples(G, weight)
    raise TypeError(
        "G must be a NetworkX or igraph graph, a square matrix, a PyTorch Geometric Data, a pandas "
        f"or Arrow table, a list of edges or a path, not {type(G).__name__}"
    )


@contextmanager
def refer_to_read_graph() -> Iterator[None]:
    """Extend an `ArgumentError` that advises an argument which only `read_graph` has."""
    try:
        yield
    except ArgumentError as error:
        names = {part.name for part in error.parts if isinstance(part, Argument)}
        if names <= {"directed", "weight"}:
            raise
        raise ArgumentError(
            *error.parts, ". Pass these arguments to read_graph, and its result as the graph"
        ) from None


def is_instance_of(value: object, module: str, class_name: str) -> bool:
    """Return whether `value` is an instance of `module.class_name`, without importing `module`."""
    return module in sys.modules and isinstance(value, getattr(sys.modules[module], class_name))


def is_table(value: object) -> bool:
    """Return whether `value` is a pandas DataFrame or exports an Arrow table, as Polars does."""
    value_type = type(value)
    return hasattr(value_type, "__arrow_c_stream__") and (
        hasattr(value_type, "columns") or hasattr(value_type, "schema")
    )


def _convert_networkx(G: Any, weight: Hashable | None) -> EdgeList:
    """Read `G.adjacency()`, which lists an undirected edge in both directions and a loop once."""
    vertices = tuple(G)
    index_of = dict(zip(vertices, count()))
    adjacency = dict(G.adjacency())
    rows = [adjacency[vertex] for vertex in vertices]
    source = np.repeat(np.arange(len(rows)), np.fromiter(map(len, rows), np.int64, len(rows)))
    target = np.fromiter(
        map(index_of.__getitem__, chain.from_iterable(rows)), np.int64, len(source)
    )
    attributes: Iterable[Any] = chain.from_iterable(row.values() for row in rows)
    if G.is_multigraph():
        parallel_edges = list(attributes)
        multiplicities = np.fromiter(map(len, parallel_edges), np.int64, len(parallel_edges))
        source, target = source.repeat(multiplicities), target.repeat(multiplicities)
        attributes = chain.from_iterable(by_key.values() for by_key in parallel_edges)
    name, weights = choose_attribute_weights(
        [] if weight is None else list(attributes), weight, is_graph_object=True
    )
    return build_edge_list(vertices, source, target, weights, True, name)


def get_igraph_names(G: Any) -> Sequence[Hashable]:
    """Return the vertex names of an igraph graph `G`.

    They are the attribute `name` if it is unique, else `_nx_name`, which `Graph.from_networkx`
    sets, else the indices.
    """
    duplicate = None
    for attribute in ("name", "_nx_name"):
        if attribute in G.vertex_attributes():
            names = tuple(G.vs[attribute])
            if len(set(names)) == len(names):
                return names
            duplicate = [find_duplicate(names)]
    if duplicate:
        raise ValueError(f"two vertices are named {duplicate[0]!r}")
    return range(G.vcount())


def _convert_igraph(G: Any, weight: Hashable | None) -> EdgeList:
    endpoints = np.fromiter(chain.from_iterable(G.get_edgelist()), np.int64, 2 * G.ecount())
    name = choose_weight_name(
        G.edge_attributes(),
        weight,
        lambda key: sample_values([value for value in G.es[key] if value is not None]),
        is_graph_object=True,
    )
    weights = None if name is None else G.es[name]
    if weights is not None and None in weights:  # igraph's value for an unset attribute
        weights = [1 if value is None else value for value in weights]
    source, target = endpoints[0::2], endpoints[1::2]
    return build_edge_list(get_igraph_names(G), source, target, weights, G.is_directed(), name)
