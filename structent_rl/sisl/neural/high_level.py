"""Everything that the neural agent needs, besides its network, to select and follow options."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from gymnasium import spaces

from structent.core.arrays import FloatArray
from structent_rl.common.learner import State
from structent_rl.sisl.config import SISLConfig
from structent_rl.sisl.neural.landmark_graph import LandmarkGraph
from structent_rl.sisl.neural.observations import ScaledEnv, StateFeatures
from structent_rl.sisl.neural.selectors import SELECTORS


@dataclass
class RewardStatistics:
    """A summary of the observed rewards, and the best transition."""

    min_reward: float = np.inf
    max_reward: float = -np.inf
    median_reward: float = 0.0  # as of the last discovery
    is_dense: bool = False  # as of the last discovery
    best_observation: Any = None  # the observation after the latest transition with `max_reward`
    is_best_terminal: bool = False  # a terminal transition outranks others with the same reward

    def record_reward(self, reward: float, next_observation: np.ndarray, terminated: bool) -> None:
        """Update the extremes with one transition."""
        if (reward, terminated) >= (self.max_reward, self.is_best_terminal):
            self.max_reward, self.is_best_terminal = reward, terminated
            self.best_observation = next_observation
        self.min_reward = min(self.min_reward, reward)

    def get_goal_observation(self) -> np.ndarray | None:
        """Return `best_observation` if it is worth reaching, and otherwise None.

        It is if its reward stands out, or if it ends an episode whose steps have a cost. The
        ordinary step cost is no goal, even where it is the highest reward so far.
        """
        if self.max_reward > 0:
            is_goal = self.max_reward > self.min_reward
        else:
            is_goal = self.median_reward < 0 and (self.is_best_terminal or self.max_reward == 0)
        return self.best_observation if is_goal else None

    def get_state(self) -> State:
        """Return the fields by checkpoint key. The keys are the constructor's keywords."""
        return {
            "min_reward": self.min_reward,
            "max_reward": self.max_reward,
            "median_reward": self.median_reward,
            "is_dense": self.is_dense,
            "best_observation": self.best_observation,
            "is_best_terminal": self.is_best_terminal,
        }


class HighLevel:
    """The state features, landmark graph, option selector and goal that all environments share.

    Attributes:
        graph: None until the first discovery.
        policy_space: The network's input: an observation, an offset to a waypoint, and a flag that
            is 1 for the task option.
    """

    def __init__(self, env: ScaledEnv, config: SISLConfig) -> None:
        self.config = config
        self.features = StateFeatures(env, config.features, config.latent)
        self.selector = SELECTORS[config.chooser](config)
        self.rewards = RewardStatistics()
        self.graph: LandmarkGraph | None = None
        input_size = spaces.flatdim(env.observation_space) + self.features.size + 1
        self.policy_space = spaces.Box(-np.inf, np.inf, (input_size,))

    def find_goal_features(self, observation: np.ndarray) -> FloatArray | None:
        """Return the features of the desired goal in `observation`, or else of the best reward."""
        if (features := self.features.extract_goal_features(observation)) is not None:
            return features
        goal = self.rewards.get_goal_observation()
        return None if goal is None else self.features.extract_features(goal)

    def get_state(self) -> State:
        """Return the state of each part, by checkpoint key."""
        return {
            "features": self.features.get_state(),
            "selector": self.selector.get_state(),
            "rewards": self.rewards.get_state(),
            "graph": self.graph and self.graph.get_state(),
        }

    def set_state(self, state: State) -> None:
        """Restore the result of `get_state`."""
        self.features.set_state(state["features"])
        self.selector.set_state(state["selector"])
        self.rewards = RewardStatistics(**state["rewards"])
        self.graph = state["graph"] and LandmarkGraph(**state["graph"])
