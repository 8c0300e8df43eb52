"""Migration of SIRD runs from version 1 to version 2. Importing this does not import PyTorch."""

from typing import Any

from structent_rl.common.learner import State
from structent_rl.common.migration import rename_keys
from structent_rl.sird.config import SIRDConfig

# Version 1 metric names, with their version 2 names.
RENAMED_METRICS: dict[str, str] = {"train_return": "training_return"}

_RENAMED_SETTINGS = {
    "parallel": "n_envs",
    "replay_steps": "buffer_size",
    "window": "sequence_length",
    "final_rate": "final_learning_rate_ratio",
    "memory": "gru_width",
}
# Components of the dotted keys of the model's state_dict.
_RENAMED_MODULES = {
    "inputs": "input_scaler",
    "state": "state_scaler",
    "first": "input_layer",
    "second": "output_layer",
    "hyper": "hypernetwork",
    "effects": "effect_model",
    "table": "embeddings",
    "context": "feature_layer",
    "action": "action_layer",
}
_RENAMED_ROLE_TABLES = {"leaders": "representative_actions", "own": "membership"}
# Version 1 stored the replay arrays as a list, in this order.
_ARRAY_KEYS = "inputs gru_states states available alive roles actions rewards terminated"


def migrate_settings(settings: dict[str, Any]) -> dict[str, Any]:
    """Convert the "config" object of a version 1 config.json to version 2."""
    metric = "pearson" if settings.get("action_dim", 20) >= 16 else "gaussian"
    return {**rename_keys(settings, _RENAMED_SETTINGS), "metric": metric}


def migrate_state(state: State, config: SIRDConfig) -> State:
    """Convert a version 1 learner `state` to version 2. `config` is already migrated."""
    replay = state["replay"]
    return {
        "model": _migrate_model(state["model"]),
        "target": _migrate_model(state["target"]),
        "optimizer": state["optimizer"],
        "buffer": {
            "arrays": dict(zip(_ARRAY_KEYS.split(), replay["rings"], strict=True)),
            "rows_written": replay["written"],
            "starts": replay["starts"],
            "lengths": replay["lengths"],
        },
        "steps": state["steps"],
        "update_count": state["updates"],
    }


def _migrate_model(state_dict: State) -> State:
    migrated = {
        ".".join(_RENAMED_MODULES.get(part, part) for part in key.split(".")): value
        for key, value in state_dict.items()
    }
    role_tables = rename_keys(migrated["roles._extra_state"], _RENAMED_ROLE_TABLES)
    return {**migrated, "roles._extra_state": role_tables}
