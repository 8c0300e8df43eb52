"""MiniGrid's observations."""

import gymnasium as gym
import numpy as np
import pytest

import structent_rl as rl
from structent_rl.envs.minigrid_adapter import MiniGridVector
from tests.rl.helpers import run_policy_episodes
from tests.rl.runs.cases import SISA, SISL, SMALL_RUN

wrappers = pytest.importorskip("minigrid.wrappers")


@pytest.mark.parametrize("wrapper", [gym.Wrapper, wrappers.FullyObsWrapper])
def test_vector_encodes_the_grid_the_direction_and_the_mission(wrapper):
    env = MiniGridVector(wrapper(gym.make("MiniGrid-GoToDoor-5x5-v0")))
    raw = env.env.reset(seed=0)[0] | {"mission": "go to the red door"}
    vector = env.observation(raw)
    cells = vector[:-132].reshape(*raw["image"].shape[:2], 21)
    decoded = [one_hot.argmax(-1) for one_hot in np.split(cells, [11, 17], axis=-1)]
    assert np.array_equal(np.stack(decoded, -1), raw["image"])
    assert vector[-132:-128].tolist() == np.eye(4)[raw["direction"]].tolist()
    assert not np.array_equal(vector, env.observation(raw | {"mission": "go to the blue door"}))


@pytest.mark.parametrize(("method", "settings"), [("sisa", SISA), ("sisl", SISL)])
def test_trained_policy_takes_raw_observations(tmp_path, method, settings):
    env_id, env_kwargs = "MiniGrid-Empty-Random-5x5-v0", {"max_steps": 12}
    rl.train(method, env_id, tmp_path, env_kwargs=env_kwargs, **SMALL_RUN | settings)
    mean_return = run_policy_episodes(
        rl.load_policy(tmp_path), gym.make(env_id, **env_kwargs), 16, 0
    )
    assert mean_return == pytest.approx(rl.evaluate(tmp_path, 16)["return"])


def test_pixel_observations_in_the_dictionary_are_refused(tmp_path):
    def make_pixel_env():
        return wrappers.RGBImgPartialObsWrapper(gym.make("MiniGrid-Empty-5x5-v0"))

    with pytest.raises(ValueError, match="ImgObsWrapper"):
        rl.train("sisa", make_pixel_env, tmp_path)
