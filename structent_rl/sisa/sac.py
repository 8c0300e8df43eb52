"""SAC with one shared encoder, which the critics and SISA's loss train."""

from typing import Any

import torch
from stable_baselines3 import SAC
from stable_baselines3.common.preprocessing import preprocess_obs
from stable_baselines3.common.type_aliases import ReplayBufferSamples
from stable_baselines3.common.utils import polyak_update
from torch import Tensor
from torch.nn import functional as F

from structent_rl.abstraction.networks import TransitionBatch
from structent_rl.sisa.frame_buffer import FrameBuffer
from structent_rl.sisa.stages import StagedLoss

_ACTOR_UPDATE_INTERVAL = 2  # in critic updates
_LOG_STD_RANGE = (-20, 2)  # as in Stable-Baselines3's actor


class SharedEncoderSAC(SAC):
    """Requires `share_features_extractor`. With random crops and no `staged_loss`, this is RAD.

    `SAC.train` would encode each batch five times, and train the encoder through the actor.
    The target critics share the encoder, as in DrQ-v2.
    """

    staged_loss: StagedLoss | None = None

    def _setup_model(self) -> None:
        super()._setup_model()
        self.encoder = self.critic.features_extractor
        shared = set(self.encoder.parameters())
        actor_group = self.actor.optimizer.param_groups[0]
        actor_group["params"] = [each for each in actor_group["params"] if each not in shared]
        self.critic.optimizer.param_groups[0]["params"] += self.encoder.parameters()

    def add_staged_loss(self, staged_loss: StagedLoss) -> None:
        """Minimise `staged_loss` together with the critics' loss, with the critics' optimiser."""
        self.staged_loss = staged_loss
        self.critic.optimizer.param_groups[0]["params"] += staged_loss.parameters()

    def train(self, gradient_steps: int, batch_size: int = 64) -> None:
        """Update the critics and the encoder; in every second step also the actor and targets."""
        for _ in range(gradient_steps):
            z = self._update_critics(*self._sample_batches(batch_size))
            self._n_updates += 1
            if self._n_updates % _ACTOR_UPDATE_INTERVAL:
                continue
            self._update_actor(z.detach())
            networks = zip(self.critic.q_networks, self.critic_target.q_networks, strict=True)
            for network, target in networks:
                polyak_update(network.parameters(), target.parameters(), self.tau)

    def _sample_batches(self, batch_size: int) -> tuple[ReplayBufferSamples, ReplayBufferSamples]:
        """Return the critics' n-step transitions, and their first steps for `staged_loss`."""
        buffer: Any = self.replay_buffer
        if self.staged_loss is None or not isinstance(buffer, FrameBuffer) or buffer.n_steps == 1:
            batch = buffer.sample(batch_size)
            return batch, batch
        indices = buffer.sample_indices(batch_size)
        return buffer.get_transitions(indices, buffer.n_steps), buffer.get_transitions(indices, 1)

    def _update_critics(
        self, batch: ReplayBufferSamples, first_steps: ReplayBufferSamples
    ) -> Tensor:
        """Take one step on the critics' loss plus `staged_loss`. Returns the batch's embeddings."""
        inputs, z = self._encode_observations(batch.observations)
        with torch.set_grad_enabled(self.staged_loss is not None and first_steps is batch):
            next_inputs, next_z = self._encode_observations(batch.next_observations)
        with torch.no_grad():
            next_actions, log_probs = self._sample_actions(next_z)
            next_values = _compute_q_values(self.critic_target, next_z, next_actions)
            soft_values = next_values.amin(1, keepdim=True) - self._get_temperature() * log_probs
            discounts = self.gamma if batch.discounts is None else batch.discounts
            targets = batch.rewards + (1 - batch.dones) * discounts * soft_values
        values = _compute_q_values(self.critic, z, batch.actions)
        loss = F.mse_loss(values, targets.expand_as(values))
        self.logger.record("train/critic_loss", loss.item())
        if self.staged_loss is not None:
            if first_steps is not batch:
                next_inputs, next_z = self._encode_observations(first_steps.next_observations)
            rewards = first_steps.rewards.flatten()
            transitions = TransitionBatch(z, batch.actions, rewards, next_z, inputs, next_inputs)
            loss = loss + self.staged_loss(transitions, self.logger)
        _step_optimizer(self.critic.optimizer, loss)
        return z

    def _update_actor(self, z: Tensor) -> None:
        """Take one step on the actor's loss, and one on the entropy coefficient's."""
        assert self.log_ent_coef is not None
        actions, log_probs = self._sample_actions(z)
        values = _compute_q_values(self.critic, z, actions).amin(1, keepdim=True)
        loss = (self._get_temperature() * log_probs - values).mean()
        self.logger.record("train/actor_loss", loss.item())
        _step_optimizer(self.actor.optimizer, loss)
        entropy_deficit = (log_probs.detach() + float(self.target_entropy)).mean()
        _step_optimizer(self.ent_coef_optimizer, -self.log_ent_coef * entropy_deficit)

    def _encode_observations(self, observations: Tensor) -> tuple[Tensor, Tensor]:
        """Return the preprocessed `observations` and their embeddings."""
        inputs: Any = preprocess_obs(observations, self.observation_space)
        return inputs, self.encoder(inputs)

    def _get_temperature(self) -> Tensor:
        assert self.log_ent_coef is not None
        return self.log_ent_coef.detach().exp()

    def _sample_actions(self, z: Tensor) -> tuple[Tensor, Tensor]:
        """Return actions for the embeddings `z`, and their log probabilities (batch, 1)."""
        actor: Any = self.actor
        hidden = actor.latent_pi(z)
        log_std = actor.log_std(hidden).clamp(*_LOG_STD_RANGE)
        actions, log_probs = actor.action_dist.log_prob_from_params(actor.mu(hidden), log_std)
        return actions, log_probs[:, None]


def _compute_q_values(critic: Any, z: Tensor, actions: Tensor) -> Tensor:
    inputs = torch.cat([z, actions], 1)
    return torch.cat([network(inputs) for network in critic.q_networks], 1)


def _step_optimizer(optimizer: Any, loss: Tensor) -> None:
    optimizer.zero_grad()
    loss.backward(inputs=optimizer.param_groups[0]["params"])
    optimizer.step()
