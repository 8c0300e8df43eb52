"""The SIDM learners: state abstraction (SISA), skills (SISL) and roles (SIRD)."""

import importlib
from importlib.util import find_spec
from typing import Any

from structent.core.extras import import_optional

# Imported on first use, so that `structent-rl --help` does not import PyTorch.
_MODULE_BY_NAME = {
    "Abstraction": "abstraction.mechanism",
    "abstract": "abstraction.mechanism",
    "Encoder": "abstraction.networks",
    "Similarity": "abstraction.similarities",
    "NonFiniteError": "common.learner",
    "load_policy": "policy",
    "Policy": "common.policy",
    "evaluate": "runs.training",
    "resume": "runs.training",
    "train": "runs.training",
    "plot": "runs.report",
    "summarise": "runs.report",
    "sweep": "runs.sweeps",
    "discover_roles": "sird.roles",
    "SISACallback": "sisa.callback",
    "Skills": "sisl.discovery",
    "discover_skills": "sisl.discovery",
    "draw_skills": "sisl.plots",
}
_REQUIRED_MODULES = (
    "gymnasium",
    "torch",
    "torch_geometric",
    "stable_baselines3",
    "pydantic",
    "tensorboard",
)
METHODS = ("sisa", "sisl", "sird")
__all__ = list(_MODULE_BY_NAME)

if find_spec("gymnasium"):
    importlib.import_module(f"{__name__}.envs")  # registers the environments with Gymnasium


def require_extra() -> None:
    """Raise `ModuleNotFoundError`, naming the `rl` extra, if a package is missing."""
    for module in _REQUIRED_MODULES:
        if find_spec(module) is None:
            import_optional(module, "rl", __name__)


def __getattr__(name: str) -> Any:
    if name not in _MODULE_BY_NAME:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    require_extra()
    return getattr(importlib.import_module(f"{__name__}.{_MODULE_BY_NAME[name]}"), name)


def __dir__() -> list[str]:
    return __all__
