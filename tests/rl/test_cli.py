"""The `structent-rl` command."""

import json
import subprocess
import sys

import pytest

import structent_rl as rl
from structent_rl.cli import main
from structent_rl.runs.run_directory import RunDirectory
from tests.rl.helpers import write_fake_run

TRAIN = "train sisl --env Constant-v0 --out run --seed 3 --flat --steps 40 --set evaluations=2"
SWEEP = "sweep sisl --env Constant-v0 --out sweep --list"


@pytest.fixture(scope="module")
def trained_directory(tmp_path_factory):
    directory = tmp_path_factory.mktemp("cli")
    arguments = [*TRAIN.split(), "env_kwargs.ends=True", "hidden=[4,4]"]
    assert main([*arguments, "--out", str(directory / "run")]) == 0
    return directory


@pytest.fixture(autouse=True)
def _enter_trained_directory(trained_directory, monkeypatch):
    monkeypatch.chdir(trained_directory)


def test_options_and_assignments_reach_the_config():
    config = RunDirectory("run").read_config()[1]
    assert (config.seed, config.flat, config.hidden) == (3, True, (4, 4))
    assert config.env_kwargs == {"ends": True}


def test_evaluate_prints_one_json_object(capsys):
    assert main(["evaluate", "run", "--json", "--episodes", "3"]) == 0
    expected = {"return": 1, "length": 1, "episodes": 3, "steps": 40}
    assert json.loads(capsys.readouterr().out) == expected


@pytest.mark.parametrize(
    ("command", "expected"),
    [
        ("resume run", "steps: 40"),
        ("plot run", "wrote curves.png"),
        ("plot run --target 2", "never"),
        ("settings sisa", "finetune_weight=1"),
        (f"{SWEEP} --first-seed 7 --seeds 1", "sisl-flat/seed-7"),
    ],
)
def test_command_output(capsys, command, expected):
    assert main(command.split()) == 0
    assert expected in capsys.readouterr().out


@pytest.mark.parametrize(
    ("command", "message"),
    [
        (TRAIN, "holds a run"),
        (f"{TRAIN} colour=red", "no setting 'colour'"),
        (f"{TRAIN} colour", "FIELD=VALUE"),
        ("evaluate missing", "config.json not found in run_directory='missing'"),
        ("evaluate run --gif episode.gif", "render_mode"),
        ("evaluate run --gif run/checkpoint.npz", "would replace a file of the run"),
        ("plot missing", "no run with metrics"),
        ("plot run --target nan", "target must be finite"),
        ("sweep --out sweep", "name the methods"),
        (f"{SWEEP} --seeds 0", "--seeds must be at least 1"),
        (f"{SWEEP} --variant K=3", "begins with its name"),
        (f"{SWEEP} --variant a --variant a K=3", "two variants are named 'a'"),
    ],
)
def test_errors_go_to_stderr_with_exit_status_1(capsys, command, message):
    assert main(command.split()) == 1
    output, errors = capsys.readouterr()
    assert not output
    assert message in errors


def run_python(script, *arguments):
    script = f"import sys; sys.path = {sys.path!r}\n{script}"
    return subprocess.run(
        [sys.executable, "-c", script, *arguments], capture_output=True, text=True
    )


def test_missing_extra_is_named():
    process = run_python(
        "sys.modules['stable_baselines3'] = None\n"
        "from structent_rl.cli import main\n"
        "sys.exit(main(['resume', 'run']))"
    )
    assert process.returncode == 1
    assert "stable_baselines3" in process.stderr
    assert '"rl" extra' in process.stderr


def test_commands_that_do_not_train_do_not_import_pytorch(tmp_path):
    write_fake_run(tmp_path / "run", [1, 2])
    exit_statuses = {
        **{f"train {method} --env X --out new --set k=0": 1 for method in rl.METHODS},
        "train sisl --env X --out run": 1,
        "resume missing": 1,
        "evaluate missing": 1,
        "settings sisa": 0,
        SWEEP: 0,
        f"plot {tmp_path}": 0,
    }
    process = run_python(
        "from structent_rl.cli import main\n"
        "print([main(command.split()) for command in sys.argv[1:]], 'torch' in sys.modules)",
        *exit_statuses,
    )
    assert process.stdout.splitlines()[-1] == f"{list(exit_statuses.values())} False"
