"""The tables, blocks and tools of the Fetch tasks. Sizes are half-extents, in metres."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from structent_rl.envs.robots.simulation import BOX, mujoco

TABLE_TOP = 0.4
SMALL_BLOCK_SIZE, LARGE_BLOCK_SIZE = 0.025, 0.035
TRAY_CENTRE = (1.4, 1.06)
HOOK_TABLE_CENTRE = (1.65, 0.75)
# The centre of the hook's head, relative to the handle.
HOOK_HEAD = np.array([0.65, 0.085, 0.0])
HOOK_THICKNESS = 0.015
BUMP_COUNT = 9

RED, BLUE = (0.8, 0.2, 0.15, 1), (0.2, 0.35, 0.75, 1)
_WOOD, _GREY = (0.72, 0.62, 0.48, 1), (0.4, 0.45, 0.5, 1)
_LARGEST_BUMP = (0.05, 0.05, 0.005)
_SMALLEST_OBJECT, _LARGEST_OBJECT = (0.03, 0.03, 0.02), (0.05, 0.05, 0.03)
_CYLINDER = mujoco.mjtGeom.mjGEOM_CYLINDER
# Each shape's volume, and its mean square coordinates, when every half-extent is 1.
_SHAPES = (
    (BOX, 8, (1 / 3, 1 / 3, 1 / 3)),
    (_CYLINDER, 2 * math.pi, (1 / 4, 1 / 4, 1 / 3)),
    (mujoco.mjtGeom.mjGEOM_ELLIPSOID, 4 * math.pi / 3, (1 / 5, 1 / 5, 1 / 5)),
)


def add_table(spec: Any, centre: Sequence[float], size: Sequence[float]) -> None:
    half_height = TABLE_TOP / 2
    spec.worldbody.add_geom(
        type=BOX, pos=(*centre, half_height), size=(*size, half_height), rgba=_WOOD
    )


def add_goal(spec: Any, goal: Any, radius: float) -> None:
    """Add a visual marker of `radius` at the (x, y) of `goal`."""
    spec.worldbody.add_site(
        type=_CYLINDER,
        pos=(*goal[:2], TABLE_TOP),
        size=(radius, 0.0005, 0),
        rgba=(0.2, 0.7, 0.3, 1),
    )


def add_block(spec: Any, name: str, size: float, mass: float, colour: Sequence[float]) -> None:
    _add_free_body(spec, name).add_geom(
        name=name, type=BOX, size=(size,) * 3, mass=mass, rgba=colour
    )


def add_tray(spec: Any) -> None:
    """Add a base, and four walls that slope outward."""
    tray = spec.worldbody.add_body(pos=(*TRAY_CENTRE, 0))
    tray.add_geom(name="tray", type=BOX, pos=(0, 0, 0.41), size=(0.12, 0.12, 0.008), rgba=_GREY)
    for wall_index in range(4):
        side = tray.add_frame(euler=(0, 0, wall_index * math.pi / 2))
        wall = tray.add_geom(
            type=BOX, pos=(0, 0.14, 0.43), size=(0.16, 0.04, 0.008), euler=(0.84, 0, 0), rgba=_GREY
        )
        wall.set_frame(side)


def add_hook(spec: Any) -> None:
    """Add an L-shaped hook, whose origin is its handle."""
    hook, thickness = _add_free_body(spec, "hook"), HOOK_THICKNESS
    hook.add_geom(type=BOX, pos=(0.25, 0, 0), size=(0.4, thickness, thickness), mass=2, rgba=BLUE)
    hook.add_geom(type=BOX, pos=HOOK_HEAD, size=(thickness, 0.1, thickness), mass=2, rgba=BLUE)


def add_object_and_bumps(spec: Any) -> None:
    """Add the object and the bumps at their largest, so that their collision bounds stay valid."""
    add_block(spec, "object", max(_LARGEST_OBJECT), 0.1, RED)
    spec.body("object").simple = False
    for bump in range(BUMP_COUNT):
        body = spec.worldbody.add_body(mocap=True)
        body.add_geom(name=f"bump{bump}", type=BOX, size=_LARGEST_BUMP, rgba=_GREY)


def sample_object(model: Any, rng: np.random.Generator) -> None:
    """Sample the object's shape, size, density and damping."""
    shape, volume, unit_mean_squares = _SHAPES[rng.integers(len(_SHAPES))]
    size = rng.uniform(_SMALLEST_OBJECT, _LARGEST_OBJECT)
    geom, body = model.geom("object"), model.body("object")
    geom.type, geom.size = shape.value, size
    if shape == _CYLINDER:  # sized by its radius and half-height
        geom.size[1], size[1] = size[2], size[0]
    mass = rng.uniform(216, 234) * volume * size.prod()
    mean_squares = unit_mean_squares * size**2
    body.mass, body.inertia = mass, mass * (mean_squares.sum() - mean_squares)
    model.joint("object").damping = rng.uniform(1.7, 1.8)


def sample_bumps(model: Any, data: Any, rng: np.random.Generator) -> None:
    """Sample eight or nine bumps, each centred on the table's surface."""
    count = rng.integers(BUMP_COUNT - 1, BUMP_COUNT + 1)
    for bump in range(BUMP_COUNT):
        geom = model.geom(f"bump{bump}")
        geom.size = rng.uniform(0.2, 1, 3) * _LARGEST_BUMP
        height = TABLE_TOP if bump < count else TABLE_TOP / 2  # unused: inside the table
        position = (*(HOOK_TABLE_CENTRE + rng.uniform(-0.3, 0.3, 2)), height)
        data.mocap_pos[model.body_mocapid[geom.bodyid]] = position


def _add_free_body(spec: Any, name: str) -> Any:
    """Add a body with a joint and an invisible site of the same name."""
    body = spec.worldbody.add_body(name=name)
    body.add_joint(name=name, type=mujoco.mjtJoint.mjJNT_FREE, damping=0.01)
    body.add_site(name=name, rgba=(0, 0, 0, 0))
    return body
