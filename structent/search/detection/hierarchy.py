"""Detect one level of communities, or a hierarchy of as many as the edges support."""

from math import inf, log
from typing import NamedTuple

import numpy as np

from structent.core.arrays import FloatArray, IndexArray, SparseRows, sum_by_group
from structent.core.executor import Executor
from structent.search.constraints import Constraints
from structent.search.detection.constrained import constrain_level
from structent.search.detection.evidence import Problem, build_problem, list_weightings
from structent.search.detection.level import InitialPartition, Level, LevelSearch
from structent.search.multilevel.local_search import LocalSearch
from structent.search.size_cap import repair_capped_levels
from structent.search.units import contract_units, restrict_to_groups

# The nats that the split of one of B communities must save, in addition to ln B.
_SPLIT_MARGIN = 3.0


class ScoredLabels(NamedTuple):
    """A level's labels, one per vertex, and the nats that it saves."""

    labels: IndexArray
    saved_nats: float


def detect_levels(
    rows: SparseRows,
    entry_count: int,
    max_level_count: int,
    constraints: Constraints,
    initial: InitialPartition | None,
    seed: int,
    executor: Executor,
) -> tuple[list[IndexArray], float]:
    """Return nested labels from the bottom level upward, and the nats that they save in total.

    `rows` holds the symmetric edge weights, and `initial` a partition to continue from.
    """
    search = LocalSearch(seed, 0.0, executor)
    problem, first = _detect_first_level(search, rows, entry_count, initial)
    if constraints.limits_top:
        has_cap = constraints.limits_size and max_level_count == 1
        top = constraints if has_cap else constraints.remove_size_cap()
        first = constrain_level(search, problem, first, top)
    levels = [ScoredLabels(first.labels, float(first.saved_nats.sum()))]
    if max_level_count > 1 and constraints.limits_top:
        inner = _detect_hierarchy(search, *_detect_inside(search, problem, first.labels))
        levels = [*_select_levels(inner, max_level_count - 1), *levels]
    elif max_level_count > 1:
        levels = (
            _select_levels(_detect_hierarchy(search, problem, first), max_level_count) or levels
        )

    if constraints.limits_size and np.bincount(levels[0].labels).max() > constraints.max_size:
        capped = _split_oversized(search, problem, levels[0].labels, constraints.max_size)
        if len(levels) < max_level_count:
            levels = [capped, *levels]
        else:
            units = problem.units._replace(constraints=Constraints(max_size=constraints.max_size))
            if len(levels) > 1:
                units = restrict_to_groups(units, levels[1].labels, executor)
            (labels,) = repair_capped_levels(units, [capped.labels])
            levels[0] = ScoredLabels(labels, _score_labels(search, problem, labels))
    return [level.labels for level in levels], sum(level.saved_nats for level in levels)


def _detect_first_level(
    search: LocalSearch, rows: SparseRows, entry_count: int, initial: InitialPartition | None
) -> tuple[Problem, Level]:
    """Detect with the weights, and without them if the result scores as well that way."""
    weighted, *unweighted = list_weightings(rows, entry_count)
    problem = build_problem(weighted, entry_count, search.executor)
    level = LevelSearch(search, problem).run(initial)
    for equal_weights in unweighted:
        other_problem = build_problem(equal_weights, entry_count, search.executor)
        if _score_labels(search, other_problem, level.labels) >= level.saved_nats.sum():
            other_level = LevelSearch(search, other_problem).run(initial)
            if other_level.saved_nats.sum() > level.saved_nats.sum():
                return other_problem, other_level
    return problem, level


def _score_labels(search: LocalSearch, problem: Problem, labels: IndexArray) -> float:
    level_search = LevelSearch(search, problem)
    level_search.set_labels(labels)
    return float(level_search.fit.saved_nats.sum())


def _detect_hierarchy(search: LocalSearch, problem: Problem, level: Level) -> list[ScoredLabels]:
    """Return all supported levels from the bottom upward, given the best `level` of `problem`.

    The best single level can mix scales, so its communities are split while that is supported.
    The next level is then found in the same way, on the edges between those communities.
    """
    levels: list[ScoredLabels] = []
    unit_of_vertex = np.arange(len(level.labels), dtype=np.uint32)
    while level.saved_nats.sum() > 0:
        search.executor.check_cancelled(f"level {len(levels) + 2}")
        labels = level.labels
        while True:
            _, finer = _detect_inside(search, problem, labels, estimates_dispersion=not levels)
            if finer.labels.max() == labels.max():
                break
            labels = finer.labels
        saved_nats = _score_labels(search, problem, labels)
        if levels:  # where no groups are supported, each community is its own group
            is_grouped = level.saved_nats[problem.roots.assignment] > 0
            own_label = len(labels) + np.arange(len(labels))
            labels = np.unique_inverse(np.where(is_grouped, labels, own_label))[1].astype(np.uint32)
        unit_of_vertex = labels[unit_of_vertex]
        levels.append(ScoredLabels(unit_of_vertex, saved_nats))
        problem = _contract_problem(search, problem, labels)
        level = LevelSearch(search, problem).run()
    return levels


def _select_levels(levels: list[ScoredLabels], count: int) -> list[ScoredLabels]:
    """Return the `count` levels that save most, in their order."""
    ranked = sorted(range(len(levels)), key=lambda index: -levels[index].saved_nats)
    return [levels[index] for index in sorted(ranked[:count])]


def _contract_problem(search: LocalSearch, problem: Problem, labels: IndexArray) -> Problem:
    """Return the problem of grouping the communities of `labels` by the edges between them."""
    volume = sum_by_group(labels, problem.units.volume, 0)
    communities = contract_units(problem.units, labels, volume, search.executor)
    observation_flow: FloatArray = np.empty(len(volume))
    observation_flow[labels] = problem.model.observation_flow[problem.roots.assignment]
    return build_problem(
        communities.rows, communities.entry_count, search.executor, False, observation_flow
    )


def _restrict_problem(
    search: LocalSearch, problem: Problem, labels: IndexArray, estimates_dispersion: bool = True
) -> Problem:
    """Return the problem of splitting each community of `labels`."""
    inside = restrict_to_groups(problem.units, labels, search.executor)
    observation_flow = None
    if not estimates_dispersion:
        observation_flow = problem.model.observation_flow[problem.roots.assignment]
    return build_problem(inside.rows, inside.entry_count, search.executor, False, observation_flow)


def _detect_inside(
    search: LocalSearch, problem: Problem, labels: IndexArray, estimates_dispersion: bool = True
) -> tuple[Problem, Level]:
    """Split each community of `labels` where that is supported."""
    inside = _restrict_problem(search, problem, labels, estimates_dispersion)
    min_saved = log(len(inside.roots.volume)) + _SPLIT_MARGIN
    return inside, LevelSearch(search, inside, min_saved).run()


def _split_oversized(
    search: LocalSearch, problem: Problem, labels: IndexArray, max_size: int
) -> ScoredLabels:
    """Split the communities of `labels` that exceed `max_size`, whatever that costs."""
    inside = _restrict_problem(search, problem, labels)
    units = inside.units._replace(constraints=Constraints(max_size=max_size))
    level = LevelSearch(search, inside._replace(units=units), inf).run()
    return ScoredLabels(
        repair_capped_levels(units, [level.labels])[0], float(level.saved_nats.sum())
    )
