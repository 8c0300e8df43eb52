"""SISL's settings and presets."""

from typing import Literal, Self

from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveInt, model_validator

from structent_rl.common.config import Presets, SB3Config, UnitInterval
from structent_rl.envs import BIPEDAL, FETCH

DEFAULT_LANDMARKS, MAX_LANDMARKS = 512, 16_384

OptionSource = Literal["tree", "shuffled", "undirected", "louvain", "voronoi", "root", "none"]


class SISLConfig(SB3Config):
    """The settings of one SISL run."""

    tabular: bool | None = None
    """Learn tables, not a network. By default, if `algo` is "auto" and both spaces are finite."""
    K: int = Field(5, ge=2, le=32)
    """The maximum height of the directed tree."""
    options: OptionSource = "tree"
    """The communities that define options: the directed tree's, or a control's."""
    algorithms: Literal["multilevel", "paper"] = "multilevel"
    """"paper" builds the graphs and trees by the paper's Algorithms 1 to 4."""
    rediscover_every: NonNegativeInt = 500
    """The minimum number of steps between skill discoveries; 0 keeps the first skills (AS)."""
    exploration_share: UnitInterval = 0.6
    """The share of training that explores instead of following the greedy policy."""
    demonstrations: str = ""
    """The path of an .npz file of recorded transitions to start from."""

    count_bonus: bool = True
    """Explore towards the least tried actions; false uses held random actions alone (tabular)."""
    sweep_every: NonNegativeInt = 0
    """Steps between value-iteration sweeps over all known states; 0 is never (tabular)."""

    flat_aids: bool = True
    """With `flat`, keep every aid that needs no tree; false is the plain learner (neural)."""
    ends: Literal["rarest", "commonest"] = "rarest"
    """The state of its community at which an option ends; the paper has "commonest" (neural)."""
    guided: bool = True
    """Reward an option for progress along the shortest route; false uses Equation 27 (neural)."""
    chooser: Literal["episodic", "values"] = "episodic"
    """The high level: by visit counts and episode returns, or by option values (neural)."""
    landmarks: int = Field(DEFAULT_LANDMARKS, ge=8, le=MAX_LANDMARKS)
    """The number of observations that are grouped into abstract states (neural)."""
    features: tuple[NonNegativeInt, ...] = ()
    """The observation indices that define states; by default the achieved goal, or all (neural)."""
    latent: NonNegativeInt = 0
    """If not 0, states are defined by embeddings of this size, learnt by Equation 13 (neural)."""
    skip_connections: bool = False
    """Add a residual connection around each hidden layer that keeps its width (neural)."""
    wander: NonNegativeFloat = 12
    """The duration of random actions after an option, in mean state dwell times (neural)."""
    option_timeout: PositiveInt = 6
    """The number of mean state dwell times without progress that ends an option (neural)."""
    option_horizon: NonNegativeFloat = 1
    """The horizon of an option's discount, in mean times between waypoints (DQN, SAC)."""
    option_share: UnitInterval = 0.5
    """The share of each batch that is relabelled for options (DQN, SAC)."""
    intrinsic_weight: float = 1
    """The weight of an option's intrinsic reward (neural)."""

    @model_validator(mode="after")
    def _check_tabular_algorithm(self) -> Self:
        if self.tabular and self.algo != "auto":
            raise ValueError(f"tabular=true trains no network, so algo cannot be {self.algo!r}")
        return self

    @property
    def uses_options(self) -> bool:
        """Whether the neural learner has a high level, as all but the plain flat one have."""
        return self.flat_aids or not self.flat


# The observation indices of the torso's pose, the pole's, or the gripper's and object's positions.
_STATE_FEATURES = {
    **dict.fromkeys(BIPEDAL, (0, 1, 2)),
    "PoleBalance": (1, 2, 60, 61),
    **dict.fromkeys(FETCH, (0, 1, 2, 10, 11, 12)),
}
_ROBOT_SETTINGS = {
    f"structent_rl/{name}-*": {"features": features, "steps": 200_000, "hidden": (128, 128)}
    for name, features in _STATE_FEATURES.items()
}
# In these tasks only the goal has a positive reward, and `info` has no success flag.
_SUCCESS_RETURNS = {"MountainCarContinuous-*": {"success_return": 0.0}}
# MiniGrid's observations have over 1,000 binary entries, too many for distances to be informative.
_MINIGRID_SETTINGS = {pattern: {"latent": 8} for pattern in ("MiniGrid-*", "BabyAI-*")}
_PAPER_SETTINGS = {
    "steps": 1_000_000,
    "tabular": False,
    "algorithms": "paper",
    "flat_aids": False,
    "hidden": (256,) * 4,
    "skip_connections": True,
    "layer_norm": False,
    "batch_size": 256,
    "buffer_size": 1_000_000,
    "train_every": 1,
    "tau": 0.005,
    "ends": "commonest",
    "guided": False,
    "chooser": "values",
    "exploration_share": 0.1,
    "wander": 0,
    "latent": 16,
}

PRESETS: Presets = {
    "laptop": {"*": {"steps": 20_000}, **_SUCCESS_RETURNS, **_ROBOT_SETTINGS, **_MINIGRID_SETTINGS},
    "paper": {"*": _PAPER_SETTINGS, **_SUCCESS_RETURNS},
}
