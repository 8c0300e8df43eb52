"""Creation of environments, and conversion of their spaces."""

import sys

import numpy as np
import pytest
from gymnasium import spaces

from structent_rl.envs.single_agent import make_actions_zero_based, make_env
from structent_rl.envs.spaces import decode_space, encode_space
from structent_rl.runs import checkpoint
from tests.rl.toy_envs import Strict


@pytest.mark.parametrize(
    ("module", "env_id", "message"),
    [
        ("dm_control.suite", "dm_control/cartpole-swingup-v0", 'pip install --no-deps "dm_control'),
        ("gymnasium_robotics", "AntMazeX-v5", "robots"),
        ("minigrid", "MiniGrid-X-v0", "minigrid.*extra"),
    ],
)
def test_missing_package_error_says_what_to_install(monkeypatch, module, env_id, message):
    monkeypatch.setitem(sys.modules, module, None)
    with pytest.raises(ModuleNotFoundError, match=message):
        make_env(env_id, {})


def test_upstream_fetch_failure_is_explained():
    pytest.importorskip("gymnasium_robotics")
    with pytest.raises(ValueError, match=r"FetchReach-v4 fails upstream.*SlipperyPush"):
        make_env("FetchReach-v4", {})


@pytest.mark.parametrize(("start", "dtype"), [(0, np.int32), (-1, np.int8), (5, np.int64)])
def test_discrete_actions_are_converted_to_the_spaces_start_and_dtype(start, dtype):
    raw_env = Strict()
    raw_env.action_space = spaces.Discrete(3, start=start, dtype=dtype)
    env = make_actions_zero_based(raw_env)
    assert env.action_space == spaces.Discrete(3)
    assert [env.step(index)[1] for index in np.arange(3)] == [start, start + 1, start + 2]


def test_spaces_survive_a_checkpoint(tmp_path):
    children = {
        "z": spaces.Box(0, 255, (2, 3), np.uint8),
        "b": spaces.Tuple([spaces.Discrete(3, start=-1, dtype=np.int32), spaces.MultiBinary(2)]),
        "c": spaces.MultiDiscrete([2, 3], start=[1, 0]),
        "a": spaces.OneOf([spaces.Text(4, charset="xy"), spaces.Box(-np.inf, 1, (), np.float64)]),
    }
    space = spaces.Dict(list(children.items()))
    checkpoint.save(tmp_path / "file", encode_space(space))
    decoded = decode_space(checkpoint.load(tmp_path / "file")[1])
    assert decoded == space
    assert list(decoded) == list(children)
    with pytest.raises(ValueError, match="fixed size"):
        encode_space(spaces.Sequence(spaces.Discrete(2)))
