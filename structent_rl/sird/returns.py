"""TD(λ) targets for decisions that last one or more steps."""

import torch
from torch import Tensor


def compute_lambda_returns(
    rewards: Tensor, values: Tensor, lengths: Tensor, interval: int, gamma: float, td_lambda: float
) -> tuple[Tensor, Tensor]:
    """Return each decision's TD(λ) target (decisions, episodes), and a mask of the valid ones.

    Args:
        rewards: Of shape (time, episodes).
        values: Of shape (decisions + 1, episodes), one row per `interval` steps. Rows past the end
            of an episode hold the value of its final observation.
        lengths: The number of steps of each episode.
        interval: The number of steps between two decisions.
    """
    decision = torch.arange(len(values) - 1, device=rewards.device)[:, None]
    time = torch.arange(len(rewards), device=rewards.device)
    remaining = lengths - decision * interval
    valid = remaining > 0
    discounts = gamma ** (time % interval) * (time // interval == decision)
    interval_rewards = discounts @ (rewards * (time[:, None] < lengths))
    bootstrap_weights = 1 - td_lambda * (remaining > interval)
    bootstrap = gamma ** remaining.clamp(0, interval) * values[1:] * bootstrap_weights
    decay = ((gamma**interval * td_lambda) ** (decision.T - decision).clamp(min=0)).triu()
    return decay @ ((interval_rewards + bootstrap) * valid), valid
