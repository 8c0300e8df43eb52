"""Runs whose environment comes from a function."""

import gymnasium as gym
import pytest
from PIL import Image

import structent_rl as rl
from structent_rl.runs.run_directory import RunDirectory
from tests.rl.helpers import are_states_equal, interrupt_at_checkpoint, load_run_outcome
from tests.rl.runs.cases import ROOMS, SHORT_EPISODES, SISL, SMALL_RUN

SETTINGS = SMALL_RUN | SISL | SHORT_EPISODES


def make_rooms(**env_kwargs):
    return gym.make(ROOMS, **env_kwargs)


def test_factory_run_resumes_and_equals_the_run_from_the_id(finished_run, tmp_path, monkeypatch):
    interrupt_at_checkpoint(monkeypatch, 3)
    with pytest.raises(KeyboardInterrupt):
        rl.train("sisl", make_rooms, tmp_path, **SETTINGS)
    assert RunDirectory(tmp_path).read_config()[1].env == f"<factory make_rooms: {ROOMS}>"
    for open_run in (rl.resume, rl.evaluate):
        with pytest.raises(ValueError, match="pass that function as env="):
            open_run(tmp_path)
        with pytest.raises(ValueError, match="env creates CartPole-v1"):
            open_run(tmp_path, env=lambda **_: gym.make("CartPole-v1"))
        with pytest.raises(ValueError, match="do not pass env"):
            open_run(finished_run, env=make_rooms)
    rl.resume(tmp_path, env=make_rooms)
    assert are_states_equal(load_run_outcome(tmp_path), load_run_outcome(finished_run))
    scores = rl.evaluate(tmp_path, gif=tmp_path / "episode.gif", env=make_rooms)
    assert scores == rl.evaluate(finished_run)


def test_factory_without_parameters_renders_with_its_own_render_mode(tmp_path):
    def make_rendering_env():
        return gym.make("Dot-v0", render_mode="rgb_array")

    rl.train("sisa", make_rendering_env, tmp_path, steps=4, strides=(2,), evaluations=1)
    rl.evaluate(tmp_path, 1, gif=tmp_path / "episode.gif", env=make_rendering_env)
    assert Image.open(tmp_path / "episode.gif").size == (12, 12)


def test_invalid_factories_are_refused_without_creating_files(tmp_path):
    instance = make_rooms()
    for env, error, message in [
        (instance, TypeError, "must be an id, or a function"),
        (lambda: None, TypeError, "must return an environment, not NoneType"),
        (lambda: gym.Wrapper(instance), ValueError, "same environment twice"),
        (lambda: gym.make_vec("CartPole-v1", 2), TypeError, r"must return a gymnasium\.Env"),
    ]:
        with pytest.raises(error, match=message):
            rl.train("sisl", env, tmp_path / "run")
    with pytest.raises(TypeError, match="a sweep takes environment ids"):
        rl.sweep("sisl", make_rooms, tmp_path / "run")
    assert not (tmp_path / "run").exists()
