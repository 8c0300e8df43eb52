"""SISA's settings and presets."""

from typing import Any, Literal, Self

from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    NonNegativeFloat,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    model_validator,
)

from structent_rl.abstraction.config import Metric, NeighborCount, TreeMethod
from structent_rl.common.config import Presets, SB3Config


class StageSettings(BaseModel):
    """The loss of each stage, and the update at which the stage starts."""

    model_config = ConfigDict(extra="forbid", frozen=True, use_attribute_docstrings=True)

    objective: Literal["markov", "reconstruction", "dynamics"] = "markov"
    """The pretrain stage's loss, which the later stages keep. "dynamics" is Equation 13."""
    similarity: Literal["embedding", "bisimulation", "successor", "hilbert", "contrastive"] = (
        "embedding"
    )
    """The space in which the state graph links neighbours."""
    metric: Metric = "gaussian"
    """The graph's metric for similarity="embedding". A learnt similarity has its own."""
    absolute: bool = False
    """With Pearson or cosine as `metric`, link by the absolute value, as the paper does."""
    K: int = Field(2, ge=2, le=8)
    """The height of the trees."""
    k: NeighborCount = "auto"
    """Neighbours per state in the graph. "minimum" is the paper's Algorithm 1."""
    tree_method: TreeMethod = "multilevel"
    """The tree search. "stretch-compress" is Algorithm 2, and "merge-combine" Algorithm 4."""
    shuffle_tree: bool = False
    """A control: assign the states to the tree's leaves at random."""
    pretrain_updates: NonNegativeInt = 500
    """Updates before the finetune stage."""
    finetune_updates: NonNegativeInt = 250
    """Further updates before the abstract stage."""
    objective_weight: NonNegativeFloat = 1
    """The weight of the pretrain stage's losses."""
    smoothness_weight: NonNegativeFloat = 1
    """An additional factor on the Markov objective's smoothness term."""
    finetune_weight: NonNegativeFloat = 1
    """The weight of the clustering loss. 0 turns the finetune stage off (ablation FI)."""
    abstract_weight: NonNegativeFloat = 0
    """The weight of the relation loss. 0 turns the abstract stage off (ablation AT)."""
    tree_every: PositiveInt = 1
    """One update in this many builds the trees and adds their losses."""
    tree_batch_size: int = Field(128, ge=2, le=2048)
    """The maximum number of transitions per tree. Each contributes two vertices."""

    @model_validator(mode="after")
    def _check_absolute(self) -> Self:
        if self.absolute and self.metric == "gaussian":
            raise ValueError('absolute=true needs metric="pearson" or "cosine"')
        return self


class SISAConfig(StageSettings, SB3Config):
    """State abstraction on top of DQN, SAC or PPO."""

    latent: PositiveInt = 50
    """The size of an embedding."""
    width: PositiveInt = 32
    """The width of the encoder's hidden layer, or the channel count of its convolutions."""
    strides: tuple[PositiveInt, ...] = (2, 2, 2)
    """One stride per convolution of the encoder."""
    frames: PositiveInt = 3
    """The number of images stacked into one observation."""
    encode_frames_separately: bool = True
    """Encode each stacked image separately, instead of the stack as a whole."""
    crop: PositiveInt | None = None
    """The side length of the random image crops, in pixels."""
    n_steps: PositiveInt = 1
    """The number of rewards that a target sums before it bootstraps (images; DQN and SAC)."""
    offline_steps: NonNegativeInt = 0
    """Random steps on which the encoder is trained before it is frozen. 0 trains it online."""
    offline_batch_size: PositiveInt = 2048
    """Transitions in one offline update."""
    offline_learning_rate: PositiveFloat = 3e-3
    """Adam's learning rate in offline training."""
    abstract_updates: NonNegativeInt = 250
    """Offline updates after `finetune_updates`, whether or not the abstract stage is on."""


_GRIDWORLD = {
    "steps": 5000,
    "evaluations": 25,
    "eval_episodes": 48,
    "env_kwargs": {"max_episode_steps": 100},
    "latent": 2,
    "offline_steps": 20_000,
    "pretrain_updates": 1500,
    "finetune_updates": 500,
    "abstract_updates": 500,
    "offline_batch_size": 512,
    "width": 64,
    "smoothness_weight": 0.01,
    "finetune_weight": 20,
    "k": 8,
    "tree_every": 25,
    "tree_batch_size": 256,
    "learning_rate": 3e-3,
    "gamma": 0.9,
    "learning_starts": 200,
    "epsilon_steps": 1000,
    "train_every": 1,
}
# Sections 4.1 and 5.3 of the SIDM paper, with the stages of the SISA paper.
_PAPER = {
    "objective": "dynamics",
    "metric": "pearson",
    "absolute": True,
    "k": "minimum",
    "tree_method": "stretch-compress",
    "tree_every": 1,
    "abstract_weight": 1,
    "buffer_size": 100_000,
    "layer_norm": False,
}
_PAPER_GRIDWORLD = {
    "steps": 20_000,
    "env_kwargs": {"max_episode_steps": 1000},
    "batch_size": 16,
    "offline_batch_size": 2048,
    "tree_batch_size": 2048,
    "pretrain_updates": 3000,
    "finetune_weight": 1,
    # In two dimensions, every Pearson correlation is 1 or -1.
    "metric": "gaussian",
    "absolute": False,
}
_ACTION_REPEATS = {"*": 4, "cartpole-*": 8, "finger-*": 2, "walker-*": 2}  # as in RAD


def _build_dmc_presets(
    simulation_steps: int, env_kwargs: dict[str, Any], **settings: Any
) -> dict[str, dict[str, Any]]:
    """Return `settings` for each DMControl task, with `steps` divided by its action repeat."""
    return {
        f"dm_control/{task}": {
            "env_kwargs": {**env_kwargs, "repeat": repeat},
            "steps": simulation_steps // repeat,
            "train_every": 1,
            **settings,
        }
        for task, repeat in _ACTION_REPEATS.items()
    }


PRESETS: Presets = {
    "laptop": {
        "*": {"tree_every": 8},
        # Most actions leave the state unchanged. At 0.99 their values are too close to the best.
        "*MiniGrid-*": {"gamma": 0.9},
        "structent_rl/VisualGridworld*": _GRIDWORLD,
        **_build_dmc_presets(
            104_000,
            {"pixels": 40, "mono": True},
            crop=37,
            frames=2,
            width=16,
            strides=(3, 2),
            latent=64,
            hidden=(128, 128),
            batch_size=64,
            learning_starts=1500,
            n_steps=2,
            gamma=0.97,
            tau=0.05,
            objective_weight=10,
            smoothness_weight=0.1,
            evaluations=8,
            eval_episodes=4,
        ),
        # With camera 0, the cart leaves the image at both ends of the rail.
        "dm_control/cartpole-swingup*": {"env_kwargs": {"camera": 1}},
    },
    "paper": {
        "*": _PAPER,
        "structent_rl/VisualGridworld*": _GRIDWORLD | _PAPER | _PAPER_GRIDWORLD,
        **_build_dmc_presets(
            500_000,
            {"pixels": 100},
            crop=84,
            encode_frames_separately=False,
            strides=(2, 1, 1, 1),
            hidden=(1024, 1024),
            tau=0.01,
            learning_starts=1000,
        ),
    },
}
