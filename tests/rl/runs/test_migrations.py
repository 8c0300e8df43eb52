"""Stored run directories of each format version, each interrupted half way."""

import shutil
import sys
from pathlib import Path

import gymnasium as gym
import pytest
from pytest import approx

import structent_rl as rl
from structent_rl.runs import checkpoint
from structent_rl.runs.run_directory import RunDirectory
from structent_rl.runs.training import open_learner
from tests.rl.envs.multiagent import toy_envs
from tests.rl.helpers import are_states_equal, run_policy_episodes

SAMPLES = sorted((Path(__file__).parents[2] / "samples").glob("runs-v*/*"))

# A replayed episode may round differently on another CPU.
pytestmark = pytest.mark.filterwarnings("ignore:the environment did not repeat")


@pytest.fixture(params=SAMPLES, ids=lambda sample: f"{sample.parent.name}/{sample.name}")
def run(request, tmp_path, monkeypatch):
    if request.param.name == "sird":
        pytest.importorskip("pettingzoo")
        monkeypatch.setitem(sys.modules, "tests.rl.team_toys", toy_envs)  # version 1's env id
    return shutil.copytree(request.param, tmp_path / "run")


def test_sample_opens_completely_and_resumes(run):
    directory = RunDirectory(run)
    original_metrics, saved = directory.read_metrics(), directory.read_checkpoint()["learner"]
    with open_learner(run) as (learner, config):
        state = learner.get_state()
    assert state.keys() == saved.keys()
    for key in saved.keys() - {"envs"}:
        assert are_states_equal(state[key], saved[key]), key

    scores = rl.evaluate(run, 2)
    assert scores["steps"] == original_metrics["steps"].iloc[-1] < config.steps
    policy = rl.load_policy(run)
    if not config.env.startswith("pettingzoo/"):
        env = gym.make(config.env, **config.env_kwargs)
        env.reset(seed=config.seed)  # fixes the gridworld's goal
        assert run_policy_episodes(policy, env, 2, 0) == approx(scores["return"], rel=1e-4)

    assert rl.resume(run)["steps"] >= config.steps
    assert checkpoint.load(directory.checkpoint_path)[0] == 2
    metrics = directory.read_metrics()
    assert "train_return" not in original_metrics
    assert "train_return" not in directory.metrics_path.read_text()
    assert metrics[original_metrics.columns].iloc[0].tolist() == approx(
        original_metrics.iloc[0].tolist(), nan_ok=True
    )
    assert rl.evaluate(run, 1)["steps"] >= config.steps
