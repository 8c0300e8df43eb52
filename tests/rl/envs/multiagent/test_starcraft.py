import sys
from types import SimpleNamespace

import numpy as np
import pytest

from structent_rl.envs.multiagent.factory import make_multiagent_env
from structent_rl.runs.training import evaluate, train

RUNNING = np.array([True])


class FakeStarCraft2Env:
    """Implements the interface of SMAC's `StarCraft2Env`. Agent 0 decides the outcome."""

    FINAL_INFOS = {6: {"battle_won": True}, 7: {"battle_won": False}, 5: {}}  # noqa: RUF012

    def __init__(self, map_name, seed=None, continuing_episode=False):
        self.limit = {"2m": 3}[map_name]
        self.seed, self.continuing, self.time, self.closed = seed, continuing_episode, None, False

    def get_env_info(self):
        sizes = {"state_shape": 3, "obs_shape": 2, "n_actions": 8, "n_agents": 2}
        return {**sizes, "episode_limit": self.limit}

    def reset(self):
        self.time, self.done = 0, False
        return self.get_obs(), self.get_state()

    def step(self, actions):
        assert not self.done
        assert all(self.get_avail_actions()[agent][action] for agent, action in enumerate(actions))
        self.time += 1
        self.done = actions[0] in self.FINAL_INFOS or self.time == self.limit
        if actions[0] in self.FINAL_INFOS:
            return 20 * (actions[0] == 6), True, dict(self.FINAL_INFOS[actions[0]])
        limit = {"episode_limit": True} if self.done and self.continuing else {}
        return 0.5, self.done, {"battle_won": False, **limit}

    def get_obs(self):
        return [np.full(2, self.time, np.float32)] * 2

    def get_state(self):
        return np.full(3, self.time, np.float32)

    def get_avail_actions(self):
        alive_mask, dead_mask = [0] + [1] * 7, [1] + [0] * 7
        return [alive_mask, dead_mask if self.time else alive_mask]

    def render(self, mode="human"):
        return np.full((4, 4, 3), 50 * self.time, np.uint8) if mode == "rgb_array" else None

    def close(self):
        self.closed = True


@pytest.fixture
def created_envs(monkeypatch):
    envs = []

    def make_env(**kwargs):
        envs.append(FakeStarCraft2Env(**kwargs))
        return envs[-1]

    monkeypatch.setitem(sys.modules, "smac", SimpleNamespace())
    monkeypatch.setitem(sys.modules, "smac.env", SimpleNamespace(StarCraft2Env=make_env))
    return envs


@pytest.mark.usefixtures("created_envs")
@pytest.mark.parametrize(
    ("action", "expected"),
    [(6, (True, False, 1)), (7, (True, False, 0)), (1, (False, True, 0)), (5, (False, True, 0))],
    ids=["victory", "defeat", "timeout", "crash"],
)
def test_termination_truncation_and_success_are_distinguished(action, expected):
    env = make_multiagent_env("smac/2m", {}, 1)
    assert env.spec.basic_actions == (0, 1, 2, 3, 4, 5)
    assert env.reset([0]).alive.all()
    env.step(np.array([[1, 1]]), RUNNING)
    step = env.step(np.array([[1, 0]]), RUNNING)
    assert (step.terminated, step.truncated, step.alive.tolist()) == (False, False, [[True, False]])
    step = env.step(np.array([[action, 0]]), RUNNING)
    assert (step.terminated, step.truncated, step.success) == expected
    assert step.state.tolist() == [[3, 3, 3]]


@pytest.mark.parametrize("preset", ["laptop", "paper"])
def test_training_runs_and_closes_every_game_process(preset, created_envs, tmp_path):
    settings = {"steps": 120, "update_every": 10, "discover_every": 5, "evaluations": 1}
    row = train("sird", "smac/2m", tmp_path, preset=preset, n_envs=2, eval_episodes=3, **settings)
    assert {"success", "roles", "effect_loss"} <= set(row)
    assert len({env.seed for env in created_envs}) == 2
    evaluate(tmp_path, gif=tmp_path / "battle.gif")
    assert (tmp_path / "battle.gif").read_bytes().startswith(b"GIF")
    assert all(env.closed for env in created_envs)


@pytest.mark.usefixtures("created_envs")
def test_unknown_maps_and_arguments_are_rejected():
    with pytest.raises(ValueError, match="SMAC has no map '9z'"):
        make_multiagent_env("smac/9z", {}, 1)
    with pytest.raises(ValueError, match="SMAC rejects env_kwargs"):
        make_multiagent_env("smac/2m", {"colour": 1}, 1)


@pytest.mark.parametrize("installed", [None, SimpleNamespace(__path__=[], __spec__=None)])
def test_a_missing_or_unrelated_smac_package_gives_the_install_hint(installed, monkeypatch):
    monkeypatch.setitem(sys.modules, "smac", installed)
    monkeypatch.delitem(sys.modules, "smac.env", raising=False)
    with pytest.raises(ModuleNotFoundError, match=r"github\.com/oxwhirl/smac .*unrelated"):
        make_multiagent_env("smac/3m", {}, 1)
