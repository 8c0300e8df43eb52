"""Gridworlds of square rooms, with a reward only in the corner opposite the start."""

from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium import spaces
from scipy import sparse
from scipy.sparse import csgraph

from structent_rl.envs.gridworld import ACTION_OFFSETS

Cell = tuple[int, int]  # row, column

_UP, _RIGHT, _DOWN, _LEFT = range(4)
_OFFSETS = ACTION_OFFSETS.tolist()
_MAX_SIDE = 401  # cells
_MAX_IMAGE_SIDE, _MAX_CELL_PIXELS = 960, 12


class _RoomGrid(gym.Env[np.ndarray, Any]):
    """A grid of `rooms`×`rooms` rooms of `room`×`room` cells. A subclass adds the doors.

    The observation is (row, column). An episode starts in the top left corner, or in any free cell
    with `random_start`. It terminates with reward 1 in the bottom right corner, or with 0 in a pit.

    Attributes:
        walls, pits: Boolean arrays with one entry per cell.
        door_directions: For each one-way door, the only action that enters or leaves it.
    """

    metadata = {"render_modes": ["rgb_array"], "render_fps": 10}  # noqa: RUF012

    def __init__(
        self, rooms: int, room: int, dtype: Any, random_start: bool, render_mode: str | None
    ) -> None:
        side = rooms * (room + 1) - 1
        if min(rooms, room) < 1 or not 2 <= side <= _MAX_SIDE:
            raise ValueError(
                f"the grid must be 2 to {_MAX_SIDE} cells wide, not {side} ({rooms=}, {room=})"
            )
        self.walls, self.pits = np.zeros((2, side, side), bool)
        self.walls[room :: room + 1, :] = self.walls[:, room :: room + 1] = True
        self.door_directions: dict[Cell, int] = {}
        self._random_start, self.render_mode = random_start, render_mode
        self._cell: Cell = (0, 0)
        self._goal: Cell = (side - 1, side - 1)
        self.observation_space = spaces.Box(0, side - 1, (2,), dtype)
        self.action_space = spaces.Discrete(len(_OFFSETS))

    def reset(
        self, *, seed: int | None = None, options: Any = None
    ) -> tuple[np.ndarray, dict[str, Any]]:
        """Start an episode."""
        super().reset(seed=seed)
        self._cell = (0, 0)
        if self._random_start:
            free_cells = np.argwhere(~self.walls & ~self.pits)[:-1]  # the last one is the goal
            row, column = free_cells[self.np_random.integers(len(free_cells))].tolist()
            self._cell = row, column
        return np.array(self._cell, self.observation_space.dtype), {}

    def step(self, action: int) -> tuple[np.ndarray, float, bool, bool, dict[str, Any]]:
        """Move up, right, down or left, unless a wall or a one-way door blocks the move."""
        row_offset, column_offset = _OFFSETS[action]
        target = self._cell[0] + row_offset, self._cell[1] + column_offset
        direction = self.door_directions.get(target, self.door_directions.get(self._cell, action))
        is_inside = min(target) >= 0 and max(target) < len(self.walls)
        if is_inside and not self.walls[target] and direction == action:
            self._cell = target
        is_success = self._cell == self._goal
        terminated = is_success or bool(self.pits[self._cell])
        observation = np.array(self._cell, self.observation_space.dtype)
        return observation, float(is_success), terminated, False, {"is_success": is_success}

    def render(self) -> Any:
        """Return an RGB image: the agent is red, the goal green and the pits blue."""
        image = np.where(self.walls[..., None], 60, np.full(3, 240)).astype(np.uint8)
        image[self.pits] = (70, 110, 200)
        image[self._goal], image[self._cell] = (60, 170, 90), (220, 70, 50)
        cell_pixels = min(_MAX_CELL_PIXELS, _MAX_IMAGE_SIDE // len(image))
        return image.repeat(cell_pixels, 0).repeat(cell_pixels, 1)


class FourRooms(_RoomGrid):
    """Four rooms with a door in the middle of each inner wall, and float32 observations.

    Args:
        room: The width of a room, in cells.
        door: The width of a door, in cells.
        one_way: Whether the doors can be passed only clockwise.
        random_start: Whether episodes start in a random cell.
    """

    def __init__(
        self,
        room: int = 9,
        door: int = 1,
        one_way: bool = False,
        random_start: bool = False,
        render_mode: str | None = None,
    ) -> None:
        super().__init__(2, room, np.float32, random_start, render_mode)
        if not 1 <= door <= room:
            raise ValueError(f"door must be from 1 to {room=}, not {door}")
        first_offset = (room - door) // 2
        for near in range(first_offset, first_offset + door):
            far = 2 * room - near
            clockwise = (room, near), (near, room), (room, far), (far, room)
            for cell, direction in zip(clockwise, (_UP, _RIGHT, _DOWN, _LEFT), strict=True):
                self.walls[cell] = False
                if one_way:
                    self.door_directions[cell] = direction


class RoomMaze(_RoomGrid):
    """Many rooms with doors at random positions, and integer observations.

    A random spanning tree of the rooms has doors, so every room can be reached from the first.

    Args:
        rooms: The number of rooms along each side.
        room: The width of a room, in cells.
        extra_doors: The probability of a door between adjacent rooms outside the spanning tree.
        one_way: The probability that a door is one-way. Those of the spanning tree lead away from
            the first room, and the others in a random direction.
        pits: The probability that a cell is a pit. Cells along a wall never are.
        layout: The seed of the layout. By default it is the seed of the first `reset`, which in a
            training run is the run's seed.
        random_start: Whether episodes start in a random cell.
    """

    def __init__(
        self,
        rooms: int = 6,
        room: int = 5,
        extra_doors: float = 0.5,
        one_way: float = 0.0,
        pits: float = 0.0,
        layout: int | None = None,
        random_start: bool = False,
        render_mode: str | None = None,
    ) -> None:
        super().__init__(rooms, room, np.int64, random_start, render_mode)
        for name, value in {"extra_doors": extra_doors, "one_way": one_way, "pits": pits}.items():
            if not 0 <= value <= 1:
                raise ValueError(f"{name} must be a probability from 0 to 1, not {value}")
        self._room_count, self._period = rooms, room + 1
        self._extra_doors, self._one_way, self._pit_probability = extra_doors, one_way, pits
        self._has_layout = False
        if layout is not None:
            self._generate_layout(layout)

    def reset(
        self, *, seed: int | None = None, options: Any = None
    ) -> tuple[np.ndarray, dict[str, Any]]:
        """Start an episode. The first call also generates the layout, unless `layout` did."""
        if not self._has_layout:
            self._generate_layout(seed)
        return super().reset(seed=seed)

    def _generate_layout(self, seed: int | None) -> None:
        rng, period = np.random.default_rng(seed), self._period
        rooms = np.arange(self._room_count**2).reshape(self._room_count, -1)
        first_rooms = np.concatenate([rooms[:, :-1].ravel(), rooms[:-1].ravel()])
        second_rooms = np.concatenate([rooms[:, 1:].ravel(), rooms[1:].ravel()])
        weights = 1 + rng.random(len(first_rooms))
        graph = sparse.csr_array((weights, (first_rooms, second_rooms)), (rooms.size,) * 2)
        _, parents = csgraph.breadth_first_order(csgraph.minimum_spanning_tree(graph), 0, False)
        for first, second in zip(first_rooms.tolist(), second_rooms.tolist(), strict=True):
            is_tree_edge = parents[second] == first or parents[first] == second
            door_draw, one_way_draw, direction_draw = rng.random(3)
            offset = int(rng.integers(period - 1))
            if not is_tree_edge and door_draw >= self._extra_doors:
                continue
            top, left = (index * period for index in divmod(first, self._room_count))
            if second == first + 1:
                cell, forward, backward = (top + offset, left + period - 1), _RIGHT, _LEFT
            else:
                cell, forward, backward = (top + period - 1, left + offset), _DOWN, _UP
            self.walls[cell] = False
            if one_way_draw < self._one_way:
                is_forward = parents[second] == first if is_tree_edge else direction_draw < 0.5
                self.door_directions[cell] = forward if is_forward else backward
        offsets = np.arange(len(self.walls)) % period
        is_interior = (offsets > 0) & (offsets < period - 2)
        is_drawn = rng.random(self.pits.shape) < self._pit_probability
        self.pits = is_drawn & np.outer(is_interior, is_interior)
        self._has_layout = True
