"""Conversion between per-agent observations and actions, and the padded arrays of the networks."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
from gymnasium import spaces

from structent_rl.envs.spaces import decode_space, encode_space


@dataclass(frozen=True)
class AgentSpaces:
    """The observation and action space of each agent, in the order of `names`.

    Attributes:
        observation_spaces: Without their "action_mask" entries.
        has_separate_masks: Whether the environment gives action masks outside the observations.
    """

    names: Sequence[str]
    observation_spaces: Sequence[Any]
    action_spaces: Sequence[Any]
    has_separate_masks: bool

    @classmethod
    def from_spaces(
        cls, spaces_by_agent: Mapping[Any, tuple[Any, Any]], has_separate_masks: bool
    ) -> Self:
        """Validate each agent's (observation space, action space)."""
        observation_spaces, action_spaces = [], []
        for agent, (observation_space, action_space) in spaces_by_agent.items():
            if not isinstance(action_space, spaces.Discrete):
                raise ValueError(f"SIRD needs Discrete actions, and {agent} has {action_space}")
            if not observation_space.is_np_flattenable:
                raise ValueError(
                    f"SIRD needs observations of a fixed size, and {agent} has {observation_space}"
                )
            is_dict = isinstance(observation_space, spaces.Dict)
            observation_spaces.append(
                spaces.Dict(_remove_mask(observation_space.spaces))
                if is_dict
                else observation_space
            )
            action_spaces.append(action_space)
        names = [str(agent) for agent in spaces_by_agent]
        return cls(names, observation_spaces, action_spaces, has_separate_masks)

    @classmethod
    def from_sizes(cls, names: Sequence[str], observation_size: int, action_count: int) -> Self:
        """Describe identical agents with vector observations and separate action masks."""
        pair = spaces.Box(-np.inf, np.inf, (observation_size,)), spaces.Discrete(action_count)
        return cls.from_spaces(dict.fromkeys(names, pair), has_separate_masks=True)

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> Self:
        """Restore the result of `get_state`."""
        return cls(
            state["names"],
            [decode_space(space) for space in state["observation_spaces"]],
            [decode_space(space) for space in state["action_spaces"]],
            state["has_separate_masks"],
        )

    def get_state(self) -> dict[str, Any]:
        """Return the spaces as JSON values and arrays."""
        return {
            "names": list(self.names),
            "observation_spaces": [encode_space(space) for space in self.observation_spaces],
            "action_spaces": [encode_space(space) for space in self.action_spaces],
            "has_separate_masks": self.has_separate_masks,
        }

    @cached_property
    def observation_size(self) -> int:
        """The length of the longest flattened observation."""
        return max(map(spaces.flatdim, self.observation_spaces))

    @cached_property
    def action_count(self) -> int:
        """The size of the largest action space."""
        return max(int(space.n) for space in self.action_spaces)

    def encode_observations(
        self, observations: Mapping[int, Any], masks: Mapping[int, Any]
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return zero-padded observations and the available actions, with one row per agent.

        Both arguments are keyed by agent index. An agent without an observation is dead: it has
        only action 0. A missing or all-zero mask allows every action of the agent.
        """
        rows = np.zeros((len(self.names), self.observation_size), np.float32)
        available = np.zeros((len(self.names), self.action_count), bool)
        available[:, 0] = True
        for index, raw_observation in observations.items():
            observation, mask = raw_observation, masks.get(index)
            if isinstance(observation, Mapping) and "action_mask" in observation:
                observation, mask = _remove_mask(observation), observation["action_mask"]
            space, action_count = self.observation_spaces[index], self.action_spaces[index].n
            vector = np.asarray(spaces.flatten(space, observation))
            if len(vector) != spaces.flatdim(space):
                raise ValueError(
                    f"the observation of {self.names[index]} has {len(vector)} values, "
                    f"but its space has {spaces.flatdim(space)}"
                )
            if mask is not None and np.shape(mask) != (action_count,):
                raise ValueError(
                    f"the action mask of {self.names[index]} has shape {np.shape(mask)}, "
                    f"but the agent has {action_count} actions"
                )
            rows[index, : len(vector)] = vector
            available[index, :action_count] = mask if mask is not None and np.any(mask) else True
        return rows, available

    def decode_action(self, agent_index: int, action_index: int) -> int:
        """Convert a zero-based `action_index` to a member of that agent's action space."""
        return int(action_index) + int(self.action_spaces[agent_index].start)


def _remove_mask(entries: Mapping[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in entries.items() if key != "action_mask"}
