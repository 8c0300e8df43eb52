"""The Fetch arm of gymnasium-robotics, with its gripper pointing down."""

import math
from collections.abc import Sequence
from typing import Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike

from structent.core.arrays import FloatArray
from structent_rl.envs.robots.simulation import Simulation, load_installed_model, mujoco

GRIPPER_START = np.array([1.342, 0.749, 0.535])
MAX_DISPLACEMENT = 0.05  # metres per unit of action
_BASE_POSITIONS = {"robot0:slide0": 0.405, "robot0:slide1": 0.48}
_FINGERS = ("robot0:l_gripper_finger_joint", "robot0:r_gripper_finger_joint")
_DOWNWARD_QUATERNION = np.array([1, 0, 1, 0]) / math.sqrt(2)


class Arm(Simulation):
    """An action moves the gripper's target by up to 5 cm per axis, and opens (+) or closes it.

    Episodes never terminate. `info["is_success"]` is whether the step's reward was 1.

    Observation, with velocities in distance per step:
        0:3: the gripper's position; 3:5: the fingers' positions; 5:10: the velocities of both
        10:13: the object's position
        13:19: its position and velocity relative to the gripper
        19 on: the task's other bodies, then its goal
    """

    observation_size: ClassVar[int]
    physics_steps: ClassVar[int] = 20
    bodies: ClassVar[Sequence[str]] = ("object",)
    observes_rotations: ClassVar[bool] = False  # each body's Euler angles and angular velocity
    goal: FloatArray

    def __init__(self, render_mode: str | None = None) -> None:
        spec = load_installed_model("gymnasium_robotics", "envs/assets/fetch/pick_and_place.xml")
        for unused in (spec.body("table0"), spec.body("object0"), spec.body("floor0")):
            spec.delete(unused)
        for marker in spec.body("robot0:mocap").geoms:
            spec.delete(marker)
        spec.geom("floor0").size[:2] = 0  # rendered as an infinite plane
        # The weld holds the gripper at the target itself, not at their offset in the file.
        spec.equalities[0].data[:10] = (0, 0, 0, 0, 0, 0, 1, 0, 0, 0)
        self._add_task_bodies(spec)
        super().__init__(spec, self.physics_steps, self.observation_size, 4, render_mode)
        # The arm's joints come first, with one degree of freedom each: ids index their values.
        self._fingers = np.array([self.model.joint(name).id for name in _FINGERS])
        self._wrist = self.data.body("robot0:gripper_link")
        self._grip = self.data.site("robot0:grip")
        self._initial_pose = self._solve_initial_pose()
        self.camera.lookat = (1.35, 0.75, 0.5)
        self.camera.distance, self.camera.azimuth, self.camera.elevation = 1.5, 145, -28

    def _solve_initial_pose(self) -> FloatArray:
        """Find joint positions that put the gripper at its start, by simulating its weld."""
        model, data = self.model, self.data
        for name, position in _BASE_POSITIONS.items():
            data.joint(name).qpos = position
        flags = model.opt.disableflags
        model.opt.disableflags |= mujoco.mjtDisableBit.mjDSBL_CONTACT.value
        data.mocap_pos[0], data.mocap_quat[0] = GRIPPER_START, _DOWNWARD_QUATERNION
        mujoco.mj_step(model, data, 300)
        for _ in range(4):
            data.mocap_pos[0] += GRIPPER_START - self._grip.xpos
            mujoco.mj_step(model, data, 100)
        model.opt.disableflags = flags
        return np.array(data.qpos[: self._fingers.max() + 1])

    def _initialize_episode(self) -> None:
        self._sample_task_state()
        self.data.qpos[: len(self._initial_pose)] = self._initial_pose
        mujoco.mj_forward(self.model, self.data)

    def _apply_action(self, action: FloatArray) -> None:
        data = self.data
        data.mocap_pos[0], data.mocap_quat[0] = (
            self._wrist.xpos + MAX_DISPLACEMENT * action[:3],
            _DOWNWARD_QUATERNION,
        )
        data.ctrl = data.qpos[self._fingers] + action[3]
        mujoco.mj_step(self.model, data, self.substeps)
        mujoco.mj_forward(self.model, data)

    def _get_step_outcome(self) -> tuple[float, bool, dict[str, Any]]:
        reward = self._compute_reward()
        return reward, False, {"is_success": reward == 1}

    def _get_observation_parts(self) -> Sequence[ArrayLike]:
        _, velocity = self._get_site_velocity(self._grip.id)
        fingers = self.data.qpos[self._fingers]
        finger_velocity = self.data.qvel[self._fingers] * self.dt
        parts = [self._grip.xpos, fingers, velocity, finger_velocity]
        for name in self.bodies:
            position = self._get_body_position(name)
            angular_velocity, linear_velocity = self._get_site_velocity(self.data.site(name).id)
            parts += [position, position - self._grip.xpos, linear_velocity - velocity]
            if self.observes_rotations:
                parts += [
                    _compute_euler_angles(self.data.site(name).xmat.reshape(3, 3)),
                    angular_velocity,
                ]
        return [*parts, self.goal]

    def _get_site_velocity(self, site: int) -> tuple[FloatArray, FloatArray]:
        """Return the angular and linear velocity of the site with id `site`, per step."""
        motion = np.empty(6)
        mujoco.mj_objectVelocity(self.model, self.data, mujoco.mjtObj.mjOBJ_SITE, site, motion, 0)
        return motion[:3] * self.dt, motion[3:] * self.dt

    def _set_body_position(self, name: str, *position: float) -> None:
        self.data.joint(name).qpos[:3] = position

    def _get_body_position(self, name: str) -> FloatArray:
        return np.asarray(self.data.site(name).xpos)

    def _get_contact_force(self, first: str, second: str) -> float:
        """Return the normal force between the geoms named `first` and `second`, in newtons."""
        pair = sorted(self.model.geom(name).id for name in (first, second))
        total, force = 0.0, np.empty(6)
        for contact in np.flatnonzero((np.sort(self.data.contact.geom) == pair).all(axis=1)):
            mujoco.mj_contactForce(self.model, self.data, contact, force)
            total += force[0]
        return total

    def _add_task_bodies(self, spec: Any) -> None:
        """Add the table and the task's bodies to the model."""
        raise NotImplementedError

    def _sample_task_state(self) -> None:
        """Sample the bodies' initial positions."""
        raise NotImplementedError

    def _compute_reward(self) -> float:
        raise NotImplementedError


def _compute_euler_angles(rotation: FloatArray) -> tuple[float, float, float]:
    """Return the intrinsic XYZ Euler angles of the 3 × 3 matrix `rotation`."""
    (xx, xy, xz), (_, _, yz), (_, _, zz) = rotation
    return math.atan2(-yz, zz), math.atan2(xz, math.hypot(yz, zz)), math.atan2(-xy, xx)
