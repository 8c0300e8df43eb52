"""The training run of the tabular agent."""

import math
from functools import partial
from typing import Any

import numpy as np
from gymnasium import spaces

from structent_rl.common.learner import (
    EnvFactory,
    Frames,
    Learner,
    MetricTracker,
    NonFiniteError,
    State,
)
from structent_rl.common.rollout import evaluate_policy
from structent_rl.envs.resumable import ResumableEnv
from structent_rl.envs.single_agent import Env, describe_env, make_env, standardize_env
from structent_rl.sisl.config import SISLConfig
from structent_rl.sisl.demonstrations import read_demonstrations
from structent_rl.sisl.tabular.agent import TabularAgent, TabularEpisode
from structent_rl.sisl.tabular.model import TERMINAL
from structent_rl.sisl.tabular.observations import encode_observation, wrap_tabular_env

_PROGRESS_INTERVAL = 1024  # steps between two updates of the progress bar


class TabularSISL(Learner):
    """Steps `config.n_envs` environments in turn, and trains one `TabularAgent` on all of them."""

    def __init__(
        self,
        config: SISLConfig,
        device: str,
        tracker: MetricTracker,
        env_factory: EnvFactory | None = None,
    ) -> None:
        self.config, self.tracker, self.steps = config, tracker, 0
        self._env_source = env_factory or config.env
        record_return = partial(tracker.record, "training_return")
        self.envs = [
            ResumableEnv(self._make_seeded_env(), config.seed, index, record_return)
            for index in range(config.n_envs)
        ]
        self._evaluation_env = self._make_seeded_env()
        self.agent = TabularAgent(config, int(self._action_space.n), tracker)
        self._episodes: list[TabularEpisode] = []

    def _make_seeded_env(self, render: bool = False) -> Env:
        raw_env = make_env(self._env_source, self.config.env_kwargs, render)
        action_space = raw_env.action_space
        if not isinstance(action_space, spaces.Discrete):
            raw_env.close()
            raise ValueError(f"tabular=true needs Discrete actions, not {action_space}")
        self._env_description = describe_env(raw_env)
        env = standardize_env(raw_env, self._env_description)
        self._observation_space, self._action_space = env.observation_space, action_space
        env = wrap_tabular_env(env)
        env.reset(seed=self.config.seed)
        return env

    def initialize_run(self) -> None:
        """Learn the transitions in `config.demonstrations`, and discover options on them."""
        config, agent, space = self.config, self.agent, self._observation_space
        if not config.demonstrations:
            return
        data = read_demonstrations(
            config.demonstrations, spaces.flatdim(space), self._action_space, config.buffer_size
        )

        def add_observation(row: np.ndarray) -> int:
            return agent.add_observation(encode_observation(space, spaces.unflatten(space, row)))

        states = []
        for observation, action, reward, next_observation, terminated in zip(*data, strict=True):
            states.append(add_observation(observation))
            successor = TERMINAL if terminated else add_observation(next_observation)
            action_index = int(action - self._action_space.start)
            agent.add_transition(states[-1], action_index, float(reward), successor)
        if not config.flat:
            agent.discover_options()
        agent.update_values(np.array(states))

    def train_until(self, until: int) -> None:
        """Train until `self.steps` equals `until`."""
        agent = self.agent
        if not self._episodes:
            self._episodes = [agent.start_episode(env.reset()[0]) for env in self.envs]
        while self.steps < until:
            index = self.steps % len(self.envs)
            env, episode = self.envs[index], self._episodes[index]
            action = agent.select_action(episode)
            observation, reward, terminated, truncated, _ = env.step(action)
            if not math.isfinite(reward):
                raise NonFiniteError(f"reward is {reward}")
            successor = TERMINAL if terminated else agent.add_observation(observation)
            agent.learn_step(episode, action, reward, successor, terminated or truncated)
            if terminated or truncated:
                self._episodes[index] = agent.start_episode(env.reset()[0])
            self.steps += 1
            if not self.steps % _PROGRESS_INTERVAL:
                self.tracker.report_progress(self.steps)
        self.tracker.record("states", agent.state_count)

    def evaluate(self, episodes: int, seed: int, frames: Frames | None = None) -> dict[str, float]:
        """Run greedy episodes."""
        if frames is not None:
            with self._make_seeded_env(render=True) as env:
                return evaluate_policy([env], self._predict_batch, episodes, seed, frames=frames)
        return evaluate_policy(
            [self._evaluation_env], self._predict_batch, episodes, seed, self.config.success_return
        )

    def _predict_batch(self, observations: np.ndarray) -> list[int]:
        states = map(self.agent.index.find_state, observations)
        return [0 if state is None else self.agent.find_greedy_action(state)[0] for state in states]

    def get_state(self) -> State:
        """Return the agent, and the progress of each environment's episode."""
        return {
            "steps": self.steps,
            "agent": self.agent.get_state(),
            "episodes": [episode.get_state() for episode in self._episodes],
            "envs": [env.get_state() for env in self.envs],
        }

    def set_state(self, state: State) -> None:
        """Restore the result of `get_state`."""
        self.steps = state["steps"]
        self.agent.set_state(state["agent"])
        self._episodes = [TabularEpisode.from_state(episode) for episode in state["episodes"]]
        for episode in self._episodes:
            states = episode.start_state, episode.state, *episode.trajectory
            if not 0 <= min(states) <= max(states) < self.agent.state_count:
                raise ValueError("the checkpoint's episodes have invalid states")
        for env, env_state in zip(self.envs, state["envs"], strict=True):
            env.set_state(env_state)

    def export_policy(self) -> State:
        """Return the spaces, and the key and greedy action of each known state."""
        agent = self.agent
        actions = [agent.find_greedy_action(state)[0] for state in range(agent.state_count)]
        return {
            **self._env_description,
            "state_keys": agent.index.get_keys(),
            "actions": np.array(actions),
        }

    def create_figures(self) -> dict[str, Any]:
        """Draw the communities that the options connect."""
        from structent_rl.sisl.plots import draw_partitions

        agent, state_count = self.agent, self.agent.partitions.shape[1]
        if not len(agent.partitions):
            return {}
        return {"skills": draw_partitions(agent.model.positions[:state_count], agent.partitions)}

    def close(self) -> None:
        """Close the training and evaluation environments."""
        for env in (*self.envs, self._evaluation_env):
            env.close()
