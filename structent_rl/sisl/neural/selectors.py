"""The high level of the neural agent: the selection of the next option."""

from statistics import fmean
from typing import Any

import numpy as np
from scipy.spatial.distance import cdist

from structent_rl.common.learner import State
from structent_rl.sisl.config import SISLConfig
from structent_rl.sisl.neural.landmark_graph import LandmarkGraph

# An option is an index into the graph's options, or one of these.
TASK_OPTION = -1  # maximises the task's reward alone
GOAL_OPTION = -2  # ends at the desired goal, or at the observation with the highest reward
RANDOM_OPTION = -3  # takes held random actions

_WINDOW = 5  # the number of recent episodes that a mode is scored by
_RECENCY_WEIGHT = 1.5  # each episode in the window weighs this much more than the one before
_GOAL_RETRY_INTERVAL = 5  # in greedy episodes, while the task option has the higher returns
_MIN_EXPLORATION = 0.2  # the fraction of `exploration_share` that remains without new states
_VALUE_STEP_SIZE = 0.2


class OptionSelector:
    """The interface of a high level. Each method for learning does nothing by default."""

    def __init__(self, config: SISLConfig) -> None:
        self.config = config

    @property
    def prefers_task_option(self) -> bool:
        """Whether the greedy policy is `TASK_OPTION` in every state."""
        return False

    def select_episode_option(self) -> int | None:
        """Return the option that a new training episode follows throughout, or None."""
        return None

    def select_option(
        self, graph: LandmarkGraph, landmark: int, rng: np.random.Generator | None
    ) -> int:
        """Return the option to start at `landmark`. Without `rng` the selection is greedy."""
        raise NotImplementedError

    def record_option(
        self, start_state: int, option: int, reward: float, discount: float, end_state: int
    ) -> None:
        """Learn from an option's discounted `reward` and cumulative `discount`."""

    def record_episode(
        self,
        option: int | None,
        total_reward: float,
        steps: int,
        found_new_state: bool,
        is_reward_dense: bool,
    ) -> None:
        """Learn from an episode for which `select_episode_option` returned `option`."""

    def transfer_state(self, old_graph: LandmarkGraph | None, new_graph: LandmarkGraph) -> None:
        """Adapt what was learnt on `old_graph` to the states and options of `new_graph`."""

    def get_state(self) -> State:
        """Return what was learnt, by checkpoint key."""
        raise NotImplementedError

    def set_state(self, state: State) -> None:
        """Restore the result of `get_state`."""
        raise NotImplementedError


class EpisodicSelector(OptionSelector):
    """An episode explores by random reachable options, or follows the task or the goal option.

    The greedy policy is whichever of those two has the higher recent returns. With a dense reward
    it is the task option.
    """

    def __init__(self, config: SISLConfig) -> None:
        super().__init__(config)
        self.is_exploring, self.next_option = True, GOAL_OPTION
        self.is_reward_dense = False
        self.greedy_episode_count = 0
        self.exploration_budget = 0.0  # in steps
        self.recent_returns: dict[int, list[float]] = {GOAL_OPTION: [], TASK_OPTION: []}
        self.recent_novelty = [True]  # per exploring episode: whether it found a new state

    @property
    def prefers_task_option(self) -> bool:
        """Whether the reward is dense, or the task option has the higher recent returns."""
        if self.is_reward_dense or not all(self.recent_returns.values()):
            return self.is_reward_dense
        scores = {
            option: fmean(returns, [_RECENCY_WEIGHT**age for age in range(len(returns))])
            for option, returns in self.recent_returns.items()
        }
        return scores[TASK_OPTION] > scores[GOAL_OPTION]

    def select_episode_option(self) -> int | None:
        """Return None for an exploring episode, and otherwise the task or the goal option."""
        return None if self.is_exploring else self.next_option

    def select_option(
        self, graph: LandmarkGraph, landmark: int, rng: np.random.Generator | None
    ) -> int:
        """Return a random option with a known route, or the greedy one without `rng`."""
        if rng is None:
            return TASK_OPTION if self.prefers_task_option else GOAL_OPTION
        subgoals = graph.find_subgoals()
        reachable_options = [
            option
            for option in graph.find_startable_options(landmark)
            if graph.find_routes(subgoals[option]).costs[landmark] < np.inf
        ]
        return int(rng.choice(reachable_options)) if reachable_options else RANDOM_OPTION

    def record_episode(
        self,
        option: int | None,
        total_reward: float,
        steps: int,
        found_new_state: bool,
        is_reward_dense: bool,
    ) -> None:
        """Score the episode, and decide the mode of the next one."""
        if option is None:
            self.recent_novelty = [*self.recent_novelty, found_new_state][-_WINDOW:]
        else:
            self.greedy_episode_count += 1
            self.recent_returns[option] = [*self.recent_returns[option], total_reward][-_WINDOW:]
        self.is_reward_dense = is_reward_dense
        novelty = max(0 if is_reward_dense else fmean(self.recent_novelty), _MIN_EXPLORATION)
        share = self.config.exploration_share * novelty
        self.exploration_budget += steps * (share - (option is None))
        self.is_exploring = self.exploration_budget > 0
        # The task option keeps improving, so it gets every second episode even when it is worse.
        interval = _GOAL_RETRY_INTERVAL if self.prefers_task_option else 2
        is_goal_due = not is_reward_dense and not self.greedy_episode_count % interval
        self.next_option = GOAL_OPTION if is_goal_due else TASK_OPTION

    def get_state(self) -> State:
        """Return the recent episodes' statistics and the next episode's mode."""
        return {
            "is_exploring": self.is_exploring,
            "next_option": self.next_option,
            "is_reward_dense": self.is_reward_dense,
            "greedy_episode_count": self.greedy_episode_count,
            "exploration_budget": self.exploration_budget,
            "recent_returns": self.recent_returns,
            "recent_novelty": self.recent_novelty,
        }

    def set_state(self, state: State) -> None:
        """Restore the result of `get_state`."""
        self.is_exploring, self.next_option = state["is_exploring"], state["next_option"]
        self.is_reward_dense = state["is_reward_dense"]
        self.greedy_episode_count = state["greedy_episode_count"]
        self.exploration_budget = state["exploration_budget"]
        self.recent_returns, self.recent_novelty = state["recent_returns"], state["recent_novelty"]


class ValueSelector(OptionSelector):
    """The paper's form: the option of highest value in each abstract state, by SMDP Q-learning."""

    # (abstract states, options + 1); -inf until tried. The last column is the task option's.
    option_values: Any = None

    def select_option(
        self, graph: LandmarkGraph, landmark: int, rng: np.random.Generator | None
    ) -> int:
        """Return an epsilon-greedy option, or the greedy one without `rng`."""
        options = [TASK_OPTION, *graph.find_startable_options(landmark)]
        if rng is not None and rng.random() < self.config.exploration_share:
            return int(rng.choice(options))
        return options[self.option_values[graph.labels[landmark], options].argmax()]

    def record_option(
        self, start_state: int, option: int, reward: float, discount: float, end_state: int
    ) -> None:
        """Move the option's value towards `reward` plus the discounted value of `end_state`."""
        target = reward + discount * self.option_values[end_state].max()
        value = self.option_values[start_state, option]
        new_value = target if np.isinf(value) else value + _VALUE_STEP_SIZE * (target - value)
        self.option_values[start_state, option] = new_value

    def transfer_state(self, old_graph: LandmarkGraph | None, new_graph: LandmarkGraph) -> None:
        """Give each new abstract state and option the values of the nearest old one."""
        option_count, state_count = new_graph.option_members.shape
        values = np.full((state_count, option_count + 1), -np.inf)
        values[:, TASK_OPTION] = 0
        if old_graph is not None:
            landmarks = new_graph.landmarks * new_graph.scale / old_graph.scale
            distances = cdist(landmarks[new_graph.representative_indices], old_graph.landmarks)
            old_values = self.option_values[old_graph.labels[distances.argmin(axis=1)]]
            values[:, TASK_OPTION] = old_values[:, TASK_OPTION]
            if option_count:
                old_subgoals = old_graph.landmarks[old_graph.find_subgoals()]
                distances = cdist(landmarks[new_graph.find_subgoals()], old_subgoals)
                values[:, :TASK_OPTION] = old_values[:, distances.argmin(axis=1)]
        self.option_values = values

    def get_state(self) -> State:
        """Return the table of option values."""
        return {"option_values": self.option_values}

    def set_state(self, state: State) -> None:
        """Restore the result of `get_state`."""
        self.option_values = state["option_values"]


SELECTORS = {"episodic": EpisodicSelector, "values": ValueSelector}
