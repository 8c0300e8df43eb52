"""A replay buffer for stacked images that stores each frame once."""

from typing import Any

import numpy as np
import torch
from gymnasium import spaces
from numpy.lib.stride_tricks import sliding_window_view
from stable_baselines3.common.buffers import BaseBuffer
from stable_baselines3.common.type_aliases import ReplayBufferSamples

from structent_rl.common.learner import State


class FrameBuffer(BaseBuffer):
    """One ring buffer per environment, for observations from `stack_frames`.

    A slot holds a frame and the step that produced it. An episode's first slot has no step.

    Args:
        frames: The number of frames in one observation.
        crop: The side length of the random crop that is applied to each sampled observation.
        n_steps, gamma: `sample` returns the discounted sum of up to `n_steps` rewards.
    """

    def __init__(
        self,
        buffer_size: int,
        observation_space: spaces.Box,
        action_space: spaces.Space[Any],
        device: torch.device | str = "auto",
        n_envs: int = 1,
        optimize_memory_usage: bool = False,
        frames: int = 3,
        crop: int | None = None,
        n_steps: int = 1,
        gamma: float = 0.99,
    ) -> None:
        capacity = max(buffer_size // n_envs, 2 * frames + 2)
        super().__init__(capacity, observation_space, action_space, device, n_envs)
        stacked_channels, *image_shape = observation_space.shape
        self._stack_size, self._channels = frames, stacked_channels // frames
        self._crop_shape = (crop, crop) if crop else image_shape
        self.n_steps, self._gamma = n_steps, gamma
        shape = (n_envs, capacity)
        self.frames = np.zeros((*shape, self._channels, *image_shape), np.uint8)
        self.actions = np.zeros((*shape, self.action_dim), action_space.dtype)
        self.rewards, self.terminated = np.zeros((2, *shape, 1), np.float32)
        self.episode_steps, self.episode_ends = np.zeros(shape, np.int64), np.zeros(shape, bool)
        self.frames_written = np.zeros(n_envs, np.int64)

    def add(self, obs: Any, next_obs: Any, action: Any, reward: Any, done: Any, infos: Any) -> None:
        """Store one step of each environment."""
        for env, info in enumerate(infos):
            previous = (self.frames_written[env] - 1) % self.buffer_size
            if not self.frames_written[env] or self.episode_ends[env, previous]:
                previous = self._append_frame(env, obs[env], 0, False)
            episode_step = self.episode_steps[env, previous] + 1
            slot = self._append_frame(env, next_obs[env], episode_step, done[env])
            self.actions[env, slot], self.rewards[env, slot] = action[env], reward[env]
            self.terminated[env, slot] = done[env] and not info.get("TimeLimit.truncated", False)

    def sample(self, batch_size: int, env: Any = None) -> ReplayBufferSamples:
        """Return `batch_size` random transitions of up to `n_steps` steps."""
        return self._get_samples(self.sample_indices(batch_size))

    def sample_indices(self, batch_size: int) -> np.ndarray:
        """Return the environments and slots (2, batch_size) of steps whose frames are intact."""
        envs = np.random.randint(self.n_envs, size=batch_size)  # noqa: NPY002
        overwritten = self.frames_written[envs] - self.buffer_size
        oldest = np.where(overwritten > 0, overwritten + self._stack_size, 0)
        slots = np.random.randint(oldest, self.frames_written[envs]) % self.buffer_size  # noqa: NPY002
        # An episode's first frame is always followed by a step.
        slots += self.episode_steps[envs, slots] == 0
        return np.stack([envs, slots % self.buffer_size])

    def get_transitions(self, indices: np.ndarray, n_steps: int) -> ReplayBufferSamples:
        """Return the transitions of up to `n_steps` steps that start with the steps `indices`."""
        envs, first = indices
        last, write_slots = first, self.frames_written[envs] % self.buffer_size
        rewards = self.rewards[envs, first]
        discounts = np.full((len(first), 1), self._gamma, np.float32)
        for _ in range(n_steps - 1):
            following = (last + 1) % self.buffer_size
            continues = ~self.episode_ends[envs, last] & (following != write_slots)
            last = np.where(continues, following, last)
            rewards[continues] += (discounts * self.rewards[envs, last])[continues]
            discounts[continues] *= self._gamma
        arrays = (
            self._build_observations(envs, first - 1),
            self.actions[envs, first],
            self._build_observations(envs, last),
            self.terminated[envs, last],
            rewards,
            discounts,
        )
        return ReplayBufferSamples(*(self.to_torch(array, copy=False) for array in arrays))

    def get_state(self) -> State:
        """Return the filled part of each array, and the number of frames written."""
        filled = slice(self.frames_written.max())
        arrays = {key: array[:, filled] for key, array in self._get_arrays().items()}
        return {"arrays": arrays, "frames_written": self.frames_written.copy()}

    def set_state(self, state: State) -> None:
        """Restore the result of `get_state`."""
        self.frames_written[:] = state["frames_written"]
        for key, array in self._get_arrays().items():
            array[:, : self.frames_written.max()] = state["arrays"][key]

    def _get_arrays(self) -> dict[str, np.ndarray]:
        return {
            "frames": self.frames,
            "actions": self.actions,
            "rewards": self.rewards,
            "terminated": self.terminated,
            "episode_steps": self.episode_steps,
            "episode_ends": self.episode_ends,
        }

    def _get_samples(self, batch_inds: np.ndarray, env: Any = None) -> ReplayBufferSamples:
        return self.get_transitions(batch_inds, self.n_steps)

    def _append_frame(self, env: int, stack: np.ndarray, episode_step: int, is_end: bool) -> int:
        """Store the newest frame of `stack`, and return its slot."""
        slot = self.frames_written[env] % self.buffer_size
        self.frames[env, slot] = stack[-self._channels :]
        self.episode_steps[env, slot], self.episode_ends[env, slot] = episode_step, is_end
        self.frames_written[env] += 1
        return slot

    def _build_observations(self, envs: np.ndarray, slots: np.ndarray) -> np.ndarray:
        """Stack the frames up to `slots`, repeating an episode's first, and crop each stack."""
        lags = np.minimum(np.arange(self._stack_size)[::-1], self.episode_steps[envs, slots, None])
        windows = sliding_window_view(self.frames, self._crop_shape, axis=(3, 4))
        top, left = (np.random.randint(n, size=(len(slots), 1)) for n in windows.shape[3:5])  # noqa: NPY002
        stacks = windows[envs[:, None], slots[:, None] - lags, :, top, left]
        return stacks.reshape(len(slots), -1, *self._crop_shape)
