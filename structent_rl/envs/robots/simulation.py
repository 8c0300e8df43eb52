"""The base class of the robot tasks: model loading, action validation and rendering."""

from collections.abc import Sequence
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import gymnasium as gym
import numpy as np
from numpy.typing import ArrayLike, NDArray

from structent.core import validation
from structent.core.arrays import FloatArray
from structent.core.extras import import_optional
from structent_rl.envs.dmc import DM_CONTROL_INSTALL_COMMAND

mujoco = import_optional("mujoco", "robots", "A robot task")

Vector = NDArray[np.float32]
StepResult = tuple[Vector, float, bool, bool, dict[str, Any]]

BOX = mujoco.mjtGeom.mjGEOM_BOX
CAPSULE = mujoco.mjtGeom.mjGEOM_CAPSULE
FRAME_HEIGHT, FRAME_WIDTH = 360, 480


def load_installed_model(package: str, file: str) -> Any:
    """Load the MJCF `file` inside `package` as an `MjSpec`, without importing the package."""
    if (module_spec := find_spec(package)) is None:
        raise ModuleNotFoundError(
            f'this robot needs {package}: install structent\'s "robots" extra, then run: '
            f"{DM_CONTROL_INSTALL_COMMAND}",
            name=package,
        )
    return mujoco.MjSpec.from_file(str(Path(module_spec.origin or "").parent / file))


class Simulation(gym.Env[Vector, Vector]):
    """A MuJoCo model as a Gymnasium environment, with actions in [-1, 1].

    An episode depends only on its seed and actions: `reset` clears the simulator, and
    `_initialize_episode` rewrites every model field that an episode changes.

    Args:
        spec: The model, as an `MjSpec`.
        substeps: The number of physics steps per action.
        observation_size, action_size: The lengths of those vectors.
    """

    metadata = {"render_modes": ["rgb_array"]}  # noqa: RUF012

    def __init__(
        self,
        spec: Any,
        substeps: int,
        observation_size: int,
        action_size: int,
        render_mode: str | None,
    ) -> None:
        if render_mode is not None:
            validation.check_choice("render_mode", render_mode, self.metadata["render_modes"])
        self.render_mode = render_mode
        self.model = spec.compile()
        self.data = mujoco.MjData(self.model)
        self.substeps = substeps
        self.dt: float = substeps * self.model.opt.timestep
        self.metadata = {**self.metadata, "render_fps": round(1 / self.dt)}
        self.observation_space = gym.spaces.Box(-np.inf, np.inf, (observation_size,), np.float32)
        self.action_space = gym.spaces.Box(-1, 1, (action_size,), np.float32)
        self.camera = mujoco.MjvCamera()
        self._renderer: Any = None

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Vector, dict[str, Any]]:
        super().reset(seed=seed)
        mujoco.mj_resetData(self.model, self.data)
        self._initialize_episode()
        return self._get_observation(), {}

    def step(self, action: ArrayLike) -> StepResult:
        values = np.asarray(action, dtype=np.float64)
        if values.shape != self.action_space.shape or not np.isfinite(values).all():
            raise ValueError(
                f"action must be finite and of shape {self.action_space.shape}, not {action!r}"
            )
        self._apply_action(values.clip(-1, 1))
        reward, terminated, info = self._get_step_outcome()
        return self._get_observation(), reward, terminated, False, info

    def render(self) -> Any:
        if self.render_mode is None:
            return None
        if self._renderer is None:
            self._renderer = mujoco.Renderer(self.model, FRAME_HEIGHT, FRAME_WIDTH)
        self._renderer.update_scene(self.data, self.camera)
        return self._renderer.render()

    def close(self) -> None:
        if self._renderer is not None:
            self._renderer.close()
            self._renderer = None

    def _get_observation(self) -> Vector:
        return np.concatenate(self._get_observation_parts(), dtype=np.float32)

    def _initialize_episode(self) -> None:
        """Sample the initial state. The simulator has just been cleared."""
        raise NotImplementedError

    def _apply_action(self, action: FloatArray) -> None:
        """Apply `action` for `substeps` physics steps."""
        raise NotImplementedError

    def _get_step_outcome(self) -> tuple[float, bool, dict[str, Any]]:
        """Return the last step's reward, whether it ended the episode, and its info."""
        raise NotImplementedError

    def _get_observation_parts(self) -> Sequence[ArrayLike]:
        """Return the arrays whose concatenation is the observation."""
        raise NotImplementedError
