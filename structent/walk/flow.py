"""The steady state of a graph's random walk, from which every entropy is computed."""

from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from structent.core.arrays import (
    FloatArray,
    IntArray,
    SparseRows,
    list_entries,
    view_readonly,
    view_rows,
)
from structent.core.errors import ConvergenceError
from structent.core.executor import Executor
from structent.core.information import compute_shannon_entropy
from structent.core.sparse import transpose_rows
from structent.graph.adjacency import Adjacency, view_as_csr
from structent.graph.edge_list import VertexNames
from structent.walk.adjust import ADJUSTMENTS, analyze_digraph
from structent.walk.isolated import drop_isolated_vertices, expand_rows, expand_vector
from structent.walk.pairs import copy_symmetric_rows, normalize_weights, scale_rows, sum_directions
from structent.walk.stationary import solve_steady_state

# The largest accepted L1 distance between π and one step of the walk applied to π.
MAX_RESIDUAL = 1e-9


class _DirectedEdges(NamedTuple):
    """What the pair flows omit about a directed walk, over the vertices `kept` (None for all)."""

    kept: IntArray | None
    arrivals: SparseRows  # the transposed adjacency matrix, with any edges that were added
    added_weight: float  # the weight of added edges, which is below every other; or 0
    flow_per_weight: FloatArray
    reentry: FloatArray


@dataclass(frozen=True, eq=False, repr=False)
class Flow:
    """A graph's random walk in its steady state. Pass it wherever a graph is expected.

    Attributes:
        vertices: The vertex names, in the order of every array here.
        symmetric: Whether the graph is undirected, or each edge has an equal reverse edge.
        weight: The `weight` argument that the graph was read with.
        adjust: The adjustment that defined the walk.
    """

    vertices: VertexNames
    symmetric: bool
    weight: Hashable | None
    adjust: str
    _stationary: FloatArray
    loop_flow: FloatArray  # the flow on each vertex's self-loop
    pair_flow: SparseRows  # the flow between distinct vertices, summed over both directions
    entry_count: int  # the number of entries in `pair_flow`
    _directed: _DirectedEdges | None  # None if the flows are proportional to symmetric weights

    @property
    def stationary(self) -> FloatArray:
        """π: the fraction of its steps that the walk spends at each vertex."""
        return view_readonly(self._stationary)

    @property
    def reentry(self) -> FloatArray:
        """The flow that reaches each vertex by a jump of the adjustment, not by an edge."""
        n, edges = len(self.vertices), self._directed
        return view_readonly(expand_vector(edges.reentry, edges.kept, n) if edges else np.zeros(n))

    @property
    def entropy(self) -> float:
        """The one-dimensional structural entropy, in bits."""
        return compute_shannon_entropy(self._stationary[self._stationary > 0.0])

    def to_scipy(self) -> Any:
        """Return the flow on each edge as a new CSR matrix, with the source as row."""
        n, edges = len(self.vertices), self._directed
        if edges is None:
            row, column, value = list_entries(self.pair_flow)
            half = sparse.coo_array((value / 2, (row, column)), (n, n))
            return (half + sparse.diags_array(self.loop_flow)).tocsr()
        arrivals = edges.arrivals
        flows = arrivals._replace(value=arrivals.value * edges.flow_per_weight[arrivals.column])
        matrix = view_as_csr(expand_rows(flows, edges.kept, n)).T.tocsr()
        matrix.eliminate_zeros()
        return matrix

    def recover_adjacency(self, executor: Executor) -> Adjacency:
        """Return the graph that this flow was computed from, with its weights times a constant."""
        if (edges := self._directed) is None:
            rows = view_rows(self.to_scipy())
        else:
            rows = transpose_rows(edges.arrivals, executor)
            if edges.added_weight:
                matrix = view_as_csr(rows)
                rows = view_rows(matrix.multiply(matrix > edges.added_weight))
            rows = expand_rows(rows, edges.kept, len(self.vertices))
        return Adjacency(self.vertices, rows, self.symmetric, float(rows.value.max(initial=0.0)))

    def __repr__(self) -> str:
        size = len(self.vertices)
        return f"<Flow: {size:,} vertices, adjust={self.adjust!r}, {self.entropy:.4f} bits>"


# The fields of a Flow from `_stationary` on.
type _Solution = tuple[FloatArray, FloatArray, SparseRows, int, _DirectedEdges | None]


def solve_flow(
    graph: Adjacency,
    weight: Hashable | None,
    adjust: str,
    executor: Executor,
    initial: FloatArray | None = None,
) -> Flow:
    """Find the steady state of the walk on `graph` under the adjustment named `adjust`.

    `weight` is only recorded. `initial` is an estimate of π to start from, of shape (vertices,),
    with 0 or NaN where it is unknown; it changes the result only within the solver's tolerance.
    """
    executor.check_cancelled("solving the flow")
    if not graph.max_weight or (graph.symmetric and adjust == "balance"):
        solution = _solve_symmetric(graph, executor)
    else:
        solution = _solve_directed(graph, adjust, initial, executor)
    return Flow(graph.vertices, graph.symmetric, weight, adjust, *solution)


def _solve_symmetric(graph: Adjacency, executor: Executor) -> _Solution:
    """Normalise the weights of a symmetric `graph`, which are proportional to its flows."""
    rows, entry_count, degree, _, loop = copy_symmetric_rows(graph, executor)
    if total := degree.sum():
        scale_rows(rows, 2 / total, executor)
        degree /= total
        loop /= total
    return degree, loop, rows, entry_count, None


def _solve_directed(
    graph: Adjacency, adjust: str, initial: FloatArray | None, executor: Executor
) -> _Solution:
    rows, kept = drop_isolated_vertices(normalize_weights(graph.rows, graph.max_weight, executor))
    if initial is not None and kept is not None:
        initial = initial[kept]
    walk = ADJUSTMENTS[adjust](analyze_digraph(rows, executor), executor)
    stationary, flow_per_weight, reentry = solve_steady_state(walk, initial, executor)
    pairs = sum_directions(walk.graph.rows, walk.graph.arrivals, flow_per_weight, executor)
    residual = np.abs(pairs.in_degree + reentry - stationary).sum() + abs(stationary.sum() - 1)
    if not residual < MAX_RESIDUAL:
        raise ConvergenceError(f"the stationary distribution has a residual of {residual:.1e}")
    n = len(graph.vertices)
    return (
        expand_vector(stationary, kept, n),
        expand_vector(pairs.loop_weight, kept, n),
        expand_rows(pairs.rows, kept, n),
        pairs.entry_count,
        _DirectedEdges(kept, walk.graph.arrivals, walk.added_weight, flow_per_weight, reentry),
    )
