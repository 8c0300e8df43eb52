"""The losses of one batch (Algorithm 6, line 17)."""

import torch
from torch import Tensor, nn

from structent_rl.sird.config import SIRDConfig
from structent_rl.sird.model import SIRDModel, compute_masked_max, gather_last_axis
from structent_rl.sird.replay import EpisodeBatch
from structent_rl.sird.returns import compute_lambda_returns


class BatchLosses:
    """Encodes `batch` once for all losses. Padding and dead agents contribute to none of them.

    The targets are those of double Q-learning: `model` selects, and `target` evaluates.
    """

    def __init__(
        self, model: SIRDModel, target: SIRDModel, batch: EpisodeBatch[Tensor], config: SIRDConfig
    ) -> None:
        self._model, self._target, self._config = model, target, config
        self._batch = batch = batch._replace(
            inputs=model.input_scaler(batch.inputs),
            states=model.state_scaler(batch.states),
            roles=model.roles.labels[batch.roles],
            rewards=batch.rewards * config.reward_scale,
        )
        self._time = torch.arange(len(batch.inputs), device=batch.inputs.device)[:, None]
        self._features = model.encoder(batch.inputs, batch.gru_states[0])[0]
        self._target_features = target.encoder(batch.inputs, batch.gru_states[0])[0]
        self._values = model.compute_action_values(self._features)
        # Per role: the value of its greedy action, under the model and under the target.
        allowed = model.roles.restrict_actions(batch.available)
        self._max_values, greedy_actions = compute_masked_max(self._values, allowed)
        target_values = target.compute_action_values(self._target_features)
        self._target_max_values = gather_last_axis(target_values, greedy_actions)

    def compute_action_loss(self) -> Tensor:
        """Return the mean squared TD error of the role policies' joint value."""
        batch, model, action_count = self._batch, self._model, self._values.shape[-1]
        alive, bootstrap_roles = batch.alive, batch.roles
        if model.roles.role_count > 1:  # at a selection step, bootstrap from the greedy role
            is_selection = self._time[..., None] % self._config.role_steps == 0
            greedy_roles = model.compute_role_values(self._features, self._max_values).argmax(-1)
            bootstrap_roles = torch.where(is_selection, greedy_roles, bootstrap_roles)
        chosen_indices = batch.roles * action_count + batch.actions
        joint_values = model.mixer.mix_chosen(
            gather_last_axis(self._values.flatten(-2), chosen_indices) * alive,
            gather_last_axis(self._max_values, batch.roles) * alive,
            nn.functional.one_hot(batch.actions, action_count) * alive[..., None],
            batch.states,
        )
        target_values = gather_last_axis(self._target_max_values, bootstrap_roles)
        bootstrap = self._target.mixer(target_values * alive, batch.states)
        return self._compute_td_loss(joint_values, bootstrap * ~batch.terminated, 1)

    def compute_role_loss(self) -> Tensor:
        """Return the mean squared TD error of the selector's joint value."""
        batch, model, target = self._batch, self._model, self._target
        interval, device = self._config.role_steps, self._time.device
        selection_times = torch.arange(0, len(self._time) + interval - 1, interval, device=device)
        episodes = torch.arange(len(batch.lengths), device=device)
        index = selection_times[:, None].minimum(batch.lengths), episodes
        alive, states, roles = batch.alive[index], batch.states[index], batch.roles[index]
        values = model.compute_role_values(self._features[index], self._max_values[index])
        max_values, greedy_roles = values.detach().max(-1)
        joint_values = model.role_mixer.mix_chosen(
            gather_last_axis(values, roles) * alive,
            max_values * alive,
            model.roles.membership[roles] * alive[..., None],
            states,
        )
        target_values = target.compute_role_values(
            self._target_features[index], self._target_max_values[index]
        )
        bootstrap = target.role_mixer(gather_last_axis(target_values, greedy_roles) * alive, states)
        return self._compute_td_loss(joint_values, bootstrap * ~batch.terminated[index], interval)

    def compute_effect_loss(self) -> Tensor:
        """Return the effect model's error on a sample of single-agent transitions (Equation 13)."""
        batch, config = self._batch, self._config
        valid = (batch.alive & (self._time < batch.lengths)[..., None]).nonzero()
        sample = torch.randint(len(valid), (config.effect_samples,), device=valid.device)
        time, episode, agent = index = valid[sample].unbind(1)
        predicted = self._model.effect_model(self._features.detach()[index], batch.actions[index])
        change = batch.inputs[time + 1, episode, agent] - batch.inputs[index]
        observation_error = (predicted[:, :-1] - change[:, : predicted.shape[1] - 1]).square().sum()
        reward_error = (predicted[:, -1] - batch.rewards[time, episode]).square().sum()
        return (observation_error + config.effect_reward_weight * reward_error) / predicted.numel()

    def _compute_td_loss(self, joint_values: Tensor, bootstrap: Tensor, interval: int) -> Tensor:
        batch, config = self._batch, self._config
        returns, valid = compute_lambda_returns(
            batch.rewards, bootstrap, batch.lengths, interval, config.gamma, config.td_lambda
        )
        return ((joint_values[:-1] - returns) * valid).square().sum() / valid.sum()
