"""Merge many communities at once, where no merge of two would gain.

A large sparse community first appears as many fragments that each fit some noise. Grouping them by
the flow between them, and comparing whole groups with their parts, passes that local minimum.
"""

from typing import cast

import numpy as np

from structent.core.arrays import (
    BoolArray,
    FloatArray,
    IndexArray,
    IntArray,
    list_upper_entries,
    sum_by_group,
)
from structent.core.executor import Executor
from structent.core.jit import kernel
from structent.search.layers import Layer, Layers, make_singleton_layer
from structent.search.multilevel.local_search import LocalSearch
from structent.search.multilevel.operators import regroup_layer
from structent.search.objectives import DescriptionLength
from structent.search.units import MIN_VOLUME, UnitGraph, contract_units

# The odds of staying with which the flow between communities is grouped.
_GROUPING_ODDS = 0.5
# A merged node has less than this share of its root's volume. A larger one would absorb the rest
# before moves could purify it.
_MAX_SHARE = 0.7


def cut_dendrogram(
    search: LocalSearch, units: UnitGraph, layers: Layers, objective: DescriptionLength
) -> IndexArray:
    """Group the communities of `layers` repeatedly, and return each unit's node in the best cut.

    The cut minimizes `objective`. The call changes `search.objective`.
    """
    communities, roots = layers
    nodes = contract_units(units, communities.assignment, communities.volume, search.executor)
    root, root_count = roots.assignment, len(roots.volume)
    best_cost = _compute_costs(objective, nodes, root)
    ancestor = np.arange(len(root), dtype=np.uint32)
    cut = ancestor.astype(np.int64)
    offset, no_price = len(root), np.zeros(root_count)
    while nodes.entry_count:
        outer_volume = np.maximum(nodes.volume - nodes.internal_flow, MIN_VOLUME)
        root_volume = sum_by_group(root, outer_volume, root_count)
        between = nodes._replace(volume=outer_volume, internal_flow=np.zeros(len(root)))
        search.objective = DescriptionLength(
            _GROUPING_ODDS * root_volume, no_price, no_price, objective.log_factorial
        )
        groups, above = regroup_layer(
            search, between, [make_singleton_layer(between), Layer(root, root_volume, root_volume)]
        )
        if len(groups.volume) == len(root):
            break
        group, root = groups.assignment, above.assignment
        nodes = contract_units(nodes, group, sum_by_group(group, nodes.volume, 0), search.executor)
        parts_cost, cost = sum_by_group(group, best_cost, 0), _compute_costs(objective, nodes, root)
        is_merged = (cost < parts_cost) & (nodes.volume < _MAX_SHARE * roots.volume[root])
        best_cost, ancestor = np.where(is_merged, cost, parts_cost), group[ancestor]
        cut = np.where(is_merged[ancestor], np.int64(offset) + ancestor, cut)
        offset += len(root)
    return np.unique(cut, return_inverse=True)[1].astype(np.uint32)[communities.assignment]


def split_communities(
    search: LocalSearch, units: UnitGraph, layers: Layers, other_labels: IndexArray
) -> IndexArray:
    """Split each community along `other_labels` where that gains `search.min_gain` per volume."""
    (communities, roots), objective = layers, cast(DescriptionLength, search.objective)
    label_count = int(other_labels.max()) + 1
    keys, part = np.unique_inverse(communities.assignment * np.int64(label_count) + other_labels)
    community, costs = keys // label_count, []
    for group, root in (
        (communities.assignment, roots.assignment),
        (part.astype(np.uint32), roots.assignment[community]),
    ):
        nodes = contract_units(units, group, sum_by_group(group, units.volume, 0), search.executor)
        costs.append(_compute_costs(objective, nodes, root))
    is_split = (
        costs[0] - sum_by_group(community, costs[1], 0) > search.min_gain * communities.volume
    )
    labels = np.where(is_split[communities.assignment], -1 - part, communities.assignment)
    return np.unique_inverse(labels)[1].astype(np.uint32)


def _compute_costs(objective: DescriptionLength, nodes: UnitGraph, root: IndexArray) -> FloatArray:
    """Return the cost of each of `nodes` as one community under its `root`."""
    return (
        objective.community_price[root]
        - objective.size_price[root] * objective.log_factorial[nodes.vertex_count]
        - nodes.internal_flow * np.log1p(objective.stay_volume[root] / nodes.volume)
    )


def match_communities(
    units: UnitGraph, layers: Layers, is_selected: BoolArray, executor: Executor
) -> IndexArray:
    """Merge disjoint pairs of communities under the selected roots, and return each unit's label.

    Pairs with most flow relative to their volumes come first. Sizes stay balanced.
    """
    communities, roots = layers
    nodes = contract_units(units, communities.assignment, communities.volume, executor)
    first, second, flow = list_upper_entries(nodes.rows)
    is_allowed = is_selected[roots.assignment[first]] & (
        nodes.vertex_count[first] + nodes.vertex_count[second] <= units.constraints.max_size
    )
    first, second, flow = first[is_allowed], second[is_allowed], flow[is_allowed]
    order = np.argsort(-flow / nodes.volume[first] / nodes.volume[second], kind="stable")
    partner = np.arange(len(nodes.volume))
    _match_greedily(first[order], second[order], partner)
    labels = np.unique_inverse(np.minimum(partner, np.arange(len(partner))))[1]
    return labels.astype(np.uint32)[communities.assignment]


@kernel
def _match_greedily(first: IntArray, second: IntArray, partner: IntArray) -> None:
    for pair in range(len(first)):
        u, v = first[pair], second[pair]
        if partner[u] == u and partner[v] == v:
            partner[u], partner[v] = v, u
