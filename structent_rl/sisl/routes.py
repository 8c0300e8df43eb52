"""Shortest routes through a graph of counted transitions."""

from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import dijkstra

from structent.core.arrays import FloatArray, IntArray


class Routes(NamedTuple):
    """The shortest route from each vertex to one target."""

    costs: FloatArray  # infinite where there is no route
    next_vertices: IntArray  # the target itself where there is no route


class RoutePlanner:
    """Finds and caches shortest routes.

    An edge costs its length divided by its share of the transitions that leave its source, so an
    edge that rarely succeeds is avoided.

    Args:
        points: (vertices, features): the position of each vertex.
        counts: A sparse (vertices, vertices) matrix of transition counts, with sources as rows.
    """

    def __init__(self, points: FloatArray, counts: Any) -> None:
        edges = counts.tocoo()
        lengths = np.linalg.norm(points[edges.row] - points[edges.col], axis=1)
        departure_counts = np.bincount(edges.row, edges.data * (edges.row != edges.col))
        costs = lengths * departure_counts[edges.row] / edges.data
        self._reversed_graph = sparse.csr_array((costs, (edges.col, edges.row)), edges.shape)
        self._cache: dict[int, Routes] = {}

    def find_routes(self, target: int) -> Routes:
        """Return the shortest route from each vertex to `target`."""
        if target not in self._cache:
            costs, hops = dijkstra(self._reversed_graph, indices=target, return_predecessors=True)
            self._cache[target] = Routes(costs, np.where(hops < 0, target, hops))
        return self._cache[target]
