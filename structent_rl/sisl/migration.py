"""Migration of SISL runs from version 1 to version 2. Importing this does not import PyTorch."""

from typing import Any

import numpy as np

from structent_rl.common.learner import State
from structent_rl.common.migration import rename_keys
from structent_rl.sisl.config import SISLConfig

# Each table maps version 1 names to version 2 names.
RENAMED_METRICS: dict[str, str] = {}
_SETTINGS = {"explore": "exploration_share", "patience": "option_timeout"}
_BUFFER_KEYS = {
    "seen": "observations",
    "next_seen": "next_observations",
    "here": "source_landmarks",
    "there": "target_landmarks",
}
_GRAPH_KEYS = {
    "marks": "landmarks",
    "merit": "subgoal_scores",
    "members": "option_members",
    "homes": "representative_indices",
    "hop_length": "mean_edge_length",
    "step_length": "mean_step_length",
    "stay": "mean_dwell_steps",
}
_SELECTOR_KEYS = {
    "exploring": "is_exploring",
    "plan": "next_option",
    "dense": "is_reward_dense",
    "plans": "greedy_episode_count",
    "owed": "exploration_budget",
    "returns": "recent_returns",
    "finds": "recent_novelty",
    "table": "option_values",
}
_EPISODE_KEYS = {
    "seen": "observation",
    "place": "landmark",
    "total": "total_reward",
    "new_ground": "found_new_state",
    "wandering": "random_steps",
    "held": "held_action",
    "holding": "hold_steps",
}
_OPTION_KEYS = {
    "choice": "index",
    "start": "start_landmark",
    "target": "target_point",
    "end": "target_landmark",
    "nearest": "min_route_cost",
    "stalled": "stalled_steps",
    "gain": "reward",
}


def migrate_settings(settings: dict[str, Any]) -> dict[str, Any]:
    """Convert the "config" object of a version 1 config.json to version 2.

    Version 1 always trained a network, and its flat learner had no aids.
    """
    migrated = rename_keys(settings, _SETTINGS) | {"tabular": False}
    if settings.get("flat"):
        migrated["flat_aids"] = False
    if settings.get("chooser") == "curious":
        migrated["chooser"] = "episodic"
    return migrated


def migrate_state(state: State, config: SISLConfig) -> State:
    """Convert a version 1 learner `state` to version 2. `config` is already migrated."""
    if config.flat:
        return state
    state = dict(state)
    memory, selector = state.pop("memory"), rename_keys(state.pop("chooser"), _SELECTOR_KEYS)
    notes, graph, (weights, optimizer) = memory["notes"], memory["atlas"], memory["features"]
    arrays = rename_keys(state["buffer"]["arrays"], _BUFFER_KEYS)
    fixed_option = None if selector.get("is_exploring", True) else selector["next_option"]
    episode = rename_keys(state.pop("episode"), _EPISODE_KEYS) | {"fixed_option": fixed_option}
    option = rename_keys(state.pop("option"), _OPTION_KEYS)
    return state | {
        "buffer": state["buffer"] | {"arrays": arrays},
        "high_level": {
            "features": {"weights": weights, "optimizer": optimizer},
            "selector": selector,
            "rewards": _migrate_reward_statistics(notes, arrays),
            "graph": graph and rename_keys(graph, _GRAPH_KEYS),
        },
        "discoverer": {
            "last_discovery": graph and notes["discovered_at"],
            "landmark_observations": notes["landmarks"],
        },
        "transition_count": notes["stored"],
        "option_rng": memory["random"],
        "episodes": [episode],
        "active_options": [option],
    }


def _migrate_reward_statistics(notes: State, arrays: dict[str, np.ndarray]) -> State:
    """Add what version 1 did not store, from the replay buffer's `arrays`."""
    is_best = arrays["terminated"] & (arrays["rewards"] == np.float32(notes["highest"]))
    best_terminal_observations = arrays["next_observations"][is_best]
    return {
        "min_reward": notes["lowest"],
        "max_reward": notes["highest"],
        "median_reward": float(np.median(arrays["rewards"])),
        "is_dense": notes["dense"],
        "best_observation": best_terminal_observations[-1] if is_best.any() else notes["prize"],
        "is_best_terminal": bool(is_best.any()),
    }
