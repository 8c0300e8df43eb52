"""The settings that the methods share, and the merging of presets.

No config module imports PyTorch, so that an invalid setting is reported without that delay.
"""

from collections.abc import Mapping
from difflib import get_close_matches
from fnmatch import fnmatchcase
from typing import Annotated, Any, Literal, Self

from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    JsonValue,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    ValidationError,
    model_validator,
)

from structent.core import validation

UnitInterval = Annotated[float, Field(ge=0, le=1)]
# Preset name -> glob pattern of environment ids -> settings.
Presets = Mapping[str, Mapping[str, Mapping[str, Any]]]


class RunConfig(BaseModel):
    """The settings of one run. A field's docstring is its help text on the command line."""

    model_config = ConfigDict(
        extra="forbid", frozen=True, allow_inf_nan=False, use_attribute_docstrings=True
    )

    env: str
    """The environment's id."""
    env_kwargs: dict[str, JsonValue] = {}
    """Keyword arguments for the environment's constructor."""
    steps: PositiveInt = 100_000
    """The training budget, in environment steps."""
    seed: Annotated[int, Field(ge=0, lt=2**32)] = 0
    """The random seed. On the CPU, equal seeds give identical runs."""
    flat: bool = False
    """Train the same learner, network and budget without the method."""
    evaluations: PositiveInt = 20
    """The number of evaluations, evenly spaced over the run."""
    eval_episodes: PositiveInt = 10
    """The number of episodes per evaluation."""
    checkpoint_seconds: Annotated[float, Field(ge=0)] = 60
    """The minimum time between two checkpoints, in seconds."""
    device: Literal["auto", "cpu", "cuda"] = "auto"
    """The PyTorch device. "auto" selects CUDA if it is available."""
    threads: PositiveInt = 1
    """The number of PyTorch CPU threads. It affects rounding, and therefore the results."""

    @classmethod
    def from_settings(cls, settings: Mapping[str, Any]) -> Self:
        """Build a config, or raise a `ValueError` that names each invalid field."""
        try:
            return cls.model_validate(settings)
        except ValidationError as error:
            messages = (_format_error(details, cls) for details in error.errors())
            raise ValueError("; ".join(messages)) from None


class SB3Config(RunConfig):
    """The settings of the underlying Stable-Baselines3 algorithm."""

    algo: Literal["auto", "dqn", "sac", "ppo"] = "auto"
    """"auto" is DQN for discrete actions and SAC for continuous ones."""
    n_envs: PositiveInt = 1
    """The number of training environments, stepped in one process. `steps` is their total."""
    hidden: tuple[PositiveInt, ...] = (64, 64)
    """The hidden layer sizes of the policy and the critics."""
    layer_norm: bool = True
    """Apply layer normalisation to the hidden layers (DQN, SAC)."""
    learning_rate: PositiveFloat = 1e-3
    """Adam's learning rate."""
    gamma: UnitInterval = 0.99
    """The discount factor."""
    batch_size: PositiveInt = 128
    """The number of transitions per gradient step."""
    buffer_size: PositiveInt = 200_000
    """The capacity of the replay buffer, in transitions."""
    learning_starts: NonNegativeInt = 500
    """The number of random steps before the first gradient step (DQN, SAC)."""
    train_every: PositiveInt = 2
    """Environment steps per gradient step (DQN, SAC)."""
    tau: UnitInterval = 0.02
    """The Polyak coefficient of the target networks, per gradient step (DQN, SAC)."""
    temperature: PositiveFloat = 0.1
    """SAC's initial entropy coefficient."""
    epsilon: UnitInterval = 0.05
    """DQN's final exploration rate."""
    epsilon_steps: PositiveInt = 2500
    """The number of steps in which the exploration rate would decay linearly from 1 to 0."""
    rollout: PositiveInt = 512
    """PPO's rollout length, in steps per environment."""
    success_return: float | None = None
    """The minimum return of a successful episode. It overrides the environment's success flag."""

    @model_validator(mode="after")
    def _check_ppo_sizes(self) -> Self:
        """PPO normalises the advantages of a batch, which needs at least two of them."""
        if self.algo == "ppo" and min(self.batch_size, self.rollout) < 2:
            raise ValueError(
                f"ppo needs batch_size and rollout ≥ 2, not {self.batch_size} and {self.rollout}"
            )
        return self


def get_preset_layers(presets: Presets, name: str, env: str) -> list[Mapping[str, Any]]:
    """Return the settings of each pattern of the preset `name` that matches the id `env`."""
    validation.check_choice("preset", name, presets)
    return [settings for pattern, settings in presets[name].items() if fnmatchcase(env, pattern)]


def merge_settings(*layers: Mapping[str, Any]) -> dict[str, Any]:
    """Merge `layers`, with later ones taking precedence. `env_kwargs` is merged key by key."""
    settings: dict[str, Any] = {}
    for layer in layers:
        old_kwargs, new_kwargs = settings.get("env_kwargs"), layer.get("env_kwargs")
        settings |= layer
        if isinstance(old_kwargs, Mapping) and isinstance(new_kwargs, Mapping):
            settings["env_kwargs"] = {**old_kwargs, **new_kwargs}
    return settings


def _format_error(error: Any, config_class: type[RunConfig]) -> str:
    """Turn one entry of `ValidationError.errors()` into a message that names the setting."""
    if not error["loc"]:
        return error["msg"].removeprefix("Value error, ")
    field = error["loc"][0]
    match error["type"]:
        case "extra_forbidden":
            if suggestions := get_close_matches(str(field), config_class.model_fields):
                return f"there is no setting {field!r}; did you mean {' or '.join(suggestions)}?"
            return (
                f"there is no setting {field!r}; there are {', '.join(config_class.model_fields)}"
            )
        case "tuple_type":
            return f"{field}={error['input']!r}: input should be a list, such as [2,2]"
        case "missing":
            return f"{field} is required"
    return f"{field}={error['input']!r}: {error['msg'][0].lower()}{error['msg'][1:]}"
