"""Batching of environments that run one episode at a time."""

from collections.abc import Sequence
from typing import Protocol

import numpy as np

from structent_rl.envs.multiagent.agent_spaces import AgentSpaces
from structent_rl.envs.multiagent.interface import MultiAgentEnv, MultiAgentSpec, MultiAgentStep


class UnbatchedEnv(Protocol):
    """A `MultiAgentEnv` without the episode axis."""

    spec: MultiAgentSpec
    agent_spaces: AgentSpaces

    def reset(self, seed: int) -> MultiAgentStep: ...
    def step(self, actions: np.ndarray) -> MultiAgentStep: ...
    def render(self) -> np.ndarray: ...
    def close(self) -> None: ...


class SequentialVectorEnv(MultiAgentEnv):
    """Steps each of `envs` in turn, and stacks the results."""

    def __init__(self, envs: Sequence[UnbatchedEnv]) -> None:
        self._envs = envs
        self._last_steps: list[MultiAgentStep] = []
        self.spec, self.agent_spaces = envs[0].spec, envs[0].agent_spaces

    def reset(self, seeds: Sequence[int]) -> MultiAgentStep:
        self._last_steps = [env.reset(seed) for env, seed in zip(self._envs, seeds, strict=False)]
        return self._stack_steps()

    def step(self, actions: np.ndarray, running: np.ndarray) -> MultiAgentStep:
        for index in np.flatnonzero(running).tolist():
            self._last_steps[index] = self._envs[index].step(actions[index])
        return self._stack_steps()

    def render(self) -> np.ndarray:
        return self._envs[0].render()

    def close(self) -> None:
        for env in self._envs:
            env.close()

    def _stack_steps(self) -> MultiAgentStep:
        return MultiAgentStep(*map(np.array, zip(*self._last_steps, strict=True)))
