"""Observation and action scaling, and the encoding of discrete observations."""

import math

import gymnasium as gym
import numpy as np
import pytest
from gymnasium import spaces
from pytest import approx

from structent_rl.envs import single_agent
from structent_rl.sisl.neural.observations import ScaledEnv, StateFeatures
from structent_rl.sisl.tabular.observations import (
    StateIndex,
    count_observations,
    encode_observation,
)
from tests.rl.toy_envs import Strict


@pytest.mark.parametrize("dtype", ["f4", "f8", "i8"])
@pytest.mark.parametrize(("low", "high"), [(0.1, 7.7), (-3.3, 1.1), (0, 20_000), (3, 3)])
def test_scaled_actions_span_the_action_bounds(low, high, dtype):
    env = ScaledEnv(single_agent.make_actions_float32(Strict(low, high, dtype)))
    env.reset()
    raw_actions = [env.step(np.float32([bound]))[1] for bound in (-1, 1)]
    assert raw_actions == approx(np.array([low, high]).astype(dtype), abs=1e-6)


def test_only_bounded_observation_entries_are_scaled():
    env = ScaledEnv(gym.make("CartPole-v1"))
    assert env.scale_observations(np.array([4.8, 7, 0, -9])) == approx([1, 7, 0, -9])


@pytest.mark.parametrize(
    ("goal_space", "expected"),
    [(spaces.Box(5, 9, (2,)), [0.8, 0.8]), (spaces.Box(5, 9, (3,)), None)],
    ids=["different bounds", "different size"],
)
def test_desired_goal_has_the_scale_of_achieved_goal(goal_space, expected):
    raw_env = Strict()
    raw_env.observation_space = spaces.Dict(
        achieved_goal=spaces.Box(0, 10, (2,)), desired_goal=goal_space
    )
    env = ScaledEnv(raw_env)
    observation = env.scale_observations(np.full(env.observation_space.shape, 9))
    features = StateFeatures(env, (), 0)
    assert features.extract_features(observation) == approx([0.8, 0.8])
    assert features.extract_goal_features(observation) == approx(expected)


def test_scale_actions_subtracts_the_start_of_a_discrete_space():
    raw_env = Strict()
    raw_env.action_space = spaces.Discrete(3, start=5)
    env = ScaledEnv(raw_env)
    scaled_actions = env.scale_actions(np.array([5, 7]))
    assert scaled_actions.tolist() == [0, 2]
    assert [env.step(action)[1] for action in scaled_actions] == [5, 7]


@pytest.mark.parametrize(
    ("space", "expected"),
    [
        (spaces.Discrete(5, start=-2), 5),
        (spaces.MultiDiscrete([2, 3]), 6),
        (spaces.Box(-1, 1, (2,), np.int8), 9),
        (spaces.Tuple([spaces.Discrete(2), spaces.Dict(flags=spaces.MultiBinary(2))]), 8),
    ],
)
def test_each_observation_of_a_finite_space_is_one_state(space, expected):
    space.seed(0)
    index = StateIndex()
    observations = [encode_observation(space, space.sample()) for _ in range(200)]
    states = [index.add_observation(observation) for observation in observations]
    assert count_observations(space) == max(states) + 1 == expected
    assert list(map(StateIndex(index.get_keys()).find_state, observations)) == states


@pytest.mark.parametrize(
    "space", [spaces.Box(0, 1, (1,)), spaces.Box(0, 255, (84, 84), np.uint8), spaces.Text(3)]
)
def test_count_observations_is_infinite_for_continuous_and_huge_spaces(space):
    assert count_observations(space) == math.inf
