"""Training, resuming and exporting on a CUDA device."""

import gymnasium as gym
import pytest
import torch
from pytest import approx

import structent_rl as rl
from structent_rl.runs.training import open_learner
from tests.rl.helpers import interrupt_at_checkpoint, run_policy_episodes
from tests.rl.runs.cases import CASES, SMALL_RUN

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs CUDA")


@pytest.mark.parametrize(("method", "env", "settings"), CASES.values(), ids=CASES)
def test_cuda_run_resumes_and_opens_on_the_cpu(tmp_path, monkeypatch, method, env, settings):
    interrupt_at_checkpoint(monkeypatch, 3)
    with pytest.raises(KeyboardInterrupt):
        rl.train(method, env, tmp_path, **SMALL_RUN | settings | {"device": "auto"})
    assert rl.resume(tmp_path)["steps"] >= SMALL_RUN["steps"]
    with open_learner(tmp_path) as (learner, _):
        assert next(learner.model.policy.parameters()).is_cuda
    expected = approx(rl.evaluate(tmp_path, 2, figures=tmp_path / "plots")["return"], rel=0.01)

    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    assert rl.evaluate(tmp_path, 2)["return"] == expected
    user_env = gym.make(env, **settings.get("env_kwargs", {}))
    assert run_policy_episodes(rl.load_policy(tmp_path), user_env, 2, 0) == expected


@pytest.mark.parametrize("algo", ["qmix", "qplex"])
def test_cuda_sird_run_resumes_and_opens_on_the_cpu(tmp_path, monkeypatch, algo):
    pytest.importorskip("pettingzoo")
    settings = {"steps": 192, "evaluations": 4, "checkpoint_seconds": 0, "algo": algo}
    settings |= {"n_envs": 4, "update_every": 8, "discover_every": 4}
    env_id = "pettingzoo/tests.rl.envs.multiagent.toy_envs"
    interrupt_at_checkpoint(monkeypatch, 3)
    with pytest.raises(KeyboardInterrupt):
        rl.train("sird", env_id, tmp_path, env_kwargs={"game": "Dials", "steps": 4}, **settings)
    assert rl.resume(tmp_path)["steps"] >= settings["steps"]
    with open_learner(tmp_path) as (learner, _):
        assert next(learner.model.parameters()).is_cuda
    expected = approx(rl.evaluate(tmp_path, figures=tmp_path / "plots")["return"])

    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    assert rl.evaluate(tmp_path)["return"] == expected
