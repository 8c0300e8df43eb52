"""The training run of the neural agent."""

from typing import Any, cast

import numpy as np
from gymnasium import spaces

from structent_rl.common.learner import EnvFactory, MetricTracker, State
from structent_rl.common.sb3_learner import SB3Learner
from structent_rl.envs.single_agent import Env
from structent_rl.sisl.config import SISLConfig
from structent_rl.sisl.demonstrations import Demonstrations, read_demonstrations
from structent_rl.sisl.discovery import discover_skills
from structent_rl.sisl.neural.high_level import HighLevel
from structent_rl.sisl.neural.networks import add_skip_connections
from structent_rl.sisl.neural.observations import ScaledEnv
from structent_rl.sisl.neural.option_env import (
    ActiveOption,
    EpisodeState,
    OptionEnv,
    TrainingOptionEnv,
)
from structent_rl.sisl.neural.rediscovery import SkillDiscoverer
from structent_rl.sisl.neural.replay import OptionReplayBuffer

# An option's reward is immediate. In a long trace, later options' rewards would dominate it.
_PPO_OPTION_KWARGS: dict[str, Any] = {"gae_lambda": 0.5}


class _ScaledLearner(SB3Learner):
    """What both neural learners share: scaling, skip connections and demonstrations."""

    config: SISLConfig

    @property
    def scaled_env(self) -> ScaledEnv:
        """The scaling wrapper of the first training environment."""
        return cast(ScaledEnv, self.envs[0].env)

    def wrap_env(self, env: Env) -> Env:
        """Flatten and scale the observations, and scale the actions."""
        return ScaledEnv(env)

    def get_buffer_capacity(self) -> int:
        """Return the replay capacity, which with demonstrations is all of `buffer_size`."""
        config = self.config
        return config.buffer_size if config.demonstrations else super().get_buffer_capacity()

    def build_model(self, *args: Any, **kwargs: Any) -> None:
        """Create the model, with skip connections if the config has them."""
        super().build_model(*args, **kwargs)
        if self.config.skip_connections:
            add_skip_connections(self.model.policy)

    def _read_scaled_demonstrations(self) -> Demonstrations:
        config, env = self.config, self.scaled_env
        size = spaces.flatdim(env.observation_space)
        data = read_demonstrations(
            config.demonstrations, size, env.raw_action_space, config.buffer_size
        )
        return data._replace(
            observations=env.scale_observations(data.observations),
            actions=env.scale_actions(data.actions).reshape(len(data.actions), -1),
            next_observations=env.scale_observations(data.next_observations),
        )


class PlainLearner(_ScaledLearner):
    """DQN, SAC or PPO alone, for `flat=true` with `flat_aids=false`."""

    def __init__(
        self,
        config: SISLConfig,
        device: str,
        tracker: MetricTracker,
        env_factory: EnvFactory | None = None,
    ) -> None:
        if config.demonstrations and config.algo == "ppo":
            raise ValueError("PPO with flat_aids=false has no replay buffer for demonstrations")
        super().__init__(config, device, tracker, env_factory)
        self.build_model(self.envs)

    def initialize_run(self) -> None:
        """Store the demonstrations in the replay buffer."""
        if not self.config.demonstrations:
            return
        data, env_count = self._read_scaled_demonstrations(), self.config.n_envs
        # The buffer takes one transition per environment at a time, so the first may repeat.
        row_count = len(data.rewards)
        batches = np.resize(np.arange(row_count), (-(-row_count // env_count), env_count))
        for rows in batches:
            observations, actions, rewards, next_observations, dones = (part[rows] for part in data)
            infos: list[State] = [{}] * env_count
            self.buffer.add(observations, next_observations, actions, rewards, dones, infos)


class OptionLearner(_ScaledLearner):
    """A high level that selects options, above one network that executes all of them."""

    buffer: OptionReplayBuffer

    def __init__(
        self,
        config: SISLConfig,
        device: str,
        tracker: MetricTracker,
        env_factory: EnvFactory | None = None,
    ) -> None:
        super().__init__(config, device, tracker, env_factory)
        self.high_level = HighLevel(self.scaled_env, config)
        rng, is_ppo = np.random.default_rng([config.seed, 1]), self.algo == "ppo"
        buffer = OptionReplayBuffer(
            self.scaled_env, self.high_level, self.get_buffer_capacity(), rng, device
        )
        self.discoverer = SkillDiscoverer(buffer, tracker)
        self.option_envs = [
            TrainingOptionEnv(env, buffer, self._discover_if_due, is_ppo) for env in self.envs
        ]
        self.build_model(self.option_envs, **(_PPO_OPTION_KWARGS if is_ppo else {}))
        self.buffer = self.model.replay_buffer = buffer

    def make_evaluation_env(self, render: bool) -> Env:
        """Create an environment that runs the greedy options."""
        return OptionEnv(self.make_seeded_env(render), self.high_level)

    def initialize_run(self) -> None:
        """Store the demonstrations, and discover the first skills in them."""
        if not self.config.demonstrations:
            return
        data = self._read_scaled_demonstrations()
        for transition in zip(*data, strict=True):
            self.buffer.store_transition(*transition)
        # In reverse order, so that the first of equally good transitions becomes the goal.
        for row in reversed(range(len(data.rewards))):
            self.high_level.rewards.record_reward(
                float(data.rewards[row]), data.next_observations[row], bool(data.terminated[row])
            )
        self.discoverer.discover_graph()

    def _discover_if_due(self) -> None:
        if self.discoverer.is_due():
            old_graph = self.high_level.graph
            new_graph = self.discoverer.discover_graph()
            for env in self.option_envs:
                env.transfer_option(old_graph, new_graph)

    def create_figures(self) -> dict[str, Any]:
        """Draw the skills of the stored transitions, by their first two features."""
        from structent_rl.sisl.plots import draw_skills

        config, buffer = self.config, self.buffer
        if config.flat:
            return {}
        sources, targets = (
            self.high_level.features.extract_features(observations[: buffer.size()])
            for observations in (buffer.observations, buffer.next_observations)
        )
        skills = discover_skills(
            sources, targets, config.K, landmarks=config.landmarks, seed=config.seed
        )
        return {"skills": draw_skills(skills, ends=config.ends)}

    def get_state(self) -> State:
        """Add the high level, the discoverer, and each environment's episode and option."""
        return {
            **super().get_state(),
            "high_level": self.high_level.get_state(),
            "discoverer": self.discoverer.get_state(),
            "transition_count": self.buffer.transition_count,
            "option_rng": self.buffer.rng.bit_generator.state,
            "episodes": [env.episode.get_state() for env in self.option_envs],
            "active_options": [env.option.get_state() for env in self.option_envs],
        }

    def set_state(self, state: State) -> None:
        """Restore the result of `get_state`."""
        super().set_state(state)
        self.high_level.set_state(state["high_level"])
        self.discoverer.set_state(state["discoverer"])
        self.buffer.transition_count = state["transition_count"]
        self.buffer.rng.bit_generator.state = state["option_rng"]
        for env, episode, option in zip(
            self.option_envs, state["episodes"], state["active_options"], strict=True
        ):
            env.episode, env.option = EpisodeState(**episode), ActiveOption(**option)

    def export_policy(self) -> State:
        """Add the high level to the spaces and weights."""
        return {**super().export_policy(), "high_level": self.high_level.get_state()}
