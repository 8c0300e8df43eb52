"""Repairs that make communities respect `max_size`."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from structent.core.arrays import BoolArray, FloatArray, IndexArray, IntArray, SparseRows
from structent.core.jit import inline_kernel, kernel
from structent.search.connectivity import split_into_components
from structent.search.constraints import Constraints, is_move_allowed
from structent.search.units import UnitGraph, count_vertices

_EVICTION_PASSES = 8


def repair_capped_levels(units: UnitGraph, levels: list[IndexArray]) -> list[IndexArray]:
    """Make every community connected, and attach singletons to adjacent communities with capacity.

    `levels` holds nested labels of the vertex `units`, from the bottom level upward.
    """
    bottom, is_covered = _find_bottom_communities(levels, units.constraints.max_size)
    bottom = split_into_components(units.rows, bottom)
    member = np.empty(int(bottom.max()) + 1, np.int64)
    member[bottom] = np.arange(len(bottom))
    sizes = count_vertices(units, bottom, len(member)).astype(np.int64)
    singletons = np.flatnonzero((sizes[bottom] == 1) & ~is_covered)
    _move_to_neighbors(units, bottom, sizes, singletons, 1, 1)
    scratch = np.zeros(len(sizes)), np.full(len(bottom), -1)
    _exchange_singletons(units.rows, units.constraints, bottom, sizes, is_covered, *scratch)
    _move_to_neighbors(units, bottom, sizes, singletons, 1, 1)
    upper = [split_into_components(units.rows, labels[member[bottom]]) for labels in levels[1:]]
    return [np.unique(bottom, return_inverse=True)[1].astype(np.uint32), *upper]


def _find_bottom_communities(
    levels: list[IndexArray], max_size: int
) -> tuple[IndexArray, BoolArray]:
    """Return the bottom labels without single-child nodes, and the covered singletons.

    A community of at most `max_size` vertices that has only singletons under it is a bottom one.
    The second array marks the singletons that have an ancestor of 2 to `max_size` vertices.
    """
    bottom, is_covered = levels[0].astype(np.int64), np.zeros(len(levels[0]), bool)
    for labels in levels:
        size, is_grouped = np.bincount(labels)[labels], np.bincount(bottom)[bottom] > 1
        is_small = (size > 1) & (size <= max_size)
        is_bottom = is_small & (np.bincount(labels, is_grouped)[labels] == 0)
        bottom = np.where(is_bottom, bottom.max() + 1 + labels, bottom)
        is_covered |= is_small
    return bottom.astype(np.uint32), is_covered & (np.bincount(bottom)[bottom] == 1)


def evict_excess_units(units: UnitGraph, labels: NDArray[Any]) -> IndexArray:
    """Move unlabelled vertices out of communities above `max_size`, and return the new labels.

    They go to adjacent communities where possible. The others go to any community with capacity
    if the number of communities is constrained, and else to new ones.
    """
    constraints, labels = units.constraints, labels.astype(np.uint32)
    sizes = count_vertices(units, labels, int(labels.max()) + 1).astype(np.int64)
    candidates = np.flatnonzero(sizes[labels] > constraints.max_size)
    if len(constraints.fixed_labels):
        candidates = candidates[constraints.fixed_labels[candidates] < 0]
    candidates = candidates[np.lexsort((units.volume[candidates], labels[candidates]))]
    for _ in range(_EVICTION_PASSES):
        _move_to_neighbors(units, labels, sizes, candidates, constraints.max_size + 1, 2**62)
    candidates = candidates[sizes[labels[candidates]] > constraints.max_size]
    rank = np.arange(len(candidates)) - labels[candidates].searchsorted(labels[candidates])
    evicted = candidates[rank < sizes[labels[candidates]] - constraints.max_size]
    if constraints.community_count:
        capacity = np.cumsum(np.maximum(constraints.max_size - sizes, 0))
        labels[evicted] = capacity.searchsorted(np.arange(len(evicted)), "right")
    else:
        labels[evicted] = len(sizes) + np.arange(len(evicted))
    return labels


def _move_to_neighbors(
    units: UnitGraph,
    labels: IndexArray,
    sizes: IntArray,
    candidates: IntArray,
    min_size: int,
    max_size: int,
) -> None:
    """Move each candidate whose community has `min_size` to `max_size` vertices.

    A candidate, which must be one vertex, joins the adjacent community with capacity that it has
    most flow to. `labels` and `sizes` are updated in place.
    """
    flow = np.zeros(len(sizes))
    _move_candidates(
        units.rows, units.constraints, labels, sizes, candidates, min_size, max_size, flow
    )


@inline_kernel
def _find_best_community(
    unit: int,
    rows: SparseRows,
    constraints: Constraints,
    labels: IndexArray,
    sizes: IntArray,
    flow: FloatArray,
) -> int:
    best, best_flow = -1, 0.0
    for entry in range(rows.start[unit], rows.stop[unit]):
        flow[labels[rows.column[entry]]] += rows.value[entry]
    for entry in range(rows.start[unit], rows.stop[unit]):
        community = labels[rows.column[entry]]
        is_better = flow[community] > best_flow and community != labels[unit]
        if is_better and is_move_allowed(constraints, unit, sizes[community] + 1, False):
            best, best_flow = community, flow[community]
        flow[community] = 0.0
    return best


@kernel
def _move_candidates(
    rows: SparseRows,
    constraints: Constraints,
    labels: IndexArray,
    sizes: IntArray,
    candidates: IntArray,
    min_size: int,
    max_size: int,
    flow: FloatArray,
) -> None:
    for i in range(len(candidates)):
        unit = candidates[i]
        if min_size <= sizes[labels[unit]] <= max_size:
            target = _find_best_community(unit, rows, constraints, labels, sizes, flow)
            if target >= 0:
                sizes[labels[unit]] -= 1
                sizes[target] += 1
                labels[unit] = target


@kernel
def _exchange_singletons(
    rows: SparseRows,
    constraints: Constraints,
    labels: IndexArray,
    sizes: IntArray,
    is_covered: BoolArray,
    flow: FloatArray,
    adjacent_hub: IntArray,
) -> None:
    """Admit singletons to full communities in exchange for members that can move elsewhere.

    The singleton and the member are neighbors of one vertex, the hub. The member leaves only if
    its neighbors in the community are adjacent to the hub, which keeps the community connected.
    """
    for hub in range(len(labels)):
        community, cursor, stop = labels[hub], rows.start[hub], rows.stop[hub]
        if sizes[community] < constraints.max_size:
            continue
        adjacent_hub[hub] = hub
        for entry in range(cursor, stop):
            adjacent_hub[rows.column[entry]] = hub
        for entry in range(rows.start[hub], stop):
            singleton = rows.column[entry]
            while sizes[labels[singleton]] == 1 and not is_covered[singleton] and cursor < stop:
                member, cursor = rows.column[cursor], cursor + 1
                can_leave = labels[member] == community
                for other in range(rows.start[member], rows.stop[member] if can_leave else 0):
                    neighbor = rows.column[other]
                    can_leave &= labels[neighbor] != community or adjacent_hub[neighbor] == hub
                if not can_leave:
                    continue
                target = _find_best_community(member, rows, constraints, labels, sizes, flow)
                if target >= 0:
                    labels[member] = target
                    sizes[target] += 1
                    if target != labels[singleton]:
                        sizes[labels[singleton]] = 0
                        labels[singleton] = community
                    else:
                        sizes[community] -= 1
            if sizes[community] < constraints.max_size:
                break
