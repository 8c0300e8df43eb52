"""Representation-learning losses. Each maps a `TransitionBatch` to its loss terms by name."""

from abc import ABC, abstractmethod
from typing import Any

import torch
from gymnasium import spaces
from torch import Tensor, nn
from torch.nn import functional as F

from structent_rl.abstraction.networks import TransitionBatch, build_mlp

_DECODER_WIDTH = 64
_MAX_TARGET_SIDE = 32  # in pixels; larger images are downsampled before they are decoded
_SMOOTHNESS_MARGIN = 0.01  # the root mean square change of an embedding that is not penalised


class _Objective(nn.Module, ABC):
    def __init__(
        self, latent: int, observation_shape: tuple[int, ...], action_space: spaces.Space[Any]
    ) -> None:
        super().__init__()
        self.is_discrete = isinstance(action_space, spaces.Discrete)
        self.action_size = spaces.flatdim(action_space)
        self.target_size = _build_target(torch.zeros(1, *observation_shape)).shape[1]
        self.build_decoders(latent)

    @abstractmethod
    def build_decoders(self, latent: int) -> None:
        """Create the networks that take embeddings of size `latent`."""

    def compute_action_loss(self, predicted: Tensor, action: Tensor) -> Tensor:
        if self.is_discrete:
            return F.cross_entropy(predicted, action.long().flatten())
        return F.mse_loss(predicted, action.float())


class Markov(_Objective):
    """An inverse model, a discriminator of true and shuffled next states, and a smoothness term."""

    def build_decoders(self, latent: int) -> None:
        self.inverse = build_mlp(2 * latent, _DECODER_WIDTH, self.action_size)
        self.discriminator = build_mlp(2 * latent, _DECODER_WIDTH, 1)

    def forward(self, batch: TransitionBatch) -> dict[str, Tensor]:
        pairs = torch.cat([batch.z, batch.next_z], 1)
        shuffled_pairs = torch.cat([batch.z, batch.next_z.roll(len(pairs) // 2, 0)], 1)
        logits = self.discriminator(torch.cat([pairs, shuffled_pairs])).view(2, -1)
        step_sizes = (batch.next_z - batch.z).square().mean(1).add(1e-12).sqrt()
        return {
            "inverse": self.compute_action_loss(self.inverse(pairs), batch.action),
            "contrast": (F.softplus(-logits[0]) + F.softplus(logits[1])).mean() / 2,
            "smoothness": (step_sizes - _SMOOTHNESS_MARGIN).relu().square().mean(),
        }


class Reconstruction(_Objective):
    """An autoencoder's reconstruction error."""

    def build_decoders(self, latent: int) -> None:
        self.decoder = build_mlp(latent, _DECODER_WIDTH, self.target_size)

    def forward(self, batch: TransitionBatch) -> dict[str, Tensor]:
        return {"reconstruction": _compute_decoding_loss(self.decoder(batch.z), batch.observation)}


class Dynamics(_Objective):
    """Equation 13: an inverse model, and a forward model of the next observation."""

    def build_decoders(self, latent: int) -> None:
        self.inverse = build_mlp(2 * latent, _DECODER_WIDTH, self.action_size)
        self.action_encoder = nn.Linear(self.action_size, latent)
        self.decoder = build_mlp(2 * latent, _DECODER_WIDTH, self.target_size)

    def forward(self, batch: TransitionBatch) -> dict[str, Tensor]:
        action = batch.action
        if self.is_discrete:
            action = F.one_hot(action.long().flatten(), self.action_size)
        predicted = self.decoder(torch.cat([batch.z, self.action_encoder(action.float())], 1))
        pairs = torch.cat([batch.z, batch.next_z], 1)
        return {
            "inverse": self.compute_action_loss(self.inverse(pairs), batch.action),
            "prediction": _compute_decoding_loss(predicted, batch.next_observation),
        }


OBJECTIVES: dict[str, type[Markov | Reconstruction | Dynamics]] = {
    "markov": Markov,
    "reconstruction": Reconstruction,
    "dynamics": Dynamics,
}


def _build_target(observations: Tensor) -> Tensor:
    """Downsample images to at most `_MAX_TARGET_SIDE`, and flatten each observation."""
    if observations.dim() == 4:
        factor = -(-max(observations.shape[2:]) // _MAX_TARGET_SIDE)
        observations = F.avg_pool2d(observations, factor)
    return observations.flatten(1)


def _compute_decoding_loss(predicted: Tensor, observations: Tensor) -> Tensor:
    """Return the squared error in units of the batch variance, so one weight suits any scale."""
    target = _build_target(observations)
    centred = target - target.mean(0)
    return F.mse_loss(predicted, centred / centred.square().mean().add(1e-12).sqrt())
