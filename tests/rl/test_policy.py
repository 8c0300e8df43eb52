"""`load_policy`. Each method's own tests cover its options."""

import gymnasium as gym
import pytest
from pytest import approx

import structent_rl as rl
from tests.rl.helpers import run_policy_episodes
from tests.rl.runs.cases import SISA, SMALL_RUN


@pytest.mark.parametrize(("method", "settings"), [("sisa", SISA), ("sisl", {})])
def test_policy_loads_without_an_environment_and_matches_evaluate(tmp_path, method, settings):
    def make_pendulum():
        return gym.make("Pendulum-v1", max_episode_steps=17)

    rl.train(method, make_pendulum, tmp_path, **SMALL_RUN | settings)
    policy = rl.load_policy(tmp_path)  # without the factory, so it cannot create an environment
    expected = rl.evaluate(tmp_path, 3, seed=5, env=make_pendulum)["return"]
    assert run_policy_episodes(policy, make_pendulum(), 3, 5) == approx(expected, rel=1e-4)
    with pytest.raises(ValueError, match="multi-agent"):
        policy.predict([0, 0, 0], action_masks=[1])
    with pytest.raises(ValueError, match=r"observation must have shape \(3,\), not \(1, 3\)"):
        policy.predict([[0, 0, 0]])
