"""The tabular agent, and its kernels against naive references."""

import gymnasium as gym
import networkx as nx
import numpy as np
import pytest
from pytest import approx

import structent_rl as rl
from structent_rl.common.learner import MetricTracker
from structent_rl.runs.run_directory import RunDirectory
from structent_rl.sisl.config import SISLConfig
from structent_rl.sisl.learner import SISL
from structent_rl.sisl.tabular import backups
from structent_rl.sisl.tabular.agent import TabularAgent
from structent_rl.sisl.tabular.model import TERMINAL
from structent_rl.sisl.tabular.options import MAX_EXITS, plan_options
from tests.rl.helpers import are_states_equal, run_policy_episodes

MAZE = "structent_rl/RoomMaze-v0"
SMALL_MAZE = {"rooms": 3, "room": 3, "layout": 0}
ONE_EVALUATION = {"evaluations": 1, "eval_episodes": 1}


def create_agent(state_count, action_count, **settings):
    agent = TabularAgent(SISLConfig(env=MAZE, **settings), action_count, MetricTracker())
    for state in range(state_count):
        agent.add_observation(np.array([float(state)]))
    return agent


def create_corridor_agent(partition):
    """Return an agent that has tried both directions in each cell of a corridor."""
    agent = create_agent(len(partition), 2, gamma=0.5)
    for state in range(len(partition)):
        agent.add_transition(state, 0, 0.0, max(state - 1, 0))
        agent.add_transition(state, 1, 0.0, min(state + 1, len(partition) - 1))
    successors = agent.model.successors[: len(partition), :, 0]
    agent.options = plan_options(successors, np.array([partition]), np.zeros(len(partition), bool))
    return agent


@pytest.mark.parametrize("seed", range(5))
def test_options_are_the_shortest_paths_to_each_exit_state(seed):
    rng = np.random.default_rng(seed)
    successors, is_frontier = rng.integers(TERMINAL, 24, (24, 3)), rng.random(24) < 0.1
    partitions = np.array([np.arange(24) // 12, np.arange(24) // 4])
    table = plan_options(successors, partitions, is_frontier)

    expected = set()
    for depth, labels in enumerate(partitions):
        for label in set(labels):
            members = np.flatnonzero(labels == label)
            graph = nx.DiGraph([(u, v) for u in members for v in successors[u] if v != TERMINAL])
            for exit_state in set(graph) - set(members):
                lengths = nx.shortest_path_length(graph, target=exit_state)
                expected |= {(depth, u, exit_state, steps) for u, steps in lengths.items() if steps}
    actual = set()
    for state, column in np.argwhere(table.actions >= 0):
        exit_state, duration = table.exit_states[state, column], table.durations[state, column]
        actual.add((table.column_depths[column], state, exit_state, duration))
        for _ in range(duration):
            state = successors[state, table.actions[state, column]]
        assert state == exit_state
    assert actual == expected
    for state in range(24):
        is_explored = [not is_frontier[labels == labels[state]].any() for labels in partitions]
        assert table.explored_depths[state] == (is_explored.index(True) if any(is_explored) else -1)


@pytest.mark.parametrize("exit_count", [MAX_EXITS, MAX_EXITS + 1])
def test_a_community_with_too_many_exits_has_no_options(exit_count):
    successors = np.full((exit_count + 1, exit_count), TERMINAL)
    successors[0] = np.arange(1, exit_count + 1)
    partitions = np.arange(exit_count + 1)[None]
    table = plan_options(successors, partitions, np.zeros(exit_count + 1, bool))
    assert table.option_count == (exit_count if exit_count <= MAX_EXITS else 0)


@pytest.mark.parametrize("seed", range(3))
def test_backups_with_options_converge_to_value_iteration(seed):
    rng, agent = np.random.default_rng(seed), create_agent(70, 2, gamma=0.9)
    counts, reward_sums = np.zeros((70, 2, 71)), np.zeros((70, 2))  # the last column is TERMINAL
    for step in range(2000):
        state, action, reward = step // 2 % 70, step % 2, rng.normal()
        successor = (state + rng.choice([2 * action - 1] * 4 + [0, 2])) % 70
        successor = TERMINAL if rng.random() < 0.05 else int(successor)
        agent.add_transition(state, action, reward, successor)
        counts[state, action, successor] += 1
        reward_sums[state, action] += reward
        if step == 300:  # later transitions change some of the most frequent successors
            agent.discover_options()
    assert agent.options.durations.max() > 3
    assert np.array_equal(agent.model.outcome_counts[:70, :, 0], counts.max(axis=2))
    expected = np.zeros(71)
    for _ in range(300):
        action_values = (reward_sums + 0.9 * counts @ expected) / counts.sum(axis=2)
        expected[:70] = action_values.max(axis=1)
        agent.update_values(np.arange(70))
    assert agent.model.values[:70] == approx(expected[:70])
    actions = [agent.find_greedy_action(state)[0] for state in range(70)]
    assert actions == action_values.argmax(axis=1).tolist()


def test_greedy_policy_uses_an_option_where_primitive_values_are_not_learnt():
    agent = create_corridor_agent([0, 0, 0, 0, 1])
    agent.model.values[4] = 1
    assert agent.find_greedy_action(0) == (1, 0.5**4, True)


def test_exploration_leaves_an_explored_community_by_its_best_exit():
    agent = create_corridor_agent([0, 1, 1, 1, 1, 1, 2])
    agent.model.frontier_distances[:7] = 9, 0, 0, 7, 0, 0, 3
    assert backups.find_exploring_action(agent.model, agent.options, 2, 0, 1, 0) == 1
    assert agent.model.frontier_distances[2] == 4 + 3


def test_frontier_distances_converge_to_expected_steps():
    agent = create_agent(3, 1)
    for state, successor in [(0, 0), (0, 0), (0, 1), (1, 2), (1, TERMINAL)]:
        agent.add_transition(state, 0, 0.0, successor)
    for _ in range(100):
        backups.update_frontier_distances(agent.model, agent.options, 3, 0, 1)
    # d0 = 3 + d1, and d1 = 1 + d0 / 2, since a termination leads to state 0.
    assert agent.model.frontier_distances[:3] == approx([8, 5, 0])


def test_options_solve_a_maze_with_one_way_doors_and_pits_and_held_actions_do_not(tmp_path):
    settings = {"env_kwargs": {"one_way": 0.5, "pits": 0.1}, "steps": 25_000, **ONE_EVALUATION}
    metrics = rl.train("sisl", MAZE, tmp_path / "tree", **settings)
    assert metrics["success"] == 1
    assert metrics["greedy_option_share"] > 0.5
    rl.evaluate(tmp_path / "tree", figures=tmp_path / "figures")
    assert (tmp_path / "figures/skills.png").exists()
    held = rl.train("sisl", MAZE, tmp_path / "held", flat=True, count_bonus=False, **settings)
    assert held["success"] == 0
    assert "options" not in held


@pytest.mark.parametrize(
    ("env", "settings", "min_return"),
    [
        ("CliffWalking-v1", {"steps": 1500}, -13),
        ("CliffWalking-v1", {"steps": 1500, "flat": True, "sweep_every": 10}, -13),
        ("CliffWalking-v1", {"steps": 1500, "n_envs": 3, "gamma": 1}, -13),
        ("Taxi-v4", {"steps": 12_000}, 7),
        ("FrozenLake-v1", {"steps": 8000}, 0.55),
        ("Blackjack-v1", {"steps": 5000}, -0.3),
        ("structent_rl/FourRooms-v0", {"steps": 4000, "tabular": True}, 1),
    ],
)
def test_loaded_policy_solves_the_task_with_the_return_of_evaluate(
    tmp_path, env, settings, min_return
):
    assert "states" in rl.train("sisl", env, tmp_path, **ONE_EVALUATION, **settings)
    expected = rl.evaluate(tmp_path, episodes=50, seed=5)["return"]
    assert expected >= min_return
    assert run_policy_episodes(rl.load_policy(tmp_path), gym.make(env), 50, 5) == approx(expected)


@pytest.mark.parametrize(("env", "env_kwargs"), [(MAZE, SMALL_MAZE), ("FrozenLake-v1", {})])
def test_restored_learner_continues_identically(tmp_path, env, env_kwargs):
    settings = {
        "env_kwargs": env_kwargs,
        "n_envs": 2,
        "learning_starts": 99,
        "rediscover_every": 99,
    }
    rl.train("sisl", env, tmp_path, steps=333, **ONE_EVALUATION, **settings)
    config = SISLConfig(env=env, **settings)
    restored, uninterrupted = (SISL(config, "cpu", MetricTracker()) for _ in range(2))
    restored.set_state(RunDirectory(tmp_path).read_checkpoint()["learner"])
    for learner in (restored, uninterrupted):
        learner.train_until(900)
    assert are_states_equal(restored.get_state(), uninterrupted.get_state())


def test_checkpoint_with_an_invalid_successor_is_rejected():
    agent = create_corridor_agent([0, 0, 1])
    state = agent.get_state()
    state["model"]["successors"][0, 0, 0] = 10**9
    with pytest.raises(ValueError, match="invalid shapes or indices"):
        agent.set_state(state)


@pytest.mark.parametrize(
    ("env", "settings", "message"),
    [("Pendulum-v1", {}, "needs Discrete actions"), (MAZE, {"algo": "dqn"}, "trains no network")],
)
def test_tabular_rejects_continuous_actions_and_an_algorithm(tmp_path, env, settings, message):
    with pytest.raises(ValueError, match=message):
        rl.train("sisl", env, tmp_path, tabular=True, **settings)
