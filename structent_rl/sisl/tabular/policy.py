"""The trained policy of the tabular agent."""

from typing import Any

import gymnasium as gym

from structent_rl.common.learner import State
from structent_rl.common.policy import Policy
from structent_rl.envs.single_agent import standardize_env
from structent_rl.envs.spaces import decode_space
from structent_rl.sisl.config import SISLConfig
from structent_rl.sisl.tabular.observations import StateIndex, encode_observation


class TabularPolicy(Policy):
    """Looks up the greedy action of an observation. An unknown one gets the first action."""

    def __init__(self, config: SISLConfig, state: State) -> None:
        stand_in: Any = gym.Env()  # only its spaces are used
        stand_in.observation_space = decode_space(state["observation_space"])
        stand_in.action_space = decode_space(state["action_space"])
        self._env: Any = standardize_env(stand_in, state)
        self._index, self._actions = StateIndex(state["state_keys"]), state["actions"]

    def reset(self) -> None:
        """Do nothing: the action depends on the current observation alone."""

    def predict(self, observation: Any, action_masks: Any = None) -> Any:
        """Return the greedy action for one raw `observation`."""
        if action_masks is not None:
            raise ValueError("action_masks applies to multi-agent policies only")
        env = self._env
        if isinstance(env, gym.ObservationWrapper):
            observation = env.observation(observation)
        state = self._index.find_state(encode_observation(env.observation_space, observation))
        index = 0 if state is None else self._actions[state]
        return env.action_space.dtype.type(env.action_space.start + index)
