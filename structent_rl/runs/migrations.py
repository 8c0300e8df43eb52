"""Migration of run directories from version 1 to version 2.

config.json and checkpoint.npz each store their own version, and are converted in memory when they
are read. Each method converts its own settings, state and metric names in its `migration` module.
"""

from typing import Any

from structent_rl.common.config import RunConfig, SB3Config
from structent_rl.common.learner import State
from structent_rl.common.migration import rename_keys
from structent_rl.runs.methods import import_method_module

FORMAT_VERSION = 2

_SB3_KEYS = {"temperature": "log_ent_coef", "progress": "counters", "actions": "action_space_rng"}


def check_version(version: Any) -> None:
    """Raise `ValueError` unless this release can read files of format `version`."""
    if version not in range(1, FORMAT_VERSION + 1):
        raise ValueError(f"format {version!r} needs a newer structent")


def migrate_settings(method: str, settings: dict[str, Any], version: int) -> dict[str, Any]:
    """Convert the `settings` of a config.json of format `version` to the current format."""
    if version == FORMAT_VERSION:
        return settings
    return import_method_module(method, "migration").migrate_settings(settings)


def get_renamed_metrics(method: str) -> dict[str, str]:
    """Return the current name of each version 1 metric of `method` that was renamed."""
    return import_method_module(method, "migration").RENAMED_METRICS


def migrate_checkpoint(method: str, config: RunConfig, checkpoint: State, version: int) -> State:
    """Convert a `checkpoint` of format `version` to the current format.

    Version 1 stored no spaces, so its "policy" is None: exporting one needs the environment.
    """
    if version == FORMAT_VERSION:
        return checkpoint
    state = checkpoint["learner"]
    if isinstance(config, SB3Config):
        state = rename_keys(state, _SB3_KEYS)
        state["envs"] = [state.pop("env")]
    return {
        "learner": import_method_module(method, "migration").migrate_state(state, config),
        "policy": None,
        "random": checkpoint["random"],
        "metrics": [rename_keys(row, get_renamed_metrics(method)) for row in checkpoint["metrics"]],
    }
