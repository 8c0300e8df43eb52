"""Evaluation episodes."""

import sys

import numpy as np
import pytest

from structent_rl.common.rollout import evaluate_policy
from structent_rl.envs.single_agent import make_env
from tests.rl.toy_envs import Constant


def push_left(observations):
    return np.zeros(len(observations), int)


def test_scores_do_not_depend_on_the_number_of_environments():
    serial, batched = (
        evaluate_policy([make_env("CartPole-v1", {}) for _ in range(count)], push_left, 7, 1, 10)
        for count in (1, 3)
    )
    assert serial == batched
    assert 0 < serial["success"] < 1


def test_episode_without_a_step_limit_is_truncated():
    assert evaluate_policy([Constant()], push_left, 1, 0) == {"return": 10_000, "length": 10_000}


def test_missing_renderer_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "pygame", None)
    with pytest.raises(ModuleNotFoundError, match="pygame"):
        evaluate_policy([make_env("CartPole-v1", {}, render=True)], push_left, 1, 0, frames=[])
