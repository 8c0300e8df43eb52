"""The four Fetch tasks of Rana et al. (2023)."""

import math
from typing import Any

import numpy as np

from structent.core.arrays import FloatArray
from structent_rl.envs.robots import scenes
from structent_rl.envs.robots.arm import GRIPPER_START, Arm
from structent_rl.envs.robots.scenes import LARGE_BLOCK_SIZE, SMALL_BLOCK_SIZE, TABLE_TOP
from structent_rl.envs.robots.simulation import mujoco


class _BlockTask(Arm):
    """A small block on a table. The goal is three numbers per block, then three zeros."""

    observation_size = 25
    spawn_half_width = 0.15

    def _add_task_bodies(self, spec: Any) -> None:
        scenes.add_table(spec, (1.35, 0.75), (0.35, 0.55))
        scenes.add_block(spec, "object", SMALL_BLOCK_SIZE, 2, scenes.RED)

    def _sample_task_state(self) -> None:
        self._set_body_position(
            "object", *self._sample_clear_position(), TABLE_TOP + SMALL_BLOCK_SIZE
        )

    def _sample_position(self) -> FloatArray:
        centre = GRIPPER_START[:2] - 0.05
        return self.np_random.uniform(
            centre - self.spawn_half_width, centre + self.spawn_half_width, 2
        )

    def _sample_clear_position(self) -> FloatArray:
        """Sample the (x, y) of a block, at a minimum distance from the gripper and the goal."""
        while True:
            position = self._sample_position()
            if (
                math.dist(position, GRIPPER_START[:2]) >= 0.1
                and math.dist(position, self.goal[:2]) >= 0.05
            ):
                return position


class SlipperyPush(_BlockTask):
    """Push the block to within 3 cm of the goal, with little friction and the fingers closed."""

    goal = np.array([1.316, 0.707, 0.425, 0, 0, 0])

    def _add_task_bodies(self, spec: Any) -> None:
        super()._add_task_bodies(spec)
        scenes.add_goal(spec, self.goal, 0.03)
        for geom in spec.geoms:
            geom.friction = (0.25, 0.005, 0.0001)

    def _apply_action(self, action: FloatArray) -> None:
        super()._apply_action(np.append(action[:3], -1))

    def _compute_reward(self) -> float:
        return float(math.dist(self._get_body_position("object")[:2], self.goal[:2]) < 0.03)


class TableCleanup(_BlockTask):
    """Put the block in the tray. The reward grows to 1 as the gripper rises to z = 0.5."""

    goal = np.array([1.416, 1.075, 0.425, 0, 0, 0])

    def _add_task_bodies(self, spec: Any) -> None:
        super()._add_task_bodies(spec)
        scenes.add_tray(spec)

    def _compute_reward(self) -> float:
        inside = np.abs(self._get_body_position("object")[:2] - scenes.TRAY_CENTRE).max() < 0.1
        if inside and self._get_contact_force("object", "tray") > 5:
            return min(1.0, math.exp(10 * self._grip.xpos[2] - 5))
        return 0.0


class PyramidStack(_BlockTask):
    """Stack the small block on the large one, which is observed at 19:28.

    The reward is 0.75 at the right height within 8 cm, and 1 when resting on it within 4 cm. The
    goal is random, and does not affect the reward.
    """

    observation_size = 37
    physics_steps = 50
    bodies = ("object", "large")
    spawn_half_width = 0.1

    def _add_task_bodies(self, spec: Any) -> None:
        super()._add_task_bodies(spec)
        scenes.add_block(spec, "large", LARGE_BLOCK_SIZE, 10, scenes.BLUE)

    def _sample_task_state(self) -> None:
        block_height = TABLE_TOP + SMALL_BLOCK_SIZE
        self.goal = np.array(
            [
                *self._sample_position(),
                block_height,
                *self._sample_position(),
                block_height,
                0,
                0,
                0,
            ]
        )
        while True:
            small, large = self._sample_clear_position(), self._sample_clear_position()
            if np.abs(small - large).max() > SMALL_BLOCK_SIZE + LARGE_BLOCK_SIZE:
                break
        self._set_body_position("object", *small, block_height)
        self._set_body_position("large", *large, TABLE_TOP + LARGE_BLOCK_SIZE)

    def _compute_reward(self) -> float:
        small = self._get_body_position("object")
        distance = math.dist(small[:2], self._get_body_position("large")[:2])
        if not 0.492 < small[2] < 0.498 or distance >= 0.08:
            return 0.0
        return 1.0 if distance < 0.04 and self._get_contact_force("object", "large") > 0 else 0.75


class ComplexHook(Arm):
    """Use a hook to pull a random object over a bumpy table, to within 5 cm of the goal.

    Observation entries 19:25 are the object's Euler angles and angular velocity. 25:40 describe
    the hook's handle as 10:25 describe the object, and 40:43 are the goal.
    """

    observation_size = 43
    bodies = ("object", "hook")
    observes_rotations = True
    goal = np.array([1.65, 0.75, 0.42])

    def __init__(self, render_mode: str | None = None) -> None:
        super().__init__(render_mode)
        self._scratch_data = mujoco.MjData(self.model)
        self.camera.lookat, self.camera.distance = (1.5, 0.7, 0.45), 1.8

    def _add_task_bodies(self, spec: Any) -> None:
        scenes.add_table(spec, scenes.HOOK_TABLE_CENTRE, (0.5, 0.45))
        scenes.add_goal(spec, self.goal, 0.05)
        scenes.add_hook(spec)
        scenes.add_object_and_bumps(spec)

    def _sample_task_state(self) -> None:
        scenes.sample_object(self.model, self.np_random)
        mujoco.mj_setConst(self.model, self._scratch_data)  # contact stiffness depends on the mass
        scenes.sample_bumps(self.model, self.data, self.np_random)
        self._set_body_position("hook", 1.1, 0.35, TABLE_TOP + scenes.HOOK_THICKNESS)
        self._set_body_position("object", *self.np_random.uniform((1.75, 0.7), (1.85, 0.8), 2), 0.6)

    def _compute_reward(self) -> float:
        return float(math.dist(self._get_body_position("object"), self.goal) < 0.05)
