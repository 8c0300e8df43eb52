"""The four rooms and the room maze."""

import gymnasium as gym
import networkx as nx
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env

FOUR_ROOMS, ROOM_MAZE = "structent_rl/FourRooms-v0", "structent_rl/RoomMaze-v0"


def run_actions(env, letters):
    env.reset()
    steps = [env.step("urdl".index(letter)) for letter in letters]
    return steps[-1][0].tolist(), sum(step[1] for step in steps), steps[-1][2]


def explore_cells(env):
    """Return the graph of all reachable moves, and the reward of each terminal cell."""
    graph, terminal_rewards, paths = nx.DiGraph(), {}, {(0, 0): ""}
    for cell in (queue := [(0, 0)]):
        for letter in "urdl":
            position, reward, terminated = run_actions(env, paths[cell] + letter)
            graph.add_edge(cell, target := tuple(position))
            if terminated:
                terminal_rewards[target] = reward
            elif target not in paths:
                paths[target] = paths[cell] + letter
                queue.append(target)
    return graph, terminal_rewards


def test_four_rooms_has_walls_one_way_doors_and_one_reward():
    env = gym.make(FOUR_ROOMS, room=3, one_way=True, render_mode="rgb_array").unwrapped
    check_env(env)
    assert run_actions(env, "ulrrrr") == ([0, 2], 0, False)
    assert run_actions(env, "drrrrl") == ([1, 4], 0, False)  # the door blocks the return
    assert run_actions(env, "rdddd") == ([2, 1], 0, False)  # this door leads upward only
    assert run_actions(env, "drrrrrdddddr") == ([6, 6], 1, True)


@pytest.mark.parametrize("layout", range(3))
@pytest.mark.parametrize("one_way", [0, 1])
def test_room_maze_reaches_the_goal_and_every_room(layout, one_way):
    kwargs = {"rooms": 3, "room": 3, "extra_doors": 0, "pits": 1, "one_way": one_way}
    env = gym.make(ROOM_MAZE, layout=layout, **kwargs).unwrapped
    graph, terminal_rewards = explore_cells(env)
    pits = {(row, column): 0 for row in (1, 5, 9) for column in (1, 5, 9)}
    assert terminal_rewards == pits | {(10, 10): 1}
    assert len(graph) == (~env.walls).sum() == 9 * 9 + 8
    assert nx.has_path(graph, (10, 9), (0, 0)) != one_way


def test_room_maze_layout_follows_the_first_seed():
    envs = [gym.make(ROOM_MAZE, render_mode="rgb_array").unwrapped for _ in range(3)]
    for env, first_seed in zip(envs, (1, 1, 2), strict=True):
        env.reset(seed=first_seed)
    envs[0].reset(seed=2)
    assert np.array_equal(envs[0].walls, envs[1].walls)
    assert not np.array_equal(envs[0].walls, envs[2].walls)
    check_env(envs[0])


@pytest.mark.parametrize(
    ("kwargs", "message"),
    [({"rooms": 10**6}, "2 to 401 cells"), ({"room": 0}, "room=0"), ({"pits": 2}, "pits must")],
)
def test_room_maze_rejects_invalid_arguments(kwargs, message):
    with pytest.raises(ValueError, match=message):
        gym.make(ROOM_MAZE, **kwargs)
