"""The rules of the four Fetch tasks, their scripted controllers and the demonstrations."""

import math

import numpy as np
import pytest
from pytest import approx
from scipy.spatial.transform import Rotation

from tests.rl.envs.robots.test_bipedal import (
    mujoco,
    reset_shared_env,
)  # skips without the robots' packages

# isort: split
from structent_rl.envs.robots.scripts import demonstrations

STEPS = {"SlipperyPush": 100, "TableCleanup": 50, "PyramidStack": 50, "ComplexHook": 100}
ZERO_ACTION = np.zeros(4)
STACK = "structent_rl/PyramidStack-v0"


def place_and_step(env, steps=3, **positions):
    """Set bodies at rest at `positions`, take `steps` zero actions, and return the last step."""
    for name, position in positions.items():
        env.data.joint(name).qpos, env.data.joint(name).qvel = (*position, 1, 0, 0, 0), 0
    return [env.step(ZERO_ACTION) for _ in range(steps)][-1]


def get_settled_reward(env, steps=3, **positions):
    _, step_reward, terminated, _, info = place_and_step(env, steps, **positions)
    assert not terminated
    assert info["is_success"] is (step_reward == 1)
    return step_reward


@pytest.mark.parametrize("name", STEPS)
def test_the_gripper_starts_at_its_initial_position_and_follows_actions(name):
    env = reset_shared_env(name)
    start = env.reset(seed=0)[0]
    assert start[:3] == approx([1.342, 0.749, 0.535], abs=1e-3)
    before, after = [env.step([1, -1, 1, 1])[0] for _ in range(3)][-2:]
    moved = after[:3] - before[:3]
    assert moved * [1, -1, 1] == approx([0.04] * 3, abs=0.01)
    assert (after[5:8] / moved).min() > 0.1
    assert after[16:19] == approx(-after[5:8], abs=0.01)  # the object barely moves
    assert after[3:5] == approx([0 if name == "SlipperyPush" else 0.05] * 2, abs=0.002)
    assert after[13:16] == approx(after[10:13] - after[:3], abs=1e-6)


def test_blocks_start_clear_of_the_gripper_the_goal_and_each_other():
    env = reset_shared_env("PyramidStack")
    for seed in range(200):
        observation = env.reset(seed=seed)[0]
        small, large, gripper, goal = (observation[i : i + 2] for i in (10, 19, 0, 28))
        assert np.abs(small - large).max() > 0.06
        for block in (small, large):
            assert np.abs(block - gripper + 0.05).max() < 0.1001
            assert math.dist(block, gripper) > 0.0999
            assert math.dist(block, goal) > 0.0499


def test_pushing_is_rewarded_within_three_centimetres():
    env = reset_shared_env("SlipperyPush")
    assert get_settled_reward(env, object=(1.316, 0.707 - 0.028, 0.425)) == 1
    assert get_settled_reward(env, object=(1.316, 0.707 - 0.032, 0.425)) == 0


def test_the_block_slides_as_far_as_its_friction_allows():
    env = reset_shared_env("SlipperyPush")
    place_and_step(env, object=(1.2, 0.5, 0.425))
    env.data.joint("object").qvel[0] = 0.7
    assert place_and_step(env, 12)[0][10] - 1.2 == approx(0.7**2 / (2 * 0.25 * 9.81), rel=0.1)


def test_cleanup_rewards_a_block_at_rest_in_the_tray_and_a_raised_gripper():
    env = reset_shared_env("TableCleanup")
    assert get_settled_reward(env, object=(1.15, 1.06, 0.425)) == 0
    assert get_settled_reward(env, 1, object=(1.4, 1.06, 0.6)) == 0
    assert get_settled_reward(env, 10) == 1
    observation, step_reward, *_, info = [env.step([0, 0, -1, 0]) for _ in range(3)][-1]
    assert step_reward == approx(math.exp(10 * observation[2] - 5), rel=1e-4)
    assert step_reward < 0.7
    assert not info["is_success"]


@pytest.mark.parametrize("direction", [(1, 0), (0, 1), (-1, 0), (0, -1)])
def test_the_trays_walls_keep_a_sliding_block_in(direction):
    env = reset_shared_env("TableCleanup")
    place_and_step(env, object=(*(np.multiply(direction, 0.07) + np.array([1.4, 1.06])), 0.443))
    env.data.joint("object").qvel[:2] = np.multiply(direction, 1.0)
    assert get_settled_reward(env, 15) == 1


def test_stacking_has_two_reward_levels():
    env, large = reset_shared_env("PyramidStack"), (1.2, 0.5, 0.435)
    assert get_settled_reward(env, large=large, object=(1.2, 0.57, 0.425)) == 0
    assert get_settled_reward(env, large=large, object=(1.22, 0.5, 0.495)) == 1
    assert get_settled_reward(env, large=large, object=(1.23, 0.53, 0.495)) == 0.75
    assert get_settled_reward(env, 1, large=large, object=(1.2, 0.5, 0.6)) == 0


def test_the_hook_task_is_rewarded_within_five_centimetres_in_3d():
    env = reset_shared_env("ComplexHook")
    assert get_settled_reward(env, 1, object=(1.65, 0.75, 0.46)) == 1
    assert get_settled_reward(env, 1, object=(1.69, 0.75, 0.47)) == 0


def test_objects_of_every_shape_land_on_the_table_and_on_bumps():
    shapes = set()
    for seed in range(16):
        env = reset_shared_env("ComplexHook", seed)
        geom = env.model.geom("object")
        shapes.add(int(geom.type[0]))
        half_height = geom.size[1 if geom.type == mujoco.mjtGeom.mjGEOM_CYLINDER.value else 2]
        on_table = (
            place_and_step(env, 8, object=(2.08, 1.12, 0.402 + half_height))[0][12] - half_height
        )
        assert on_table == approx(0.4, abs=5e-4)
        heights = [env.model.geom(f"bump{i}").size[2] for i in range(8)]
        position = env.data.geom(f"bump{np.argmax(heights)}").xpos[:2]
        on_bump = (
            place_and_step(env, 8, object=(*position, 0.406 + half_height), hook=(1.1, 0.31, 1))[0][
                12
            ]
            - half_height
        )
        assert on_bump == approx(0.4 + max(heights), abs=1e-3)
    assert len(shapes) == 3


def test_the_hooks_pose_is_observed():
    env = reset_shared_env("ComplexHook")
    rotation = Rotation.from_euler("XYZ", [0.3, -0.5, 1.1])
    env.data.joint("hook").qpos = (1.5, 0.2, 2, *rotation.as_quat(scalar_first=True))
    observation = env.step(ZERO_ACTION)[0]
    assert observation[25:28] == approx([1.5, 0.2, 2], abs=0.01)
    assert observation[34:37] == approx([0.3, -0.5, 1.1], abs=1e-3)


@pytest.mark.parametrize("name", STEPS)
def test_the_controller_solves_the_task(name):
    rewards = demonstrations(f"structent_rl/{name}-v0", 10)["rewards"].reshape(10, STEPS[name])
    assert not rewards[:, 0].any()
    assert (rewards[:, -1] == 1).sum() >= (8 if name == "ComplexHook" else 10)


def test_demonstrations_replay_exactly(tmp_path):
    np.savez(tmp_path / "stack.npz", **demonstrations(STACK, 2, seed=3, noise=0.2))
    with np.load(tmp_path / "stack.npz") as file:
        saved = dict(file)
    assert {len(column) for column in saved.values()} == {100}
    assert np.flatnonzero(saved["truncated"]).tolist() == [49, 99]
    assert not saved["terminated"].any()
    assert np.abs(saved["actions"]).max() == 1
    env = reset_shared_env("PyramidStack")
    observation = env.reset(seed=4)[0]
    for row in range(50, 100):
        assert (observation == saved["observations"][row]).all()
        observation, step_reward, *_ = env.step(saved["actions"][row])
        assert (observation == saved["next_observations"][row]).all()
        assert step_reward == saved["rewards"][row]


def test_noise_is_correlated_seeded_and_not_applied_to_the_fingers(monkeypatch):
    monkeypatch.setattr(
        "structent_rl.envs.robots.scripts.CONTROLLERS", {STACK: lambda _: ZERO_ACTION}
    )
    actions = demonstrations(STACK, 4, noise=0.1)["actions"]
    assert actions[:, :3].std() == approx(0.1, rel=0.3)
    assert np.corrcoef(actions[1:, :3].ravel(), actions[:-1, :3].ravel())[0, 1] > 0.8
    assert not actions[:, 3].any()
    assert (demonstrations(STACK, 1, noise=0.1)["actions"] == actions[:50]).all()


@pytest.mark.parametrize(
    ("change", "error"),
    [
        ({"env_id": "structent_rl/Gaps-v0"}, ValueError),
        ({"episodes": 0}, ValueError),
        ({"episodes": 1.5}, TypeError),
        ({"seed": -1}, ValueError),
        ({"noise": -0.1}, ValueError),
        ({"noise": math.nan}, ValueError),
        ({"noise": "some"}, TypeError),
    ],
)
def test_bad_arguments_are_named(change, error):
    with pytest.raises(error, match=f"{next(iter(change))} must be"):
        demonstrations(**{"env_id": STACK, "episodes": 1, **change})
