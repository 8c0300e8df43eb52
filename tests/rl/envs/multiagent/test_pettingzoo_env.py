import numpy as np
import pytest

import structent_rl as rl
from structent_rl.envs.multiagent.factory import make_multiagent_env
from tests.rl.envs.multiagent.toy_envs import ENV_ID, ConstantReward

pettingzoo = pytest.importorskip("pettingzoo")

RUNNING = np.array([True, True])


def make_toy_env(game, n_envs=1, **kwargs):
    return make_multiagent_env(ENV_ID, {"game": game, **kwargs}, n_envs)


def test_heterogeneous_agents_are_padded_and_masked():
    env = make_toy_env("Heterogeneous", steps=2)
    assert env.spec == (("a", "b"), ("0", "1", "2", "3"), 3, 6, ())
    step = env.reset([0])
    assert step.observations.tolist() == [[[0, 0, 0], [0, 1, 0]]]
    assert step.state.tolist() == [[0, 0, 0, 0, 1, 0]]
    assert step.available.tolist() == [[[1, 0, 1, 0], [0, 1, 0, 0]]]

    step = env.step(np.array([[2, 1]]), RUNNING[:1])
    assert step.alive.tolist() == [[True, False]]
    assert step.available[0, 1].tolist() == [1, 0, 0, 0]
    assert (step.reward, step.terminated, step.truncated, step.success) == (1, False, False, 0)

    step = env.step(np.array([[0, 0]]), RUNNING[:1])
    assert (step.reward, step.terminated, step.truncated, step.success) == (0.5, False, True, 1)
    assert step.alive.tolist() == [[True, False]]
    assert step.observations[0, 0].tolist() == [2, 2, 2]


def test_only_running_episodes_are_stepped():
    env = make_toy_env("ConstantReward", 2, steps=2, terminates=True)
    env.reset([0, 1])
    env.step(np.zeros((2, 2), int), np.array([True, False]))
    step = env.step(np.zeros((2, 2), int), RUNNING)
    assert step.terminated.tolist() == [True, False]
    assert not step.truncated.any()


@pytest.mark.parametrize("is_wrapped", [False, True])
@pytest.mark.parametrize(
    ("state", "expected"),
    [(lambda: np.ones(3), [1, 1, 1]), (np.ones(3), [0, 0]), ({"a": 1}, [0, 0]), (None, [0, 0])],
    ids=["method", "array", "dict", "none"],
)
def test_the_state_is_the_observations_unless_state_is_a_method(state, expected, is_wrapped):
    def make_env():
        env = ConstantReward()
        env.state, env.unwrapped = state, env
        if not is_wrapped:
            return env
        env.reset = lambda seed, options: ConstantReward.reset(env, seed)
        return pettingzoo.utils.BaseParallelWrapper(env)

    assert make_multiagent_env(make_env, {}, 1).reset([0]).state.tolist() == [expected]


@pytest.mark.parametrize(
    ("env", "env_kwargs", "message"),
    [
        (ENV_ID, {"game": "ContinuousActions"}, "Discrete actions, and a has Box"),
        (ENV_ID, {"game": "SequenceObservations"}, "observations of a fixed size"),
        (ENV_ID, {"colour": 1}, "parallel_env rejects .*colour"),
        ("pettingzoo/json", {}, "json has no parallel_env"),
        ("pettingzoo/tests.rl.missing", {}, "cannot import"),
        ("pettingzoo/", {}, "must name a module"),
        ("pettingzoo/..toy_envs", {}, "must name a module"),
        ("pettingzoo/structent.__main__", {}, "must name a module"),
        ("CartPole-v1", {}, "Tuple spaces with one entry per agent"),
        ("smax", {}, "smax/<map>, smac/<map>, pettingzoo/<module> or a Gymnasium id"),
        ("sc2/3m", {}, "smax/<map>, smac/<map>, pettingzoo/<module> or a Gymnasium id"),
    ],
)
def test_an_unsupported_env_is_rejected_before_any_file_is_written(
    env, env_kwargs, message, tmp_path
):
    with pytest.raises(ValueError, match=message):
        rl.train("sird", env, tmp_path / "run", env_kwargs=env_kwargs)
    assert not (tmp_path / "run").exists()


def test_particle_agents_with_different_spaces():
    pytest.importorskip("mpe2")
    env = make_multiagent_env("pettingzoo/mpe2.simple_speaker_listener_v4", {"max_cycles": 1}, 2)
    step = env.reset([5, 5])
    assert step.available.sum(axis=2).tolist() == [[3, 5]] * 2
    assert step.state.shape == (2, env.spec.state_size) == (2, 14)
    assert (step.state[0] == step.state[1]).all()
    step = env.step(np.zeros((2, 2), int), RUNNING)
    assert step.truncated.all()
    assert np.isnan(step.success).all()


def test_a_turn_based_env_is_rejected():
    module = pytest.importorskip("mpe2.simple_spread_v4")
    with pytest.raises(ValueError, match="use parallel_env"):
        make_multiagent_env(module.env, {}, 1)
