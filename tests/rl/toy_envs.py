"""Small single-agent environments whose correct values are known."""

import os
import signal
import time
from pathlib import Path

import gymnasium as gym
import numpy as np
from gymnasium import spaces


class Constant(gym.Env):
    """One state with reward 1. Options: terminate, give NaN from a step on, or SIGKILL."""

    def __init__(self, continuous=False, pictures=False, ends=False, bad_from=None, fatal=False):
        self.observation_space = (
            spaces.Box(0, 255, (8, 8, 1), np.uint8) if pictures else spaces.Box(0, 1, (1,))
        )
        self.action_space = spaces.Box(-1, 1, (1,)) if continuous else spaces.Discrete(2)
        self.ends, self.bad_from, self.fatal, self.step_count = ends, bad_from, fatal, 0

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        return self.observation_space.high.copy(), {}

    def step(self, action):
        if self.fatal:
            os.kill(os.getpid(), signal.SIGKILL)
        self.step_count += 1
        reward = np.nan if self.bad_from and self.step_count >= self.bad_from else 1.0
        return self.observation_space.high.copy(), reward, self.ends, False, {}


class Dot(gym.Env):
    """An image of one bright column, which the action moves. The reward grows with its x."""

    metadata = {"render_modes": ["rgb_array"], "render_fps": 5}  # noqa: RUF012

    def __init__(self, continuous=True, render_mode=None):
        self.observation_space = spaces.Box(0, 255, (12, 12, 1), np.uint8)
        self.action_space = spaces.Box(-2, 2, (1,)) if continuous else spaces.Discrete(3, start=-1)
        self.render_mode = render_mode

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.x = self.np_random.uniform(1, 10)
        return self.get_image(), {}

    def step(self, action):
        self.x = float(np.clip(self.x + np.ravel(action)[0], 1, 10))
        return self.get_image(), self.x / 10, False, False, {}

    def get_image(self):
        row = 255 * np.exp(-((np.arange(12) - self.x) ** 2))
        return np.tile(row.astype(np.uint8)[:, None], (12, 1, 1))

    def render(self):
        return self.get_image().repeat(3, 2)


class UnsupportedActions(gym.Env):
    def __init__(self):
        self.observation_space, self.action_space = spaces.Discrete(2), spaces.MultiBinary(2)


class Strict(gym.Env):
    """Asserts that each action is in its action space. The reward is the action's sum."""

    def __init__(self, low=-1, high=1, dtype="f4", pictures=False):
        self.action_space = spaces.Box(*np.array([low, high], dtype).reshape(2, -1), dtype=dtype)
        self.observation_space = spaces.Box(0, 255, (8, 8, 1) if pictures else (1,), np.uint8)

    def reset(self, *, seed=None, options=None):
        return self.observation_space.high.copy(), {}

    def step(self, action):
        assert action in self.action_space
        return self.observation_space.high.copy(), float(action.sum()), False, False, {}


class Blocking(Constant):
    """Writes its process id into `pid_directory` at the first step, and then blocks."""

    def __init__(self, pid_directory):
        super().__init__()
        self.pid_directory = pid_directory

    def step(self, action):
        Path(self.pid_directory, str(os.getpid())).touch()
        time.sleep(120)


gym.register("Blocking-v0", Blocking)
gym.register("Strict-v0", Strict, max_episode_steps=4)
gym.register("Constant-v0", Constant, max_episode_steps=5)
gym.register("Dot-v0", Dot, max_episode_steps=11)
gym.register("UnsupportedActions-v0", UnsupportedActions)
