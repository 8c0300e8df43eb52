"""Demonstrations of the Fetch tasks, recorded from their scripted controllers."""

import math
from collections.abc import Iterator
from numbers import Real
from typing import Any

import gymnasium as gym
import numpy as np
from numpy.typing import NDArray

from structent.core import validation
from structent_rl.envs.robots.controllers import CONTROLLERS
from structent_rl.envs.transitions import Transitions

_NOISE_CORRELATION = 0.9  # of the noise, from one step to the next


def demonstrations(
    env_id: str, episodes: int, seed: int = 0, noise: float = 0.0
) -> dict[str, NDArray[Any]]:
    """Record a Fetch task's controller, failed episodes included, with one row per step.

    The keys are `observations`, `actions`, `rewards`, `next_observations`, `terminated` and
    `truncated`, so `np.savez(path, **result)` writes a demonstrations file.

    Args:
        env_id: The task, such as "structent_rl/SlipperyPush-v0".
        episodes: The number of episodes.
        seed: Episode i starts from `reset(seed=seed + i)`.
        noise: The standard deviation of smooth noise on the xyz actions. The recorded actions are
            those taken: with the noise, and clipped.
    """
    validation.check_choice("env_id", env_id, CONTROLLERS)
    episodes, seed = (
        validation.check_integer("episodes", episodes, 1),
        validation.check_integer("seed", seed, 0),
    )
    _check_noise(noise)
    with gym.make(env_id) as env:
        rows = [
            row for i in range(episodes) for row in _record_episode(env, env_id, seed + i, noise)
        ]
    return Transitions.from_rows(rows)._asdict()


def _check_noise(noise: object) -> None:
    if isinstance(noise, bool) or not isinstance(noise, Real):
        raise TypeError(f"noise must be a number, not {noise!r}")
    if not 0 <= float(noise) < math.inf:
        raise ValueError(f"noise must be finite and at least 0, not {noise}")


def _record_episode(
    env: gym.Env[Any, Any], env_id: str, seed: int, noise: float
) -> Iterator[tuple[Any, ...]]:
    rng = np.random.default_rng([seed, 1])  # independent of the environment's
    noise_state = rng.normal(size=3)
    observation, _ = env.reset(seed=seed)
    done = False
    while not done:
        noise_state = _NOISE_CORRELATION * noise_state + math.sqrt(
            1 - _NOISE_CORRELATION**2
        ) * rng.normal(size=3)
        action = CONTROLLERS[env_id](observation) + np.append(noise * noise_state, 0)
        clipped_action = action.clip(-1, 1).astype(np.float32)
        next_observation, reward, terminated, truncated, _ = env.step(clipped_action)
        yield (
            observation,
            clipped_action,
            np.float32(reward),
            next_observation,
            terminated,
            truncated,
        )
        observation, done = next_observation, terminated or truncated
