"""SISA's learner: DQN, SAC or PPO on top of an encoder that is trained offline or online."""

from typing import Any, NamedTuple

import numpy as np
import torch
from stable_baselines3.common.preprocessing import preprocess_obs

from structent_rl.abstraction.mechanism import abstract
from structent_rl.abstraction.networks import Encoder
from structent_rl.common.learner import EnvFactory, Frames, MetricTracker, State
from structent_rl.common.rollout import collect_random_transitions
from structent_rl.common.sb3_learner import SB3Learner
from structent_rl.envs.single_agent import Env
from structent_rl.sisa.callback import SISACallback
from structent_rl.sisa.config import SISAConfig
from structent_rl.sisa.frame_buffer import FrameBuffer
from structent_rl.sisa.observations import (
    build_encoder_policy_kwargs,
    is_image_space,
    wrap_for_encoder,
)
from structent_rl.sisa.sac import SharedEncoderSAC
from structent_rl.sisa.trainer import EncoderTrainer, build_staged_losses

# Abstract states are scored and plotted on every 6th step of a random walk, to reduce correlation.
_SAMPLE_WALK_STEPS, _SAMPLE_STRIDE = 6000, 6


class _StateSample(NamedTuple):
    embeddings: np.ndarray
    labels: np.ndarray  # the abstract state of each embedding
    true_states: np.ndarray | None  # from info["true_state"]


class SISA(SB3Learner):
    """Trains the encoder in one of three ways, unless `config.flat`.

    With `offline_steps`, before the model and then frozen. Otherwise jointly with SAC's critics,
    or through a `SISACallback` for DQN and PPO.
    """

    config: SISAConfig

    def __init__(
        self,
        config: SISAConfig,
        device: str,
        tracker: MetricTracker,
        env_factory: EnvFactory | None = None,
    ) -> None:
        super().__init__(config, device, tracker, env_factory)
        space = self.envs[0].observation_space
        if config.crop and not (
            is_image_space(space) and config.crop <= min((space.shape or ())[1:])
        ):
            self.close()
            raise ValueError(f"crop={config.crop} needs images of at least that size, not {space}")
        model_kwargs: dict[str, Any] = {}
        if is_image_space(space) and self.algo != "ppo":
            buffer_kwargs = config.model_dump(include={"frames", "crop", "n_steps", "gamma"})
            model_kwargs |= {
                "replay_buffer_class": FrameBuffer,
                "replay_buffer_kwargs": buffer_kwargs,
            }
        self._is_offline = bool(config.offline_steps) and not config.flat
        is_joint = self.algo == "sac" and not self._is_offline
        model_class = SharedEncoderSAC if is_joint else None
        policy_kwargs = build_encoder_policy_kwargs(config, self.algo)
        self.build_model(self.envs, model_class, policy_kwargs, **model_kwargs)
        # The first is the trained encoder, and the others are those of the target networks.
        self._encoders = [each for each in self.model.policy.modules() if isinstance(each, Encoder)]
        self._state_sample: _StateSample | None = None

        self.staged_losses = [] if config.flat else build_staged_losses(self.model, config)
        self._online_trainer: EncoderTrainer | None = None
        if config.flat or self._is_offline:
            return
        if is_joint:
            self.model.add_staged_loss(*self.staged_losses)
        else:
            callback = SISACallback(config.train_every, config.batch_size)
            callback.trainer = EncoderTrainer(self.model, self.staged_losses, config.learning_rate)
            self._online_trainer = callback.trainer
            self.callbacks.append(callback)

    def wrap_env(self, env: Env) -> Env:
        return wrap_for_encoder(env, self.config)

    def train_until(self, until: int) -> None:
        if self._is_offline:
            if not self.steps:
                self._train_encoder_offline()
            for encoder in self._encoders:
                encoder.requires_grad_(False)
        super().train_until(until)

    def evaluate(self, episodes: int, seed: int, frames: Frames | None = None) -> dict[str, float]:
        """Offline, add "ami": the adjusted mutual information of abstract and true states."""
        from sklearn.metrics import adjusted_mutual_info_score

        scores = super().evaluate(episodes, seed, frames)
        if self._is_offline:
            # The encoder is frozen, so one sample serves every evaluation.
            sample = self._state_sample = self._state_sample or self._sample_states()
            if sample.true_states is not None:
                scores["ami"] = adjusted_mutual_info_score(sample.true_states, sample.labels)
        return scores

    def create_figures(self) -> dict[str, Any]:
        """Plot the embeddings of a random walk, as in Figure 8 of the SIDM paper."""
        from structent_rl.sisa.plots import plot_embeddings

        return {"states": plot_embeddings(*(self._state_sample or self._sample_states()))}

    def get_state(self) -> State:
        trainer = self._online_trainer
        return {
            **super().get_state(),
            "staged_losses": [staged_loss.state_dict() for staged_loss in self.staged_losses],
            "encoder_optimizer": trainer.optimizer.state_dict() if trainer else None,
        }

    def set_state(self, state: State) -> None:
        super().set_state(state)
        for staged_loss, state_dict in zip(self.staged_losses, state["staged_losses"], strict=True):
            staged_loss.load_state_dict(state_dict)
        if self._online_trainer:
            self._online_trainer.optimizer.load_state_dict(state["encoder_optimizer"])

    def get_buffer_state(self) -> State:
        if isinstance(self.buffer, FrameBuffer):
            return self.buffer.get_state()
        return super().get_buffer_state()

    def set_buffer_state(self, state: State) -> None:
        if isinstance(self.buffer, FrameBuffer):
            self.buffer.set_state(state)
        else:
            super().set_buffer_state(state)

    def _train_encoder_offline(self) -> None:
        config = self.config
        trainer = EncoderTrainer(self.model, self.staged_losses, config.offline_learning_rate)
        with self.make_seeded_env() as env:
            walk = collect_random_transitions(env, config.offline_steps, config.seed)[0]
        arrays = walk.observations, walk.actions, walk.rewards.astype("f4"), walk.next_observations
        tensors = [torch.as_tensor(array, device=self.device) for array in arrays]
        for _ in range(config.pretrain_updates + config.finetune_updates + config.abstract_updates):
            rows = torch.randint(config.offline_steps, (config.offline_batch_size,)).to(self.device)
            trainer.train_on_batch(*(tensor.index_select(0, rows) for tensor in tensors))
        for target_encoder in self._encoders[1:]:
            target_encoder.load_state_dict(self._encoders[0].state_dict())

    @torch.no_grad()
    def _sample_states(self) -> _StateSample:
        """Embed the observations of a new random walk, and group them into abstract states."""
        with self.make_seeded_env() as env:
            walk, infos = collect_random_transitions(env, _SAMPLE_WALK_STEPS, self.config.seed + 1)
        observations = torch.as_tensor(walk.next_observations[::_SAMPLE_STRIDE], device=self.device)
        inputs = (preprocess_obs(each, env.observation_space) for each in observations.split(256))
        points = z = torch.cat([self._encoders[0](batch) for batch in inputs])
        options: dict[str, Any] = {}
        if self.staged_losses:
            staged_loss = self.staged_losses[0]
            # With the default k, the score of runs with different k is comparable.
            points, options = staged_loss.similarity(z), staged_loss.graph_options | {"k": "auto"}
        labels, true_states = abstract(points, self.config.K, **options).labels, None
        if "true_state" in infos[0]:
            true_states = np.array([info["true_state"] for info in infos[::_SAMPLE_STRIDE]])
        return _StateSample(z.cpu().numpy(), labels, true_states)
