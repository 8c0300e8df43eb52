"""The top layer under fixed labels, for either objective."""

import numpy as np

from structent.core.arrays import IndexArray, sum_by_group
from structent.search.layers import Layer, insert_groups
from structent.search.multilevel.community_count import enforce_community_count
from structent.search.multilevel.local_search import LocalSearch
from structent.search.multilevel.operators import Operator
from structent.search.size_cap import evict_excess_units
from structent.search.units import UnitGraph, contract_units


def solve_top_layer(
    search: LocalSearch,
    units: UnitGraph,
    root_volume: float,
    labels: IndexArray,
    operator: Operator,
    joins_components: bool = True,
) -> IndexArray:
    """Return communities of the vertex `units` that satisfy all of `units.constraints`.

    Args:
        labels: The initial communities. A vertex with fixed label `i` must be in community `i`.
        operator: What improves them before the number of communities is enforced.
        joins_components: As for `enforce_community_count`.
    """
    constraints = units.constraints
    group = np.arange(len(labels), dtype=np.uint32)
    if len(constraints.fixed_labels):  # vertices with equal labels become one unit
        keys = np.where(constraints.fixed_labels < 0, group, -1 - constraints.fixed_labels)
        _, first_member, inverse = np.unique(keys, return_index=True, return_inverse=True)
        group, labels = inverse.astype(np.uint32), labels[first_member]
        volume = sum_by_group(group, units.volume, len(first_member))
        units = contract_units(units, group, volume, search.executor)
    if constraints.limits_size and not constraints.community_count:
        labels = evict_excess_units(units, labels)
    root = Layer(np.zeros(len(labels), np.uint32), np.array([root_volume]), np.zeros(1))
    layers = insert_groups(units, np.unique(labels, return_inverse=True)[1], root, search.executor)
    layers = operator(search, units, layers)
    if constraints.community_count:
        layers = enforce_community_count(search, units, layers, joins_components)
    return layers[0].assignment[group]


def apply_fixed_labels(units: UnitGraph, labels: IndexArray, by_majority: bool) -> IndexArray:
    """Move each vertex with fixed label `i` to community `i`, and renumber the other `labels`.

    With `by_majority`, the unlabelled members of a community follow its commonest fixed label.
    """
    fixed_labels = units.constraints.fixed_labels
    if not len(fixed_labels):
        return labels
    is_fixed, label_count = fixed_labels >= 0, int(fixed_labels.max()) + 1
    new_label = label_count + np.arange(int(labels.max()) + 1)
    if by_majority:
        keys = labels[is_fixed].astype(np.int64) * label_count + fixed_labels[is_fixed]
        keys, votes = np.unique(keys, return_counts=True)
        keys = keys[np.argsort(votes, kind="stable")]  # the last assignment to an index wins
        new_label[keys // label_count] = keys % label_count
    return np.where(is_fixed, fixed_labels, new_label[labels]).astype(np.uint32)
