"""The experiments of the SIDM and SISA papers, as groups of a sweep."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from structent_rl.envs import BIPEDAL, FETCH

Variants = Mapping[str, Mapping[str, Any]]


class ExperimentGroup(NamedTuple):
    """One method on several environments, in several variants.

    Attributes:
        variants: Settings by variant name.
        demonstration_episodes: The number of scripted Fetch episodes that each run starts from,
            unless its settings give `demonstrations`.
    """

    method: str
    envs: tuple[str, ...]
    variants: Variants
    demonstration_episodes: int = 0


def _format_ids(template: str, names: str) -> tuple[str, ...]:
    """Insert each of the space-separated `names` into `template`."""
    return tuple(map(template.format, names.split()))


_DMC, _BUILT_IN, _SMAC = "dm_control/{}-v0", "structent_rl/{}-v0", "smac/{}"
_PRETRAIN_ONLY = {"finetune_weight": 0, "abstract_weight": 0}
_MARKOV = {"objective": "markov"}
_FETCH_EPISODES = 1000

DEFAULT_VARIANTS: dict[str, dict[str, Any]] = {"": {}, "flat": {"flat": True}}
DEMONSTRATION_NOISE = 0.2
DMC_TASKS = _format_ids(
    _DMC,
    "ball_in_cup-catch cartpole-swingup cheetah-run finger-spin reacher-easy walker-walk "
    "hopper-hop hopper-stand pendulum-swingup",
)
PAPER_SEEDS = 10
# Figure and table numbers refer to the SIDM paper, unless they name the SISA paper.
PAPER = (
    ExperimentGroup(  # Figure 8
        "sisa",
        _format_ids(_BUILT_IN, "VisualGridworld"),
        DEFAULT_VARIANTS
        | {
            "markov": _MARKOV | _PRETRAIN_ONLY,
            "autoencoder": {"objective": "reconstruction", **_PRETRAIN_ONLY},
            "true-state": {"flat": True, "env_kwargs": {"true_state": True}},
        },
    ),
    ExperimentGroup(  # Table 1, in which SISA-pr is the SISA paper's method
        "sisa",
        DMC_TASKS,
        DEFAULT_VARIANTS | {"pr": _MARKOV | {"metric": "cosine", "tree_method": "merge-combine"}},
    ),
    ExperimentGroup(  # the SISA paper's Figure 7
        "sisa",
        _format_ids(_DMC, "ball_in_cup-catch cartpole-swingup"),
        {
            "markov": _MARKOV | _PRETRAIN_ONLY,
            "Markov-SISA": _MARKOV,
            "SAC-SISA": {"objective": "reconstruction"},
            "autoencoder": {"objective": "reconstruction", **_PRETRAIN_ONLY},
        },
    ),
    ExperimentGroup(  # the SISA paper's Figure 8
        "sisa",
        _format_ids(_DMC, "finger-spin"),
        {"FI": {"finetune_weight": 0}, "AT": {"abstract_weight": 0}},
    ),
    ExperimentGroup(  # Table 5
        "sisa",
        _format_ids(_DMC, "cheetah-run finger-spin reacher-easy walker-walk"),
        {
            name: {"similarity": name}
            for name in ("bisimulation", "successor", "hilbert", "contrastive")
        },
    ),
    ExperimentGroup("sisl", tuple(map(_BUILT_IN.format, BIPEDAL)), DEFAULT_VARIANTS),  # Table 2
    ExperimentGroup(  # Table 3 and Figure 19
        "sisl",
        tuple(map(_BUILT_IN.format, FETCH)),
        DEFAULT_VARIANTS
        | {
            "louvain": {"options": "louvain"},
            "AS": {"rediscover_every": 0},
            "DS": {"options": "root"},
        },
        _FETCH_EPISODES,
    ),
    ExperimentGroup(  # Figure 17; flat PPO has no replay buffer to hold demonstrations
        "sisl",
        _format_ids(_BUILT_IN, "SlipperyPush PyramidStack"),
        {"ppo": {"algo": "ppo"}, "ppo-flat": {"algo": "ppo", "flat": True, "demonstrations": ""}},
        _FETCH_EPISODES,
    ),
    ExperimentGroup(  # Table 4
        "sird",
        _format_ids(
            _SMAC,
            "2s_vs_1sc 2s3z 3s5z 1c3s5z 10m_vs_11m 2c_vs_64zg bane_vs_bane 5m_vs_6m 3s_vs_5z "
            "3s5z_vs_3s6z 6h_vs_8z 27m_vs_30m MMM2 corridor",
        ),
        DEFAULT_VARIANTS,
    ),
    ExperimentGroup(  # Figure 18
        "sird",
        _format_ids(_SMAC, "2c_vs_64zg MMM2"),
        {"qplex": {"algo": "qplex"}, "qplex-flat": {"algo": "qplex", "flat": True}},
    ),
    ExperimentGroup(  # Figure 20
        "sird",
        _format_ids(_SMAC, "2c_vs_64zg 1c3s5z"),
        {"ST": {"grouping": "kmeans"}, "SP": {"grouping": "complete"}},
    ),
    ExperimentGroup(  # Table 6
        "sird",
        _format_ids(_SMAC, "1c3s5z 2s3z 2c_vs_64zg 3s_vs_5z MMM2 27m_vs_30m"),
        {"K3": {"K": 3}, "K4": {"K": 4}},
    ),
)
