"""Observations as identifiers of discrete states."""

import hashlib
import math
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium import spaces

from structent.core.arrays import FloatArray
from structent_rl.envs.single_agent import Env, make_actions_zero_based

_KEY_BYTES = 16


def count_observations(space: spaces.Space[Any]) -> float:
    """Return the number of distinct observations in `space`, which may be infinite."""
    match space:
        case spaces.Discrete():
            return float(space.n)
        case spaces.MultiDiscrete():
            return math.prod(space.nvec.astype(float).ravel().tolist())
        case spaces.MultiBinary():
            return math.prod([2.0] * math.prod(space.shape))
        case spaces.Box() if space.dtype is not None and space.dtype.kind in "biu":
            return math.prod((space.high.astype(float) - space.low + 1).ravel().tolist())
        case spaces.Tuple():
            return math.prod(map(count_observations, space.spaces))
        case spaces.Dict():
            return math.prod(map(count_observations, space.spaces.values()))
    return math.inf


def encode_observation(space: spaces.Space[Any], observation: Any) -> FloatArray:
    """Concatenate the components of `observation`, without one-hot encoding discrete ones."""
    match space:
        case spaces.Tuple():
            return np.concatenate(
                [*map(encode_observation, space.spaces, observation, strict=True)]
            )
        case spaces.Dict():
            parts = [encode_observation(part, observation[key]) for key, part in space.items()]
            return np.concatenate(parts)
        case spaces.Text() | spaces.OneOf():
            observation = spaces.flatten(space, observation)
    return np.ravel(observation) + np.float64(0)  # the addition also turns -0.0 into 0.0


def wrap_tabular_env(env: Env) -> Env:
    """Wrap `env` so that it has encoded observations, and actions numbered from 0."""
    space = env.observation_space
    return gym.wrappers.TransformObservation(
        make_actions_zero_based(env), lambda raw: encode_observation(space, raw), None
    )


class StateIndex:
    """Numbers encoded observations in the order of their first occurrence.

    Args:
        keys: The result of `get_keys`, to restore an index.
    """

    def __init__(self, keys: np.ndarray | None = None) -> None:
        rows = () if keys is None else keys
        self._states = {row.tobytes(): state for state, row in enumerate(rows)}

    def add_observation(self, observation: FloatArray) -> int:
        """Return the state of `observation`, which is the next unused number if it is new."""
        return self._states.setdefault(_hash_observation(observation), len(self._states))

    def find_state(self, observation: FloatArray) -> int | None:
        """Return the state of `observation`, or None if it was never added."""
        return self._states.get(_hash_observation(observation))

    def get_keys(self) -> np.ndarray:
        """Return each state's hash, as one row of bytes."""
        return np.frombuffer(b"".join(self._states), np.uint8).reshape(-1, _KEY_BYTES)


def _hash_observation(observation: FloatArray) -> bytes:
    return hashlib.blake2b(observation.tobytes(), digest_size=_KEY_BYTES).digest()
