"""Creation of a multi-agent environment from an id or a factory."""

from collections.abc import Callable, Mapping
from typing import Any

import gymnasium as gym

from structent_rl.envs.multiagent.interface import MultiAgentEnv
from structent_rl.envs.multiagent.pettingzoo_env import PettingZooEnv, make_parallel_env
from structent_rl.envs.multiagent.smax import SmaxEnv
from structent_rl.envs.multiagent.starcraft import StarCraftEnv
from structent_rl.envs.multiagent.tuple_env import TupleParallelEnv
from structent_rl.envs.multiagent.vector import SequentialVectorEnv


def make_multiagent_env(
    env: str | Callable[..., Any],
    env_kwargs: Mapping[str, Any],
    n_envs: int,
    seed: int = 0,
    render: bool = False,
) -> MultiAgentEnv:
    """Create an environment that runs up to `n_envs` episodes in parallel.

    Args:
        env: "smax/<map>", "smac/<map>", "pettingzoo/<module>", the id of a Gymnasium environment
            with `Tuple` spaces, or a function that returns such an environment or a PettingZoo one.
        env_kwargs: Keyword arguments for the environment's constructor, or for the function.
        seed: Used by StarCraft only, which cannot be seeded per episode.
        render: Create it to render a single episode.
    """
    indices = range(1 if render else n_envs)
    match env.split("/", 1) if isinstance(env, str) else None:
        case ["smax", map_name]:
            return SmaxEnv(map_name, env_kwargs, n_envs)
        case ["smac", map_name]:
            seeds = [(seed * n_envs + index) % 2**32 for index in indices]
            return SequentialVectorEnv([StarCraftEnv(map_name, env_kwargs, each) for each in seeds])
    env_kwargs = {**env_kwargs, "render_mode": "rgb_array"} if render else env_kwargs
    return SequentialVectorEnv([_adapt_env(_make_raw_env(env, env_kwargs)) for _ in indices])


def _make_raw_env(env: str | Callable[..., Any], env_kwargs: Mapping[str, Any]) -> Any:
    if callable(env):
        return env(**env_kwargs)
    if env.startswith("pettingzoo/"):
        return make_parallel_env(env.removeprefix("pettingzoo/"), env_kwargs)
    try:
        return gym.make(env, disable_env_checker=True, **env_kwargs)
    except TypeError as error:
        raise ValueError(f"{env} rejects env_kwargs={dict(env_kwargs)}: {error}") from None
    except gym.error.Error as error:
        raise ValueError(
            "env must be smax/<map>, smac/<map>, pettingzoo/<module> or a Gymnasium id such as "
            f"lbforaging:Foraging-8x8-2p-1f-v3, not {env!r} ({error})"
        ) from None


def _adapt_env(raw_env: Any) -> PettingZooEnv:
    try:
        return PettingZooEnv(TupleParallelEnv(raw_env) if isinstance(raw_env, gym.Env) else raw_env)
    except ValueError:
        if hasattr(raw_env, "close"):
            raw_env.close()
        raise
