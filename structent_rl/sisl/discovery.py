"""Discovery of a hierarchy of options from transitions (section 4.3 of the SIDM paper)."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

import structent
from structent.core import validation
from structent.core.arrays import FloatArray, IntArray
from structent.neighbors.search import check_points
from structent_rl.sisl.config import DEFAULT_LANDMARKS, MAX_LANDMARKS, SISLConfig
from structent_rl.sisl.partitions import compute_flow, optimize_tree
from structent_rl.sisl.states import AbstractStates, build_abstract_states

# A discovery reads all transitions, so the interval grows to this fraction of their number.
_MIN_INTERVAL_FRACTION = 1 / 20


class Option(NamedTuple):
    """A tree node as a skill. It may start in any abstract state except `end` (Equation 29)."""

    states: IntArray  # the abstract states under the node
    end: int  # the abstract state at which it terminates (Equation 28)


@dataclass(frozen=True, eq=False)
class Skills:
    """Abstract states, the transitions between them, and their encoding tree."""

    states: AbstractStates
    counts: Any  # a sparse (abstract states, abstract states) matrix, with sources as rows
    flow: structent.Flow
    tree: structent.EncodingTree

    @property
    def centres(self) -> FloatArray:
        """The centre of each abstract state, in the units of the observations."""
        return self.states.centres * self.states.scale

    @cached_property
    def visit_counts(self) -> FloatArray:
        """The number of transitions that ended in each abstract state."""
        return self.counts.sum(axis=0)

    def assign(self, observations: Any) -> IntArray:
        """Return the abstract state of each row of `observations`."""
        points, feature_count = check_points(observations), len(self.states.scale)
        if points.shape[1] != feature_count:
            raise ValueError(
                f"observations must have {feature_count} columns, not {points.shape[1]}"
            )
        return self.states.labels[self.states.find_landmarks(points)]

    def options(self, depth: int = 1, ends: str = "commonest") -> list[Option]:
        """Return one option per community at `depth` (Equation 26); depth 0 is the root.

        An option ends at its state of highest stationary probability or, with `ends="rarest"`, at
        its least visited state.
        """
        labels = self.tree.labels(depth)
        scores = compute_subgoal_scores(self.counts, self.flow, ends)
        communities = (np.flatnonzero(labels == label) for label in np.unique(labels))
        return [Option(states, int(states[scores[states].argmax()])) for states in communities]

    def intrinsic_reward(self, before: Any, after: Any) -> Any:
        """Return the stationary probability of state `after` minus that of `before` (Eq. 27)."""
        return self.flow.stationary[after] - self.flow.stationary[before]


def discover_skills(
    observations: Any,
    next_observations: Any,
    K: int = 5,
    *,
    directed: bool = True,
    landmarks: int = DEFAULT_LANDMARKS,
    seed: int = 0,
) -> Skills:
    """Find abstract states, and a low-entropy encoding tree of the transitions between them.

    Args:
        observations, next_observations: Arrays with one row per transition, in any order.
        K: The maximum height of the tree.
        directed: If False, each transition is also counted in reverse.
        landmarks: The maximum number of observations to group. About eight form an abstract state,
            but each distinct one-hot observation is an abstract state by itself.
        seed: The seed of both tree searches.
    """
    sources, targets = check_points(observations), check_points(next_observations)
    if sources.shape != targets.shape or not len(sources):
        raise ValueError(
            "observations and next_observations must have one row per transition, "
            f"not shapes {sources.shape} and {targets.shape}"
        )
    if validation.check_integer("landmarks", landmarks, 1) > MAX_LANDMARKS:
        raise ValueError(f"landmarks must be at most {MAX_LANDMARKS}, not {landmarks}")
    states, _ = build_abstract_states(np.concatenate([sources, targets]), landmarks, seed)
    source_states, target_states = (
        states.labels[states.find_landmarks(features)] for features in (sources, targets)
    )
    counts = count_transitions(source_states, target_states, len(states.centres))
    counts = counts if directed else counts + counts.T
    flow = compute_flow(counts, directed)
    return Skills(states, counts, flow, optimize_tree(flow, K, seed))


def count_transitions(sources: IntArray, targets: IntArray, state_count: int) -> Any:
    """Return the sparse matrix of the number of transitions from each state to each."""
    return sparse.csr_array((np.ones(len(sources)), (sources, targets)), (state_count,) * 2)


def compute_subgoal_scores(counts: Any, flow: structent.Flow, ends: str) -> FloatArray:
    """Score the abstract states, so that an option ends at the maximum within its community."""
    validation.check_choice("ends", ends, ("commonest", "rarest"))
    return flow.stationary.copy() if ends == "commonest" else -counts.sum(axis=0)


def is_discovery_due(config: SISLConfig, transition_count: int, last_discovery: int | None) -> bool:
    """Return whether a run should discover skills, given its transition count at the last time."""
    if last_discovery is None:
        return transition_count >= max(config.learning_starts, 2)
    interval = max(config.rediscover_every, int(transition_count * _MIN_INTERVAL_FRACTION))
    return config.rediscover_every > 0 and transition_count - last_discovery >= interval
