"""The interface between the training loop and a method."""

import math
from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Callable
from typing import Any

import numpy as np

# Nested dicts, lists and tuples of JSON values, arrays and tensors.
State = dict[str, Any]
# RGB images of shape (height, width, 3).
Frames = list[np.ndarray]
# Called with the run's `env_kwargs`; returns a new environment on each call.
EnvFactory = Callable[..., Any]


class NonFiniteError(ArithmeticError):
    """Training diverged: a loss, reward or weight is NaN or infinite."""


class MetricTracker:
    """Collects the metrics that a learner reports between two evaluations.

    Attributes:
        report_progress: Callback that takes the number of environment steps so far.
    """

    def __init__(self) -> None:
        self.report_progress: Callable[[int], object] = lambda steps: None
        self._values: dict[str, list[float]] = defaultdict(list)

    def record(self, name: str, value: float) -> None:
        """Add `value` to the metric `name`. Raises `NonFiniteError` if it is not finite."""
        if not math.isfinite(value):
            raise NonFiniteError(f"{name} is {value}")
        self._values[name].append(float(value))

    def pop_means(self) -> dict[str, float]:
        """Return the mean of each metric since the previous call, and clear the values."""
        metrics, self._values = self._values, defaultdict(list)
        return {name: math.fsum(values) / len(values) for name, values in sorted(metrics.items())}


class Learner(ABC):
    """A trainable agent together with its environments.

    The training loop seeds, saves and restores the global random generators of Python, NumPy and
    PyTorch. Everything else that training depends on must be part of `get_state`.
    """

    steps: int  # environment steps taken so far

    @abstractmethod
    def __init__(
        self,
        config: Any,
        device: str,
        tracker: MetricTracker,
        env_factory: EnvFactory | None = None,
    ) -> None:
        """Build the networks and environments, or raise `ValueError` for unsupported spaces.

        If `env_factory` is given it creates the environments, and `config.env` is only a label.
        """

    def initialize_run(self) -> None:  # noqa: B027
        """Load data that only a new run needs. Not called when a checkpoint is restored."""

    @abstractmethod
    def train_until(self, until: int) -> None:
        """Train until `self.steps` is at least `until`."""

    @abstractmethod
    def evaluate(self, episodes: int, seed: int, frames: Frames | None = None) -> dict[str, float]:
        """Run `episodes` greedy episodes without changing the training state.

        Appends rendered images to `frames`, if given. Returns the mean "return" and "length"
        and, where the task defines it, "success".
        """

    @abstractmethod
    def get_state(self) -> State:
        """Return everything that a new learner with the same config needs to continue exactly."""

    @abstractmethod
    def set_state(self, state: State) -> None:
        """Restore the result of `get_state`. The tensors in `state` are on the CPU."""

    @abstractmethod
    def export_policy(self) -> State:
        """Return what the method's `Policy` needs to act greedily without an environment."""

    def create_figures(self) -> dict[str, Any]:
        """Return Matplotlib figures of the discovered states, skills or roles, by file stem."""
        return {}

    @abstractmethod
    def close(self) -> None:
        """Close the environments."""
