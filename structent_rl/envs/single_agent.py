"""Creation of single-agent environments, and wrappers that standardise their spaces."""

import re
from collections.abc import Callable, Mapping
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium import spaces

from structent.core.extras import import_optional
from structent_rl.envs import minigrid_adapter
from structent_rl.envs.spaces import encode_space

Env = gym.Env[Any, Any]
_MULTIAGENT_PREFIXES = ("smax/", "smac/", "pettingzoo/")
# Pattern of ids -> the module that registers them on import, and the extra that installs it.
_REGISTERING_MODULES = {
    r"PointMaze|AntMaze|Fetch|Hand|Adroit|FrankaKitchen": ("gymnasium_robotics", "robots"),
    r"MiniGrid-|BabyAI-": ("minigrid", "minigrid"),
}
# Gymnasium-Robotics 1.4.2 fails an assertion about joint types in these.
_BROKEN_ROBOTICS_ID = re.compile(r"(gymnasium_robotics:)?(Fetch|Hand|FrankaKitchen)")


def make_env(
    env: str | Callable[..., Any], env_kwargs: Mapping[str, Any], render: bool = False
) -> Env:
    """Create an environment from an id or a factory, and check its action space.

    Args:
        env: A Gymnasium or DMControl id, or a function that returns a Gymnasium environment.
        env_kwargs: Keyword arguments for the environment's constructor, or for the function.
        render: Whether to add `render_mode="rgb_array"` to them.
    """
    env_kwargs = {**env_kwargs, **({"render_mode": "rgb_array"} if render else {})}
    instance = _make_from_id(env, env_kwargs) if isinstance(env, str) else env(**env_kwargs)
    if not isinstance(instance, gym.Env):
        raise TypeError(f"env must return a gymnasium.Env, not {type(instance).__name__}")
    space = instance.action_space
    is_vector = isinstance(space, spaces.Box) and len(space.shape) == 1 and space.is_bounded()
    if isinstance(space, spaces.Discrete) or is_vector:
        return instance
    instance.close()
    raise ValueError(f"the action space must be Discrete or a bounded vector, not {space}")


def _make_from_id(env_id: str, env_kwargs: Mapping[str, Any]) -> Env:
    if env_id.startswith(_MULTIAGENT_PREFIXES):
        raise ValueError(f"{env_id} has several agents: train it with sird")
    if env_id not in gym.registry and f"structent_rl/{env_id}" in gym.registry:
        raise ValueError(f"there is no environment {env_id}; did you mean structent_rl/{env_id}?")
    for pattern, (module, extra) in _REGISTERING_MODULES.items():
        if env_id not in gym.registry and re.match(pattern, env_id):
            import_optional(module, extra, env_id)
    try:
        if task := re.fullmatch(r"dm_control/(\w+)-(\w+)(-v0)?", env_id):
            from structent_rl.envs.dmc import DMControl

            return DMControl(task[1], task[2], **env_kwargs)
        return gym.make(env_id, disable_env_checker=True, **env_kwargs)
    except (gym.error.Error, TypeError, KeyError, AssertionError) as error:
        if isinstance(error, AssertionError) and _BROKEN_ROBOTICS_ID.match(env_id):
            raise ValueError(
                f"{env_id} fails upstream: Gymnasium-Robotics' Fetch, Hand and FrankaKitchen "
                "environments raise AssertionError on MuJoCo 3.12 and later. The Fetch tasks "
                "of structent_rl work, such as structent_rl/SlipperyPush-v0"
            ) from error
        raise ValueError(f"{env_id} cannot be made: {type(error).__name__}: {error}") from error


def describe_env(env: Env) -> dict[str, Any]:
    """Return the spaces of `env` as plain data, with what `standardize_env` needs to know."""
    is_minigrid = minigrid_adapter.has_mission(env.observation_space)
    observation_space = (
        minigrid_adapter.get_numeric_space(env) if is_minigrid else env.observation_space
    )
    return {
        "observation_space": encode_space(observation_space),
        "action_space": encode_space(env.action_space),
        "minigrid": is_minigrid,
    }


def standardize_env(env: Env, description: Mapping[str, Any]) -> Env:
    """Apply the wrappers that all methods need, given the result of `describe_env`."""
    if description["minigrid"]:
        env = minigrid_adapter.MiniGridVector(env)
    return make_actions_float32(env)


def make_actions_zero_based(env: Env) -> Env:
    """Expose a `Discrete` action space as int64 indices from 0, as Stable-Baselines3 requires."""
    space = env.action_space
    if not isinstance(space, spaces.Discrete) or (space.start == 0 and space.dtype == np.int64):
        return env
    index_space: Any = spaces.Discrete(int(space.n))
    scalar_type = np.dtype(space.dtype).type
    return gym.wrappers.TransformAction(
        env, lambda index: scalar_type(int(index) + int(space.start)), index_space
    )


def make_actions_float32(env: Env) -> Env:
    """Expose a `Box` action space as float32, so that replay buffers do not round the actions."""
    space = env.action_space
    if not isinstance(space, spaces.Box) or space.dtype == np.float32:
        return env

    def convert_action(action: Any) -> Any:
        rounded = action if np.issubdtype(space.dtype, np.floating) else np.rint(action)
        return np.clip(rounded, space.low, space.high).astype(space.dtype)

    float_space = spaces.Box(space.low.astype(np.float32), space.high.astype(np.float32))
    return gym.wrappers.TransformAction(env, convert_action, float_space)


def flatten_observations(env: Env) -> Env:
    """Flatten each observation to one vector. Discrete components become one-hot."""
    space = env.observation_space
    if isinstance(space, spaces.Box) and len(space.shape) == 1:
        return env
    return gym.wrappers.FlattenObservation(env)
