"""Conversion of MiniGrid and BabyAI observations to vectors. This does not import minigrid."""

import zlib
from itertools import pairwise
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium import spaces

# The number of object types, colours and states (or agent directions) that a cell can have.
_CATEGORY_COUNTS = (11, 6, 4)
_DIRECTION_COUNT = 4
_MISSION_BUCKETS = 128


def has_mission(space: spaces.Space[Any]) -> bool:
    """Return whether `space` is MiniGrid's dictionary of image, direction and mission text."""
    return isinstance(space, spaces.Dict) and space.keys() == {"image", "direction", "mission"}


def get_numeric_space(env: Any) -> spaces.Dict:
    """Return the observation space of the MiniGrid `env` without its mission text.

    Raises `ValueError` if a wrapper has replaced the categorical grid, such as by pixels.
    """
    image_space, grid = env.observation_space["image"], env.unwrapped
    view_shapes = (grid.agent_view_size, grid.agent_view_size, 3), (grid.width, grid.height, 3)
    if image_space.shape not in view_shapes or image_space.high.max() != 255:
        raise ValueError(
            f"MiniGrid's image is not its categorical grid, but {image_space}: "
            "add minigrid.wrappers.ImgObsWrapper to train on that image alone"
        )
    return spaces.Dict(image=image_space, direction=env.observation_space["direction"])


class MiniGridVector(gym.ObservationWrapper[Any, Any, Any]):
    """Observes a binary float32 vector.

    It concatenates the one-hot object type, colour and state of each cell, the one-hot direction,
    and a hashed bag of the mission's words and word pairs.
    """

    def __init__(self, env: Any) -> None:
        super().__init__(env)
        height, width, _ = env.observation_space["image"].shape
        sizes = np.tile(_CATEGORY_COUNTS, height * width)
        self._category_offsets = np.cumsum(sizes) - sizes
        self._direction_offset = int(sizes.sum())
        self._mission_offset = self._direction_offset + _DIRECTION_COUNT
        self._size = self._mission_offset + _MISSION_BUCKETS
        self.observation_space = spaces.Box(0, 1, (self._size,))

    def observation(self, observation: dict[str, Any]) -> np.ndarray:
        """Encode one of MiniGrid's observation dictionaries."""
        vector = np.zeros(self._size, np.float32)
        vector[self._category_offsets + np.ravel(observation["image"])] = 1
        vector[self._direction_offset + int(observation["direction"])] = 1
        words = observation["mission"].split()
        for token in (*words, *map(" ".join, pairwise(words))):
            vector[self._mission_offset + zlib.crc32(token.encode()) % _MISSION_BUCKETS] = 1
        return vector
