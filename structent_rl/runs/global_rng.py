"""The global random generators of Python, NumPy and PyTorch, which Stable-Baselines3 uses."""

# ruff: noqa: NPY002

import random
import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
import torch

from structent_rl.common.learner import State

_LOCK = threading.RLock()
_WARN_AFTER_SECONDS = 10


def get_state() -> State:
    """Return the state of every global generator."""
    return {
        "python": random.getstate(),
        "numpy": np.random.get_state(),
        "torch": torch.get_rng_state(),
        "cuda": torch.cuda.get_rng_state_all() if torch.cuda.is_initialized() else [],
    }


def set_state(state: State) -> None:
    """Restore the result of `get_state`, for as many CUDA devices as this machine has."""
    random.setstate(state["python"])
    np.random.set_state(state["numpy"])
    torch.set_rng_state(state["torch"])
    torch.cuda.set_rng_state_all(state["cuda"][: torch.cuda.device_count()])


@contextmanager
def use_seed(seed: int) -> Iterator[None]:
    """Seed the global generators, and restore their previous state on exit.

    Only one thread at a time is inside this context; the others wait.
    """
    if not _LOCK.acquire(timeout=_WARN_AFTER_SECONDS):
        warnings.warn(
            "waiting for a structent_rl call in another thread, because both use the global "
            "random generators; use processes or structent_rl.sweep to run in parallel",
            stacklevel=3,
        )
        _LOCK.acquire()
    try:
        previous_state = get_state()
        try:
            random.seed(seed)
            np.random.seed(seed)
            torch.manual_seed(seed)
            yield
        finally:
            set_state(previous_state)
    finally:
        _LOCK.release()
