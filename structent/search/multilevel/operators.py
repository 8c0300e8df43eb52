"""The operators of the multilevel search.

Each takes units and the layers over them, and returns new layers that cost no more.
"""

from collections.abc import Callable

import numpy as np

from structent.core.arrays import IndexArray
from structent.search.layers import (
    Layer,
    Layers,
    contract_subtrees,
    make_singleton_layer,
    remove_layer,
)
from structent.search.multilevel.crossover import select_cheaper_subtrees
from structent.search.multilevel.local_search import LocalSearch
from structent.search.multilevel.subproblems import SUBPROBLEM_ENTRIES, solve_subproblems
from structent.search.units import UnitGraph, contract_units, restrict_to_groups

type Operator = Callable[[LocalSearch, UnitGraph, Layers], Layers]
# A batched search coarsens this many times, whatever that gains.
_BATCHED_COARSENINGS = 2


def regroup_layer(
    search: LocalSearch, units: UnitGraph, layers: Layers, uses_subcommunities: bool = False
) -> Layers:
    """Improve the bottom layer by one V-cycle: move units, then larger groups, then smaller again.

    The groups are the bottom layer's nodes, as in Louvain. With `uses_subcommunities` they are
    parts of those nodes, as in Leiden, so that a node can also split.
    """
    finer_levels: list[tuple[UnitGraph, IndexArray, float]] = []
    while True:
        previous_gain = search.total_gain
        layers = search.move_nodes(units, layers)
        bottom, unit_count = layers[0], len(units.volume)
        if search.is_batched:
            is_finished = len(finer_levels) == _BATCHED_COARSENINGS
        else:
            is_stalled = search.total_gain - previous_gain < search.tolerance
            is_finished = len(bottom.volume) > 0.98 * unit_count or (
                is_stalled and bool(finer_levels) and not uses_subcommunities
            )
        if is_finished:
            break
        groups = find_subcommunities(search, units, layers) if uses_subcommunities else bottom
        if len(groups.volume) > 0.9 * unit_count and not search.is_batched:
            groups = bottom
        finer_levels.append((units, groups.assignment, search.total_gain))
        units = contract_units(units, groups.assignment, groups.volume, search.executor)
        assignment = np.empty(len(groups.volume), np.uint32)
        assignment[groups.assignment] = bottom.assignment
        layers = [bottom._replace(assignment=assignment), *layers[1:]]
    for units, group, previous_gain in reversed(finer_levels):
        layers = [layers[0]._replace(assignment=layers[0].assignment[group]), *layers[1:]]
        if search.total_gain - previous_gain > search.tolerance:
            layers = search.move_nodes(units, layers)
    return layers


def merge_nodes(search: LocalSearch, units: UnitGraph, layers: Layers) -> Layers:
    """Improve the bottom layer by moving its nodes as wholes, without visiting single units."""
    bottom, *upper = layers
    nodes = contract_units(units, bottom.assignment, bottom.volume, search.executor)
    merged, *upper = regroup_layer(search, nodes, [make_singleton_layer(nodes), *upper])
    return [merged._replace(assignment=merged.assignment[bottom.assignment]), *upper]


def refine_layer(search: LocalSearch, units: UnitGraph, layers: Layers) -> Layers:
    """Improve the bottom layer by one V-cycle over subcommunities."""
    return regroup_layer(search, units, layers, uses_subcommunities=True)


def split_layer(search: LocalSearch, units: UnitGraph, above: Layer) -> Layers:
    """Find a new layer between the units and the layer `above`, whose nodes do not change."""
    if above.holds_count:
        return [make_singleton_layer(units), above]
    if len(above.volume) == 1:
        return _group_singletons(search, units, above)
    if units.entry_count < 2 * SUBPROBLEM_ENTRIES or search.is_batched:
        restricted = restrict_to_groups(units, above.assignment, search.executor)
        return _group_singletons(search, restricted, above)
    return solve_subproblems(search, units, above, _group_singletons)


def _group_singletons(search: LocalSearch, units: UnitGraph, above: Layer) -> Layers:
    return regroup_layer(search, units, [make_singleton_layer(units), above])


def rebuild_layer(search: LocalSearch, units: UnitGraph, layers: Layers) -> Layers:
    """Find the bottom layer from singletons, and keep it under each parent where it is cheaper."""
    if layers[1].holds_count:
        return layers
    rebuilt = split_layer(search, units, remove_layer(layers[0], layers[1]))
    return select_cheaper_subtrees(layers[:2], rebuilt) + layers[2:]


def apply_to_layers(
    search: LocalSearch, units: UnitGraph, layers: Layers, operator: Operator, first_index: int = 0
) -> Layers:
    """Apply `operator` to each layer under the roots, from `first_index` upward."""
    for index in range(len(layers) - 1):
        if index:
            units = contract_subtrees(units, layers[index - 1], search.executor)
        if index >= first_index:
            layers = layers[:index] + operator(search, units, layers[index:])
    return layers


def find_subcommunities(search: LocalSearch, units: UnitGraph, layers: Layers) -> Layer:
    """Form small groups inside each bottom node, scored as children of that node's parent."""
    bottom, above = layers[:2]
    roots = bottom._replace(volume=above.volume[above.assignment])
    restricted = restrict_to_groups(units, bottom.assignment, search.executor)
    total_gain = search.total_gain
    subcommunities, _ = search.move_nodes(
        restricted,
        [make_singleton_layer(units), roots],
        max_passes=1,
        objective=search.objective.select_roots(above.assignment),
    )
    search.total_gain = total_gain  # the tree itself has not changed
    return subcommunities
