"""The time that each method adds to a step or an update."""

import time
from contextlib import ExitStack

import numpy as np

from benchmarks.timing import print_header, print_row
from structent_rl.common.learner import MetricTracker
from structent_rl.runs.methods import build_config
from structent_rl.runs.training import build_learner

SKIP_PRETRAINING = {"pretrain_updates": 0, "finetune_updates": 0}
NO_TREE_LOSSES = {"finetune_weight": 0, "abstract_weight": 0}
CARTPOLE, GRIDWORLD = "dm_control/cartpole-swingup-v0", "structent_rl/VisualGridworld-v0"
ROUND_COUNT = 5


def compare_steps(name, method, env, preset, settings, baseline, warmup_steps, round_steps):
    """Train with and without the `baseline` settings alternately, so that noise affects both."""
    with ExitStack() as stack:
        configs = [build_config(method, env, preset, settings, extra) for extra in ({}, baseline)]
        learners = [
            stack.enter_context(build_learner(method, config, MetricTracker()))
            for config in configs
        ]
        for learner in learners:
            learner.train_until(warmup_steps)
        seconds, step_counts = np.zeros((2, 2))
        for _ in range(ROUND_COUNT):
            for index, learner in enumerate(learners):
                start_time, start_steps = time.perf_counter(), learner.steps
                learner.train_until(start_steps + round_steps)
                seconds[index] += time.perf_counter() - start_time
                step_counts[index] += learner.steps - start_steps
    print_comparison(name, env, *(seconds / step_counts))


def compare_offline_updates(name, update_count=200):
    """Time SISA's offline updates with and without its tree losses."""
    seconds, sizes = [], {"abstract_updates": update_count, "offline_steps": 4096}
    sizes |= {"tree_every": 25, "tree_batch_size": 256, "k": 8}
    for extra in ({}, {}, NO_TREE_LOSSES):  # the first run loads the kernels
        config = build_config("sisa", GRIDWORLD, "paper", SKIP_PRETRAINING, sizes, extra)
        with build_learner("sisa", config, MetricTracker()) as learner:
            start_time = time.perf_counter()
            learner.train_until(1)
            seconds.append((time.perf_counter() - start_time) / update_count)
    print_comparison(name, GRIDWORLD, *seconds[1:])


def print_comparison(name, env, seconds, baseline_seconds):
    """Print both times in milliseconds, and their ratio."""
    times = f"{1e3 * seconds:.3g}", f"{1e3 * baseline_seconds:.3g}"
    print_row([name, env, *times, f"{seconds / baseline_seconds:.2f}×"])


def main():
    """Run every comparison."""
    print_header("what", "task", "ms with", "ms without", "ratio")
    compare_offline_updates("SISA's tree losses, offline, paper preset")
    settings, flat = SKIP_PRETRAINING | {"learning_starts": 200}, {"flat": True}
    name = "SISA's tree losses, online, paper preset"
    compare_steps(name, "sisa", CARTPOLE, "paper", settings, NO_TREE_LOSSES, 202, 2)
    compare_steps("all of SISA", "sisa", CARTPOLE, "laptop", settings, flat, 210, 40)
    for env in (
        "structent_rl/FourRooms-v0",
        "structent_rl/DistantPointMaze-v0",
        "MountainCarContinuous-v0",
    ):
        compare_steps("SISL", "sisl", env, "laptop", {}, flat | {"flat_aids": False}, 600, 500)
    compare_steps("SIRD", "sird", "smax/5m_vs_6m", "laptop", {}, flat, 25_000, 10_000)


if __name__ == "__main__":
    main()
