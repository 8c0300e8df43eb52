"""Lookup of a method's classes by the method's name.

Method `x` defines `X` in `x.learner`, `XPolicy` in `x.policy`, `XConfig` and `PRESETS` in
`x.config`, and its migration in `x.migration`.
"""

import importlib
from collections.abc import Mapping
from typing import Any

from structent.core import validation
from structent_rl import METHODS
from structent_rl.common.config import RunConfig, get_preset_layers, merge_settings
from structent_rl.common.learner import Learner
from structent_rl.common.policy import Policy


def import_method_module(method: str, name: str) -> Any:
    """Import `structent_rl.<method>.<name>`."""
    validation.check_choice("method", method, METHODS)
    return importlib.import_module(f"structent_rl.{method}.{name}")


def get_learner_class(method: str) -> type[Learner]:
    """Import the learner class of `method`."""
    return getattr(import_method_module(method, "learner"), method.upper())


def get_policy_class(method: str) -> type[Policy]:
    """Import the policy class of `method`."""
    return getattr(import_method_module(method, "policy"), f"{method.upper()}Policy")


def get_config_class(method: str) -> type[RunConfig]:
    """Import the config class of `method`, without importing PyTorch."""
    return getattr(import_method_module(method, "config"), f"{method.upper()}Config")


def build_config(method: str, env: str, preset: str, *overrides: Mapping[str, Any]) -> RunConfig:
    """Return the defaults of `method`, updated by `preset` for `env`, then by `overrides`."""
    if not isinstance(env, str):
        raise TypeError(f"env must be an environment id, not {type(env).__name__}")
    layers = get_preset_layers(import_method_module(method, "config").PRESETS, preset, env)
    return get_config_class(method).from_settings(merge_settings(*layers, *overrides, {"env": env}))
