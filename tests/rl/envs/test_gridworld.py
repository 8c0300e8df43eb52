"""The visual gridworld."""

import gymnasium as gym
from gymnasium.utils.env_checker import check_env
from pytest import approx

ENV_ID = "structent_rl/VisualGridworld-v0"
UP, RIGHT, DOWN, LEFT = range(4)


def test_brightest_pixel_is_the_centre_of_the_agents_cell():
    env = gym.make(ENV_ID, render_mode="rgb_array").unwrapped
    observation, info = env.reset(seed=3)
    check_env(env)
    row, column = divmod(info["true_state"], 6)
    assert observation.shape == (18, 18)
    assert divmod(observation.argmax(), 18) == (3 * row + 1, 3 * column + 1)


def test_shortest_path_returns_minus_the_manhattan_distance():
    env = gym.make(ENV_ID).unwrapped
    env.reset(seed=3)
    goal = env.goal
    for seed in range(30):
        cell, episode_return, terminated = env.reset(seed=seed)[1]["true_state"], 0, False
        distance = abs(cell // 6 - goal // 6) + abs(cell % 6 - goal % 6)
        while not terminated:
            forward, backward = (RIGHT, LEFT) if cell // 6 == goal // 6 else (DOWN, UP)
            _, reward, terminated, _, info = env.step(forward if cell < goal else backward)
            cell, episode_return = info["true_state"], episode_return + reward
        assert episode_return == -distance < 0


def test_each_distractor_adds_half_a_dot():
    plain, distracted = (
        gym.make(ENV_ID, noise=0, distractors=count).reset(seed=0)[0] for count in (0, 3)
    )
    assert distracted.sum() == approx(2.5 * plain.sum())
