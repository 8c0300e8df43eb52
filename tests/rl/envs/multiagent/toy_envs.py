"""Small multi-agent environments. `ENV_ID` creates the parallel ones, selected by `game`."""

from importlib.util import find_spec

import gymnasium as gym
import numpy as np
import pytest
from gymnasium import spaces

ENV_ID = f"pettingzoo/{__name__}"
requires_smax = pytest.mark.skipif(not find_spec("jaxmarl"), reason="needs the smax extra")
PAYOFF = np.array([[8, -12, -12], [-12, 0, 0], [-12, 0, 0]])


class ConstantReward:
    """Two agents with constant observations and a reward of 1, for `steps` steps."""

    possible_agents = ("a", "b")
    action_count, observation_size = 3, 1

    def __init__(self, steps=5, terminates=False, render_mode=None):
        self.steps, self.terminates, self.render_mode = steps, terminates, render_mode

    def action_space(self, agent):
        return spaces.Discrete(self.action_count)

    def observation_space(self, agent):
        return spaces.Box(-np.inf, np.inf, (self.observation_size,))

    def reset(self, seed):
        self.agents, self.time = list(self.possible_agents), 0
        self.rng = np.random.default_rng(seed)
        return self.build_observations(), {agent: {} for agent in self.agents}

    def step(self, actions):
        assert list(actions) == self.agents
        reward = self.apply_actions(actions)
        self.time += 1
        observations, done = self.build_observations(), self.time == self.steps
        self.agents = [] if done else self.agents
        values = reward, done and self.terminates, done and not self.terminates, {}
        return observations, *(dict.fromkeys(actions, value) for value in values)

    def apply_actions(self, actions):
        return 1.0

    def build_observations(self):
        return {agent: np.zeros(1) for agent in self.agents}

    def state(self):
        raise NotImplementedError

    def render(self):
        return np.full((4, 4, 3), 20 * self.time, np.uint8) if self.render_mode else None

    def close(self):
        pass


class Matrix(ConstantReward):
    """The optimal joint action is the worst one against a uniformly random partner."""

    def __init__(self):
        super().__init__(steps=1, terminates=True)

    def apply_actions(self, actions):
        return PAYOFF[actions["a"], actions["b"]]


class Corridor(ConstantReward):
    """Five steps of action 2 by both agents return 1. Any other step terminates with 0.1."""

    observation_size = 6

    def __init__(self):
        super().__init__(steps=5, terminates=True)

    def apply_actions(self, actions):
        advances = set(actions.values()) == {2}
        self.steps = 5 if advances else self.time + 1
        return float(self.time == 4) if advances else 0.1

    def build_observations(self):
        return {agent: np.eye(6)[self.time] for agent in self.agents}


class Dials(ConstantReward):
    """Action i increments dial i % 3. A cue, redrawn every two steps, names the rewarded dial."""

    action_count, observation_size = 12, 6

    def reset(self, seed):
        self.dials = np.zeros((2, 3))
        return super().reset(seed)

    def apply_actions(self, actions):
        dial_indices = np.array(list(actions.values())) % 3
        self.dials[[0, 1], dial_indices] += 1
        return np.mean(dial_indices == self.cues)

    def build_observations(self):
        if self.time % 2 == 0:
            self.cues = self.rng.integers(3, size=2)
        return dict(zip(self.agents, np.hstack([np.eye(3)[self.cues], self.dials]), strict=True))


class Heterogeneous(ConstantReward):
    """The agents have different spaces and masks, and "b" terminates in the first step."""

    def action_space(self, agent):
        return spaces.Discrete(4) if agent == "a" else spaces.Discrete(2, start=7)

    def observation_space(self, agent):
        if agent == "b":
            return spaces.Discrete(2)
        return spaces.Dict(observation=spaces.Box(0, 9, (3,)), action_mask=spaces.MultiBinary(4))

    def reset(self, seed):
        return super().reset(seed)[0], {"a": {}, "b": {"action_mask": [0, 1]}}

    def build_observations(self):
        masked = {"observation": np.full(3, self.time), "action_mask": np.array([1, 0, 1, 0])}
        return {agent: masked if agent == "a" else 1 for agent in self.agents}

    def apply_actions(self, actions):
        assert actions["a"] in (0, 2)
        assert actions.get("b", 8) == 8
        return 1.0

    def step(self, actions):
        observations, rewards, terminations, truncations, infos = super().step(actions)
        if "b" in actions:
            terminations["b"], self.agents = True, ["a"]
        infos["a"] = {"is_success": not self.agents}
        return observations, rewards, terminations, truncations, infos


class ContinuousActions(ConstantReward):
    def action_space(self, agent):
        return spaces.Box(-1, 1, (2,))


class SequenceObservations(ConstantReward):
    def observation_space(self, agent):
        return spaces.Sequence(spaces.Discrete(2))


def parallel_env(game="ConstantReward", **kwargs):
    classes = ConstantReward, *ConstantReward.__subclasses__()
    return {env_class.__name__: env_class for env_class in classes}[game](**kwargs)


class TupleCues(gym.Env):
    """Each of two agents gets 1 for the action that equals its observation, for three steps."""

    def __init__(self):
        self.observation_space = spaces.Tuple([spaces.Discrete(3, start=1)] * 2)
        self.action_space = spaces.Tuple([spaces.Discrete(3, start=1)] * 2)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.time = 0
        return self.draw_cues(), {}

    def step(self, action):
        assert action in self.action_space
        self.time += 1
        rewards = list(np.equal(action, self.cues).astype(float))
        return self.draw_cues(), rewards, False, self.time == 3, {}

    def draw_cues(self):
        self.cues = tuple(self.np_random.integers(1, 4, 2))
        return self.cues
