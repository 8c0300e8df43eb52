"""SISL with a network as its low level."""

import gymnasium as gym
import numpy as np
import pandas as pd
import pytest
import torch
from gymnasium import spaces
from pytest import approx

import structent_rl as rl
from structent_rl.runs.training import open_learner
from structent_rl.sisl.config import SISLConfig
from structent_rl.sisl.neural.high_level import RewardStatistics
from structent_rl.sisl.neural.networks import ResidualMLP
from structent_rl.sisl.neural.selectors import GOAL_OPTION, TASK_OPTION, EpisodicSelector
from tests.rl.helpers import run_policy_episodes

ROOMS = "structent_rl/FourRooms-v0"
SHORT_RUN = {"steps": 300, "learning_starts": 100, "rediscover_every": 50, "train_every": 16}
SHORT_RUN |= {"evaluations": 1, "eval_episodes": 1, "rollout": 128}
PLANE_RUN = {"learning_starts": 200, "rollout": 256, "train_every": 4, "learning_rate": 3e-3}
PLANE_RUN |= {"rediscover_every": 200, "evaluations": 1, "eval_episodes": 20}


class Plane(gym.Env):
    """A point that must approach a goal, which differs in each episode."""

    observation_space = spaces.Dict(
        dict.fromkeys(("observation", "desired_goal", "achieved_goal"), spaces.Box(0, 10, (2,)))
    )
    action_space = spaces.Box(-0.5, 0.5, (2,))

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.position, self.goal = np.zeros(2), self.np_random.uniform(5, 9, 2)
        return self.step(0)[0], {}

    def step(self, action):
        self.position = position = (self.position + action).clip(0, 10)
        observation = {
            "observation": position,
            "achieved_goal": position,
            "desired_goal": self.goal,
        }
        is_success = np.linalg.norm(position - self.goal) < 0.8
        return observation, float(is_success), is_success, False, {"is_success": is_success}


gym.register("Plane-v0", Plane, max_episode_steps=60)


@pytest.mark.parametrize("weight", [1, -1])
@pytest.mark.parametrize(("algo", "steps"), [("sac", 1200), ("ppo", 3072)])
def test_reaching_changing_goals_needs_the_intrinsic_reward(tmp_path, algo, steps, weight):
    settings = PLANE_RUN | {"algo": algo, "steps": steps, "intrinsic_weight": weight}
    success = rl.train("sisl", "Plane-v0", tmp_path, **settings)["success"]
    assert success >= 0.8 if weight == 1 else success <= 0.5


@pytest.mark.parametrize(("algo", "steps"), [("sac", 1200), ("ppo", 3072)])
def test_options_are_learnt_with_several_environments(tmp_path, algo, steps):
    settings = PLANE_RUN | {"algo": algo, "steps": steps, "n_envs": 2, "rollout": 128, "seed": 1}
    assert rl.train("sisl", "Plane-v0", tmp_path, **settings)["success"] >= 0.8


def test_options_find_the_far_room_and_plain_dqn_does_not(tmp_path):
    settings = {"steps": 2000, "evaluations": 1, "eval_episodes": 1}  # other seeds need more steps
    settings |= {"env_kwargs": {"room": 5, "max_episode_steps": 80}}
    assert rl.train("sisl", ROOMS, tmp_path / "sisl", **settings)["success"] == 1
    plain = rl.train("sisl", ROOMS, tmp_path / "plain", flat=True, flat_aids=False, **settings)
    assert plain["training_return"] == 0


@pytest.mark.parametrize(
    ("transitions", "expected"),
    [
        ([(-1, False), (-100, False), (-1, False)], None),
        ([(-1, False), (-1, True), (-100, False), (-1, False)], 1),
        ([(-1, False), (0, False), (-1, False)], 1),
        ([(0, False), (1, False), (0, True), (1, False)], 3),
        ([(1, False), (1, True)], None),
        ([(0, False), (0, True), (-1, True), (0, False)], None),
    ],
    ids=["step cost", "step cost and exit", "free state", "reward", "survival", "penalty only"],
)
def test_goal_is_a_transition_that_is_worth_repeating(transitions, expected):
    statistics = RewardStatistics(median_reward=np.median([row[0] for row in transitions]))
    for index, (reward, terminated) in enumerate(transitions):
        statistics.record_reward(reward, index, terminated)
    assert statistics.get_goal_observation() == expected


def test_goal_in_cliff_walking_is_its_terminal_cell(tmp_path):
    settings = {"algo": "dqn", "steps": 3000, "env_kwargs": {"max_episode_steps": 100}}
    metrics = rl.train(
        "sisl", "CliffWalking-v1", tmp_path, **SHORT_RUN | settings | {"rediscover_every": 500}
    )
    assert metrics["abstract_states"] > 25  # of 37 cells, averaged over the discoveries
    with open_learner(tmp_path) as (learner, _):
        assert learner.high_level.rewards.get_goal_observation().argmax() == 47


@pytest.mark.parametrize("tabular", [False, True])
def test_minigrid_trains_and_its_policy_loads(tmp_path, tabular):
    pytest.importorskip("minigrid")
    env = "MiniGrid-Empty-5x5-v0"
    metrics = rl.train("sisl", env, tmp_path, tabular=tabular, **SHORT_RUN)
    assert metrics["return"] > 0.9 if tabular else metrics["abstract_states"] > 3
    expected = rl.evaluate(tmp_path, episodes=1)["return"]
    assert run_policy_episodes(rl.load_policy(tmp_path), gym.make(env), 1, 0) == expected


@pytest.mark.parametrize(
    ("settings", "min_count", "max_count"),
    [
        ({"options": "tree", "chooser": "values"}, 3, 20),
        ({"options": "shuffled"}, 3, 20),
        ({"options": "louvain"}, 3, 20),
        ({"options": "root", "chooser": "values"}, 1, 1),
        ({"flat": True}, 1, 1),
        ({"options": "none"}, 0, 0),
        ({"options": "none", "chooser": "values"}, 0, 0),
    ],
)
def test_option_count_follows_the_settings(tmp_path, settings, min_count, max_count):
    metrics = rl.train("sisl", ROOMS, tmp_path, **SHORT_RUN, **settings)
    assert min_count <= metrics["options"] <= max_count


@pytest.mark.parametrize(("interval", "expected"), [(0, 100), (50, 300)])
def test_rediscover_every_sets_the_time_of_the_last_discovery(tmp_path, interval, expected):
    rl.train("sisl", ROOMS, tmp_path, **SHORT_RUN | {"rediscover_every": interval})
    with open_learner(tmp_path) as (learner, _):
        assert learner.discoverer.last_discovery == expected


def test_replay_relabels_the_executed_actions_for_options_and_task(tmp_path):
    rl.train("sisl", "Plane-v0", tmp_path, **SHORT_RUN | {"steps": 600, "buffer_size": 250})
    with open_learner(tmp_path) as (learner, _):
        graph, batch = learner.high_level.graph, learner.buffer.sample(400)
    inputs, actions, next_inputs, dones, rewards, discounts = (part.numpy() for part in batch)
    assert next_inputs[:, :2] == approx((inputs[:, :2] + actions / 10).clip(-1, 1), abs=1e-5)
    is_task = inputs[:, -1] == 1
    is_success = np.linalg.norm(next_inputs[:, :2] - next_inputs[:, 2:4], axis=1) < 0.8 / 5
    assert is_task.sum() == 200
    assert not inputs[is_task, 6:8].any()
    assert (
        rewards[is_task, 0].tolist() == dones[is_task, 0].tolist() == is_success[is_task].tolist()
    )
    assert discounts[is_task] == approx(0.99)
    distances = np.linalg.norm([inputs[:, 6:8], next_inputs[:, 6:8]], axis=2)
    rows = ~is_task & ~is_success & (distances.max(axis=0) < 1.99)  # their offsets are not clipped
    progress = (distances[0] - distances[1]) * graph.mean_edge_steps
    assert rows.sum() > 50
    assert dones[rows, 0].tolist() == (distances[1] < 0.3)[rows].tolist()
    assert rewards[rows, 0] == approx((2 * np.tanh(progress / 2) + 2 * dones[:, 0])[rows], abs=1e-3)


def test_buffer_landmarks_are_the_nearest_with_several_environments(tmp_path):
    rl.train("sisl", "Plane-v0", tmp_path, **SHORT_RUN | {"n_envs": 3, "buffer_size": 200})
    with open_learner(tmp_path) as (learner, _):
        graph, buffer = learner.high_level.graph, learner.buffer
    assert buffer.source_landmarks.tolist() == list(map(graph.find_landmark, buffer.points))
    assert buffer.target_landmarks.tolist() == list(map(graph.find_landmark, buffer.next_points))


@pytest.mark.parametrize("better_option", [TASK_OPTION, GOAL_OPTION])
def test_episodic_selector_prefers_the_option_with_higher_returns(better_option):
    selector, options = EpisodicSelector(SISLConfig(env=ROOMS)), []
    for _ in range(300):
        options.append(option := selector.select_episode_option())
        selector.record_episode(option, float(option == better_option), 200, True, False)
    assert selector.select_option(None, 0, None) == better_option
    assert options.count(None) == approx(180, abs=5)
    assert options.count(better_option) > 55


@pytest.mark.parametrize(
    ("env", "expected"),
    [("Pendulum-v1", True), ("MountainCarContinuous-v0", False), (ROOMS, False)],
)
def test_reward_is_dense_if_abstract_states_explain_it(tmp_path, env, expected):
    settings = {"env_kwargs": {"max_episode_steps": 100}, "steps": 600}
    rl.train("sisl", env, tmp_path, **SHORT_RUN | settings)
    with open_learner(tmp_path) as (learner, _):
        assert learner.high_level.rewards.is_dense == expected


@pytest.mark.parametrize(
    ("env", "settings"),
    [
        ("Plane-v0", {"steps": 600, "train_every": 2}),
        ("Pendulum-v1", {"flat": True}),
        ("Pendulum-v1", {"flat": True, "flat_aids": False}),
        ("Pendulum-v1", {"preset": "paper", "hidden": (16, 16), "buffer_size": 500}),
        ("CartPole-v1", {"algo": "ppo", "skip_connections": True}),
        ("CartPole-v1", {"skip_connections": True}),
    ],
)
def test_loaded_policy_gets_the_return_of_evaluate(tmp_path, env, settings):
    rl.train("sisl", env, tmp_path, **SHORT_RUN | settings)
    expected = rl.evaluate(tmp_path, episodes=3, seed=5)["return"]
    assert expected != 0
    policy = rl.load_policy(tmp_path)
    assert run_policy_episodes(policy, gym.make(env, disable_env_checker=True), 3, 5) == approx(
        expected, rel=1e-4
    )


def test_skip_connections_add_the_input_of_each_inner_layer(tmp_path):
    settings = {"skip_connections": True, "layer_norm": False, "hidden": (4, 4), "steps": 2}
    rl.train("sisl", "Pendulum-v1", tmp_path, **SHORT_RUN | settings)
    with open_learner(tmp_path) as (learner, _):
        policy = learner.model.policy
    assert isinstance(policy.actor.latent_pi, ResidualMLP)
    network = policy.critic_target.q_networks[0]
    inputs = torch.linspace(-3, 3, 10 * network[0].in_features).view(10, -1)
    hidden = network[0](inputs).relu()
    assert torch.equal(network(inputs), network[4](hidden + network[2](hidden).relu()))


@pytest.mark.parametrize(
    ("name", "preset"),
    [
        ("DistantPointMaze", "laptop"),
        ("PoleBalance", "laptop"),
        ("TableCleanup", "laptop"),
        ("Gaps", "paper"),
    ],
)
def test_presets_train_on_mujoco_tasks(tmp_path, name, preset):
    pytest.importorskip("gymnasium_robotics")
    settings = SHORT_RUN | {"env_kwargs": {"max_episode_steps": 50}}
    rl.train("sisl", f"structent_rl/{name}-v0", tmp_path, preset=preset, **settings)
    assert pd.read_csv(tmp_path / "metrics.csv")["abstract_states"].iloc[-1] > 5
