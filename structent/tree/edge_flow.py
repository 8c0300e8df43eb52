"""The edge flows that the explorer page shows beside a tree."""

from typing import Any

from structent.core.executor import Executor
from structent.core.validation import resolve_thread_count
from structent.graph.columns import DEFAULT_WEIGHT
from structent.io.sources import coerce_flow
from structent.tree.data import TreeData
from structent.tree.names import match_vertices


def compute_edge_flow(tree: TreeData, graph: Any) -> Any:
    """Return the flow on each edge as a CSR matrix in leaf order, with the source as row.

    The flow is that of `graph`, or if that is None the one that `tree` was measured on. Returns
    None if there is neither.
    """
    flow = tree.flow
    if graph is not None:
        with Executor(resolve_thread_count(None)) as executor:
            flow = coerce_flow(graph, None, DEFAULT_WEIGHT, "balance", executor)
    if flow is None:
        return None
    if flow.vertices == tree.vertices:
        return flow.to_scipy()
    indices = match_vertices(tree.vertices, flow.vertices)
    return flow.to_scipy()[indices][:, indices]
