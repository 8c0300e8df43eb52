"""Runs whose environment comes from a function.

A function cannot be saved, so config.json stores a label in place of the environment id, and the
caller passes the function again to resume or evaluate the run.
"""

import inspect
from collections.abc import Mapping
from functools import partial
from typing import Any

from structent_rl.common.config import RunConfig
from structent_rl.common.learner import EnvFactory

_LABEL_PREFIX = "<factory "


def create_label(factory: EnvFactory, env_kwargs: Mapping[str, Any]) -> str:
    """Return a label such as "<factory make_env: CartPole-v1>", and check `factory` on the way."""
    function = factory.func if isinstance(factory, partial) else factory
    function_name = getattr(function, "__name__", type(function).__name__).strip("<>")
    return f"{_LABEL_PREFIX}{function_name}: {_probe_env_name(factory, env_kwargs)}>"


def resolve_factory(config: RunConfig, factory: EnvFactory | None) -> EnvFactory | None:
    """Check the `env` argument of `resume` or `evaluate` against the run's `config`."""
    if not config.env.startswith(_LABEL_PREFIX):
        if factory is not None:
            raise ValueError(f"the run was trained on the id {config.env!r}: do not pass env")
        return None
    if factory is None:
        raise ValueError(
            f"the run was trained on {config.env}: pass that function as env= to "
            "structent_rl.resume or structent_rl.evaluate"
        )
    env_name = _probe_env_name(factory, config.env_kwargs)
    if not config.env.endswith(f": {env_name}>"):
        raise ValueError(f"env creates {env_name}, but the run was trained on {config.env}")
    return partial(_call_factory, factory)


def _call_factory(factory: EnvFactory, /, **env_kwargs: Any) -> Any:
    """Call `factory`, without `render_mode` if it has no such parameter: it may set its own."""
    if "render_mode" in env_kwargs:
        try:
            inspect.signature(factory).bind(**env_kwargs)
        except TypeError:
            del env_kwargs["render_mode"]
    return factory(**env_kwargs)


def _probe_env_name(factory: EnvFactory, env_kwargs: Mapping[str, Any]) -> str:
    """Return the id or class name of the environment. Each call must create a new instance."""
    if not callable(factory):
        raise TypeError(
            "env must be an id, or a function that creates an environment, "
            f"not {type(factory).__name__}"
        )
    envs = factory(**env_kwargs), factory(**env_kwargs)
    if not hasattr(envs[0], "step"):
        raise TypeError(f"env must return an environment, not {type(envs[0]).__name__}")
    first, second = (getattr(env, "unwrapped", env) for env in envs)
    if first is second:
        raise ValueError(
            "env returned the same environment twice, but training and evaluation each need "
            "their own: create it inside the function"
        )
    for env in envs:
        if hasattr(env, "close"):
            env.close()
    return getattr(getattr(first, "spec", None), "id", type(first).__name__)
