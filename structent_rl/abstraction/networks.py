"""The observation encoder, and building blocks for the decoders that train it."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any, NamedTuple

import torch
from gymnasium import spaces
from stable_baselines3.common.preprocessing import get_flattened_obs_dim
from stable_baselines3.common.torch_layers import BaseFeaturesExtractor
from torch import Tensor, nn

# A layer norm removes two degrees of freedom, which smaller embeddings cannot spare.
_MIN_LAYER_NORM_SIZE = 8
_PIXEL_MEAN, _PIXEL_STD = 0.35, 0.25  # of a typical image with values in [0, 1]


class TransitionBatch(NamedTuple):
    """Single-step transitions with their embeddings `z` and `next_z`, one per row."""

    z: Tensor
    action: Tensor
    reward: Tensor
    next_z: Tensor
    observation: Tensor  # the encoder's input
    next_observation: Tensor


def build_mlp(*widths: int) -> nn.Sequential:
    """Return linear layers of the given `widths`, input first, with ReLU between them."""
    layers = [layer for pair in pairwise(widths) for layer in (nn.Linear(*pair), nn.ReLU())]
    return nn.Sequential(*layers[:-1])


def crop_centre(images: Tensor, size: int | None) -> Tensor:
    """Crop `images` (batch, channels, height, width) to the central square, unless size is None."""
    if not size:
        return images
    top, left = ((length - size) // 2 for length in images.shape[2:])
    return images[:, :, top : top + size, left : left + size]


class Encoder(BaseFeaturesExtractor):
    """A Stable-Baselines3 features extractor (Equation 12): convolutional for images, else an MLP.

    Args:
        latent: The size of an embedding.
        width: The width of the hidden layer, or the channel count of the convolutions.
        strides: One per convolution. The kernel size is 3, or twice a stride above 2.
        crop: The side length, in pixels, of the central square that is encoded.
        frames: Encode this many stacked frames separately, and concatenate the last frame's code
            with the differences. That needs far fewer samples than encoding the whole stack.
    """

    def __init__(
        self,
        observation_space: spaces.Space[Any],
        latent: int = 50,
        width: int = 32,
        strides: Sequence[int] = (2, 2, 2),
        crop: int | None = None,
        frames: int = 1,
    ) -> None:
        super().__init__(observation_space, latent)
        shape, size = observation_space.shape or (), get_flattened_obs_dim(observation_space)
        self.crop, self._frame_count = (crop, frames) if len(shape) == 3 else (None, 1)
        if len(shape) == 3:
            dummy_frame = crop_centre(torch.zeros(1, shape[0] // frames, *shape[1:]), crop)
            layers: list[nn.Module] = []
            for index, stride in enumerate(strides):
                channels = width if index else dummy_frame.shape[1]
                kernel_size = 3 if stride <= 2 else 2 * stride
                layers += nn.Conv2d(channels, width, kernel_size, stride), nn.ReLU(inplace=True)
            self.body = nn.Sequential(*layers).to(memory_format=torch.channels_last)
            try:
                size = self.body(dummy_frame).numel()
            except RuntimeError:
                raise ValueError(f"images of shape {shape} are too small for {strides=}") from None
        else:
            hidden = nn.Linear(size, width), nn.ReLU(), nn.LayerNorm(width)
            self.body, size = nn.Sequential(nn.Flatten(), *hidden), width
        self.code = nn.Linear(size, -(-latent // self._frame_count))
        norm = [nn.LayerNorm(latent), nn.Tanh()] if latent >= _MIN_LAYER_NORM_SIZE else []
        self.norm = nn.Sequential(*norm)

    def forward(self, observations: Tensor) -> Tensor:
        """Return embeddings of shape (batch, latent). Images must have values in [0, 1]."""
        if observations.dim() != 4:
            return self.norm(self.code(self.body(observations)))
        stacks = crop_centre(observations, self.crop).unflatten(1, (self._frame_count, -1))
        frames = stacks.flatten(0, 1).sub(_PIXEL_MEAN).div_(_PIXEL_STD)
        feature_maps = self.body(frames.contiguous(memory_format=torch.channels_last))
        codes = self.code(feature_maps.permute(0, 2, 3, 1).flatten(1))
        codes = codes.unflatten(0, stacks.shape[:2])
        z = torch.cat([codes[:, -1:], 2 * codes.diff(dim=1)], 1).flatten(1)
        return self.norm(z[:, : self.features_dim])
