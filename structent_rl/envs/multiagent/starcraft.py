"""SMAC, the StarCraft II benchmark. Written from its source, and not run against the game."""

import importlib
from collections.abc import Mapping
from typing import Any

import numpy as np

from structent_rl.envs.multiagent.agent_spaces import AgentSpaces
from structent_rl.envs.multiagent.interface import MultiAgentSpec, MultiAgentStep

_BASIC_ACTIONS = ("no-op", "stop", "north", "south", "east", "west")
_INSTALL_HINT = (
    "install StarCraft II and the benchmark from https://github.com/oxwhirl/smac "
    '(the "smac" on PyPI is an unrelated optimiser)'
)


class StarCraftEnv:
    """One game process. `seed` applies once, at launch; `reset` ignores its own."""

    def __init__(self, map_name: str, env_kwargs: Mapping[str, Any], seed: int) -> None:
        env_class = _import_env_class()
        # SMAC distinguishes a timeout from a defeat only with continuing_episode.
        env_kwargs = {"continuing_episode": True, **env_kwargs}
        try:
            self._env = env_class(map_name=map_name, seed=seed, **env_kwargs)
        except KeyError:
            raise ValueError(f"SMAC has no map {map_name!r}") from None
        except TypeError as error:
            raise ValueError(f"SMAC rejects env_kwargs: {error}") from None
        info = self._env.get_env_info()
        agent_names = tuple(f"ally_{index}" for index in range(info["n_agents"]))
        attacks = (f"target {index}" for index in range(info["n_actions"] - len(_BASIC_ACTIONS)))
        self.spec = MultiAgentSpec(
            agent_names,
            (*_BASIC_ACTIONS, *attacks),
            info["obs_shape"],
            info["state_shape"],
            tuple(range(len(_BASIC_ACTIONS))),
        )
        self.agent_spaces = AgentSpaces.from_sizes(
            agent_names, info["obs_shape"], info["n_actions"]
        )

    def reset(self, seed: int) -> MultiAgentStep:
        return self._build_step(*self._env.reset())

    def step(self, actions: np.ndarray) -> MultiAgentStep:
        reward, done, info = self._env.step(actions.tolist())
        # An empty info means that the game crashed and restarted, which counts as a truncation.
        truncated = done and (not info or info.get("episode_limit", False))
        return self._build_step(self._env.get_obs(), self._env.get_state())._replace(
            reward=float(reward),
            terminated=done and not truncated,
            truncated=truncated,
            success=float(info.get("battle_won", False)),
        )

    def render(self) -> np.ndarray:
        return self._env.render("rgb_array")

    def close(self) -> None:
        self._env.close()

    def _build_step(self, observations: Any, state: Any) -> MultiAgentStep:
        available = np.array(self._env.get_avail_actions(), bool)
        alive = ~available[:, 0]  # the no-op is available to dead agents only
        return MultiAgentStep(
            np.array(observations, np.float32), np.array(state, np.float32), available, alive
        )


def _import_env_class() -> Any:
    try:
        return importlib.import_module("smac.env").StarCraft2Env
    except (ImportError, AttributeError) as error:
        message = f"SMAC is missing ({error}): {_INSTALL_HINT}"
        raise ModuleNotFoundError(message, name="smac") from None
