"""Sweeps, their worker processes and the papers' grid."""

import os
import signal
import subprocess
import sys
import time

import numpy as np
import pandas as pd
import pytest
from PIL import Image

import structent_rl as rl
from structent_rl.cli import main
from structent_rl.runs import grids, sweeps
from structent_rl.runs.run_directory import RunDirectory
from tests.rl.helpers import are_states_equal, interrupt_at_checkpoint, load_run_outcome

ENV_ID = "tests.rl.toy_envs:Constant-v0"
SETTINGS = {"steps": 40, "evaluations": 2, "eval_episodes": 1, "learning_starts": 10}
SETTINGS |= {"checkpoint_seconds": 0, "batch_size": 8}


def wait_until(condition, timeout):
    deadline = time.monotonic() + timeout
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def is_unlocked(run):
    try:
        with RunDirectory(run).acquire_lock():
            return True
    except FileExistsError:
        return False


def test_sweep_skips_finished_runs_resumes_others_and_reports_failures(tmp_path, monkeypatch):
    env_directory = tmp_path / "tests.rl.toy_envs%3AConstant-v0"
    for arm in ("sisl-finished", "sisl-foreign"):
        rl.train("sisl", ENV_ID, env_directory / arm / "seed-0", **SETTINGS)
    modification_times = {file: file.stat().st_mtime_ns for file in env_directory.rglob("*.*")}
    interrupt_at_checkpoint(monkeypatch, 2)
    with pytest.raises(KeyboardInterrupt):
        rl.train("sisl", ENV_ID, env_directory / "sisl-interrupted/seed-0", **SETTINGS)
    variants = {
        "killed": {"env_kwargs": {"fatal": True}},
        "foreign": {"K": 3},
        "finished": {},
        "interrupted": {},
    }

    table, failed = rl.sweep("sisl", ENV_ID, tmp_path, seeds=1, variants=variants, **SETTINGS)
    assert {path.parent.name: message for path, message in failed.items()} == {
        "sisl-killed": "the worker process was terminated by signal 9",
        "sisl-foreign": "the directory holds a run with different settings",
    }
    assert modification_times == {file: file.stat().st_mtime_ns for file in modification_times}
    assert are_states_equal(
        load_run_outcome(env_directory / "sisl-finished/seed-0"),
        load_run_outcome(env_directory / "sisl-interrupted/seed-0"),
    )
    assert table["return"].tolist() == [5]
    assert pd.read_csv(tmp_path / "summary.csv")["return"].tolist() == [5]
    assert Image.open(tmp_path / "curves.png").format == "PNG"


# Like a notebook, this process survives a KeyboardInterrupt.
BLOCKING_SWEEP = """
import signal, sys, time, structent_rl
signal.signal(signal.SIGINT, signal.default_int_handler)
settings = {"flat": True, "env_kwargs": {"pid_directory": sys.argv[2]}}
try:
    structent_rl.sweep(
        "sisl", "tests.rl.toy_envs:Blocking-v0", sys.argv[1], seeds=1, variants={"": settings},
        n_jobs=2,
    )
except KeyboardInterrupt:
    time.sleep(120)
"""


@pytest.mark.parametrize("signal_number", [signal.SIGTERM, signal.SIGINT])
def test_signal_to_the_sweep_stops_its_worker(tmp_path, signal_number):
    (pid_directory := tmp_path / "pids").mkdir()
    command = [sys.executable, "-c", BLOCKING_SWEEP, tmp_path / "sweep", pid_directory]
    with subprocess.Popen(command) as process:
        try:
            wait_until(lambda: os.listdir(pid_directory), timeout=120)
            (run,) = tmp_path.glob("sweep/*/*/seed-0")
            assert not is_unlocked(run)
            process.send_signal(signal_number)
            wait_until(lambda: is_unlocked(run), timeout=30)
        finally:
            process.kill()


def test_sweep_on_a_dask_cluster_equals_a_local_run(tmp_path, capsys):
    distributed = pytest.importorskip("distributed")
    arguments = ["sweep", "sisl", "--env", ENV_ID, "--seeds", "1", "--out", str(tmp_path / "sweep")]
    arguments += ["--set", *(f"{name}={value}" for name, value in SETTINGS.items())]
    with distributed.LocalCluster(
        n_workers=1, threads_per_worker=2, host="127.0.0.1", dashboard_address=None
    ) as cluster:
        assert main([*arguments, "--dask", cluster.scheduler_address]) == 0
        assert cluster.scheduler.n_tasks == 2
    assert "sisl flat" in capsys.readouterr().out
    rl.train("sisl", ENV_ID, tmp_path / "local", **SETTINGS)
    (remote_run,) = tmp_path.glob("sweep/*/sisl/seed-0")
    assert are_states_equal(load_run_outcome(tmp_path / "local"), load_run_outcome(remote_run))


def test_paper_grid_has_distinct_valid_runs_with_ablations_and_demonstrations(tmp_path):
    jobs = sweeps.plan_jobs(grids.PAPER, tmp_path, 1, "paper", {})
    assert len({(job.method, job.config.model_dump_json()) for job in jobs}) == len(jobs) > 100
    configs = {(job.config.env, job.path.parent.name): job.config for job in jobs}
    assert configs["dm_control/finger-spin-v0", "sisa-FI"].finetune_weight == 0
    assert configs["dm_control/finger-spin-v0", "sisa-AT"].abstract_weight == 0
    assert configs["dm_control/cartpole-swingup-v0", "sisa-SAC-SISA"].objective == "reconstruction"
    for arm in ("sisl", "sisl-flat", "sisl-AS", "sisl-ppo"):
        file = configs["structent_rl/PyramidStack-v0", arm].demonstrations
        assert file == str(tmp_path / "demonstrations/structent_rl+PyramidStack-v0.npz")
    assert not configs["structent_rl/PyramidStack-v0", "sisl-ppo-flat"].demonstrations
    assert not configs["structent_rl/Hurdles-v0", "sisl"].demonstrations
    assert not list(tmp_path.iterdir())


def test_sweep_records_the_demonstrations_that_its_runs_load(tmp_path):
    pytest.importorskip("gymnasium_robotics")
    group = grids.ExperimentGroup(
        "sisl", ("structent_rl/TableCleanup-v0",), {"": {"flat": True}}, 2
    )
    (job,) = sweeps.plan_jobs([group], tmp_path, 1, "laptop", SETTINGS | {"buffer_size": 200})
    assert not sweeps.run_jobs([job], tmp_path, 1, False).failed
    assert np.load(job.config.demonstrations)["truncated"].sum() == 2
    assert load_run_outcome(job.path)[0]["buffer"]["position"] == 2 * 50 + SETTINGS["steps"]


def test_names_cannot_escape_the_output_directory(tmp_path):
    group = grids.ExperimentGroup("sisl", ("..",), {"/../..": {}})
    (job,) = sweeps.plan_jobs([group], tmp_path, 1, "laptop", {})
    assert job.path.resolve().parents[2] == tmp_path
