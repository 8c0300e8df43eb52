"""Helpers that compare, interrupt and replay runs."""

import numpy as np
import pandas as pd
import torch

from structent_rl.envs.seeds import derive_seeds
from structent_rl.runs import checkpoint
from structent_rl.runs.methods import build_config
from structent_rl.runs.run_directory import RunDirectory


def are_states_equal(left, right):
    """Compare nested dicts, lists and tuples of values, arrays and tensors exactly."""
    if isinstance(left, dict):
        return left.keys() == right.keys() and all(
            are_states_equal(left[key], right[key]) for key in left
        )
    if isinstance(left, list | tuple):
        return len(left) == len(right) and all(map(are_states_equal, left, right, strict=True))
    if isinstance(left, torch.Tensor):
        return torch.equal(left.cpu(), right.cpu())
    return np.array_equal(left, right)


def load_run_outcome(run):
    """Return the learner state, the generator state and the metrics, without the timings."""
    saved = RunDirectory(run).read_checkpoint()
    metrics = pd.read_csv(run / "metrics.csv").drop(columns="seconds").fillna(0)
    return saved["learner"], saved["random"], metrics.to_dict("list")


def interrupt_at_checkpoint(monkeypatch, checkpoint_number):
    """Raise `KeyboardInterrupt` instead of writing that checkpoint, counted from 1."""
    save, paths = checkpoint.save, []

    def save_or_interrupt(path, state):
        paths.append(path)
        if len(paths) == checkpoint_number:
            raise KeyboardInterrupt
        save(path, state)

    monkeypatch.setattr(checkpoint, "save", save_or_interrupt)


def run_policy_episodes(policy, env, episodes, seed):
    """Return the mean return of a user's own loop, on the episodes that `evaluate` uses."""
    total_reward = 0.0
    for episode_seed in derive_seeds(episodes, seed):
        observation, _ = env.reset(seed=episode_seed)
        policy.reset()
        done = False
        while not done:
            action = policy.predict(observation)
            assert action in env.action_space
            observation, reward, terminated, truncated, _ = env.step(action)
            total_reward += float(reward)
            done = terminated or truncated
    return total_reward / episodes


def write_fake_run(run, returns, env="$x^$", **settings):
    """Write a config, and metrics with one of `returns` every 10 steps."""
    run.mkdir(parents=True)
    RunDirectory(run).write_config("sisl", build_config("sisl", env, "laptop", settings))
    rows = [
        {"steps": 10 * number, "return": value, "seconds": number}
        for number, value in enumerate(returns, 1)
    ]
    RunDirectory(run).write_metrics(rows)
