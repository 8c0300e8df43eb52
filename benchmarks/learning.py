"""Each learner against its controls: python -m benchmarks.learning DIRECTORY [EXPERIMENT ...]

Trains the runs that DIRECTORY lacks, then prints a table and plots the curves of each experiment.
"""

import argparse
from pathlib import Path

import gymnasium as gym
import numpy as np

import structent_rl as rl
from benchmarks.timing import print_header, print_row
from structent_rl.common.rollout import evaluate_policy
from structent_rl.envs.gridworld import ACTION_OFFSETS
from structent_rl.runs import report, sweeps
from structent_rl.runs.grids import DEFAULT_VARIANTS, ExperimentGroup
from structent_rl.runs.methods import build_config
from structent_rl.runs.statistics import (
    compute_iqm,
    compute_iqm_interval,
    compute_return_threshold,
    find_steps_to_target,
)
from structent_rl.runs.training import get_evaluation_seed

GRIDWORLD = "structent_rl/VisualGridworld-v0"
SKILL_VARIANTS = DEFAULT_VARIANTS | {
    "shuffled": {"options": "shuffled"},
    "plain": {"flat": True, "flat_aids": False},
}
# The others use seeds 0 to 4. Tuning used seeds from 100 and, for SIRD, 0 to 4.
SEEDS = {"sird": range(5, 10), "roles": range(5, 6), "many-actions": 1, "control": 3}
SUCCESS_EXPERIMENTS = ("rooms", "continuous", "sird", "many-actions", "roles")


def create_skill_group(*envs, **settings):
    """Return SISL and its controls on `envs`, each with `settings`."""
    variants = {name: variant | settings for name, variant in SKILL_VARIANTS.items()}
    return ExperimentGroup("sisl", envs, variants)


_PRETRAIN_ONLY = {"finetune_weight": 0, "abstract_weight": 0}
_GRIDWORLD_VARIANTS = DEFAULT_VARIANTS | {
    "true-state": {"flat": True, "env_kwargs": {"true_state": True}},
    "flat-wide": {"flat": True, "latent": 64},
    "markov": _PRETRAIN_ONLY,
    "abstract": {"abstract_weight": 1},
    "autoencoder": {"objective": "reconstruction", **_PRETRAIN_ONLY},
}
_SCARCE_DATA = {"steps": 2000, "evaluations": 10, "offline_steps": 2000}
_SCARCE_VARIANTS = {
    "": _SCARCE_DATA,
    "markov": _SCARCE_DATA | _PRETRAIN_ONLY,
    "abstract": _SCARCE_DATA | {"abstract_weight": 1},
    "shuffled": _SCARCE_DATA | {"shuffle_tree": True},
    "markov-4000": _SCARCE_DATA | _PRETRAIN_ONLY | {"offline_steps": 4000},
}
_ROLE_CONTROLS = {"kmeans": {"grouping": "kmeans"}, "shuffled": {"grouping": "shuffled"}}
_ROLE_VARIANTS = {
    "K3": {"K": 3},
    "K4": {"K": 4},
    "ST": {"grouping": "kmeans"},
    "SP": {"grouping": "complete"},
    "qplex": {"algo": "qplex"},
    "qplex-flat": {"algo": "qplex", "flat": True},
}
EXPERIMENTS = {
    "gridworld": [ExperimentGroup("sisa", (GRIDWORLD,), _GRIDWORLD_VARIANTS)],
    "scarce": [ExperimentGroup("sisa", (GRIDWORLD,), _SCARCE_VARIANTS)],
    "cartpole": [ExperimentGroup("sisa", ("dm_control/cartpole-swingup-v0",), DEFAULT_VARIANTS)],
    "rooms": [
        create_skill_group("structent_rl/FourRooms-v0", steps=8000, evaluations=16, eval_episodes=1)
    ],
    "continuous": [
        create_skill_group(
            "structent_rl/DistantPointMaze-v0",
            "MountainCarContinuous-v0",
            steps=16_000,
            evaluations=16,
            eval_episodes=5,
        )
    ],
    "control": [create_skill_group("MountainCar-v0", "Acrobot-v1", steps=12_000, evaluations=3)],
    "sird": [
        ExperimentGroup("sird", ("smax/2s3z", "smax/3s_vs_5z"), DEFAULT_VARIANTS),
        ExperimentGroup(
            "sird",
            ("smax/5m_vs_6m",),
            DEFAULT_VARIANTS | {"plain": {"flat": True, "opening_share": 0}},
        ),
    ],
    "many-actions": [
        ExperimentGroup("sird", ("smax/3c_vs_27",), DEFAULT_VARIANTS | _ROLE_CONTROLS)
    ],
    "roles": [ExperimentGroup("sird", ("smax/2s3z",), _ROLE_VARIANTS)],
}


def format_interval(values):
    """Format the interquartile mean of `values` with its bootstrap interval."""

    def format_number(value):
        if np.isinf(value):
            return "never"
        return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"

    mean, low, high = map(format_number, compute_iqm_interval(np.asarray(values, float)))
    return mean if low == high else f"{mean} ({low} to {high})"


def compute_optimal_returns(seed, config):
    """Return the gridworld's optimal mean return in the episodes of each evaluation."""
    env = gym.make(GRIDWORLD, true_state=True)
    env.reset(seed=seed)
    goal = np.array(divmod(env.unwrapped.goal, 6))

    def select_actions(observations):
        return ((goal - (observations + 1) * 2.5) @ ACTION_OFFSETS.T).argmax(axis=1)

    seeds = (get_evaluation_seed(seed, index + 1) for index in range(config.evaluations))
    return [
        evaluate_policy([env], select_actions, config.eval_episodes, evaluation_seed)["return"]
        for evaluation_seed in seeds
    ]


def compute_steps_to_target(arm, arms):
    """Return each seed's steps to a target that all `arms` of its environment share.

    The target is 90% success; in the gridworld, a return within 5% of the optimum; and otherwise a
    return within 10% of the best arm's final one.
    """
    steps, returns = arm.get_curves("return")
    if arm.env == GRIDWORLD:
        config = build_config("sisa", GRIDWORLD, "laptop", {"evaluations": len(steps)})
        curves = [compute_optimal_returns(seed, config) / row for seed, row in enumerate(returns)]
        target = 1 / 1.05
    elif arm.has_metric("success"):
        curves, target = arm.get_curves("success")[1], 0.9
    else:
        means = (
            compute_iqm(other.get_curves("return")[1]) for other in arms if other.env == arm.env
        )
        curves, target = returns, max(map(compute_return_threshold, means))
    return [find_steps_to_target(steps, curve, target) for curve in curves]


def print_results(directory):
    arms = report.load_arms(directory)
    metrics = [
        name for name in ("return", "success", "ami") if any(arm.has_metric(name) for arm in arms)
    ]
    print_header("task", "arm", "seeds", "steps", *metrics, "steps to target", "seconds")
    for arm in arms:
        steps, seconds = arm.get_curves("seconds")
        final_scores = [
            format_interval(arm.get_curves(name)[1][:, -1]) if arm.has_metric(name) else ""
            for name in metrics
        ]
        steps_to_target = format_interval(compute_steps_to_target(arm, arms))
        costs = steps_to_target, f"{np.median(seconds[:, -1]):.0f}"
        print_row([arm.env, arm.name, len(seconds), f"{steps[-1]:,.0f}", *final_scores, *costs])


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("directory", type=Path)
    parser.add_argument("experiments", nargs="*", choices=EXPERIMENTS)
    parser.add_argument("--jobs", type=int, default=1)
    parser.add_argument("--seeds", type=int, help="train seeds 0 to SEEDS - 1 instead")
    parser.add_argument("--report", action="store_true", help="train nothing")
    arguments = parser.parse_args()
    for name in arguments.experiments or EXPERIMENTS:
        directory = arguments.directory.absolute() / name
        if not arguments.report:
            seeds = arguments.seeds or SEEDS.get(name, 5)
            jobs = sweeps.plan_jobs(EXPERIMENTS[name], directory, seeds, "laptop", {})
            if failures := sweeps.run_jobs(jobs, directory, arguments.jobs, None).failed:
                raise SystemExit(failures)
        print_results(directory)
        metric = "success" if name in SUCCESS_EXPERIMENTS else "return"
        rl.plot(directory, directory.with_suffix(".png"), metric)


if __name__ == "__main__":
    main()
