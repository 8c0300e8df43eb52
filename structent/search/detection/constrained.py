"""Adapt a detected level to a required number of communities, or to fixed labels."""

import numpy as np

from structent.core.arrays import IndexArray
from structent.search.constraints import Constraints
from structent.search.detection.evidence import Problem, build_problem
from structent.search.detection.level import Level, LevelSearch, move_between_communities
from structent.search.detection.model import build_objective
from structent.search.multilevel.local_search import LocalSearch
from structent.search.top_layer import apply_fixed_labels, solve_top_layer

# A partition that the data does not support has a low fitted r, at which moves are arbitrary.
_MIN_STAY_PROBABILITY = 0.1


def constrain_level(
    search: LocalSearch, problem: Problem, level: Level, constraints: Constraints
) -> Level:
    """Return a partition near `level` that satisfies `constraints`, scored as one problem."""
    units = problem.units
    whole = build_problem(units.rows, units.entry_count, search.executor, has_one_root=True)
    constrained = whole.units._replace(constraints=constraints)
    scorer, count = LevelSearch(search, whole), constraints.community_count
    component_count = len(problem.roots.volume)

    def solve_from(labels: IndexArray, partition_weight: float) -> Level:
        labels = apply_fixed_labels(constrained, labels, by_majority=True)
        scorer.set_labels(np.unique(labels, return_inverse=True)[1].astype(np.uint32))
        stay_probability = np.maximum(scorer.fit.stay_probability, _MIN_STAY_PROBABILITY)
        fit = scorer.fit._replace(stay_probability=stay_probability)
        search.objective = build_objective(whole.model, fit, partition_weight)
        root_volume, joins_components = whole.roots.volume[0], count < component_count
        scorer.set_labels(
            solve_top_layer(
                search, constrained, root_volume, labels, move_between_communities, joins_components
            )
        )
        return Level(scorer.layers[0].assignment, scorer.fit.saved_nats)

    if not count or level.labels.max() + 1 == count:
        return solve_from(level.labels, 1.0)
    if level.labels.max() + 1 > count:
        candidates = [solve_from(level.labels, weight) for weight in (1.0, 0.0)]
        return max(candidates, key=lambda candidate: candidate.saved_nats[0])
    # More communities than the data supports: at full weight, the extra ones would be single
    # vertices. Split the supported ones instead, and merge the parts down to the count.
    return solve_from(level.labels, 0.0)
