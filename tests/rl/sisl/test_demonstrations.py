"""Runs that start from recorded transitions."""

import zipfile

import gymnasium as gym
import numpy as np
import pytest

import structent_rl as rl
from structent_rl.common.rollout import collect_random_transitions
from structent_rl.envs.transitions import Transitions
from structent_rl.runs.training import open_learner

ROOMS = "structent_rl/FourRooms-v0"
ONE_EVALUATION = {"evaluations": 1, "eval_episodes": 1}


def write_demonstrations(path, env=None, letters="ddrrrrrrrrddddddddrr", **overrides):
    """Record 50 random steps, then the actions in `letters`, which lead to the goal."""
    env = env or gym.make(ROOMS, room=5)
    rows = list(zip(*collect_random_transitions(env, 50, 0)[0], strict=True))
    observation = env.reset()[0]
    for action in map("urdl".index, letters):
        next_observation, reward, terminated, truncated, _ = env.step(action)
        rows.append((observation, action, reward, next_observation, terminated, truncated))
        observation = next_observation
    np.savez(path, **Transitions.from_rows(rows)._asdict() | overrides)
    return str(path)


def test_neural_agent_follows_a_demonstration(tmp_path):
    path = write_demonstrations(tmp_path / "steps.npz")
    settings = {"steps": 400, "learning_starts": 0, "train_every": 1, "learning_rate": 3e-3}
    settings |= {"env_kwargs": {"room": 5}, "demonstrations": path, "rediscover_every": 0}
    assert rl.train("sisl", ROOMS, tmp_path / "run", **ONE_EVALUATION, **settings)["success"] == 1


def test_tabular_agent_follows_a_one_hot_demonstration(tmp_path):
    env = gym.wrappers.FlattenObservation(gym.make("CliffWalking-v1"))
    path = write_demonstrations(tmp_path / "steps.npz", env, "u" + "r" * 11 + "d")
    settings = {"steps": 1, "demonstrations": path, **ONE_EVALUATION}
    assert rl.train("sisl", "CliffWalking-v1", tmp_path / "run", **settings)["return"] == -13


@pytest.mark.parametrize("n_envs", [1, 3])
def test_plain_learner_checkpoints_the_demonstrations(tmp_path, n_envs):
    path = write_demonstrations(tmp_path / "steps.npz")
    settings = {"flat": True, "flat_aids": False, "steps": 30, "n_envs": n_envs}
    settings |= {"env_kwargs": {"room": 5}, "demonstrations": path}
    rl.train("sisl", ROOMS, tmp_path / "run", **ONE_EVALUATION, **settings)
    (tmp_path / "steps.npz").unlink()
    with open_learner(tmp_path / "run") as (learner, _):
        assert learner.buffer.rewards.ravel().nonzero()[0].tolist() == [69]
        assert learner.buffer.observations[0, 0].tolist() == [-1, -1]


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ({"actions": np.full(70, 4)}, "outside the action space"),
        ({"rewards": np.full(70, np.nan)}, "rewards in .* must be finite"),
        ({"observations": np.zeros((70, 3))}, r"shape \(70, 2\)"),
        ({"actions": np.array([{}])}, "not a valid demonstrations file"),
        ({"rewards": np.full(70, 1j)}, "rewards in .* must be finite numbers"),
    ],
)
def test_invalid_demonstrations_are_rejected(tmp_path, overrides, message):
    path = write_demonstrations(tmp_path / "steps.npz", **overrides)
    with pytest.raises(ValueError, match=message):
        rl.train("sisl", ROOMS, tmp_path / "run", demonstrations=path)
    assert not (tmp_path / "run").exists()


@pytest.mark.parametrize(
    ("compression", "size", "message"),
    [
        (zipfile.ZIP_DEFLATED, 10**6, "observations is larger than buffer_size=100 steps"),
        (zipfile.ZIP_BZIP2, 10, "compression method"),
    ],
)
def test_oversized_arrays_are_not_decompressed(tmp_path, monkeypatch, compression, size, message):
    with zipfile.ZipFile(path := tmp_path / "large.npz", "w", compression) as archive:
        for name in Transitions._fields:
            archive.writestr(f"{name}.npy", bytes(size))
    monkeypatch.setattr(zipfile.ZipExtFile, "read", lambda *_: pytest.fail("decompressed"))
    with pytest.raises(ValueError, match=message):
        rl.train("sisl", ROOMS, tmp_path / "run", demonstrations=str(path), buffer_size=100)
