"""A long course of obstacles, simulated by a few bodies that are reused as the walker moves."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from structent.core.arrays import FloatArray
from structent_rl.envs.robots.simulation import BOX, CAPSULE

HALF_WIDTH = 0.8
BAR_RADIUS = 0.1
# Boxes reach this far below their tops, so that no foot is ever pushed out of the underside.
_BOX_HEIGHT = 2.4
_MAX_PIECE_LENGTH = 8.0

# Terrain collides with the walker, and not with other terrain.
_COLLISION_OPTIONS = {"contype": 0, "conaffinity": 1, "friction": (1, 0.1, 0.1)}
_BOX = {
    "type": BOX,
    "size": (_MAX_PIECE_LENGTH / 2, HALF_WIDTH, _BOX_HEIGHT / 2),
    **_COLLISION_OPTIONS,
}

Shape = dict[str, Any]
GROUND: Shape = {**_BOX, "rgba": (0.55, 0.58, 0.6, 1)}
OBSTACLE: Shape = {**_BOX, "rgba": (0.75, 0.25, 0.2, 1)}
BAR: Shape = {
    "type": CAPSULE,
    "size": (BAR_RADIUS, HALF_WIDTH, 0),
    "quat": (1, 1, 0, 0),
    "rgba": (0.9, 0.75, 0.2, 1),
    **_COLLISION_OPTIONS,
}


class Course(NamedTuple):
    """Pieces in order of x, each given by its two ends and the height of its top."""

    start: FloatArray
    end: FloatArray
    top: FloatArray

    @property
    def centre(self) -> FloatArray:
        return (self.start + self.end) / 2


def build_contiguous_course(start: float, lengths: FloatArray, top: FloatArray) -> Course:
    """Return adjacent pieces with `lengths` and heights `top`, from x = `start`."""
    edges = start + np.concatenate([[0], np.cumsum(lengths)])
    return Course(edges[:-1], edges[1:], top)


def add_wall(spec: Any, x: float) -> None:
    """Add a wall whose front face is at `x`."""
    spec.worldbody.add_geom(**{**GROUND, "size": (0.5, HALF_WIDTH, 2)}, pos=(x - 0.5, 0, 1))


def add_slots(spec: Any, shapes: Sequence[Shape]) -> None:
    """Add a mocap body for each of `shapes`, which `Terrain` positions."""
    for slot, shape in enumerate(shapes):
        spec.worldbody.add_body(mocap=True).add_geom(name=f"slot{slot}", **shape)


class Terrain:
    """Keeps the pieces nearest to the walker in the model's slots: piece i in slot i mod n.

    MuJoCo computes collision bounds when it compiles. They follow a mocap body, and stay valid
    when a geom shrinks, so boxes are compiled at their longest and no reset has to recompile.
    """

    course: Course

    def __init__(self, model: Any, data: Any) -> None:
        self.model, self.data = model, data
        self.geoms = np.array([model.geom(f"slot{i}").id for i in range(model.nmocap)])
        self._first_piece: int | None = None

    def set_course(self, course: Course) -> None:
        """Start a new course, of at least as many pieces as there are slots."""
        self.course = course
        self._first_piece = None

    def update_slots(self, x: float) -> None:
        """Move the slots to the pieces nearest to `x`."""
        start, end, top = self.course
        count = len(self.geoms)
        first = min(max(int(start.searchsorted(x)) - count // 2, 0), len(start) - count)
        if first == self._first_piece:
            return
        self._first_piece = first
        pieces = first + (np.arange(count) - first) % count
        boxes = self.model.geom_type[self.geoms] == BOX.value
        self.model.geom_size[self.geoms[boxes], 0] = (end - start)[pieces[boxes]] / 2
        self.data.mocap_pos[:, 0] = self.course.centre[pieces]
        self.data.mocap_pos[:, 2] = top[pieces] - np.where(boxes, _BOX_HEIGHT / 2, BAR_RADIUS)
