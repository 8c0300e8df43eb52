"""The adapter for Gymnasium environments with one `Tuple` entry per agent (lbforaging, rware)."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from gymnasium import spaces


class TupleParallelEnv:
    """Gives `env` PettingZoo's parallel API, with the agents "agent_0", "agent_1" and so on.

    The reward, both end flags and "is_success" may be scalars, or have one entry per agent.
    """

    def __init__(self, env: Any) -> None:
        observation_space, action_space = env.observation_space, env.action_space
        if not (
            isinstance(observation_space, spaces.Tuple)
            and isinstance(action_space, spaces.Tuple)
            and len(observation_space) == len(action_space)
        ):
            raise ValueError(
                "SIRD needs Tuple spaces with one entry per agent, but the environment has "
                f"observations {observation_space} and actions {action_space}"
            )
        self._env = env
        self.possible_agents = [f"agent_{index}" for index in range(len(action_space))]
        self.agents: list[str] = []
        self.observation_space = self._map_to_agents(observation_space).__getitem__
        self.action_space = self._map_to_agents(action_space).__getitem__
        self.render, self.close = env.render, env.close

    def reset(self, seed: int) -> tuple[dict[str, Any], dict[str, Any]]:
        observations, info = self._env.reset(seed=seed)
        self.agents = self.possible_agents
        return self._map_to_agents(observations), self._split_info(info)

    def step(self, actions: Mapping[str, int]) -> tuple[dict[str, Any], ...]:
        observations, reward, terminated, truncated, info = self._env.step(tuple(actions.values()))
        if np.logical_or(terminated, truncated).all():
            self.agents = []
        return (
            self._map_to_agents(observations),
            *map(self._broadcast_to_agents, (reward, terminated, truncated)),
            self._split_info(info),
        )

    def _map_to_agents(self, values: Any) -> dict[str, Any]:
        return dict(zip(self.possible_agents, values, strict=True))

    def _broadcast_to_agents(self, value: Any) -> dict[str, Any]:
        return self._map_to_agents(np.broadcast_to(value, len(self.possible_agents)))

    def _split_info(self, info: Mapping[str, Any]) -> dict[str, Any]:
        """Return each agent's "action_mask" and "is_success", where `info` has them."""
        columns = {}
        if "action_mask" in info:
            columns["action_mask"] = self._map_to_agents(info["action_mask"])
        if "is_success" in info:
            columns["is_success"] = self._broadcast_to_agents(info["is_success"])
        return {
            agent: {key: column[agent] for key, column in columns.items()}
            for agent in self.possible_agents
        }
