"""The interface between SIRD and an environment with several agents and one shared reward."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from structent_rl.envs.multiagent.agent_spaces import AgentSpaces


class MultiAgentSpec(NamedTuple):
    """The names and sizes that determine the network shapes."""

    agent_names: tuple[str, ...]
    action_names: tuple[str, ...]
    observation_size: int
    state_size: int
    basic_actions: tuple[int, ...] = ()  # indices of no-op, stop and the moves, if known


class MultiAgentStep(NamedTuple):
    """The result of a reset or step. `MultiAgentEnv` adds a leading episode axis to each field."""

    observations: np.ndarray  # (agents, observation_size)
    state: np.ndarray  # (state_size,)
    available: np.ndarray  # (agents, actions); at least one per agent, including dead agents
    alive: np.ndarray  # (agents,)
    reward: Any = 0.0
    terminated: Any = False
    truncated: Any = False
    success: Any = np.nan  # 1 or 0 at the last step, if the task defines success


class MultiAgentEnv(ABC):
    """Runs a batch of episodes in parallel, without automatic resets."""

    spec: MultiAgentSpec
    agent_spaces: AgentSpaces

    @abstractmethod
    def reset(self, seeds: Sequence[int]) -> MultiAgentStep:
        """Start one episode per seed."""

    @abstractmethod
    def step(self, actions: np.ndarray, running: np.ndarray) -> MultiAgentStep:
        """Apply `actions` (episodes, agents). Rows are undefined where `running` is False."""

    @abstractmethod
    def render(self) -> np.ndarray:
        """Return an RGB image of the first episode."""

    @abstractmethod
    def close(self) -> None:
        """Release the environment's resources."""
