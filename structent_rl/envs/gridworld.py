"""The visual gridworld of the SIDM paper's appendix D.1."""

from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium import spaces
from scipy.ndimage import gaussian_filter

from structent.core import validation

ACTION_OFFSETS = np.array([(-1, 0), (0, 1), (1, 0), (0, -1)])  # up, right, down, left
_CELL_PIXELS = 3  # the side length of a cell in an observation


class VisualGridworld(gym.Env[np.ndarray, np.int64]):
    """A square grid, observed as a noisy image of a blurred dot. The reward is -1 per step.

    The first reset fixes the goal. `info["true_state"]` is the index of the agent's cell.

    Args:
        size: The number of cells per side.
        noise: The standard deviation of the Gaussian pixel noise.
        true_state: Observe the (row, column), scaled to [-1, 1], instead of an image.
        distractors: The number of half-intensity dots, at random cells in each observation.
    """

    metadata = {"render_modes": ["rgb_array"], "render_fps": 5}  # noqa: RUF012

    def __init__(
        self,
        size: int = 6,
        noise: float = 0.05,
        true_state: bool = False,
        render_mode: str | None = None,
        distractors: int = 0,
    ) -> None:
        if not 2 <= size <= 32 or noise < 0:
            raise ValueError(f"need 2 ≤ size ≤ 32 and noise ≥ 0, not {size} and {noise}")
        self._size, self._noise, self._true_state = size, noise, true_state
        self._distractor_count = validation.check_integer("distractors", distractors, 0)
        self.render_mode = render_mode
        self.action_space = spaces.Discrete(len(ACTION_OFFSETS))
        image_size = size * _CELL_PIXELS
        self.observation_space = spaces.Box(-1, 1, (2,) if true_state else (image_size, image_size))
        cells = np.arange(size * size)
        dots = np.zeros((len(cells), image_size, image_size), np.float32)
        dots[cells, cells // size * _CELL_PIXELS + 1, cells % size * _CELL_PIXELS + 1] = 1
        self._images = gaussian_filter(dots, 0.6, radius=1, axes=(1, 2))
        self.goal, self._cell = -1, 0

    def reset(
        self, *, seed: int | None = None, options: Any = None
    ) -> tuple[np.ndarray, dict[str, Any]]:
        """Start in a random cell other than the goal."""
        super().reset(seed=seed)
        goal, offset = self.np_random.integers([0, 1], self._size**2).tolist()
        self.goal = goal if self.goal < 0 else self.goal
        self._cell = (self.goal + offset) % self._size**2
        return self._get_observation(), {"true_state": self._cell}

    def step(self, action: int | np.int64) -> tuple[np.ndarray, float, bool, bool, dict[str, Any]]:
        """Move, unless that leaves the grid."""
        row, column = (ACTION_OFFSETS[action] + divmod(self._cell, self._size)).tolist()
        if 0 <= row < self._size and 0 <= column < self._size:
            self._cell = row * self._size + column
        terminated = self._cell == self.goal
        return (
            self._get_observation(),
            -1.0,
            terminated,
            False,
            {"true_state": self._cell, "is_success": terminated},
        )

    def render(self) -> Any:
        """Draw the agent in white and the goal in green."""
        agent, goal = self._images[[self._cell, self.goal]] / self._images.max()
        image = np.stack([agent, np.maximum(agent, goal), agent], axis=2)
        return (255 * image).astype(np.uint8).repeat(10, 0).repeat(10, 1)

    def _get_observation(self) -> np.ndarray:
        if self._true_state:
            return np.array(divmod(self._cell, self._size), "f4") * 2 / (self._size - 1) - 1
        image = self._images[self._cell]
        if self._distractor_count:
            cells = self.np_random.integers(self._size**2, size=self._distractor_count)
            image = image + 0.5 * self._images[cells].sum(axis=0)
        noise = self.np_random.standard_normal(image.shape, np.float32).clip(-2, 2)
        return (image + self._noise * noise).clip(-1, 1)
