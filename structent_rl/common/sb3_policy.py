"""A trained single-agent policy, with the wrappers that it was trained under."""

from abc import abstractmethod
from typing import Any

import gymnasium as gym
import numpy as np

from structent_rl.common.config import SB3Config
from structent_rl.common.learner import State
from structent_rl.common.policy import Policy
from structent_rl.common.sb3_networks import ALGORITHMS, build_policy_kwargs, resolve_algorithm
from structent_rl.envs.single_agent import Env, standardize_env
from structent_rl.envs.spaces import decode_space


class _ObservationSource(gym.Env[Any, Any]):
    """Stands in for the environment: `reset` and `step` return the caller's observation."""

    def __init__(self, state: State) -> None:
        self.observation_space = decode_space(state["observation_space"])
        self.action_space = decode_space(state["action_space"])
        self.observation: Any = None

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Any, dict[str, Any]]:
        return self.observation, {}

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        return self.observation, 0.0, False, False, {}


class SB3Policy(Policy):
    """Passes the caller's observations through the method's evaluation wrappers to the network.

    The wrappers see no rewards. Each one that changes actions must do so in an `action` method,
    as `gymnasium.ActionWrapper` does.
    """

    def __init__(self, config: SB3Config, state: State) -> None:
        self.config = config
        self._source = _ObservationSource(state)
        self.algo = resolve_algorithm(config, self._source.action_space)
        self._env = self.wrap_env(standardize_env(self._source, state), state)
        self._network = ALGORITHMS[self.algo].policy_aliases["MlpPolicy"](
            self._env.observation_space,
            self._env.action_space,
            lambda _: config.learning_rate,
            **build_policy_kwargs(config, self.algo) | self.get_policy_kwargs(),
        )
        self._network.load_state_dict(state["weights"])
        self._previous_action: Any = None

    @abstractmethod
    def wrap_env(self, env: Env, state: State) -> Env:
        """Apply the wrappers of the learner's `make_evaluation_env`, given the exported `state`."""

    def get_policy_kwargs(self) -> dict[str, Any]:
        """Return the `policy_kwargs` that the learner passed to `build_model`."""
        return {}

    def reset(self) -> None:
        """Start a new episode."""
        self._previous_action = None

    def predict(self, observation: Any, action_masks: Any = None) -> Any:
        """Return the greedy action for one raw `observation`."""
        if action_masks is not None:
            raise ValueError("action_masks applies to multi-agent policies only")
        space = self._source.observation_space
        if isinstance(space, gym.spaces.Box):
            observation = np.array(observation)  # wrappers may keep it, and the caller reuse it
            if observation.shape != space.shape:
                raise ValueError(
                    f"observation must have shape {space.shape}, not {observation.shape}"
                )
        self._source.observation = observation
        if self._previous_action is None:
            network_input = self._env.reset()[0]
        else:
            network_input = self._env.step(self._previous_action)[0]
        action = self._network.predict(network_input[None], deterministic=True)[0][0]
        self._previous_action = action
        wrapper = self._env
        while isinstance(wrapper, gym.Wrapper):
            if hasattr(wrapper, "action"):
                action = wrapper.action(action)
            wrapper = wrapper.env
        return action
