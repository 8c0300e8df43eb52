"""SIRD's settings and presets."""

from typing import Annotated, Literal, Self

from pydantic import (
    Field,
    NonNegativeFloat,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    model_validator,
)

from structent_rl.abstraction.config import Metric, NeighborCount, TreeMethod
from structent_rl.common.config import Presets, RunConfig, UnitInterval


class SIRDConfig(RunConfig):
    """Roles on top of QMIX or QPLEX. One step is one joint action of all agents."""

    algo: Literal["qmix", "qplex"] = "qmix"
    """The mixer of the agents' values, for both actions and roles."""
    n_envs: PositiveInt = 32
    """Episodes that run in parallel."""
    episode_limit: PositiveInt = 1000
    """Truncate an episode after this many steps."""
    buffer_size: PositiveInt = 50_000
    """The replay buffer's capacity in steps. It holds complete episodes only."""
    batch_size: PositiveInt = 24
    """Sequences in each update."""
    sequence_length: PositiveInt = 12
    """The maximum steps per sequence. At `episode_limit`, sequences are complete episodes."""
    update_every: PositiveInt = 96
    """Environment steps per update. The updates follow each batch of `n_envs` episodes."""
    optimizer: Literal["adam", "rmsprop"] = "adam"
    """The optimiser of all networks."""
    learning_rate: PositiveFloat = 2e-3
    """The initial learning rate."""
    final_learning_rate_ratio: UnitInterval = 0.05
    """The learning rate decays linearly to this fraction of its initial value."""
    gamma: UnitInterval = 0.99
    """The discount factor."""
    td_lambda: UnitInterval = 0.7
    """The λ of the TD(λ) targets. 0 is one-step Q-learning."""
    target_every: PositiveInt = 25
    """Updates between two copies to the target networks."""
    reward_scale: PositiveFloat = 1.0
    """Multiplies the rewards in the losses. Reported returns are not scaled."""
    epsilon: UnitInterval = 0.03
    """The final probability of a random action or role."""
    explore_share: UnitInterval = 0.3
    """The fraction of the run over which that probability decays from 1."""
    opening_share: UnitInterval = 0.0
    """The initial fraction of episodes with an opening. It decays to 0 over the run."""
    opening_steps: PositiveInt = 12
    """The maximum length of an opening, in which all agents repeat the same random action."""
    hidden: PositiveInt = 64
    """The width of the agent network's two dense layers."""
    gru_width: PositiveInt = 32
    """The width of the agent network's GRU."""
    mixer_width: PositiveInt = 32
    """The width of the mixers' hidden layers."""
    mixer_activation: Literal["elu", "relu"] = "elu"
    """The activation of QMIX's mixing layer."""

    K: Annotated[int, Field(ge=2)] = 2
    """The height of the action graph's encoding tree, not the number of roles."""
    k: NeighborCount = "auto"
    """Neighbours per action in the graph. "minimum" is the paper's Algorithm 1."""
    metric: Metric = "pearson"
    """The similarity between two action representations."""
    absolute: bool = False
    """Link actions by the absolute value of their correlation, as the paper does."""
    tree_method: TreeMethod = "multilevel"
    """The tree search. "stretch-compress" is Algorithm 2, and "merge-combine" Algorithm 4."""
    grouping: Literal["tree", "complete", "kmeans", "shuffled"] = "tree"
    """Ablations: "complete" keeps every edge (SP), "kmeans" builds no graph (ST), and "shuffled"
    assigns the actions at random to roles of the tree's sizes."""
    clusters: PositiveInt = 3
    """The number of roles, for k-means only."""
    tolerance: UnitInterval = 0.2
    """Merge roles within this fraction of the largest distance between actions. 0 merges none."""
    basic_actions: list[NonNegativeInt] | None = None
    """Actions that every role allows. In SMAX and SMAC the default is no-op, stop and the moves."""
    action_dim: PositiveInt = 20
    """The size of an action representation."""
    effect_samples: PositiveInt = 256
    """Single-agent transitions in each update of the action representations."""
    effect_reward_weight: NonNegativeFloat = 1.0
    """The weight of the predicted reward in that update, relative to one observation feature."""
    role_steps: PositiveInt = 2
    """Steps between two role selections."""
    selector_every: PositiveInt = 3
    """One update in this many also trains the role selector and the action representations."""
    discover_every: PositiveInt = 200
    """Updates between two role discoveries. Before the first there is a single role."""

    @model_validator(mode="after")
    def _check_consistency(self) -> Self:
        if self.buffer_size <= self.episode_limit:
            raise ValueError(
                f"buffer_size={self.buffer_size} must exceed episode_limit={self.episode_limit}"
            )
        if self.sequence_length < self.role_steps:
            raise ValueError(
                f"sequence_length={self.sequence_length} must be at least "
                f"role_steps={self.role_steps}"
            )
        if self.absolute and self.metric == "gaussian":
            raise ValueError('absolute=true needs metric="pearson" or "cosine"')
        return self


# Stated in sections 4.1 and 5.3 of the SIDM paper, where they differ from the defaults.
_PAPER_SETTINGS = {
    "optimizer": "rmsprop",
    "learning_rate": 5e-4,
    "final_learning_rate_ratio": 1.0,
    "mixer_activation": "relu",
    "k": "minimum",
    "absolute": True,
    "tree_method": "stretch-compress",
    "tolerance": 0.0,
}
# The paper does not state these.
_PAPER_ASSUMPTIONS = {
    "steps": 2_000_000,
    "eval_episodes": 32,
    "evaluations": 200,
    "checkpoint_seconds": 1800,
    "n_envs": 1,
    "buffer_size": 300_000,
    "batch_size": 32,
    "sequence_length": 1000,
    "update_every": 60,
    "td_lambda": 0.0,
    "target_every": 200,
    "epsilon": 0.05,
    "explore_share": 0.025,
    "gru_width": 64,
    "role_steps": 5,
    "selector_every": 1,
}
_SUPER_HARD_MAPS = ("3s5z_vs_3s6z", "corridor", "MMM2", "27m_vs_30m")

PRESETS: Presets = {
    "laptop": {
        # Particle episodes are short, never terminate, and have a reward at every step.
        "pettingzoo/mpe2.*": {"gamma": 0.9, "update_every": 32, "eval_episodes": 32},
        "pettingzoo/mpe2.simple_spread_*": {"basic_actions": [0, 1, 2, 3, 4]},
        "sma[cx]/*": {"steps": 600_000, "opening_share": 0.8, "explore_share": 0.15},
        "smac/*": {"n_envs": 1, "eval_episodes": 32},  # each environment is a game process
        "smax/*": {"reward_scale": 10.0, "eval_episodes": 64},  # a win returns 2, and 20 in SMAC
        "smax/2s3z": {"steps": 300_000},
        "smax/3s_vs_5z": {"steps": 500_000},
        # The reward reveals the enemy type, and is weighted like all 387 observation features.
        "smax/3c_vs_27": {"steps": 200_000, "eval_episodes": 32, "effect_reward_weight": 400},
        "sma[cx]/27m_vs_30m": {"buffer_size": 10_000},  # one SMAX step occupies 90 kB
    },
    "paper": {
        "*": _PAPER_SETTINGS | _PAPER_ASSUMPTIONS,
        "smax/*": {"reward_scale": 10.0},
        **{
            f"sma[cx]/{name}": {"steps": 5_000_000, "explore_share": 0.1}
            for name in _SUPER_HARD_MAPS
        },
    },
}
