import pytest

from tests.rl.runs.cases import train_rooms


@pytest.fixture(scope="package")
def finished_run(tmp_path_factory):
    """A run of `train_rooms` with its default settings, which tests must not change."""
    train_rooms(run := tmp_path_factory.mktemp("run"))
    return run
