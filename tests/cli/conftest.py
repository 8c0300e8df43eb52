import shlex
from pathlib import Path

import networkx as nx
import pytest

from structent.cli import main


@pytest.fixture(autouse=True)
def _enter_directory_with_graph(tmp_path, monkeypatch):
    """Work in a directory whose g.csv is a ring of 4 cliques of 5 vertices."""
    monkeypatch.chdir(tmp_path)
    edges = nx.ring_of_cliques(4, 5).edges
    Path("g.csv").write_text("from,to,count\n" + "".join(f"v{u},v{v},2\n" for u, v in edges))


@pytest.fixture
def run(capsys):
    """Run a command line, and return its standard output, or its standard error on failure."""

    def run_command(line, status=0):
        actual_status, (output, error) = main(shlex.split(line)), capsys.readouterr()
        assert actual_status == status, error
        return error if status else output

    return run_command
