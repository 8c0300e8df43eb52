"""A scripted controller for each Fetch task.

Each is a stateless function from one observation to an action, so it recovers from noise, and a
memoryless policy can imitate it.
"""

from collections.abc import Callable

import numpy as np
from numpy.linalg import norm
from numpy.typing import ArrayLike

from structent.core.arrays import FloatArray
from structent_rl.envs.robots.arm import MAX_DISPLACEMENT
from structent_rl.envs.robots.scenes import (
    HOOK_HEAD,
    LARGE_BLOCK_SIZE,
    SMALL_BLOCK_SIZE,
    TABLE_TOP,
    TRAY_CENTRE,
)
from structent_rl.envs.robots.simulation import Vector

_GRIPPER, _FINGERS, _OBJECT = slice(0, 3), slice(3, 5), slice(10, 13)
_OPEN, _CLOSED = 1.0, -1.0
_GAIN = 1.5  # in one step the gripper covers two thirds of the distance to its target
_CLEARANCE_HEIGHT = 0.54  # at this height, the gripper and a held block clear all obstacles


def compute_push_action(observation: Vector) -> FloatArray:
    """Move behind the block, and push it along the line to the goal."""
    gripper, block, goal = observation[_GRIPPER], observation[_OBJECT], observation[19:22]
    goal_distance = norm((goal - block)[:2])
    if goal_distance < 0.02:
        return _move_toward(gripper, (*gripper[:2], 0.49), _CLOSED)
    heading = (goal - block)[:2] / goal_distance
    offset = (block - gripper)[:2]
    forward_offset = offset @ heading
    lateral_offset = norm(offset - forward_offset * heading)
    if gripper[2] < 0.445 and forward_offset > 0.02 and lateral_offset < 0.02:
        speed = np.clip(goal_distance / 8, 0.006, 0.017)  # the block slides, so decelerate early
        target = block[:2] - (forward_offset - speed) * heading
        return _move_toward(gripper, (*target, 0.425), _CLOSED)
    return _move_via_height(gripper, (*block[:2] - 0.065 * heading, 0.425), 0.49, _CLOSED)


def compute_cleanup_action(observation: Vector) -> FloatArray:
    """Carry the block to the tray."""
    x, y, z = observation[_OBJECT]
    handle = np.array([x, min(y, 0.828), z])  # at larger y, a finger hits the tray's rim
    return _pick_and_place(
        observation, handle, (*np.subtract(TRAY_CENTRE, 0.03), 0.418 + SMALL_BLOCK_SIZE), 0.05
    )


def compute_stack_action(observation: Vector) -> FloatArray:
    """Carry the small block to the top of the large one."""
    destination = observation[19:22] + np.array([0, 0, LARGE_BLOCK_SIZE + SMALL_BLOCK_SIZE])
    return _pick_and_place(observation, observation[_OBJECT], destination, 0.02)


def compute_hook_action(observation: Vector) -> FloatArray:
    """Grasp the hook, carry its head past the object, and pull."""
    gripper, object_position, goal = observation[_GRIPPER], observation[_OBJECT], observation[40:43]
    handle = observation[25:28]
    if object_position[0] < goal[0] + 0.02:
        return _release_object(gripper)
    if not _is_holding(observation, handle, 0.03):
        return _grasp_handle(gripper, handle, 0.47)
    # The heavy hook oscillates and sags in the fingers. Only the sag is compensated, to clear the
    # bumps: compensating for the oscillation would amplify it.
    head = handle + HOOK_HEAD - (0, 0, observation[35] * HOOK_HEAD[0])
    forward_offset, lateral_offset, _ = head - object_position
    if object_position[2] > 0.45 and forward_offset > 0.02 and lateral_offset > -0.02:
        x, y = head[:2]  # wait for the object to land
    elif forward_offset > 0.02 and abs(lateral_offset) < 0.05:
        x, y = (
            head[0] - 0.014,
            object_position[1] + np.clip(goal[1] - object_position[1], -0.03, 0.03),
        )
    else:
        x, y = (
            object_position[0] + 0.1,
            object_position[1]
            if forward_offset > 0.07
            else min(head[1], object_position[1] - 0.18),
        )
    y = np.clip(y, head[1] - 0.02, head[1] + 0.02)
    return _move_toward(head, (x, y, TABLE_TOP + 0.024), _CLOSED)


CONTROLLERS: dict[str, Callable[[Vector], FloatArray]] = {
    "structent_rl/SlipperyPush-v0": compute_push_action,
    "structent_rl/TableCleanup-v0": compute_cleanup_action,
    "structent_rl/PyramidStack-v0": compute_stack_action,
    "structent_rl/ComplexHook-v0": compute_hook_action,
}


def _pick_and_place(
    observation: Vector, handle: Vector, destination: ArrayLike, tolerance: float
) -> FloatArray:
    """Grasp the block at `handle`, and release it within `tolerance` metres of `destination`."""
    gripper, block = observation[_GRIPPER], observation[_OBJECT]
    error = np.subtract(destination, block)
    if norm(error[:2]) < tolerance and abs(error[2]) < 0.012:
        return _release_object(gripper)
    if _is_holding(observation, block, 2 * SMALL_BLOCK_SIZE):
        return _move_via_height(block, destination, _CLEARANCE_HEIGHT, _CLOSED)
    return _grasp_handle(gripper, handle, _CLEARANCE_HEIGHT - 0.03)


def _is_holding(observation: Vector, handle: Vector, width: float) -> bool:
    """Return whether the fingers have closed on an object of `width` metres at `handle`."""
    is_near = norm(observation[_GRIPPER] - handle) < 0.03
    return bool(is_near and abs(observation[_FINGERS].sum() - width) < 0.008)


def _grasp_handle(gripper: Vector, handle: Vector, height: float) -> FloatArray:
    return _move_via_height(
        gripper, handle, height, _CLOSED if norm(handle - gripper) < 0.02 else _OPEN
    )


def _release_object(gripper: Vector) -> FloatArray:
    return _move_toward(gripper, (*gripper[:2], _CLEARANCE_HEIGHT + 0.02), _OPEN)


def _move_via_height(
    position: Vector, target: ArrayLike, height: float, fingers: float
) -> FloatArray:
    """Return the next action of a path that rises to `height`, then descends on `target`."""
    goal = np.array(target, dtype=float)
    if norm((goal - position)[:2]) > 0.02:
        goal[2] = height
        if position[2] < height - 0.025:
            goal[:2] = position[:2]
    return _move_toward(position, goal, fingers)


def _move_toward(position: ArrayLike, target: ArrayLike, fingers: float) -> FloatArray:
    """Return the action that moves straight from `position` toward `target`."""
    step = _GAIN * np.subtract(target, position) / MAX_DISPLACEMENT
    return np.append(step / max(1, np.abs(step).max()), fingers)
