"""The DeepMind Control Suite adapter."""

import pytest
from gymnasium import spaces

from structent_rl.envs.single_agent import make_env
from structent_rl.runs.grids import DMC_TASKS

pytest.importorskip("dm_control")


@pytest.mark.parametrize("env_id", [*DMC_TASKS, "dm_control/lqr-lqr_2_1-v0"])
def test_task_is_deterministic_given_its_seed(env_id):
    observations = []
    for seed in (1, 1, 2):
        with make_env(env_id, {"repeat": 10}) as env:
            env.reset(seed=seed)
            observation = env.step(env.action_space.high)[0]
            assert observation in env.observation_space
            assert env.action_space == spaces.Box(-1, 1, env.action_space.shape)
            observations.append(observation.tolist())
    assert observations[0] == observations[1] != observations[2]


def test_time_limit_truncates_and_does_not_terminate():
    with make_env("dm_control/cartpole-swingup-v0", {"repeat": 600}) as env:
        env.reset(seed=0)
        assert [env.step([0])[2:4] for _ in range(2)] == [(False, False), (False, True)]


def test_fractional_repeat_is_refused():
    with pytest.raises(ValueError, match="repeat must be an integer"):
        make_env("dm_control/cartpole-swingup-v0", {"repeat": 1.5})
