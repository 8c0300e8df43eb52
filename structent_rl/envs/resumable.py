"""A wrapper that checkpoints any environment as an episode seed and the actions since."""

import warnings
from collections.abc import Callable
from typing import Any

import gymnasium as gym
import numpy as np

from structent_rl.envs.seeds import derive_seeds
from structent_rl.envs.single_agent import Env


class ResumableEnv(gym.Wrapper[Any, Any, Any, Any]):
    """Seeds each episode from the run's seed, and records the actions so that it can be replayed.

    Args:
        env: An environment that is deterministic, given the seed of its `reset`.
        run_seed: The run's seed.
        env_index: The index of this environment among the run's training environments.
        record_return: Called with the return of each finished episode.
    """

    def __init__(
        self, env: Env, run_seed: int, env_index: int, record_return: Callable[[float], object]
    ) -> None:
        super().__init__(env)
        self._run_seed, self._env_index, self._record_return = run_seed, env_index, record_return
        self._episode_number, self._episode_return = 0, 0.0
        self._actions: list[np.ndarray] = []
        self._observation: Any = None

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Any, dict[str, Any]]:
        """Start the next episode. `seed` is ignored."""
        self._episode_number += 1
        self._episode_return, self._actions = 0.0, []
        seeds = derive_seeds(self._env_index + 1, self._run_seed, self._episode_number)
        self._observation, info = self.env.reset(seed=seeds[-1], options=options)
        return self._observation, info

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        """Record `action`, and step the environment."""
        self._actions.append(np.array(action))
        self._observation, reward, terminated, truncated, info = self.env.step(action)
        self._episode_return += float(reward)
        if terminated or truncated:
            self._record_return(self._episode_return)
        return self._observation, float(reward), terminated, truncated, info

    def get_state(self) -> dict[str, Any]:
        """Return the episode number, the episode's actions and the latest observation."""
        return {
            "episode": self._episode_number,
            "actions": np.array(self._actions),
            "observation": np.array(self._observation),
        }

    def set_state(self, state: dict[str, Any]) -> None:
        """Replay the episode in `state`, and warn if it ends in a different observation."""
        self._episode_number = state["episode"] - 1
        self.reset()
        for action in state["actions"]:
            self.step(action)
        if not np.array_equal(self._observation, state["observation"]):
            warnings.warn(
                "the environment did not repeat its episode from the same seed and actions, so "
                "the resumed run will differ from an uninterrupted one",
                stacklevel=2,
            )
