"""The contract of all ten robot tasks, and the rules of the six bipedal ones."""

import functools

import numpy as np
import pytest
from pytest import approx

gym = pytest.importorskip("gymnasium")
pytest.importorskip("structent_rl.envs")  # chooses how MuJoCo renders, so it comes first
mujoco = pytest.importorskip("mujoco")
pytest.importorskip("dm_control")
pytest.importorskip("gymnasium_robotics")

from gymnasium.utils.env_checker import check_env  # noqa: E402

from structent_rl.envs.robots.simulation import load_installed_model  # noqa: E402

OBSERVATION_SIZES = {
    "Hurdles": 63,
    "Limbo": 63,
    "HurdlesLimbo": 64,
    "Stairs": 63,
    "Gaps": 63,
    "PoleBalance": 62,
    "SlipperyPush": 25,
    "TableCleanup": 25,
    "PyramidStack": 37,
    "ComplexHook": 43,
}
COURSES = list(OBSERVATION_SIZES)[:5]
ZERO_ACTION = np.zeros(6)


def make_task(name, **options):
    return gym.make(f"structent_rl/{name}-v0", **options).unwrapped


get_shared_env = functools.cache(make_task)


def reset_shared_env(name, seed=0):
    env = get_shared_env(name)
    env.reset(seed=seed)
    return env


def record_random_steps(env, seed, steps):
    actions = np.random.default_rng(seed).uniform(-1, 1, (steps, *env.action_space.shape))
    first, _ = env.reset(seed=seed)
    return [first.tobytes()] + [(s[0].tobytes(), *s[1:]) for s in map(env.step, actions)]


def teleport_walker(env, x, feet, speed=0.0):
    """Set the walker upright at `x`, with its soles at height `feet`, and take a zero action."""
    env.data.qpos = env.data.qvel = 0
    env.data.joint("rootx").qpos, env.data.joint("rootx").qvel = x, speed
    env.data.joint("rootz").qpos = feet
    return env.step(ZERO_ACTION)


@pytest.mark.filterwarnings("ignore:.*infinity")
@pytest.mark.parametrize("name", OBSERVATION_SIZES)
def test_gymnasium_accepts_the_task(name):
    env = reset_shared_env(name)
    check_env(env, skip_render_check=True)
    assert env.observation_space.shape == (OBSERVATION_SIZES[name],)


@pytest.mark.parametrize("name", OBSERVATION_SIZES)
def test_an_episode_depends_on_its_seed_and_actions_alone(name):
    reused_env = get_shared_env(name)
    other_steps = record_random_steps(reused_env, 1, 30)
    if name in COURSES:
        teleport_walker(reused_env, reused_env.markers[15] + 0.1, 3)
    assert (
        record_random_steps(reused_env, 2, 30)
        == record_random_steps(make_task(name), 2, 30)
        != other_steps
    )


@pytest.fixture(scope="module")
def _require_opengl():
    try:
        mujoco.GLContext(8, 8).free()
    except Exception as error:
        pytest.skip(f"no OpenGL: {error}")


@pytest.mark.usefixtures("_require_opengl")
@pytest.mark.parametrize("name", OBSERVATION_SIZES)
def test_frames_follow_the_simulation(name):
    env = make_task(name, render_mode="rgb_array")
    record_random_steps(env, 0, 0)
    before = env.render()
    steps = record_random_steps(env, 0, 5)
    after = env.render()
    env.close()
    assert (before.shape, before.dtype) == ((360, 480, 3), np.uint8)
    assert (np.abs(before.astype(int) - after) > 20).any(axis=2).mean() > 0.002
    assert steps == record_random_steps(get_shared_env(name), 0, 5)


def test_bad_arguments_are_named():
    for action in (np.zeros(4), np.full(6, np.nan)):
        with pytest.raises(ValueError, match=r"action must be finite and of shape \(6,\)"):
            reset_shared_env("Gaps").step(action)
    with pytest.raises(ValueError, match="render_mode must be one of 'rgb_array'"):
        type(get_shared_env("Gaps"))(render_mode="human")
    with pytest.raises(ModuleNotFoundError, match=r'"robots" extra.*pip install --no-deps'):
        load_installed_model("no_such_package", "walker.xml")


def test_the_observation_begins_with_the_torsos_x_height_and_pitch():
    env = reset_shared_env("Hurdles")
    teleport_walker(env, 2, 0.5, speed=1)
    env.data.joint("rooty").qpos = 0.3
    observation = env.step(ZERO_ACTION)[0]
    torso = env.data.body("torso")
    assert observation[:2] == approx(torso.xpos[[0, 2]], abs=0.01)
    assert np.sin(observation[2]) == approx(torso.xmat[2], abs=0.01)  # the x of its up axis
    assert observation[9] == approx(1, abs=0.01)


@pytest.mark.parametrize("name", [*COURSES, "PoleBalance"])
def test_a_fall_gives_reward_minus_one_and_terminates(name):
    env = reset_shared_env(name)
    for height, pitch, falls in [(0.92, 0, False), (0.88, 0, True), (2, -1.45, True)]:
        teleport_walker(env, 0, 1)
        env.data.joint("rootz").qpos, env.data.joint("rooty").qpos = height - 1.3, pitch
        env.data.joint("right_hip").qpos = env.data.joint("left_hip").qpos = 1.5  # feet in the air
        assert (env.step(ZERO_ACTION)[1:3] == (-1, True)) == falls


@pytest.mark.parametrize("name", COURSES)
def test_each_marker_is_rewarded_once(name):
    env = reset_shared_env(name)

    def step_at(x):
        observation, reward, *_ = teleport_walker(env, x, 3)
        return reward, observation[-1]

    for marker in env.markers[:19]:
        before, after = marker - 0.05, marker + 0.05
        assert [step_at(x) for x in (before, after, before, after)] == [
            (0, 1),
            (1, 1),
            (0, 0),
            (0, 1),
        ]
    assert step_at(env.markers[-1] + 1) == (1, 0)


@pytest.mark.parametrize(
    ("name", "index", "feet", "hits"),
    [
        ("Hurdles", 0, 0.05, True),
        ("Hurdles", 151, 0.05, True),
        ("Hurdles", 151, 0.6, False),
        ("Limbo", 0, 0.05, True),
        ("Limbo", 77, 0.05, True),
        ("Limbo", 77, 1.9, False),
        ("HurdlesLimbo", 40, 0.05, True),
        ("HurdlesLimbo", 41, 0.6, True),
        ("HurdlesLimbo", 40, 0.6, False),
    ],
)
def test_obstacles_collide_with_a_moving_walker(name, index, feet, hits):
    env = reset_shared_env(name)
    teleport_walker(env, env.markers[index] - 0.4, feet, speed=6)
    has_contact = [env.step(ZERO_ACTION)[0][18:60].any() for _ in range(3)]
    mujoco.mj_subtreeVel(env.model, env.data)
    speed = env.data.body("torso").subtree_linvel[0]
    assert any(has_contact) == hits
    assert speed < 5.5 if hits else speed == approx(6)


def test_the_wall_stops_a_walker_going_backward():
    env = reset_shared_env("Hurdles")
    teleport_walker(env, -3.7, 0.3, speed=-4)
    assert min(env.step(ZERO_ACTION)[0][0] for _ in range(8)) > -4


def test_obstacles_are_sampled_and_observed_as_documented():
    env = reset_shared_env("HurdlesLimbo")
    spacing, top = np.diff(env.markers, prepend=1), env.terrain.course.top
    for values, bounds in ((spacing, (3, 6)), (top[::2], (0.16, 0.46)), (top[1::2], (1.4, 1.7))):
        assert (values.min(), values.max()) == approx(bounds, abs=(bounds[1] - bounds[0]) / 20)
    h = (top[0] - 0.01) / 1.5
    assert teleport_walker(env, env.markers[0] - 1, 3)[0][60:] == approx([0, 1, h + 0.02, 1])
    assert teleport_walker(env, env.markers[1] - 2, 3)[0][60:] == approx([1, 2, top[1], 1])
    assert teleport_walker(reset_shared_env("Hurdles"), env.markers[0] - 1, 3)[0][60:] == approx(
        [1, 2 * h, 1]
    )
    assert teleport_walker(reset_shared_env("Limbo"), env.markers[1] - 2, 3)[0][60:] == approx(
        [2, top[1], 1]
    )


def test_every_stair_supports_the_walker_and_height_is_relative_to_it():
    env = reset_shared_env("Stairs")
    levels = [*range(1, 12), *range(10, 0, -1)]
    for x, level in zip(env.terrain.course.centre, levels, strict=True):
        teleport_walker(env, x - 0.05, 0.2 * level + 0.01)
        observation, _, terminated, *_ = [env.step(ZERO_ACTION) for _ in range(4)][-1]
        assert not terminated
        assert observation[1] == approx(1.3, abs=0.01)
        assert env.data.body("right_foot").xpos[2] == approx(0.2 * level + 0.05, abs=0.01)


def test_stairs_observation_has_the_next_two_treads():
    env = reset_shared_env("Stairs")
    assert teleport_walker(env, 0, 3)[0][60:62] == approx(env.markers[:2])
    assert teleport_walker(env, env.markers[-1] - 0.1, 3)[0][60:62] == approx([0.1, 20])
    assert teleport_walker(env, env.markers[-1] + 0.1, 3)[0][60:62] == approx([10, 20])


@pytest.mark.parametrize("first", [1, 301])
def test_platforms_support_the_walker_and_gaps_terminate(first):
    env = reset_shared_env("Gaps")
    start, end, _ = course = env.terrain.course
    gap = next(i for i in range(first, 400, 2) if end[i] - start[i] > 0.5)
    for piece, falls in ((gap - 1, False), (gap, True), (gap + 1, False)):
        x = course.centre[piece] - 0.05
        observation = teleport_walker(env, x, 0.01)[0]
        steps = [env.step(ZERO_ACTION) for _ in range(6)]
        assert min(step[0][1] for step in steps) > 1.2
        assert ((-1, True) in [step[1:3] for step in steps]) == falls
        next_gap, next_platform = (piece + 2, piece + 1) if falls else (piece + 1, piece + 2)
        assert observation[60:62] == approx(start[[next_gap, next_platform]] - x, abs=1e-4)


def test_pole_is_rewarded_until_its_world_tilt_exceeds_the_limit():
    env = reset_shared_env("PoleBalance")
    assert env.model.body("pole").mass == approx(0.5)
    for pitch, hinge, outcome in [(0, 0.6, 1), (0, 0.7, 0), (0.4, 0.4, 0), (0.8, -0.8, 1)]:
        teleport_walker(env, 0, 1)
        env.data.joint("rooty").qpos, env.data.joint("pole").qpos = pitch, hinge
        observation, reward, terminated, *_ = env.step(ZERO_ACTION)
        assert (reward, terminated) == (outcome, not outcome)
        assert observation[60:] == approx([hinge, 0], abs=1e-4)
        assert (env.data.body("pole").xmat[8] >= 0.8) == outcome
