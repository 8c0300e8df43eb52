"""The observed transitions of a finite Markov decision process, and the values of its states."""

from typing import Any, NamedTuple, Self

import numpy as np
from scipy import sparse

from structent.core.arrays import FloatArray, IntArray
from structent.core.jit import kernel

TERMINAL = -1  # the successor of a transition that terminates the episode


class TabularModel(NamedTuple):
    """Arrays with one row per state, and spare rows at the end.

    The outcomes of a state-action pair fill its slots from 0. Slot 0 holds the most frequent one.
    """

    successors: IntArray  # (states, actions, slots)
    outcome_counts: IntArray  # (states, actions, slots); 0 in unused slots
    visit_counts: IntArray  # (states, actions)
    reward_sums: FloatArray  # (states, actions)
    values: FloatArray  # the discounted return; -inf until the first backup
    frontier_distances: FloatArray  # the estimated steps to a state with an under-visited action
    positions: FloatArray  # (states, 2): the first two components of the observation, for plots

    @classmethod
    def allocate_arrays(cls, state_count: int, action_count: int, slot_count: int = 1) -> Self:
        """Return a model without transitions."""
        return cls(
            successors=np.full((state_count, action_count, slot_count), TERMINAL),
            outcome_counts=np.zeros((state_count, action_count, slot_count), np.int64),
            visit_counts=np.zeros((state_count, action_count), np.int64),
            reward_sums=np.zeros((state_count, action_count)),
            values=np.full(state_count, -np.inf),
            frontier_distances=np.zeros(state_count),
            positions=np.zeros((state_count, 2)),
        )

    def grow_arrays(self, state_count: int, slot_count: int) -> Self:
        """Return a copy with `state_count` rows and `slot_count` slots, neither fewer than now."""
        grown = self.allocate_arrays(state_count, self.visit_counts.shape[1], slot_count)
        for source, target in zip(self, grown, strict=True):
            target[tuple(map(slice, source.shape))] = source
        return grown

    def build_transition_graph(self, state_count: int) -> Any:
        """Return a sparse matrix of transition probabilities, summed over the tried actions.

        This is the walk of a uniform policy, so it does not depend on the agent's preferences.
        """
        states, actions, slots = np.nonzero(self.successors != TERMINAL)
        weights = self.outcome_counts[states, actions, slots] / self.visit_counts[states, actions]
        edges = states, self.successors[states, actions, slots]
        return sparse.csr_array((weights, edges), (state_count, state_count))


@kernel
def record_transition(
    model: TabularModel, state: int, action: int, reward: float, successor: int
) -> bool:
    """Count one transition. Returns False, and changes nothing, if it needs one more slot."""
    successors, counts = model.successors[state, action], model.outcome_counts[state, action]
    for slot in range(len(counts)):
        if counts[slot] == 0 or successors[slot] == successor:
            successors[slot] = successor
            counts[slot] += 1
            if counts[slot] > counts[0]:
                successors[0], successors[slot] = successors[slot], successors[0]
                counts[0], counts[slot] = counts[slot], counts[0]
            model.visit_counts[state, action] += 1
            model.reward_sums[state, action] += reward
            return True
    return False
