"""Units, layers and recomputed entropies for the search's tests."""

import numpy as np

import structent as se
from structent.core.arrays import list_entries
from structent.core.executor import Executor
from structent.search.layers import build_layers, build_topology
from structent.search.multilevel.forest import allocate_scratch, build_forest, read_layers
from structent.search.multilevel.moves import visit_units
from structent.search.objectives import ENTROPY
from structent.search.units import make_vertex_units
from structent.tree.topology import Topology


def make_units(W):
    return make_vertex_units(se.flow(W))


def make_layers(W, parent, K):
    return build_layers(make_units(W), Topology(np.array(parent), len(W)), K, Executor())


def compute_entropy(W, layers):
    return se.entropy(W, build_topology(layers).parent)


def compute_saved_bits(W, layers):
    return se.entropy(W, range(W.shape[0])) - compute_entropy(W, layers)


def densify_rows(rows):
    matrix = np.zeros((len(rows.start),) * 2)
    row, column, value = list_entries(rows)
    np.add.at(matrix, (row, column), value)
    return matrix


def move_unit(units, layers, unit, target=None, temperature=0.0, objective=ENTROPY):
    """Visit one unit, or force `target` on it. Return the gain in nats and the new layers."""
    forest = build_forest(units, layers, objective)
    queue, targets = np.array([unit], np.uint32), np.array([target or 0], np.uint32)
    graph, scratch = (
        (units.rows, units.volume, units.internal_flow),
        allocate_scratch(units, forest),
    )
    gain = visit_units(
        queue,
        targets,
        *graph,
        forest,
        scratch,
        objective,
        target is None,
        True,
        0.0,
        temperature,
        1,
    )
    return gain, read_layers(forest, layers[-1])
