import gymnasium as gym
import numpy as np
import pytest
from pytest import approx

from structent_rl.sisa.frame_buffer import FrameBuffer
from structent_rl.sisa.observations import stack_frames


class FrameCounter(gym.Env):
    """Channel 0 holds the frame number, and channel 1 each pixel's index."""

    observation_space = gym.spaces.Box(0, 255, (4, 4, 2), np.uint8)
    action_space = gym.spaces.Discrete(999)

    def __init__(self, frame_number):
        self.frame_number = frame_number

    def reset(self, *, seed=None, options=None):
        return self.step(0)[0], {}

    def step(self, action):
        self.frame_number = number = self.frame_number + 1
        image = np.stack([np.full((4, 4), number), np.arange(16).reshape(4, 4)], 2)
        return image.astype(np.uint8), -action, number % 7 == 0, number % 11 == 0, {}


def get_frame_numbers(observation):
    return observation[::2, 0, 0].tolist()


@pytest.mark.parametrize(("n_envs", "n_steps"), [(1, 1), (1, 3), (2, 2)])
@pytest.mark.parametrize("capacity", [9, 23, 200])
@pytest.mark.parametrize("crop", [None, 3])
def test_samples_equal_the_stored_transitions(capacity, crop, n_envs, n_steps):
    envs = [stack_frames(FrameCounter(101 * index), 3) for index in range(n_envs)]
    spaces = envs[0].observation_space, envs[0].action_space
    options = {"frames": 3, "crop": crop, "n_steps": n_steps, "gamma": 0.5}
    buffer = FrameBuffer(capacity * n_envs, *spaces, "cpu", n_envs, **options)
    assert buffer.frames.nbytes == capacity * n_envs * 4 * 4 * 2
    observations, steps = [env.reset()[0] for env in envs], {}
    crop_origins, sampled_envs = set(), set()
    for time in range(60):
        actions = time * n_envs + np.arange(n_envs)  # each identifies its step
        results = [env.step(action) for env, action in zip(envs, actions, strict=True)]
        next_observations, rewards, terminated, truncated, _ = map(
            np.array, zip(*results, strict=True)
        )
        dones = terminated | truncated
        infos = [{"TimeLimit.truncated": flag} for flag in truncated & ~terminated]
        buffer.add(np.array(observations), next_observations, actions, rewards, dones, infos)
        for index, env in enumerate(envs):
            frame_numbers = map(get_frame_numbers, (observations[index], next_observations[index]))
            steps[actions[index]] = *frame_numbers, terminated[index], dones[index]
            observations[index] = env.reset()[0] if dones[index] else next_observations[index]

        for observation, action, next_observation, done, reward, discount in zip(
            *buffer.sample(8), strict=True
        ):
            chain = [action.item()]
            while len(chain) < n_steps and not steps[chain[-1]][3] and chain[-1] + n_envs in steps:
                chain.append(chain[-1] + n_envs)
            assert get_frame_numbers(observation) == steps[chain[0]][0]
            assert (get_frame_numbers(next_observation), done.item()) == steps[chain[-1]][1:3]
            assert reward.item() == approx(-np.dot(chain, 0.5 ** np.arange(len(chain))))
            assert discount.item() == 0.5 ** len(chain)
            assert len(set(observation[1::2, 0, 0].tolist())) == 1  # one crop for the whole stack
            crop_origins.add(observation[1, 0, 0].item())
            sampled_envs.add(chain[0] % n_envs)
    assert crop_origins == ({0, 1, 4, 5} if crop else {0})
    assert len(sampled_envs) == n_envs
