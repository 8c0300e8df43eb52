"""The observation wrappers and the encoder arguments that SISA's learner and policy share."""

from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium import spaces

from structent_rl.abstraction.networks import Encoder
from structent_rl.envs.single_agent import Env, flatten_observations, make_actions_zero_based
from structent_rl.sisa.config import SISAConfig


def is_image_space(space: spaces.Space[Any]) -> bool:
    """Return whether `space` holds uint8 arrays with three axes."""
    return isinstance(space, spaces.Box) and len(space.shape) == 3 and space.dtype == np.uint8


def stack_frames(env: Env, frame_count: int) -> Env:
    """Concatenate the last `frame_count` images along the channel axis, which comes first."""
    shape = env.observation_space.shape or ()
    axes = (0, 3, 1, 2) if shape[2] < shape[0] else (0, 1, 2, 3)
    channels, height, width = (shape[axis - 1] for axis in axes[1:])
    return gym.wrappers.TransformObservation(
        gym.wrappers.FrameStackObservation(env, frame_count),
        lambda stack: stack.transpose(axes).reshape(-1, height, width),
        spaces.Box(0, 255, (frame_count * channels, height, width), np.uint8),
    )


def wrap_for_encoder(env: Env, config: SISAConfig) -> Env:
    """Stack images, keep matrices, and flatten all other observations."""
    env = make_actions_zero_based(env)
    space = env.observation_space
    if is_image_space(space):
        return stack_frames(env, config.frames)
    is_matrix = isinstance(space, spaces.Box) and len(space.shape) == 2
    return env if is_matrix else flatten_observations(env)


def build_encoder_policy_kwargs(config: SISAConfig, algo: str) -> dict[str, Any]:
    """Return the Stable-Baselines3 `policy_kwargs` that make `Encoder` the features extractor."""
    encoder_kwargs = config.model_dump(include={"latent", "width", "strides", "crop"})
    encoder_kwargs["frames"] = config.frames if config.encode_frames_separately else 1
    return {
        "features_extractor_class": Encoder,
        "features_extractor_kwargs": encoder_kwargs,
        **({"share_features_extractor": True} if algo == "sac" else {}),
    }
