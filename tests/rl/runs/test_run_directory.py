"""Protection of a run's files."""

import json
import shutil

import pytest

import structent_rl as rl
from structent_rl.runs.run_directory import RunDirectory
from tests.rl.runs.cases import train_rooms


def read_run_files(run):
    return [(run / name).read_bytes() for name in ("config.json", "metrics.csv", "checkpoint.npz")]


@pytest.fixture
def run(finished_run, tmp_path):
    return shutil.copytree(finished_run, tmp_path / "run")


def test_finished_run_is_not_changed_by_train_or_resume(run):
    expected = read_run_files(run)
    with pytest.raises(FileExistsError, match="holds a run"):
        train_rooms(run)
    assert rl.resume(run)["steps"] == 120
    with RunDirectory(run).acquire_lock(), pytest.raises(FileExistsError, match="another process"):
        rl.resume(run)
    assert read_run_files(run) == expected


def test_train_refuses_a_directory_with_other_files(tmp_path):
    (tmp_path / "notes.txt").write_text("text")
    with pytest.raises(FileExistsError, match="not empty"):
        train_rooms(tmp_path)
    assert [file.name for file in tmp_path.iterdir()] == ["notes.txt"]


@pytest.mark.parametrize(
    "output",
    [
        *("run/checkpoint.npz", "run/config.json", "run/metrics.csv", "run/.lock"),
        *("run/tensorboard/log", "run/tensorboard/../Checkpoint.npz", "link.png"),
    ],
)
def test_no_output_replaces_a_file_of_any_run(run, finished_run, monkeypatch, output):
    monkeypatch.chdir(run.parent)
    (run.parent / "link.png").symlink_to(run / "checkpoint.npz")
    expected = read_run_files(run)
    for source in (run, finished_run):
        for name in ("gif", "figures"):
            with pytest.raises(ValueError, match=f"{name}=.* would replace a file of the run"):
                rl.evaluate(source, **{name: output})
        with pytest.raises(ValueError, match=r"out=.* would replace a file of the run"):
            rl.plot(source, output)
    assert read_run_files(run) == expected


def test_outputs_with_other_names_may_go_into_the_run_directory(run):
    rl.evaluate(run, 1, gif=run / "episode.gif", figures=run)
    rl.plot(run, run / "curves.png")
    assert {"episode.gif", "skills.png", "curves.png"} < {file.name for file in run.iterdir()}


@pytest.mark.parametrize("open_run", [rl.evaluate, rl.load_policy])
def test_config_that_does_not_match_the_checkpoint_is_reported(run, open_run):
    record = json.loads((run / "config.json").read_text())
    record["config"]["hidden"] = [9]
    (run / "config.json").write_text(json.dumps(record))
    with pytest.raises(ValueError, match=r"does not match config\.json"):
        open_run(run)
