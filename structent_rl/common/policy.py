"""The interface of a trained policy."""

from abc import ABC, abstractmethod
from typing import Any

from structent_rl.common.learner import State


class Policy(ABC):
    """A greedy policy that acts in one episode at a time, on the CPU."""

    @abstractmethod
    def __init__(self, config: Any, state: State) -> None:
        """Build the policy from the run's `config` and the result of `Learner.export_policy`."""

    @abstractmethod
    def reset(self) -> None:
        """Clear the per-episode state. Call it before the first `predict` of each episode."""

    @abstractmethod
    def predict(self, observation: Any, action_masks: Any = None) -> Any:
        """Return the action for `observation`, both in the environment's own format.

        Call it once per step, in order. `action_masks` applies to multi-agent policies only.
        """
