"""The learner base class on Stable-Baselines3."""

import numpy as np
import pytest
import torch
from pytest import approx

import structent_rl as rl
from structent_rl.runs.training import open_learner
from tests.rl.helpers import load_run_outcome
from tests.rl.runs.cases import SMALL_RUN

SETTINGS = SMALL_RUN | {"steps": 24, "learning_starts": 12, "rollout": 16, "evaluations": 1}


@pytest.mark.parametrize("algo", ["dqn", "ppo"])
def test_frame_stack_deeper_than_wide_stays_channels_first(tmp_path, algo):
    settings = {"env_kwargs": {"pictures": True}, "frames": 9, "strides": (2,), "algo": algo}
    rl.train("sisa", "Constant-v0", tmp_path, **SETTINGS | settings)
    with open_learner(tmp_path) as (learner, _):
        assert learner.model.observation_space.shape == (9, 8, 8)


@pytest.mark.parametrize(("dtype", "pictures"), [("f8", True), ("i8", True), ("i8", False)])
def test_sac_stores_unrounded_float32_actions(tmp_path, dtype, pictures):
    env_kwargs = {"low": 0, "high": 9, "dtype": dtype, "pictures": pictures}
    rl.train("sisa", "Strict-v0", tmp_path, env_kwargs=env_kwargs, strides=(2,), **SETTINGS)
    with open_learner(tmp_path) as (learner, _):
        actions = learner.buffer.sample(64).actions.numpy()
    assert actions.dtype == np.float32
    assert len(np.unique(actions)) > 10


@pytest.mark.parametrize("n_envs", [1, 2, 3, 12])
def test_n_envs_keeps_the_update_ratio_and_seeds_each_env_differently(tmp_path, n_envs):
    settings = SETTINGS | {"steps": 48, "flat": True, "flat_aids": False, "n_envs": n_envs}
    assert rl.train("sisl", "CartPole-v1", tmp_path, **settings)["steps"] == 48
    state = load_run_outcome(tmp_path)[0]
    assert state["counters"]["_n_updates"] == (48 - 12) // settings["train_every"]
    first_observations = state["buffer"]["arrays"]["observations"][0]
    assert len(np.unique(first_observations, axis=0)) == n_envs


@pytest.mark.parametrize(("terminates", "expected"), [(False, (10, 1.2)), (True, (1, 0.4))])
@pytest.mark.parametrize(
    ("method", "env_kwargs"),
    [("sisl", {}), ("sisa", {"pictures": True}), ("sisa", {"pictures": True, "continuous": True})],
)
def test_truncation_bootstraps_and_termination_does_not(
    tmp_path, method, env_kwargs, terminates, expected
):
    settings = SMALL_RUN | ({"strides": (2,), "flat": True} if method == "sisa" else {})
    settings |= {"steps": 60 if terminates else 260, "evaluations": 1, "train_every": 1}
    settings |= {"gamma": 0.9, "tau": 1, "learning_rate": 0.03, "temperature": 1e-6}
    settings |= {"env_kwargs": env_kwargs | {"ends": terminates}}
    rl.train(method, "Constant-v0", tmp_path, **settings)
    with open_learner(tmp_path) as (learner, _):
        model = learner.model
        observation = model.policy.obs_to_tensor(learner.make_evaluation_env(False).reset()[0])[0]
        if learner.algo == "sac":
            q_values = model.critic(observation, torch.zeros(1, 1))[0]
        else:
            q_values = model.q_net(observation)
    value, tolerance = expected
    assert q_values.max().item() == approx(value, abs=tolerance)
