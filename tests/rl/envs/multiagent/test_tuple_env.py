import gymnasium as gym
import numpy as np
import pytest

from structent_rl.envs.multiagent.factory import make_multiagent_env
from tests.rl.envs.multiagent.toy_envs import TupleCues

RUNNING = np.array([True])


def test_the_reward_is_the_mean_and_a_truncation_keeps_the_agents_alive():
    env = make_multiagent_env(TupleCues, {}, 1)
    step = env.reset([0])
    for offsets, expected_reward in ([0, 0], 1), ([0, 1], 0.5), ([1, 1], 0):
        assert not step.truncated
        step = env.step((step.observations.argmax(axis=2) + offsets) % 3, RUNNING)
        assert step.reward == expected_reward
    assert (step.terminated, step.truncated, step.alive.all()) == (False, True, True)


def test_masks_and_success_are_read_from_the_info():
    class MaskedCues(TupleCues):
        def step(self, action):
            info = {"action_mask": [[1, 0, 0], [0, 1, 1]], "is_success": True}
            return super().step(action)[0], 2.0, [self.time == 2, True], False, info

    env = make_multiagent_env(MaskedCues, {}, 1)
    env.reset([0])
    step = env.step(np.zeros((1, 2), int), RUNNING)
    assert step.available.tolist() == [[[1, 0, 0], [0, 1, 1]]]
    assert (step.reward, step.terminated, step.success) == (2, False, 1)
    assert env.step(np.zeros((1, 2), int), RUNNING).terminated


@pytest.mark.parametrize("env_id", ["lbforaging:Foraging-5x5-2p-1f-v3", "rware:rware-tiny-2ag-v2"])
def test_the_adapter_reproduces_an_episode_of_the_benchmark(env_id):
    pytest.importorskip(env_id.partition(":")[0])
    env, reference = make_multiagent_env(env_id, {}, 1), gym.make(env_id, disable_env_checker=True)
    step, observations = env.reset([3]), reference.reset(seed=3)[0]
    rng, done = np.random.default_rng(0), False
    while not done:
        assert np.array_equal(step.observations[0], observations)
        actions = rng.integers(len(env.spec.action_names), size=2)
        step = env.step(actions[None], RUNNING)
        observations, rewards, done, _, _ = reference.step(tuple(actions))
        assert (step.reward, step.terminated) == (np.mean(rewards), done)
