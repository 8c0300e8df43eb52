"""SMAX, JaxMARL's SMAC-like battles, against its scripted enemy."""

import functools
import inspect
import io
import json
import os
import sys
from collections.abc import Mapping, Sequence
from typing import Any
from unittest import mock

import numpy as np
from PIL import Image, ImageDraw

from structent.core import validation
from structent.core.extras import import_optional
from structent_rl.envs.multiagent.agent_spaces import AgentSpaces
from structent_rl.envs.multiagent.interface import MultiAgentEnv, MultiAgentSpec, MultiAgentStep

_BASIC_ACTIONS = ("north", "east", "south", "west", "stop")
_PIXELS_PER_UNIT = 12  # per unit of map length

# A map with 32 actions: 3 allies against 9 zerglings, 9 marines and 9 zealots. The allies' unit
# type replaces the hydralisk. Attacking the zealots first doubles the damage that they take.
_LARGE_MAP = "3c_vs_27"
_MARINE, _ZEALOT, _ZERGLING, _ALLY = 0, 3, 4, 5
_ALLY_STATISTICS = {
    "unit_type_health": 260,
    "unit_type_attacks": 40,
    "unit_type_weapon_cooldowns": 0.4,
    "unit_type_attack_ranges": 7,
    "unit_type_sight_ranges": 10,
    "unit_type_radiuses": 1,
}


class SmaxEnv(MultiAgentEnv):
    """Up to `n_envs` battles, stepped by one compiled call."""

    def __init__(self, map_name: str, env_kwargs: Mapping[str, Any], n_envs: int) -> None:
        env_kwargs_json = json.dumps(env_kwargs, sort_keys=True)
        self._env, self._reset_batch, self._step_batch = _compile_env(map_name, env_kwargs_json)
        self._n_envs = n_envs
        env = self._env
        actions = (*_BASIC_ACTIONS, *(f"attack {enemy}" for enemy in range(env.num_enemies)))
        basic_actions = tuple(range(len(_BASIC_ACTIONS)))
        self.spec = MultiAgentSpec(
            tuple(env.agents), actions, env.obs_size, env.state_size, basic_actions
        )
        self.agent_spaces = AgentSpaces.from_sizes(env.agents, env.obs_size, len(actions))

    def reset(self, seeds: Sequence[int]) -> MultiAgentStep:
        self._episode_count = len(seeds)
        return self._call_padded(self._reset_batch, np.array(seeds, np.uint32))

    def step(self, actions: np.ndarray, running: np.ndarray) -> MultiAgentStep:
        step_batch = functools.partial(self._step_batch, self._carry)
        return self._call_padded(step_batch, actions.astype(np.int32))

    def render(self) -> np.ndarray:
        env, units, scale = self._env, self._carry[1].state, _PIXELS_PER_UNIT
        image = Image.new("RGB", (env.map_width * scale, env.map_height * scale), "white")
        draw, unit_types = ImageDraw.Draw(image), np.asarray(units.unit_types[0])
        positions = np.asarray(units.unit_positions[0]) * [scale, -scale] + [0, image.height]
        radii = np.asarray(env.unit_type_radiuses)[unit_types] * scale
        health = np.asarray(units.unit_health[0]) / np.asarray(env.unit_type_health)[unit_types]
        for unit in np.flatnonzero(health > 0):
            box = [*(positions[unit] - radii[unit]), *(positions[unit] + radii[unit])]
            colour = "royalblue" if unit < env.num_allies else "firebrick"
            draw.ellipse(box, outline=colour)
            draw.pieslice(box, 0, 360 * health[unit], fill=colour)
        return np.asarray(image)

    def close(self) -> None:
        """SMAX holds no resources."""

    def _call_padded(self, function: Any, rows: np.ndarray) -> MultiAgentStep:
        """Pad `rows` to `n_envs`, because JAX compiles `function` again for each batch size."""
        self._carry, step = function(np.resize(rows, (self._n_envs, *rows.shape[1:])))
        return MultiAgentStep(*(np.asarray(field)[: self._episode_count] for field in step))


def _import_smax() -> Any:
    """Import SMAX without output. JaxMARL restores `sys.__stdout__` on import, and prints to it."""
    os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")  # leaves GPU memory to PyTorch
    sink = io.StringIO()
    with mock.patch.multiple(sys, stdout=sink, __stdout__=sink, stderr=sys.stderr):
        return import_optional("jaxmarl.environments.smax", "smax", "SMAX")


def make_smax_env(map_name: str, env_kwargs: Mapping[str, Any]) -> Any:
    """Return JaxMARL's `HeuristicEnemySMAX` for one of its maps, or for "3c_vs_27"."""
    smax, jax = _import_smax(), import_optional("jax", "smax", "SMAX")
    scenarios = smax.smax_env.MAP_NAME_TO_SCENARIO
    validation.check_choice("the SMAX map", map_name, [*scenarios, _LARGE_MAP])
    if map_name == _LARGE_MAP:
        unit_types = np.repeat([_ALLY, _ZERGLING, _MARINE, _ZEALOT], [3, 9, 9, 9])
        scenario = smax.smax_env.Scenario(jax.numpy.array(unit_types, "uint8"), 3, 27, False, False)
        parameters = inspect.signature(smax.SMAX).parameters
        statistics = {
            name: parameters[name].default.at[_ALLY].set(value)
            for name, value in _ALLY_STATISTICS.items()
        }
    else:
        scenario, statistics = scenarios[map_name], {}
    try:
        env = smax.HeuristicEnemySMAX(scenario=scenario, **statistics, **env_kwargs)
    except TypeError as error:
        raise ValueError(f"SMAX rejects env_kwargs: {error}") from None
    if env.action_type != "discrete":
        raise ValueError(f"SIRD needs discrete actions, not action_type={env.action_type!r}")
    return env


@functools.lru_cache(maxsize=4)
def _compile_env(map_name: str, env_kwargs_json: str) -> tuple[Any, Any, Any]:
    """Return the environment with its batched reset and step. Compilation takes seconds."""
    env = make_smax_env(map_name, json.loads(env_kwargs_json))
    jax = import_optional("jax", "smax", "SMAX")

    def build_step(observations: Any, env_state: Any, reward: Any) -> MultiAgentStep:
        available = env.get_avail_actions(env_state)
        allies_alive, enemies_alive = jax.numpy.split(env_state.state.unit_alive, [env.num_allies])
        terminated = ~allies_alive.any() | ~enemies_alive.any()
        return MultiAgentStep(
            observations=jax.numpy.stack([observations[agent] for agent in env.agents]),
            state=observations["world_state"],
            available=jax.numpy.stack([available[agent] for agent in env.agents]).astype(bool),
            alive=allies_alive,
            reward=reward,
            terminated=terminated,
            truncated=env_state.state.done & ~terminated,
            success=allies_alive.any() & ~enemies_alive.any(),
        )

    def reset_episode(seed: Any) -> Any:
        next_key, key = jax.random.split(jax.random.PRNGKey(seed))
        observations, env_state = env.reset(key)
        # Weakly typed fields become strongly typed in the first step, which would compile it twice.
        env_state = jax.tree.map(lambda field: field.astype(field.dtype), env_state)
        return (next_key, env_state), build_step(observations, env_state, 0.0)

    def step_episode(carry: Any, actions: Any) -> Any:
        next_key, key = jax.random.split(carry[0])
        actions_by_agent = dict(zip(env.agents, actions, strict=True))
        observations, env_state, rewards, _, _ = env.step_env(key, carry[1], actions_by_agent)
        return (next_key, env_state), build_step(observations, env_state, rewards[env.agents[0]])

    return env, jax.jit(jax.vmap(reset_episode)), jax.jit(jax.vmap(step_episode))
