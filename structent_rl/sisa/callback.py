"""SISA as a callback for any Stable-Baselines3 model."""

import copy
from typing import Any

import numpy as np
import torch
from gymnasium import spaces
from stable_baselines3.common.callbacks import BaseCallback
from torch import Tensor

from structent_rl.abstraction.similarities import Similarity
from structent_rl.sisa.config import StageSettings
from structent_rl.sisa.trainer import EncoderTrainer, build_staged_losses


class SISACallback(BaseCallback):
    """Trains the features extractor of a DQN, SAC, PPO or other model while the model learns.

    Args:
        every: Environment steps, summed over all environments, per update.
        batch_size, learning_rate: Of those updates.
        custom_similarity: A subclass of `Similarity`, which replaces the `similarity` setting.
        settings: Fields of `StageSettings`, such as `objective` or `finetune_weight`.
    """

    def __init__(
        self,
        every: int = 4,
        batch_size: int = 128,
        learning_rate: float = 1e-3,
        custom_similarity: type[Similarity] | None = None,
        **settings: Any,
    ) -> None:
        super().__init__()
        if every < 1 or batch_size < 2:
            raise ValueError(f"need every ≥ 1 and batch_size ≥ 2, not {every} and {batch_size}")
        self._every, self._batch_size, self._learning_rate = every, batch_size, learning_rate
        self._settings, self._similarity_class = StageSettings(**settings), custom_similarity
        self._last_rollout_end = 0  # in environment steps
        self.trainer: EncoderTrainer | None = None

    def _on_training_start(self) -> None:
        self._last_rollout_end = self.num_timesteps

    def _on_step(self) -> bool:
        return True

    def _on_rollout_end(self) -> None:
        if self.trainer is None:
            losses = build_staged_losses(self.model, self._settings, self._similarity_class)
            self.trainer = EncoderTrainer(self.model, losses, self._learning_rate)
        update_count = self.num_timesteps // self._every - self._last_rollout_end // self._every
        self._last_rollout_end = self.num_timesteps
        if self.num_timesteps <= getattr(self.model, "learning_starts", 0):
            return
        is_off_policy = hasattr(self.model, "replay_buffer")
        sample = _sample_replay_buffer if is_off_policy else _sample_rollout_buffer
        for _ in range(update_count):
            if transitions := sample(self.model, self._batch_size):
                self.trainer.train_on_batch(*transitions)


def _sample_replay_buffer(model: Any, batch_size: int) -> tuple[Tensor, ...]:
    """Return observations, actions, rewards and next observations of single steps."""
    buffer = model.replay_buffer
    if getattr(buffer, "n_steps", 1) > 1:
        buffer = copy.copy(buffer)  # shares the arrays
        buffer.n_steps = 1
    batch = buffer.sample(batch_size, model.get_vec_normalize_env())
    return batch.observations, batch.actions, batch.rewards, batch.next_observations


def _sample_rollout_buffer(model: Any, batch_size: int) -> tuple[Tensor, ...]:
    """As `_sample_replay_buffer`. The result is empty if no step has a stored successor."""
    buffer, action_space = model.rollout_buffer, model.action_space
    times, envs = np.nonzero(buffer.episode_starts[1:] == 0)
    if not len(times):
        return ()
    sample = torch.randint(len(times), (batch_size,)).numpy()
    index, next_index = (times[sample], envs[sample]), (times[sample] + 1, envs[sample])
    actions = buffer.actions[index]
    if isinstance(action_space, spaces.Box):  # the buffer stores the actions before clipping
        actions = actions.clip(action_space.low, action_space.high)
    observations = buffer.observations
    arrays = observations[index], actions, buffer.rewards[index], observations[next_index]
    return tuple(map(buffer.to_torch, arrays))
