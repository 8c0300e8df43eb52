"""The entropy increase of each vertex's cheapest move."""

from math import log

import numpy as np

from structent.core.arrays import FloatArray, SparseRows
from structent.core.executor import Executor
from structent.core.jit import kernel
from structent.search.layers import build_layers
from structent.search.multilevel.forest import Forest, MoveScratch, allocate_scratch, build_forest
from structent.search.multilevel.moves import propose_move
from structent.search.objectives import ENTROPY, Entropy
from structent.search.options import MAX_HEIGHT
from structent.search.units import make_vertex_units
from structent.tree.topology import Topology
from structent.walk.flow import Flow


def compute_move_margins(flow: Flow, topology: Topology, executor: Executor) -> FloatArray:
    """Return the entropy increase of each vertex's cheapest move, in bits per visit.

    A vertex that has no possible move gets 0.
    """
    if topology.height > MAX_HEIGHT:
        raise ValueError(f"the tree has height {topology.height}, and the limit is {MAX_HEIGHT}")
    units = make_vertex_units(flow)
    margins = np.zeros(len(units.volume))
    if not units.entry_count:
        return margins
    layers = build_layers(units, topology, max(topology.height, 2), executor)
    forest = build_forest(units, layers, ENTROPY)

    def compute_range(_: int, start: int, stop: int) -> None:
        scratch = allocate_scratch(units, forest)
        _write_margins(start, stop, units.rows, units.volume, forest, scratch, ENTROPY, margins)

    executor.map_ranges(len(margins), units.entry_count, compute_range)
    return np.where(margins < 1e200, margins / log(2), 0.0)


@kernel
def _write_margins(
    start: int,
    stop: int,
    rows: SparseRows,
    volume: FloatArray,
    forest: Forest,
    scratch: MoveScratch,
    objective: Entropy,
    margins: FloatArray,
) -> None:
    for u in range(start, stop):
        _, gain = propose_move(u, rows, volume[u], 0.0, 1e290, forest, scratch, objective)
        margins[u] = -gain / volume[u]
