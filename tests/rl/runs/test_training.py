"""Training, resuming and evaluating a run."""

import random
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
import torch
from PIL import Image
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

import structent_rl as rl
from structent_rl.envs.rooms import FourRooms
from structent_rl.runs import checkpoint
from tests.rl.helpers import are_states_equal, interrupt_at_checkpoint, load_run_outcome
from tests.rl.runs.cases import CASES, ROOMS, SHORT_EPISODES, SISA, SISL, SMALL_RUN, train_rooms


def are_runs_equal(left, right):
    return are_states_equal(load_run_outcome(left), load_run_outcome(right))


@pytest.mark.parametrize(("method", "env", "settings"), CASES.values(), ids=CASES)
@pytest.mark.filterwarnings("error:the environment did not repeat")
def test_resumed_run_equals_uninterrupted_run(tmp_path, monkeypatch, method, env, settings):
    rl.train(method, env, tmp_path / "uninterrupted", **SMALL_RUN | settings)
    interrupt_at_checkpoint(monkeypatch, 3)
    with pytest.raises(KeyboardInterrupt):
        rl.train(method, env, tmp_path / "resumed", **SMALL_RUN | settings)
    assert len(pd.read_csv(tmp_path / "resumed/metrics.csv")) == 2
    rl.resume(tmp_path / "resumed")
    assert are_runs_equal(tmp_path / "uninterrupted", tmp_path / "resumed")


def test_run_without_checkpoint_restarts_on_resume(finished_run, tmp_path, monkeypatch):
    interrupt_at_checkpoint(monkeypatch, 1)
    with pytest.raises(KeyboardInterrupt):
        train_rooms(tmp_path)
    for open_run in (rl.evaluate, rl.load_policy):
        with pytest.raises(FileNotFoundError, match="no checkpoint yet"):
            open_run(tmp_path)
    rl.resume(tmp_path)
    assert are_runs_equal(finished_run, tmp_path)


KILL_DURING_THIRD_SAVE = """
import ast, os, signal, sys, numpy, structent_rl
savez, calls = numpy.savez, []
def save_and_kill(file, **arrays):
    calls.append(savez(file, **arrays))
    if len(calls) == 3:
        file.truncate(1000)
        os.kill(os.getpid(), signal.SIGKILL)
numpy.savez = save_and_kill
structent_rl.train("sisl", sys.argv[1], sys.argv[2], **ast.literal_eval(sys.argv[3]))
"""


def test_run_killed_while_saving_resumes_identically(finished_run, tmp_path):
    arguments = ROOMS, tmp_path, repr(SMALL_RUN | SISL | SHORT_EPISODES)
    process = subprocess.run([sys.executable, "-c", KILL_DURING_THIRD_SAVE, *arguments])
    assert process.returncode == -9
    assert list(tmp_path.glob(".*.tmp"))
    rl.resume(tmp_path)
    assert are_runs_equal(finished_run, tmp_path)
    assert not list(tmp_path.glob(".*.tmp"))
    events = EventAccumulator(str(tmp_path / "tensorboard")).Reload().Scalars("return")
    expected_steps = pd.read_csv(finished_run / "metrics.csv")["steps"].tolist()
    assert [event.step for event in events] == expected_steps


def test_concurrent_runs_in_threads_equal_a_serial_run(finished_run, tmp_path):
    with ThreadPoolExecutor(2) as executor:
        list(executor.map(train_rooms, [tmp_path / "a", tmp_path / "b"]))
    assert are_runs_equal(finished_run, tmp_path / "a")
    assert are_runs_equal(finished_run, tmp_path / "b")


def test_seed_changes_the_parameters(finished_run, tmp_path):
    train_rooms(tmp_path, seed=1)
    parameters = (load_run_outcome(run)[0]["parameters"] for run in (finished_run, tmp_path))
    assert not are_states_equal(*parameters)


def test_evaluation_does_not_change_training(finished_run, tmp_path):
    train_rooms(tmp_path, eval_episodes=1)
    assert are_states_equal(load_run_outcome(finished_run)[0], load_run_outcome(tmp_path)[0])


def test_global_generators_and_thread_count_are_restored(tmp_path):
    def get_generator_states():
        return random.getstate(), np.random.get_state(), torch.get_rng_state()  # noqa: NPY002

    expected = get_generator_states()
    train_rooms(tmp_path, steps=8, threads=2)
    rl.evaluate(tmp_path)
    rl.load_policy(tmp_path)
    assert are_states_equal(get_generator_states(), expected)
    assert torch.get_num_threads() == 1


@pytest.mark.parametrize(
    ("method", "env", "settings", "message"),
    [
        ("sisx", ROOMS, {}, "method must be one of"),
        ("sisl", ROOMS, {"stepz": 3}, "no setting 'stepz'; did you mean steps"),
        ("sisl", ROOMS, {"steps": 0}, "steps=0"),
        ("sisl", ROOMS, {"n_envs": 0}, "n_envs=0"),
        ("sisl", ROOMS, {"gamma": float("nan")}, "gamma=nan"),
        ("sisl", ROOMS, {"preset": "huge"}, "preset must be one of"),
        ("sisl", ROOMS, {"algo": "sac"}, "sac cannot take .* discrete"),
        ("sisl", ROOMS, {"env_kwargs": {"colour": 1}}, "cannot be made.*colour"),
        ("sisl", ROOMS, {"features": [2]}, "features"),
        ("sisl", "Pendulum-v1", {"algo": "dqn"}, "dqn cannot take .* continuous"),
        ("sisl", ROOMS, {"algo": "ppo", "batch_size": 1}, "ppo needs batch_size"),
        ("sisl", ROOMS, {"algo": "ppo", "rollout": 1}, "ppo needs .* rollout"),
        ("sisl", "FrozenLake-v1", {"env_kwargs": {"map_name": "5x5"}}, "cannot be made.*5x5"),
        ("sisl", ROOMS, {"hidden": "8,8"}, "should be a list"),
        ("sisl", "FourRooms-v0", {}, f"did you mean {ROOMS}"),
        ("sisl", "Nowhere-v0", {}, "Nowhere-v0 cannot be made"),
        ("sisl", "Dot-v0", {}, "vector"),
        ("sisl", "smax/2s3z", {}, "several agents"),
        ("sisa", "UnsupportedActions-v0", {}, "action space must be Discrete or"),
        ("sisa", "Dot-v0", {"crop": 13}, "crop=13"),
        ("sisa", "Dot-v0", {"strides": [3, 3, 3]}, "too small"),
    ],
)
def test_invalid_run_is_refused_without_creating_files(tmp_path, method, env, settings, message):
    with pytest.raises(ValueError, match=message):
        rl.train(method, env, tmp_path / "run", **settings)
    assert not (tmp_path / "run").exists()


@pytest.mark.parametrize(("method", "settings"), [("sisa", SISA), ("sisl", SISL)])
@pytest.mark.parametrize("algo", ["dqn", "sac", "ppo"])
def test_divergence_raises_and_keeps_the_last_checkpoint(tmp_path, method, settings, algo):
    settings = SMALL_RUN | settings | {"env_kwargs": {"bad_from": 70, "continuous": algo == "sac"}}
    with pytest.raises(rl.NonFiniteError, match=r"checkpoint of step 6\d is kept"):
        rl.train(method, "Constant-v0", tmp_path, algo=algo, **settings)
    assert checkpoint.is_finite(load_run_outcome(tmp_path)[0])
    assert rl.evaluate(tmp_path)["return"] == 5


def test_evaluate_writes_an_animation_and_figures(finished_run, tmp_path):
    scores = rl.evaluate(finished_run, 3, gif=tmp_path / "episode.gif", figures=tmp_path / "plots")
    assert scores == {"return": 0, "length": 17, "success": 0, "episodes": 3, "steps": 120}
    assert Image.open(tmp_path / "episode.gif").size == (228, 228)
    assert Image.open(tmp_path / "plots/skills.png").format == "PNG"


def test_nondeterministic_environment_warns_on_restore(finished_run, monkeypatch):
    step = FourRooms.step
    monkeypatch.setattr(FourRooms, "step", lambda *args: (step(*args)[0] + 1, 0, False, False, {}))
    with pytest.warns(UserWarning, match="did not repeat"):
        rl.evaluate(finished_run)
