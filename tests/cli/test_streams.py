"""The command's standard streams: redirected, closed and full."""

import json
import os
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

from structent.cli import main

needs_devices = pytest.mark.skipif(not os.path.exists("/dev/full"), reason="needs Linux devices")


def run_in_shell(line, **options):
    command = f"{shlex.quote(sys.executable)} -m structent {line}"
    return subprocess.run(command, shell=True, capture_output=True, **options)


def test_table_from_standard_input_to_standard_output():
    process = run_in_shell("optimize - --undirected -o -", input=b"007 7\nNA b\n", check=True)
    assert process.stdout.splitlines()[1:4] == [b'"007",0,0.25', b'"7",0,0.25', b'"NA",1,0.25']


@needs_devices
def test_dev_stdout_appends_the_tree_alone():
    Path("log").write_text("first line\n")
    run_in_shell("optimize g.csv --undirected -o /dev/stdout >> log", check=True)
    first_line, tree = Path("log").read_text().splitlines()
    assert (first_line, json.loads(tree)["format"]) == ("first line", "structent-tree")


@needs_devices
def test_full_standard_output_is_one_error_line():
    process = run_in_shell("entropy g.csv --undirected > /dev/full")
    assert (process.returncode, process.stderr.count(b"\n")) == (1, 1)
    assert b"No space left" in process.stderr


@pytest.mark.parametrize(
    ("stream", "line"), [("stdin", "optimize - -o g.csv"), ("stdout", "optimize g.csv -o -")]
)
def test_redirected_input_is_not_overwritten(run, monkeypatch, stream, line):
    contents = Path("g.csv").read_text()
    with open("g.csv", "r+") as file, monkeypatch.context() as patch:
        patch.setattr(sys, stream, file)
        assert "is an input" in run(f"{line} --undirected", status=1)
    assert Path("g.csv").read_text() == contents


@pytest.mark.parametrize(
    ("stream", "line", "status", "expected"),
    [
        ("stdin", "optimize -", 1, "standard input is closed"),
        ("stdout", "optimize g.csv", 1, "standard output is closed"),
        ("stdout", "optimize g.csv -o -", 1, "standard output is closed"),
        ("stdout", "entropy g.csv", 1, "standard output is closed"),
        ("stderr", "entropy g.csv", 0, "bits"),
    ],
)
def test_closed_stream(run, monkeypatch, stream, line, status, expected):
    with monkeypatch.context() as patch:
        patch.setattr(sys, stream, None)  # as Python sets it for a closed descriptor
        assert expected in run(f"{line} --undirected", status)


def test_files_are_written_with_all_streams_closed():
    run_in_shell("optimize g.csv --undirected -o t.nwk <&- >&- 2>&-", check=True)
    assert Path("t.nwk").read_text().count(",") == 19


def test_error_does_not_reach_standard_output_if_standard_error_is_closed(monkeypatch, capsys):
    with monkeypatch.context() as patch:
        patch.setattr(sys, "stderr", None)
        assert main(["show", "none.json"]) == 1
    assert capsys.readouterr().out == ""
