"""The algorithm and network architecture that an `SB3Config` selects."""

from typing import Any

import torch
from gymnasium import spaces
from stable_baselines3 import DQN, PPO, SAC

from structent_rl.common.config import SB3Config

ALGORITHMS: dict[str, Any] = {"dqn": DQN, "sac": SAC, "ppo": PPO}


class _LayerNormReLU(torch.nn.Module):
    def forward(self, inputs: torch.Tensor) -> torch.Tensor:
        return torch.nn.functional.layer_norm(inputs, inputs.shape[-1:]).relu_()


def resolve_algorithm(config: SB3Config, action_space: spaces.Space[Any]) -> str:
    """Return "dqn", "sac" or "ppo". Raises `ValueError` if `action_space` rules it out."""
    is_discrete = isinstance(action_space, spaces.Discrete)
    if config.algo == "auto":
        return "dqn" if is_discrete else "sac"
    if config.algo == ("sac" if is_discrete else "dqn"):
        action_type = "discrete" if is_discrete else "continuous"
        raise ValueError(f"{config.algo} cannot take {config.env}'s {action_type} actions")
    return config.algo


def build_policy_kwargs(config: SB3Config, algo: str) -> dict[str, Any]:
    """Return the Stable-Baselines3 `policy_kwargs` that all methods share."""
    policy_kwargs: dict[str, Any] = {
        "net_arch": list(config.hidden),
        "optimizer_kwargs": {"fused": True},  # PPO then has Adam's default eps, not its own 1e-5
    }
    if config.layer_norm and algo != "ppo":
        policy_kwargs["activation_fn"] = _LayerNormReLU
    return policy_kwargs
