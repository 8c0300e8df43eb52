"""The DeepMind Control Suite as Gymnasium environments, with state or pixel observations."""

import importlib
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium import spaces
from PIL import Image

from structent.core import validation

# dm_control requires labmaze, which has no wheel for Python 3.14 and which its suite never imports.
DM_CONTROL_INSTALL_COMMAND = 'pip install --no-deps "dm_control>=1.0.54"'
_INSTALL_COMMAND = f"pip install absl-py dm-env lxml mujoco && {DM_CONTROL_INSTALL_COMMAND}"
_RENDER_FLAGS = {"shadow": False, "reflection": False}  # several times faster on a CPU
_RENDER_SIZE = 240
_UNBOUNDED_ACTION = 1e10  # the suite's bound for an actuator without one; exposed as 1


def import_dm_control(module: str, purpose: str) -> Any:
    """Import `module`, or raise an error that says that `purpose` needs it, and how to get it."""
    try:
        return importlib.import_module(module)
    except ModuleNotFoundError as error:
        raise ModuleNotFoundError(
            f"{purpose} needs {error.name}. Install it with: {_INSTALL_COMMAND}", name=error.name
        ) from None


class DMControl(gym.Env[np.ndarray, np.ndarray]):
    """One task of the suite.

    Args:
        domain, task: The suite's names, such as "cartpole" and "swingup".
        repeat: The number of control steps per action. Their rewards are summed.
        pixels: If not 0, observe uint8 images of shape (channels, pixels, pixels).
        mono: Keep only the red channel, in which the suite's bodies have the most contrast.
        camera: The index of the camera for pixel observations.
    """

    metadata = {"render_modes": ["rgb_array"], "render_fps": 25}  # noqa: RUF012

    def __init__(
        self,
        domain: str,
        task: str,
        repeat: int = 1,
        pixels: int = 0,
        mono: bool = False,
        camera: int = 0,
        render_mode: str | None = None,
    ) -> None:
        suite = import_dm_control("dm_control.suite", f"dm_control/{domain}-{task}")
        self._action_repeat = validation.check_integer("repeat", repeat, 1)
        self._image_size = validation.check_integer("pixels", pixels, 0)
        if pixels > _RENDER_SIZE:
            raise ValueError(f"pixels must be at most {_RENDER_SIZE}, not {pixels}")
        self._env = suite.load(domain, task, {"random": 0})  # lqr samples its model as it loads
        self._env.physics.model.vis.quality.offsamples = 0
        self._channel_count, self._camera_index = 1 if mono else 3, camera
        self._camera: Any = None
        self.render_mode = render_mode
        action_spec = self._env.action_spec()
        bounds = np.array([action_spec.minimum, action_spec.maximum], np.float32)
        self.action_space = spaces.Box(
            *np.where(abs(bounds) < _UNBOUNDED_ACTION, bounds, np.sign(bounds))
        )
        if pixels:
            shape = self._channel_count, pixels, pixels
            self.observation_space = spaces.Box(0, 255, shape, np.uint8)
        else:
            size = sum(int(np.prod(spec.shape)) for spec in self._env.observation_spec().values())
            self.observation_space = spaces.Box(-np.inf, np.inf, (size,))

    def reset(
        self, *, seed: int | None = None, options: Any = None
    ) -> tuple[np.ndarray, dict[str, Any]]:
        """Start an episode."""
        super().reset(seed=seed)
        self._env.task.random.seed(self.np_random.integers(2**32))
        return self._get_observation(self._env.reset()), {}

    def step(self, action: np.ndarray) -> tuple[np.ndarray, float, bool, bool, dict[str, Any]]:
        """Repeat `action`. The suite's last step has discount 0 if terminal, and 1 on a timeout."""
        reward = 0.0
        for _ in range(self._action_repeat):
            time_step = self._env.step(action)
            reward += time_step.reward
            if time_step.last():
                break
        terminated = bool(time_step.last() and not time_step.discount)
        truncated = time_step.last() and not terminated
        return self._get_observation(time_step), reward, terminated, truncated, {}

    def render(self) -> Any:
        """Return an RGB image from camera 0."""
        return self._env.physics.render(
            _RENDER_SIZE, _RENDER_SIZE, 0, render_flag_overrides=_RENDER_FLAGS
        ).copy()

    def close(self) -> None:
        """Free the simulation and its renderer."""
        self._camera = None
        self._env.physics.free()

    def _get_observation(self, time_step: Any) -> np.ndarray:
        if not self._image_size:
            return np.hstack(list(map(np.ravel, time_step.observation.values())), dtype=np.float32)
        if self._camera is None:  # at twice the size: downsampling is cheaper than multisampling
            size = 2 * self._image_size
            camera_class = import_dm_control("dm_control.mujoco", "Rendering").Camera
            self._camera = camera_class(self._env.physics, size, size, self._camera_index)
        image = Image.fromarray(self._camera.render(render_flag_overrides=_RENDER_FLAGS)).reduce(2)
        return np.array(image).transpose(2, 0, 1)[: self._channel_count]
