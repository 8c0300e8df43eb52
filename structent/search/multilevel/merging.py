"""Merge adjacent units, cheapest pair first, under any objective and constraints."""

from itertools import count

import numpy as np

from structent.core.arrays import (
    FloatArray,
    IndexArray,
    IntArray,
    list_upper_entries,
    sum_by_group,
)
from structent.core.jit import inline_kernel, kernel
from structent.core.union_find import find_root
from structent.search.constraints import Constraints, is_move_allowed
from structent.search.multilevel.local_search import LocalSearch
from structent.search.objectives import Objective
from structent.search.units import UnitGraph, contract_units

# At a hub, each merge makes the next one costlier, so a round may take only one. After this many
# rounds, the selected pairs merge whatever their updated loss, which bounds the time.
_EXACT_ROUNDS = 8
_ANY_FINITE_LOSS = 1e300


def merge_to_count(
    search: LocalSearch, units: UnitGraph, root_volume: float, group_count: int
) -> IndexArray:
    """Merge units under one root into `group_count` groups, or as few as the constraints allow.

    Each round sorts the adjacent pairs by the cost of their merge, and takes as many of the
    cheapest as remain to be merged. Return each unit's group.
    """
    group = np.arange(len(units.volume), dtype=np.uint32)
    root_length = search.objective.compute_root_code_length(root_volume)
    for round_index in count():
        if (merge_count := len(units.volume) - group_count) <= 0:
            break
        first, second, pair_flow = list_upper_entries(units.rows)
        pairs, losses = np.array([first, second]), np.empty(len(pair_flow))
        nodes = np.array([units.volume, units.internal_flow, units.vertex_count], np.float64)
        context = nodes, root_length, search.objective, units.constraints
        _score_pairs(pairs, pair_flow, *context, losses)
        cheapest = np.argsort(losses, kind="stable")[:merge_count]
        cheapest = cheapest[losses[cheapest] < np.inf]
        if not len(cheapest):
            break
        representative = np.arange(len(units.volume))
        max_loss = losses[cheapest[-1]] if round_index < _EXACT_ROUNDS else _ANY_FINITE_LOSS
        _merge_pairs(pairs, pair_flow, *context, cheapest, max_loss, representative)
        merged = np.unique(representative, return_inverse=True)[1].astype(np.uint32)
        volume = sum_by_group(merged, units.volume, 0)
        units, group = contract_units(units, merged, volume, search.executor), merged[group]
    return group


@inline_kernel
def _compute_loss(
    source: int,
    target: int,
    pair_flow: float,
    nodes: FloatArray,
    root_length: float,
    objective: Objective,
    constraints: Constraints,
) -> float:
    """Return the cost increase if `source` joins `target`; infinite if that is not allowed.

    The rows of `nodes` are the volumes, the internal flows and the vertex counts.
    """
    source_size, target_size = int(nodes[2, source]), int(nodes[2, target])
    if not is_move_allowed(constraints, source, source_size + target_size, False):
        return np.inf
    length = objective.compute_code_length(nodes[0, source] + nodes[0, target], 0)
    return (
        nodes[1, source] * (length - objective.compute_code_length(nodes[0, source], 0))
        + nodes[1, target] * (length - objective.compute_code_length(nodes[0, target], 0))
        + pair_flow * (length - root_length)
        + objective.compute_join_cost(source_size, target_size, 0)
    )


@inline_kernel
def _orient_pair(first: int, second: int, constraints: Constraints) -> tuple[int, int]:
    """Return the two units with one that may move first, if there is one."""
    return (first, second) if is_move_allowed(constraints, first, 0, False) else (second, first)


@kernel
def _score_pairs(
    pairs: IntArray,
    pair_flow: FloatArray,
    nodes: FloatArray,
    root_length: float,
    objective: Objective,
    constraints: Constraints,
    losses: FloatArray,
) -> None:
    for pair in range(len(losses)):
        source, target = _orient_pair(pairs[0, pair], pairs[1, pair], constraints)
        losses[pair] = _compute_loss(
            source, target, pair_flow[pair], nodes, root_length, objective, constraints
        )


@kernel
def _merge_pairs(
    pairs: IntArray,
    pair_flow: FloatArray,
    nodes: FloatArray,
    root_length: float,
    objective: Objective,
    constraints: Constraints,
    selected: IntArray,
    max_loss: float,
    representative: IntArray,
) -> None:
    """Merge the `selected` pairs whose loss, after earlier merges, is still at most `max_loss`."""
    for i in range(len(selected)):
        pair = selected[i]
        first = find_root(representative, pairs[0, pair])
        second = find_root(representative, pairs[1, pair])
        source, target = _orient_pair(first, second, constraints)
        loss = _compute_loss(
            source, target, pair_flow[pair], nodes, root_length, objective, constraints
        )
        if source != target and (i == 0 or loss <= max_loss):
            representative[source] = target
            for row in range(3):
                nodes[row, target] += nodes[row, source]
            nodes[1, target] += pair_flow[pair]
    for unit in range(len(representative)):
        representative[unit] = find_root(representative, unit)
