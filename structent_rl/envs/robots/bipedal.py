"""The six bipedal tasks of Gehring et al. (2021)."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from structent.core.arrays import FloatArray
from structent_rl.envs.robots.simulation import CAPSULE, mujoco
from structent_rl.envs.robots.terrain import (
    BAR,
    BAR_RADIUS,
    GROUND,
    OBSTACLE,
    Course,
    build_contiguous_course,
)
from structent_rl.envs.robots.walker import WALL_X, CourseWalker, Walker

_OBSTACLE_COUNT = 200


class _ObstacleTask(CourseWalker):
    """Hurdles and bars, 3 to 6 m apart, whose types cycle through `slots`."""

    task_observation_size = 3

    def _sample_course(self) -> tuple[Course, FloatArray]:
        rng = self.np_random
        x = 1 + np.cumsum(rng.uniform(3, 6, _OBSTACLE_COUNT))
        self._is_bar = np.resize([shape is BAR for shape in self.slots], _OBSTACLE_COUNT)
        self._hurdle_half_heights = rng.uniform(0.1, 0.3, _OBSTACLE_COUNT)
        underside = rng.uniform(1.2, 1.5, _OBSTACLE_COUNT)
        top = np.where(
            self._is_bar, underside + 2 * BAR_RADIUS, 1.5 * self._hurdle_half_heights + 0.01
        )
        half_length = np.where(self._is_bar, BAR_RADIUS, 0.05)
        return Course(x - half_length, x + half_length, top), x

    def _get_task_observation(self) -> Sequence[float]:
        passed_count, is_unrewarded = self._get_marker_progress()
        index = min(passed_count, _OBSTACLE_COUNT - 1)
        top = self.terrain.course.top[index]
        height = (
            top
            if self._is_bar[index]
            else self._get_observed_hurdle_height(self._hurdle_half_heights[index])
        )
        values = (
            self._is_bar[index],
            self._get_distance_ahead(self.markers, passed_count),
            height,
            is_unrewarded,
        )
        return values[-self.task_observation_size :]  # the type is omitted if there is only one

    def _get_observed_hurdle_height(self, h: float) -> float:
        """Return the observed height of a hurdle whose top is at 1.5 `h` + 0.01."""
        return 2 * h


class Hurdles(_ObstacleTask):
    """Jump hurdles. Task values: the next one's distance, its 2h, and whether it is new."""

    slots = (OBSTACLE,) * 4


class Limbo(_ObstacleTask):
    """Duck under bars. Task values: the next one's distance, its top, and whether it is new."""

    slots = (BAR,) * 4


class HurdlesLimbo(_ObstacleTask):
    """Jump and duck in turn.

    Task values: the next obstacle's type (hurdle 0, bar 1), its distance, its height (a hurdle's
    h + 0.02, a bar's top), and whether it is new.
    """

    slots = (OBSTACLE, BAR) * 2
    task_observation_size = 4

    def _get_observed_hurdle_height(self, h: float) -> float:
        return h + 0.02


class Stairs(CourseWalker):
    """Climb ten treads, cross a landing and descend ten. Heights are relative to the tread.

    Task values: the distances to the next two treads' centres, and whether the first is new.
    """

    slots = (GROUND,) * 21
    task_observation_size = 3

    def _sample_course(self) -> tuple[Course, FloatArray]:
        landing = 10
        lengths = np.insert(self.np_random.uniform(0.5, 1, 2 * landing), landing, 6)
        levels = landing + 1 - np.abs(np.arange(len(lengths)) - landing)
        course = build_contiguous_course(3, lengths, 0.2 * levels)
        return course, np.delete(course.centre, landing)

    def _get_ground_height(self) -> float:
        start, end, top = self.terrain.course
        x = self.x
        return top[end.searchsorted(x)] if start[0] < x <= end[-1] else 0.0

    def _get_task_observation(self) -> Sequence[float]:
        passed_count, is_unrewarded = self._get_marker_progress()
        first = self._get_distance_ahead(self.markers, passed_count)
        return (
            first,
            self._get_distance_ahead(self.markers, passed_count + 1, default=20.0),
            is_unrewarded,
        )


class Gaps(CourseWalker):
    """Cross from platform to platform. Touching the floor of a gap counts as a fall.

    Task values: the distances to the next gap and platform, and whether that platform is new.
    """

    slots = (GROUND, OBSTACLE) * 8
    task_observation_size = 3

    def _add_task_bodies(self, spec: Any) -> None:
        super()._add_task_bodies(spec)
        spec.geom("floor").pos[2] = -0.5

    def _sample_course(self) -> tuple[Course, FloatArray]:
        pairs = self.np_random.uniform((0.2, 0.5), (0.7, 2.5), (_OBSTACLE_COUNT, 2))
        lengths = np.concatenate([[4 - WALL_X], pairs.ravel()])
        course = build_contiguous_course(WALL_X, lengths, np.resize([0, -0.05], len(lengths)))
        return course, course.start[2::2]

    def _has_fallen(self) -> bool:
        contact_geoms = self.data.contact.geom.ravel().tolist()
        return (
            not set(self.terrain.geoms[1::2].tolist()).isdisjoint(contact_geoms)
            or super()._has_fallen()
        )

    def _get_task_observation(self) -> Sequence[float]:
        passed_count, is_unrewarded = self._get_marker_progress()
        gaps = self.terrain.course.start[1::2]
        gap_distance = self._get_distance_ahead(gaps, int(gaps.searchsorted(self.x)))
        return gap_distance, self._get_distance_ahead(self.markers, passed_count), is_unrewarded


class PoleBalance(Walker):
    """Balance a pole on the torso. The reward is 1, or 0 on termination when the pole tips.

    Task values: the hinge's angle and velocity.
    """

    task_observation_size = 2

    def _add_task_bodies(self, spec: Any) -> None:
        radius, half_length = spec.geom("torso").size[:2]
        pole = spec.body("torso").add_body(name="pole", pos=(0, 0, half_length + radius))
        unlimited = mujoco.mjtLimited.mjLIMITED_FALSE
        pole.add_joint(name="pole", axis=(0, 1, 0), damping=0.1, armature=0, limited=unlimited)
        pole.add_geom(
            type=CAPSULE, size=(0.05, 0.25, 0), pos=(0, 0, 0.25), mass=0.5, rgba=(0.3, 0.7, 0.4, 1)
        )

    def _sample_task_state(self) -> None:
        self._add_joint_noise([self.model.joint("pole").id], 0.01)

    def _compute_task_reward(self) -> tuple[float, bool]:
        tipped = math.cos(self._get_pose()[2] + self._get_task_observation()[0]) < 0.8
        return float(not tipped), tipped

    def _get_task_observation(self) -> Sequence[float]:
        hinge = self.data.joint("pole")
        return hinge.qpos[0], hinge.qvel[0]
