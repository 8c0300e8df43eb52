"""Training of a Stable-Baselines3 model's features extractors with SISA's loss."""

from collections.abc import Sequence
from typing import Any

import torch
from gymnasium import spaces
from stable_baselines3.common.preprocessing import preprocess_obs
from stable_baselines3.common.torch_layers import BaseFeaturesExtractor
from torch import Tensor, nn

from structent_rl.abstraction.networks import TransitionBatch, crop_centre
from structent_rl.abstraction.similarities import Similarity
from structent_rl.sisa.config import StageSettings
from structent_rl.sisa.stages import StagedLoss


def find_encoders(model: Any) -> list[BaseFeaturesExtractor]:
    """Return the features extractors of `model` that have parameters, without the targets'."""
    return [
        module
        for name, module in model.policy.named_modules()
        if isinstance(module, BaseFeaturesExtractor)
        and "target" not in name
        and list(module.parameters())
    ]


def build_staged_losses(
    model: Any, settings: StageSettings, similarity_class: type[Similarity] | None = None
) -> list[StagedLoss]:
    """Return one loss, with its own decoders, for each of `find_encoders(model)`."""
    observation_space, action_space = model.observation_space, model.action_space
    if observation_space.shape is None or not isinstance(
        action_space, spaces.Box | spaces.Discrete
    ):
        raise ValueError(
            "SISA needs array observations and Box or Discrete actions, "
            f"not {observation_space} and {action_space}"
        )
    if not (encoders := find_encoders(model)):
        raise ValueError(
            "the model's features extractor has no parameters: pass "
            'policy_kwargs={"features_extractor_class": structent_rl.Encoder}'
        )
    dummy_batch = torch.zeros(1, *observation_space.shape, dtype=torch.long)
    shape = tuple(_preprocess_observations(model, encoders[0], dummy_batch).shape[1:])
    return [
        StagedLoss(settings, encoder.features_dim, shape, action_space, similarity_class).to(
            model.device
        )
        for encoder in encoders
    ]


class EncoderTrainer:
    """Minimises `staged_losses`, the result of `build_staged_losses`, with its own optimiser."""

    def __init__(
        self, model: Any, staged_losses: Sequence[StagedLoss], learning_rate: float
    ) -> None:
        self._model, self._encoders, self.staged_losses = model, find_encoders(model), staged_losses
        parameters = nn.ModuleList([*self._encoders, *staged_losses]).parameters()
        self.optimizer = torch.optim.Adam(parameters, learning_rate, fused=True)

    def train_on_batch(
        self, observations: Tensor, actions: Tensor, rewards: Tensor, next_observations: Tensor
    ) -> None:
        """Take one gradient step on single-step transitions with unprocessed observations."""
        self.optimizer.zero_grad()
        for encoder, staged_loss in zip(self._encoders, self.staged_losses, strict=True):
            inputs = _preprocess_observations(self._model, encoder, observations)
            next_inputs = _preprocess_observations(self._model, encoder, next_observations)
            z, next_z = encoder(inputs), encoder(next_inputs)
            batch = TransitionBatch(z, actions, rewards.flatten(), next_z, inputs, next_inputs)
            staged_loss(batch, self._model.logger).backward()
        self.optimizer.step()


def _preprocess_observations(model: Any, encoder: nn.Module, observations: Tensor) -> Tensor:
    """Scale or one-hot encode `observations` as the policy does, and apply the encoder's crop."""
    space = model.observation_space
    inputs: Any = preprocess_obs(observations, space, model.policy.normalize_images)
    return crop_centre(inputs if space.shape else inputs.flatten(1), getattr(encoder, "crop", None))
