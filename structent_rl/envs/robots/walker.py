"""The planar walker of dm_control, on flat ground or on a course with markers to pass."""

from collections.abc import Sequence
from typing import Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike

from structent.core.arrays import FloatArray
from structent_rl.envs.robots.simulation import Simulation, load_installed_model, mujoco
from structent_rl.envs.robots.terrain import Course, Shape, Terrain, add_slots, add_wall

WALL_X = -4.0
INITIAL_TORSO_HEIGHT = 1.3
_MIN_TORSO_HEIGHT, _MAX_PITCH = 0.9, 1.4
_SIDES = ("right", "left")
_JOINTS = ["rootx", "rootz", "rooty"]
_JOINTS += [f"{side}_{joint}" for side in _SIDES for joint in ("hip", "knee", "ankle")]
_BODIES = ["torso"] + [f"{side}_{part}" for side in _SIDES for part in ("thigh", "leg", "foot")]


class Walker(Simulation):
    """Six torques drive the walker at 40 Hz. A fall gives -1 and ends the episode.

    Observation:
        0, 1, 2: the torso's x, height and pitch (positive leaning forward)
        3:9: the angles of the right hip, knee and ankle, then of the left
        9:18: the velocities of those nine
        18:60: external torque and force on the torso and each leg's three parts, clipped to ±1
        60 on: the task's own values
    """

    task_observation_size: ClassVar[int]

    def __init__(self, render_mode: str | None = None) -> None:
        spec = load_installed_model("dm_control", "suite/walker.xml")
        floor = spec.geom("floor")
        floor.friction[0] = 1
        floor.pos[0], floor.size[:] = 0, (0, 0, 1)  # rendered as an infinite plane
        spec.material("grid").reflectance = 0
        add_wall(spec, WALL_X)
        self._add_task_bodies(spec)
        super().__init__(spec, 10, 60 + self.task_observation_size, 6, render_mode)
        # Every joint has one degree of freedom, so its id indexes positions and velocities.
        self._joints = np.array([self.model.joint(name).id for name in _JOINTS])
        self._bodies = np.array([self.model.body(name).id for name in _BODIES])
        self.camera.distance, self.camera.azimuth, self.camera.elevation = 5, 80, -12

    @property
    def x(self) -> float:
        """The torso's x coordinate, in metres."""
        return float(self.data.qpos[self._joints[0]])

    def render(self) -> Any:
        self.camera.lookat = (self.x + 0.8, 0, self._get_ground_height() + 0.9)
        return super().render()

    def _initialize_episode(self) -> None:
        self._add_joint_noise(self._joints, 0.1)
        self._sample_task_state()
        self._apply_action(np.zeros(6))

    def _add_joint_noise(self, joints: Any, scale: float) -> None:
        self.data.qpos[joints] += self.np_random.uniform(-scale, scale, len(joints))
        self.data.qvel[joints] += self.np_random.normal(0, scale, len(joints))

    def _apply_action(self, action: FloatArray) -> None:
        self.data.ctrl = action
        mujoco.mj_step(self.model, self.data, self.substeps)
        mujoco.mj_rnePostConstraint(self.model, self.data)

    def _get_pose(self) -> FloatArray:
        pose: FloatArray = self.data.qpos[self._joints]
        pose[1] += INITIAL_TORSO_HEIGHT - self._get_ground_height()
        return pose

    def _get_observation_parts(self) -> Sequence[ArrayLike]:
        forces = self.data.cfrc_ext[self._bodies].clip(-1, 1)
        return (
            self._get_pose(),
            self.data.qvel[self._joints],
            forces.ravel(),
            self._get_task_observation(),
        )

    def _get_step_outcome(self) -> tuple[float, bool, dict[str, Any]]:
        reward, terminated = (-1.0, True) if self._has_fallen() else self._compute_task_reward()
        return reward, terminated, {}

    def _has_fallen(self) -> bool:
        height, pitch = self._get_pose()[1:3]
        return bool(height < _MIN_TORSO_HEIGHT or abs(pitch) > _MAX_PITCH)

    def _get_ground_height(self) -> float:
        """Return the ground level from which the torso's height is measured."""
        return 0.0

    def _add_task_bodies(self, spec: Any) -> None:
        """Add the task's bodies to the model."""
        raise NotImplementedError

    def _sample_task_state(self) -> None:
        """Sample the task-specific part of the initial state."""
        raise NotImplementedError

    def _compute_task_reward(self) -> tuple[float, bool]:
        """Return the reward of a step without a fall, and whether it ends the episode."""
        raise NotImplementedError

    def _get_task_observation(self) -> Sequence[float]:
        raise NotImplementedError


class CourseWalker(Walker):
    """A walker that earns 1 the first time that its torso passes each marker."""

    slots: ClassVar[Sequence[Shape]]
    markers: FloatArray

    def __init__(self, render_mode: str | None = None) -> None:
        super().__init__(render_mode)
        self.terrain = Terrain(self.model, self.data)
        self._rewarded_count = 0

    def _add_task_bodies(self, spec: Any) -> None:
        add_slots(spec, self.slots)

    def _sample_task_state(self) -> None:
        course, self.markers = self._sample_course()
        self.terrain.set_course(course)
        self._rewarded_count = 0

    def _apply_action(self, action: FloatArray) -> None:
        self.terrain.update_slots(self.x)
        super()._apply_action(action)

    def _compute_task_reward(self) -> tuple[float, bool]:
        passed_count, _ = self._get_marker_progress()
        reward = float(passed_count > self._rewarded_count)
        self._rewarded_count = max(self._rewarded_count, passed_count)
        return reward, False

    def _get_marker_progress(self) -> tuple[int, bool]:
        """Return the number of markers behind the torso, and whether the next is unrewarded."""
        passed_count = int(self.markers.searchsorted(self.x))
        return passed_count, self._rewarded_count <= passed_count < len(self.markers)

    def _get_distance_ahead(
        self, positions: FloatArray, index: int, default: float = 10.0
    ) -> float:
        """Return the distance ahead to `positions[index]`, or `default` if it does not exist."""
        return positions[index] - self.x if index < len(positions) else default

    def _sample_course(self) -> tuple[Course, FloatArray]:
        """Sample the course's pieces, and the x coordinates of its markers."""
        raise NotImplementedError
