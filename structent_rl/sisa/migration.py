"""Migration of SISA runs from version 1 to version 2. Importing this does not import PyTorch."""

from typing import Any

import numpy as np

from structent_rl.common.learner import State
from structent_rl.common.migration import rename_keys
from structent_rl.sisa.config import SISAConfig

# Version 1 metric names, with their version 2 names.
RENAMED_METRICS: dict[str, str] = {}

_RENAMED_SETTINGS = {
    "frames_apart": "encode_frames_separately",
    "offline_batch": "offline_batch_size",
    "offline_rate": "offline_learning_rate",
    "tree_batch": "tree_batch_size",
}
# Components of the dotted keys of a `StagedLoss`'s state_dict.
_RENAMED_MODULES = {
    "judge": "discriminator",
    "points": "projection",
    "relations": "relation_loss",
    "updates": "update_count",
}
_RENAMED_BUFFER_ARRAYS = {"pictures": "frames", "age": "episode_steps", "last": "episode_ends"}


def migrate_settings(settings: dict[str, Any]) -> dict[str, Any]:
    """Convert the "config" object of a version 1 config.json to version 2."""
    metric = "pearson" if settings.get("latent", 50) >= 16 else "gaussian"
    return {**rename_keys(settings, _RENAMED_SETTINGS), "metric": metric}


def migrate_state(state: State, config: SISAConfig) -> State:
    """Convert a version 1 learner `state` to version 2. `config` is already migrated."""
    state = dict(state)
    state_dict, optimizer = state.pop("stages") or ({}, None)
    staged_losses: dict[str, State] = {}
    for key, value in state_dict.items():
        _, index, *parts = key.split(".")  # such as "stages.0.objective.judge.0.weight"
        new_key = ".".join(_RENAMED_MODULES.get(part, part) for part in parts)
        staged_losses.setdefault(index, {})[new_key] = value
    # SAC trains the encoder with the critics' optimiser, and an offline encoder is frozen.
    uses_optimizer = state["log_ent_coef"] is None and not config.offline_steps
    state["staged_losses"] = list(staged_losses.values())
    state["encoder_optimizer"] = optimizer if uses_optimizer else None
    if state["buffer"] is not None and "pictures" in state["buffer"]["arrays"]:
        state["buffer"] = _migrate_frame_buffer(state["buffer"])
    return state


def _migrate_frame_buffer(buffer: State) -> State:
    """Add the environment axis, and replace the write position with a frame count."""
    arrays = rename_keys(buffer["arrays"], _RENAMED_BUFFER_ARRAYS)
    frames_written = buffer["position"] + buffer["full"] * len(arrays["frames"])
    return {
        "arrays": {key: array[None] for key, array in arrays.items()},
        "frames_written": np.array([frames_written], np.int64),
    }
