"""Tabular SISL against its controls: python -m benchmarks.options [TASK ...] [--seeds N]

Prints the steps until the greedy policy first succeeds in 90% of its evaluation episodes. A run
stops there. Evaluations are 500 steps apart, or 5% of the steps so far if that is more.
"""

import argparse
import math
import time
from typing import NamedTuple

import gymnasium as gym
import numpy as np

from benchmarks.learning import format_interval
from benchmarks.timing import print_header, print_row
from structent_rl.common.learner import MetricTracker
from structent_rl.sisl.config import SISLConfig
from structent_rl.sisl.tabular.learner import TabularSISL

ARMS = {
    "tree": {},
    "shuffled": {"options": "shuffled"},
    "undirected": {"options": "undirected"},
    "louvain": {"options": "louvain"},
    "voronoi": {"options": "voronoi"},
    "flat": {"flat": True},
    "flat, held actions": {"flat": True, "count_bonus": False},
    "flat, sweeps": {"flat": True, "sweep_every": 3},
}
CONTROLS = ("tree", "shuffled", "flat", "flat, held actions", "flat, sweeps")
ROOM_MAZE = "structent_rl/RoomMaze-v0"


class Task(NamedTuple):
    settings: dict
    budget: int
    arms: tuple = CONTROLS
    episodes: int = 1  # per evaluation; one suffices where every episode is the same
    evaluation_interval: int = 500
    env_factory: object = None


class FixedMiniGrid(gym.Wrapper):
    """Keeps the layout of the first reset, and observes the agent's cell and direction."""

    def __init__(self):
        super().__init__(gym.make("minigrid:MiniGrid-FourRooms-v0"))
        grid = self.unwrapped
        grid.gen_obs = dict  # the unused view would take most of the time
        self.env = grid
        self.observation_space = gym.spaces.MultiDiscrete([grid.width, grid.height, 4])
        self.layout_seed = None

    def reset(self, *, seed=None, options=None):
        self.layout_seed = seed if self.layout_seed is None else self.layout_seed
        self.env.reset(seed=self.layout_seed)
        return self.get_observation(), {}

    def step(self, action):
        _, reward, terminated, truncated, _ = self.env.step(action)
        return self.get_observation(), reward, terminated, truncated, {"is_success": terminated}

    def get_observation(self):
        return np.array([*self.env.agent_pos, self.env.agent_dir])


def create_maze_task(budget, arms=CONTROLS, **env_kwargs):
    return Task({"env": ROOM_MAZE, "env_kwargs": env_kwargs}, budget, arms)


TASKS = {
    "maze": create_maze_task(30_000),
    "large-maze": create_maze_task(
        150_000, ("tree", "shuffled", "flat", "flat, sweeps"), rooms=12, max_episode_steps=1000
    ),
    "one-way": create_maze_task(40_000, tuple(ARMS), one_way=0.5),
    "taxi": Task({"env": "Taxi-v4", "success_return": 0}, 10_000, episodes=20),
    "minigrid": Task({"env": "MiniGrid-FourRooms-v0"}, 30_000, env_factory=FixedMiniGrid),
    "cliff": Task(
        {"env": "CliffWalking-v1", "env_kwargs": {"max_episode_steps": 200}, "success_return": -13},
        10_000,
        evaluation_interval=50,
    ),
}


def measure_steps_to_success(task, arm, seed):
    """Return the steps to 90% success, or infinity if `task.budget` is not enough."""
    config = SISLConfig(seed=seed, **task.settings, **ARMS[arm])
    learner = TabularSISL(config, "cpu", MetricTracker(), task.env_factory)
    while learner.steps < task.budget:
        interval = max(task.evaluation_interval, learner.steps // 20)
        learner.train_until(min(learner.steps + interval, task.budget))
        if learner.evaluate(task.episodes, learner.steps)["success"] >= 0.9:
            return learner.steps
    return math.inf


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tasks", nargs="*", choices=TASKS)
    parser.add_argument("--arms", nargs="+", choices=ARMS, help="run only these of each task's")
    parser.add_argument("--seeds", type=int, default=10)
    arguments = parser.parse_args()
    measure_steps_to_success(TASKS["maze"]._replace(budget=1000), "tree", 0)  # compiles kernels
    print_header("task", "arm", "seeds solved", "steps to 90% success", "CPU seconds per run")
    for name in arguments.tasks or TASKS:
        for arm in TASKS[name].arms:
            if arguments.arms and arm not in arguments.arms:
                continue
            start = time.process_time()
            steps = [
                measure_steps_to_success(TASKS[name], arm, seed) for seed in range(arguments.seeds)
            ]
            seconds = (time.process_time() - start) / arguments.seeds
            print_row(
                [name, arm, np.isfinite(steps).sum(), format_interval(steps), f"{seconds:.1f}"]
            )


if __name__ == "__main__":
    main()
