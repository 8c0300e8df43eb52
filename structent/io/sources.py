"""From any graph argument, a path included, to its flow."""

import os
from collections.abc import Hashable
from typing import Any

import numpy as np

from structent.core import validation
from structent.core.arrays import FloatArray, IntArray, list_entries
from structent.core.errors import Argument, ArgumentError
from structent.core.executor import Executor
from structent.graph.adjacency import Adjacency, build_adjacency
from structent.graph.columns import DEFAULT_WEIGHT
from structent.graph.convert import convert_graph
from structent.graph.edge_list import EdgeList, VertexNames
from structent.graph.index import VertexIndex
from structent.io.registry import read_path
from structent.walk.adjust import ADJUSTMENTS
from structent.walk.flow import Flow, solve_flow


def coerce_flow(
    G: Any,
    directed: object,
    weight: Hashable | None,
    adjust: str,
    executor: Executor,
    sorts_integer_names: bool = False,
    estimate: tuple[VertexNames, FloatArray] | None = None,
) -> Flow:
    """Check the arguments of `structent.flow`, and solve the walk on `G`.

    With `sorts_integer_names`, vertices whose names are all integers are ordered by value.
    `estimate` has the vertices and the stationary distribution of a similar graph, to start from.
    """
    direction = validation.check_optional_bool("directed", directed)
    validation.check_choice("adjust", adjust, ADJUSTMENTS)
    if isinstance(G, Flow):
        _check_flow_arguments(G, direction, weight, adjust)
        if not sorts_integer_names or _find_numeric_order(G.vertices) is None:
            return G
        graph, weight, adjust = G.recover_adjacency(executor), G.weight, G.adjust
    elif isinstance(G, str | os.PathLike):
        edges = read_path(G, weight, executor)
        attribute = None if weight is None else DEFAULT_WEIGHT  # the reader has chosen the column
        graph = convert_graph(edges, direction, attribute, executor)
    else:
        graph = convert_graph(G, direction, weight, executor)
    if sorts_integer_names and (order := _find_numeric_order(graph.vertices)) is not None:
        graph = _reorder_vertices(graph, order, executor)
    initial = None
    if estimate is not None and not graph.symmetric:
        vertices, initial = estimate
        if vertices != graph.vertices:
            initial = np.append(initial, 0.0)[VertexIndex(vertices).find_indices(graph.vertices)]
    return executor.run_interruptible(
        len(graph.rows.value), lambda: solve_flow(graph, weight, adjust, executor, initial)
    )


def _check_flow_arguments(
    flow: Flow, directed: bool | None, weight: Hashable | None, adjust: str
) -> None:
    """Refuse arguments that contradict `flow`. A default value never does."""
    for argument, conflicts in (
        (Argument("directed", directed), directed is False and not flow.symmetric),
        (Argument("weight", weight), weight not in (DEFAULT_WEIGHT, flow.weight)),
        (Argument("adjust", adjust), adjust not in ("balance", flow.adjust)),
    ):
        if conflicts:
            raise ArgumentError(t"{argument} cannot change a Flow: pass it to flow() instead")


def _find_numeric_order(vertices: VertexNames) -> IntArray | None:
    """Return the permutation that sorts integer names; None if they are sorted or not integers."""
    if isinstance(vertices, range) or not all(
        str(name).removeprefix("-").isdecimal() for name in vertices
    ):
        return None
    values = [int(str(name)) for name in vertices]
    order = sorted(range(len(values)), key=values.__getitem__)
    return None if order == sorted(order) else np.array(order)


def _reorder_vertices(graph: Adjacency, order: IntArray, executor: Executor) -> Adjacency:
    source, target, weight = list_entries(graph.rows)
    new_index, vertices = np.argsort(order), tuple(graph.vertices[v] for v in order.tolist())
    ends = new_index[source].astype(np.int32), new_index[target].astype(np.int32)
    return build_adjacency(EdgeList(vertices, *ends, weight, True), None, executor)
