"""The point maze."""

import tempfile

import gymnasium as gym
import pytest


def test_point_maze_deletes_its_temporary_file(tmp_path, monkeypatch):
    pytest.importorskip("gymnasium_robotics")
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    with gym.make("structent_rl/DistantPointMaze-v0") as env:
        assert env.reset(seed=0)[0]["observation"].shape == (4,)
    assert not list(tmp_path.iterdir())
