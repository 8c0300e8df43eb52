"""Give the root a required number of children."""

import numpy as np

from structent.core.arrays import IndexArray, list_upper_entries
from structent.core.sparse import build_csr
from structent.search.layers import Layer, Layers, insert_groups, remove_layer
from structent.search.multilevel.local_search import LocalSearch
from structent.search.multilevel.merging import merge_to_count
from structent.search.multilevel.operators import refine_layer, split_layer
from structent.search.size_cap import evict_excess_units
from structent.search.units import UnitGraph, contract_units

# The fraction of the communities that remains after each round of merging.
_SHRINK_FACTOR = 0.7
_NEGLIGIBLE_FLOW = 1e-280


def enforce_community_count(
    search: LocalSearch, units: UnitGraph, layers: Layers, joins_components: bool = True
) -> Layers:
    """Split or merge the one layer under the root to `units.constraints.community_count` nodes.

    With `joins_components`, a whole component may join another even if other merges remain.
    """
    root, executor = remove_layer(*layers)._replace(holds_count=False), search.executor
    capped, community_count = units, units.constraints.community_count
    units = units._replace(constraints=units.constraints.remove_size_cap())
    while len(layers[0].volume) < community_count:
        finer = split_layer(search, units, layers[0])[0].assignment
        if finer.max() < len(layers[0].volume):
            finer = np.arange(len(finer), dtype=np.uint32)
        layers = insert_groups(units, finer, root, executor)

    def refine_groups(units: UnitGraph, group: IndexArray) -> Layers:
        communities, above = insert_groups(units, group, root, executor)
        return refine_layer(search, units, [communities, above._replace(holds_count=True)])

    while True:
        next_count = max(community_count, int(len(layers[0].volume) * _SHRINK_FACTOR))
        group = _merge_layer(search, units, layers[0], root, next_count, joins_components)
        layers = refine_groups(units, group)
        if next_count == community_count:
            break
    if capped.constraints.limits_size:
        return refine_groups(capped, evict_excess_units(capped, layers[0].assignment))
    return layers


def _merge_layer(
    search: LocalSearch,
    units: UnitGraph,
    layer: Layer,
    root: Layer,
    group_count: int,
    joins_components: bool,
) -> IndexArray:
    """Merge the nodes of `layer` into `group_count` groups, and return each unit's group."""
    group, volume = layer.assignment, layer.volume
    while len(volume) > group_count:
        communities = contract_units(units, group, volume, search.executor)
        if joins_components:
            communities = _link_isolated(communities)
        group = merge_to_count(search, communities, root.volume[0], group_count)[group]
        volume, joins_components = np.bincount(group, units.volume), True
    return group


def _link_isolated(units: UnitGraph) -> UnitGraph:
    """Link each unit without neighbors to the units of similar volume, by negligible flow.

    Whole components can then merge with others, while parts of a component stay with their own.
    """
    order = np.argsort(units.volume, kind="stable")
    source, target, flow = list_upper_entries(units.rows)
    is_isolated = (units.rows.start == units.rows.stop)[order]
    linked = np.flatnonzero(is_isolated[:-1] | is_isolated[1:])
    ends = np.append(source, order[linked]), np.append(target, order[linked + 1])
    flow = np.append(flow, np.full(len(linked), _NEGLIGIBLE_FLOW))
    rows = build_csr(len(order), ends[0].astype(np.uint32), ends[1].astype(np.uint32), flow, True)
    return units._replace(rows=rows, entry_count=len(rows.value))
