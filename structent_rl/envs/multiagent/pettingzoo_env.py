"""The adapter for PettingZoo parallel environments with discrete actions."""

import importlib
from collections.abc import Collection, Mapping
from typing import Any

import numpy as np

from structent.core.extras import import_optional
from structent_rl.envs.multiagent.agent_spaces import AgentSpaces
from structent_rl.envs.multiagent.interface import MultiAgentSpec, MultiAgentStep


class PettingZooEnv:
    """Wraps `env`, which has PettingZoo's parallel API. The reward is the mean over its agents.

    Without a `state` method, the global state is the concatenation of the observations.
    """

    def __init__(self, env: Any) -> None:
        self._env, self._agents = env, list(getattr(env, "possible_agents", ()))
        if hasattr(env, "agent_iter"):
            raise ValueError("SIRD needs PettingZoo's parallel API: use parallel_env, not env")
        if not self._agents:
            raise ValueError(f"{type(env).__name__} must list its possible_agents")
        infos = env.reset(seed=0)[1]
        self.agent_spaces = AgentSpaces.from_spaces(
            {name: (env.observation_space(name), env.action_space(name)) for name in self._agents},
            has_separate_masks=any("action_mask" in infos.get(name, {}) for name in self._agents),
        )
        state_size, observation_size = _get_state_size(env), self.agent_spaces.observation_size
        self._has_state = state_size > 0
        self.spec = MultiAgentSpec(
            tuple(self.agent_spaces.names),
            tuple(map(str, range(self.agent_spaces.action_count))),
            observation_size,
            state_size or observation_size * len(self._agents),
        )

    def reset(self, seed: int) -> MultiAgentStep:
        observations, infos = self._env.reset(seed=seed)
        return self._build_step(observations, infos, self._env.agents)

    def step(self, actions: np.ndarray) -> MultiAgentStep:
        actions_by_agent = {
            agent: self.agent_spaces.decode_action(index, actions[index])
            for index, agent in enumerate(self._agents)
            if agent in self._env.agents
        }
        observations, rewards, terminations, truncations, infos = self._env.step(actions_by_agent)
        done = not self._env.agents
        truncated = [name for name in truncations if truncations[name] and not terminations[name]]
        successes = [info["is_success"] for info in infos.values() if "is_success" in info]
        step = self._build_step(observations, infos, truncated if done else self._env.agents)
        return step._replace(
            reward=float(sum(rewards.values())) / len(self._agents),
            terminated=done and not truncated,
            truncated=done and bool(truncated),
            success=float(all(successes)) if successes else np.nan,
        )

    def render(self) -> np.ndarray:
        image = self._env.render()
        if not isinstance(image, np.ndarray):
            raise ValueError('the environment returns no image with render_mode="rgb_array"')
        return image

    def close(self) -> None:
        self._env.close()

    def _build_step(
        self, observations: Any, infos: Any, alive_agents: Collection[Any]
    ) -> MultiAgentStep:
        alive = [agent in alive_agents and agent in observations for agent in self._agents]
        agents = {index: agent for index, agent in enumerate(self._agents) if alive[index]}
        rows, available = self.agent_spaces.encode_observations(
            {index: observations[agent] for index, agent in agents.items()},
            {index: infos.get(agent, {}).get("action_mask") for index, agent in agents.items()},
        )
        state = np.asarray(self._env.state(), np.float32) if self._has_state else rows
        return MultiAgentStep(rows, state.ravel(), available, np.array(alive))


def make_parallel_env(module: str, env_kwargs: Mapping[str, Any]) -> Any:
    """Import `module`, and return its `parallel_env(**env_kwargs)`."""
    import_optional("pettingzoo", "pettingzoo", "A PettingZoo environment")
    # Importing a package's __main__ would run its program.
    if not all(part.isidentifier() and part != "__main__" for part in module.split(".")):
        raise ValueError(f"{module!r} must name a module, such as mpe2.simple_spread_v4")
    try:
        constructor = getattr(importlib.import_module(module), "parallel_env", None)
    except ImportError as error:
        raise ValueError(f"cannot import the environment {module}: {error}") from None
    if not callable(constructor):
        raise ValueError(f"{module} has no parallel_env")
    try:
        return constructor(**env_kwargs)
    except TypeError as error:
        raise ValueError(
            f"{module}.parallel_env rejects env_kwargs={dict(env_kwargs)}: {error}"
        ) from None


def _get_state_size(env: Any) -> int:
    """Return the size of `env.state()`, or 0 if that is not an implemented method."""
    # A wrapper always has the method, even if the inner environment uses the name for data.
    layers = env, getattr(env, "unwrapped", env)
    if not all(callable(getattr(layer, "state", None)) for layer in layers):
        return 0
    try:
        state = env.state()
    except NotImplementedError:
        return 0
    return 0 if state is None else np.size(state)
