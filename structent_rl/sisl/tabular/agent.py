"""An agent that learns state values with options, on numbered states and actions."""

from dataclasses import dataclass, field
from typing import Self

import numpy as np

from structent.core.arrays import FloatArray, IntArray
from structent_rl.common.learner import MetricTracker, State
from structent_rl.sisl.config import SISLConfig
from structent_rl.sisl.discovery import is_discovery_due
from structent_rl.sisl.partitions import compute_partitions
from structent_rl.sisl.tabular import backups
from structent_rl.sisl.tabular.model import TERMINAL, TabularModel, record_transition
from structent_rl.sisl.tabular.observations import StateIndex
from structent_rl.sisl.tabular.options import OptionTable, plan_options

_INITIAL_CAPACITY = 64  # states
_MAX_TRAJECTORY_LENGTH = 1000  # steps after which an unfinished episode is replayed
_MAX_HOLD_STEPS = 100
_HOLD_EXPONENT = 2.0  # of the Zipf distribution of the steps for which a random action is held
_MAX_HORIZON = 10_000  # replaces 1 / (1 - gamma) in the lower bound of values, if smaller


@dataclass
class TabularEpisode:
    """The progress of one training episode."""

    start_state: int
    state: int
    is_exploring: bool
    trajectory: list[int] = field(default_factory=list)  # the states since the last replay
    held_action: int = 0
    hold_steps: int = 0  # the remaining steps of `held_action`

    def get_state(self) -> State:
        """Return the fields by checkpoint key."""
        return {
            "start_state": self.start_state,
            "state": self.state,
            "is_exploring": self.is_exploring,
            "trajectory": list(self.trajectory),
            "held_action": self.held_action,
            "hold_steps": self.hold_steps,
        }

    @classmethod
    def from_state(cls, state: State) -> Self:
        """Rebuild an episode from the result of `get_state`."""
        return cls(**state)


class TabularAgent:
    """Backs up each visited state, and each episode once more in reverse order.

    An episode either explores or is greedy. A greedy episode starts to explore when it revisits a
    state, since its values then lead nowhere new. With `config.flat` there are no options, and
    everything else is the same.
    """

    def __init__(self, config: SISLConfig, action_count: int, tracker: MetricTracker) -> None:
        self.config, self.tracker, self.action_count = config, tracker, action_count
        self.rng = np.random.default_rng([config.seed, 1])
        self.index = StateIndex()
        self.model = TabularModel.allocate_arrays(_INITIAL_CAPACITY, action_count)
        self.state_count = self.transition_count = 0
        self.min_reward = 0.0
        self.visit_threshold = 1  # doubles whenever every known action has reached it
        self.pending_pair_count = 0  # state-action pairs below `visit_threshold`
        self.last_discovery: int | None = None  # the `transition_count` at that time
        self.partitions: IntArray = np.zeros((0, 0), np.int64)
        self.partitioned_outcome_count = 0  # the distinct transitions behind `partitions`
        self.options = self._plan_options()

    @property
    def min_value(self) -> float:
        """The return of receiving the lowest observed reward forever, or 0 if that is higher."""
        return self.min_reward / max(1 - self.config.gamma, 1 / _MAX_HORIZON)

    def add_observation(self, observation: FloatArray) -> int:
        """Return the state of an encoded `observation`, adding one if it is new."""
        state = self.index.add_observation(observation)
        if state == self.state_count:
            if state == len(self.model.values):
                self.model = self.model.grow_arrays(2 * state, self.model.successors.shape[2])
            self.model.positions[state, : len(observation)] = observation[:2]
            self.state_count += 1
            self.pending_pair_count += self.action_count
        return state

    def add_transition(self, state: int, action: int, reward: float, successor: int) -> None:
        """Count a transition to `successor`, which is a state or `TERMINAL`."""
        while not record_transition(self.model, state, action, reward, successor):
            capacity, _, slot_count = self.model.successors.shape
            self.model = self.model.grow_arrays(capacity, 2 * slot_count)
        self.transition_count += 1
        self.min_reward = min(self.min_reward, reward)
        if self.model.visit_counts[state, action] == self.visit_threshold:
            self.pending_pair_count -= 1
        while not self.pending_pair_count:
            self.visit_threshold *= 2
            is_pending = self.model.visit_counts[: self.state_count] < self.visit_threshold
            self.pending_pair_count = int(is_pending.sum())
            self.model.frontier_distances[:] = 0
            self.options.explored_depths[:] = -1

    def update_values(self, states: IntArray) -> None:
        """Back up the value of each of `states`, from the last to the first."""
        backups.update_values(self.model, self.options, states, self.config.gamma, self.min_value)

    def find_greedy_action(self, state: int) -> tuple[int, float, bool]:
        """Return the greedy action in `state`, its value, and whether an option proposed it."""
        return backups.find_greedy_action(
            self.model, self.options, state, self.config.gamma, self.min_value
        )

    def start_episode(self, observation: FloatArray) -> TabularEpisode:
        """Start a training episode at the encoded `observation`."""
        state = self.add_observation(observation)
        return TabularEpisode(state, state, self.rng.random() < self.config.exploration_share)

    def select_action(self, episode: TabularEpisode) -> int:
        """Return the next action of a training `episode`."""
        state, config = episode.state, self.config
        if not episode.is_exploring:
            action, value, is_option = self.find_greedy_action(state)
            if value > -np.inf and state not in episode.trajectory:
                self.tracker.record("greedy_option_share", is_option)
                return action
            episode.is_exploring = True
        # With random outcomes, the counts alone may never lead to a rare one.
        epsilon = config.epsilon if self.model.successors.shape[2] > 1 else 0
        random_action = int(self.rng.random() * self.action_count)
        if not episode.hold_steps and (not config.count_bonus or self.rng.random() < epsilon):
            episode.held_action = random_action
            episode.hold_steps = min(int(self.rng.zipf(_HOLD_EXPONENT)), _MAX_HOLD_STEPS)
        if episode.hold_steps:
            episode.hold_steps -= 1
            return episode.held_action
        return backups.find_exploring_action(
            self.model,
            self.options,
            state,
            episode.start_state,
            self.visit_threshold,
            random_action,
        )

    def learn_step(
        self, episode: TabularEpisode, action: int, reward: float, successor: int, is_done: bool
    ) -> None:
        """Learn from one step of `episode`, and advance it to `successor`."""
        config, state = self.config, episode.state
        self.add_transition(state, action, reward, successor)
        self.model.values[state] = self.find_greedy_action(state)[1]
        episode.trajectory.append(state)
        episode.state = successor
        if is_done or len(episode.trajectory) >= _MAX_TRAJECTORY_LENGTH:
            self.update_values(np.array(episode.trajectory))
            episode.trajectory.clear()
        if config.sweep_every and not self.transition_count % config.sweep_every:
            self.update_values(np.arange(self.state_count))
            backups.update_frontier_distances(
                self.model,
                self.options,
                self.state_count,
                episode.start_state,
                self.visit_threshold,
            )
        if not config.flat and is_discovery_due(config, self.transition_count, self.last_discovery):
            self.discover_options()

    def discover_options(self) -> None:
        """Partition the transition graph if it has changed, and plan the options on it."""
        self.last_discovery = self.transition_count
        graph = self.model.build_transition_graph(self.state_count)
        if (graph.nnz, self.state_count) != (
            self.partitioned_outcome_count,
            self.partitions.shape[1],
        ):
            self.partitions = compute_partitions(graph, self.config)
            self.partitioned_outcome_count = graph.nnz
        self.options = self._plan_options()
        self.tracker.record("options", self.options.option_count)

    def _plan_options(self) -> OptionTable:
        rows = slice(self.state_count)
        is_frontier = (self.model.visit_counts[rows] < self.visit_threshold).any(axis=1)
        return plan_options(self.model.successors[rows, :, 0], self.partitions, is_frontier)

    def get_state(self) -> State:
        """Return everything that training depends on, by checkpoint key."""
        model, options = self.model, self.options
        return {
            "rng": self.rng.bit_generator.state,
            "state_keys": self.index.get_keys(),
            "model": {
                "successors": model.successors,
                "outcome_counts": model.outcome_counts,
                "visit_counts": model.visit_counts,
                "reward_sums": model.reward_sums,
                "values": model.values,
                "frontier_distances": model.frontier_distances,
                "positions": model.positions,
            },
            "options": {
                "actions": options.actions,
                "durations": options.durations,
                "exit_states": options.exit_states,
                "column_depths": options.column_depths,
                "explored_depths": options.explored_depths,
                "option_count": options.option_count,
            },
            "transition_count": self.transition_count,
            "min_reward": self.min_reward,
            "visit_threshold": self.visit_threshold,
            "pending_pair_count": self.pending_pair_count,
            "last_discovery": self.last_discovery,
            "partitions": self.partitions,
            "partitioned_outcome_count": self.partitioned_outcome_count,
        }

    def set_state(self, state: State) -> None:
        """Restore the result of `get_state`."""
        self.rng.bit_generator.state = state["rng"]
        self.index, self.state_count = StateIndex(state["state_keys"]), len(state["state_keys"])
        self.model, self.options = TabularModel(**state["model"]), OptionTable(**state["options"])
        self.transition_count = state["transition_count"]
        self.min_reward = state["min_reward"]
        self.visit_threshold = state["visit_threshold"]
        self.pending_pair_count = state["pending_pair_count"]
        self.last_discovery = state["last_discovery"]
        self.partitions = state["partitions"]
        self.partitioned_outcome_count = state["partitioned_outcome_count"]
        self._check_indices()

    def _check_indices(self) -> None:
        """Raise `ValueError` if a restored table would make a kernel index out of bounds."""
        model, options = self.model, self.options
        capacity, _, slot_count = model.successors.shape
        expected = TabularModel.allocate_arrays(capacity, self.action_count, slot_count)
        row_count, column_count = options.actions.shape
        if not (
            [array.shape for array in model] == [array.shape for array in expected]
            and options.durations.shape == options.exit_states.shape == options.actions.shape
            and options.column_depths.shape == (column_count,)
            and options.explored_depths.shape == (row_count,)
            and row_count <= self.state_count <= capacity
            and np.isin(model.successors, np.arange(TERMINAL, self.state_count)).all()
            and np.isin(options.exit_states, np.arange(self.state_count)).all()
            and np.isin(options.actions, np.arange(-1, self.action_count)).all()
        ):
            raise ValueError("the checkpoint's tables have invalid shapes or indices")
