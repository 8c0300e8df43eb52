"""A replay buffer that relabels each sampled transition for an option or for the task."""

from typing import Any

import numpy as np
import torch
from stable_baselines3.common.buffers import BaseBuffer
from stable_baselines3.common.type_aliases import ReplayBufferSamples

from structent.core.arrays import FloatArray, IntArray
from structent_rl.sisl.neural.high_level import HighLevel
from structent_rl.sisl.neural.landmark_graph import LandmarkGraph
from structent_rl.sisl.neural.observations import ScaledEnv

_OPTION_SHARE_DIVISOR = 3  # applies while the greedy policy is the task option
_HINDSIGHT_EDGES = 2  # a hindsight waypoint lies up to this many mean edges ahead in time


class OptionReplayBuffer(BaseBuffer):
    """Ring arrays of the transitions of all environments, in the order of their occurrence.

    `points`, `next_points`, `source_landmarks` and `target_landmarks` refer to the current graph.

    Attributes:
        transition_count: The number of transitions ever stored, overwritten ones included.
    """

    def __init__(
        self,
        env: ScaledEnv,
        high_level: HighLevel,
        capacity: int,
        rng: np.random.Generator,
        device: str,
    ) -> None:
        super().__init__(capacity, env.observation_space, env.action_space, device)
        self.high_level, self.config, self.rng = high_level, high_level.config, rng
        shape = (2, capacity, *self.obs_shape)
        self.observations, self.next_observations = np.zeros(shape, np.float32)
        self.points, self.next_points = np.zeros((2, capacity, high_level.features.size))
        self.source_landmarks, self.target_landmarks = np.zeros((2, capacity), np.int64)
        self.actions = np.zeros((capacity, self.action_dim), env.action_space.dtype)
        self.rewards, self.terminated = np.zeros(capacity, np.float32), np.zeros(capacity, bool)
        self.transition_count = 0

    def get_arrays(self) -> dict[str, np.ndarray]:
        """Return the ring arrays by checkpoint key."""
        return {
            "observations": self.observations,
            "next_observations": self.next_observations,
            "points": self.points,
            "next_points": self.next_points,
            "source_landmarks": self.source_landmarks,
            "target_landmarks": self.target_landmarks,
            "actions": self.actions,
            "rewards": self.rewards,
            "terminated": self.terminated,
        }

    def add(self, *args: Any, **kwargs: Any) -> None:
        """Ignore the model's transition, whose action a random one may have replaced."""

    def store_transition(
        self, observation: Any, action: Any, reward: float, next_observation: Any, terminated: bool
    ) -> int:
        """Store a transition without its points and landmarks, and return its index."""
        index = self.pos
        self.observations[index], self.next_observations[index] = observation, next_observation
        self.actions[index], self.rewards[index] = action, reward
        self.terminated[index] = terminated
        self.transition_count += 1
        self.pos = (index + 1) % self.buffer_size
        self.full = self.full or not self.pos
        return index

    def compute_option_rewards(
        self, graph: LandmarkGraph, indices: Any, waypoints: FloatArray
    ) -> tuple[FloatArray, np.ndarray]:
        """Return the intrinsic plus normalised task reward at `indices`, and the arrival flags."""
        intrinsic_rewards, has_arrived = graph.compute_intrinsic_rewards(
            (self.points[indices], self.next_points[indices]),
            (self.source_landmarks[indices], self.target_landmarks[indices]),
            waypoints,
            self.config.guided,
        )
        statistics = self.high_level.rewards
        reward_scale = max(abs(statistics.max_reward), abs(statistics.min_reward), 1.0)
        task_rewards = self.rewards[indices] / reward_scale
        return self.config.intrinsic_weight * intrinsic_rewards + task_rewards, has_arrived

    def sample(self, batch_size: int, env: Any = None) -> ReplayBufferSamples:
        """Draw `batch_size` transitions uniformly, whichever option generated them."""
        return self._get_samples(self.rng.integers(self.size(), size=batch_size))

    def _get_samples(self, batch_inds: np.ndarray, env: Any = None) -> ReplayBufferSamples:
        """Label the first rows for options, and the others for the task."""
        config, graph, indices = self.config, self.high_level.graph, batch_inds
        width = self.observations.shape[1]
        inputs = np.zeros((2, len(indices), *self.high_level.policy_space.shape), np.float32)
        inputs[:, :, :width] = self.observations[indices], self.next_observations[indices]
        rewards, dones, discounts = scalars = np.empty((3, len(indices)), np.float32)
        rewards[:], dones[:] = self.rewards[indices], self.terminated[indices]
        discounts[:] = config.gamma
        divisor = _OPTION_SHARE_DIVISOR if self.high_level.selector.prefers_task_option else 1
        count = 0 if graph is None else int(len(indices) * (config.option_share / divisor))
        inputs[:, count:, -1] = 1
        if graph is not None and count:
            rows = indices[:count]
            waypoints = self._sample_waypoints(graph, rows)
            points = np.stack([self.points[rows], self.next_points[rows]])
            inputs[:, :count, width:-1] = graph.compute_offsets(points, waypoints)
            rewards[:count], has_arrived = self.compute_option_rewards(graph, rows, waypoints)
            dones[:count] = has_arrived | self.terminated[rows]
            horizon = 1 + config.option_horizon * graph.mean_edge_steps
            discounts[:count] = min(config.gamma, 1 - 1 / horizon)
        input_tensors = torch.from_numpy(inputs).to(self.device)
        scalar_tensors = torch.from_numpy(scalars[..., None]).to(self.device)
        return ReplayBufferSamples(
            observations=input_tensors[0],
            actions=self.to_torch(self.actions[indices], copy=False),
            next_observations=input_tensors[1],
            dones=scalar_tensors[1],
            rewards=scalar_tensors[0],
            discounts=scalar_tensors[2],
        )

    def _sample_waypoints(self, graph: LandmarkGraph, indices: IntArray) -> FloatArray:
        """Return a possible option's waypoint per row or, for every second row, a future point."""
        draws, option_count = self.rng.random(len(indices)), len(graph.option_members)
        if self.config.guided or not option_count:
            landmarks = graph.sample_successors(self.source_landmarks[indices], draws)
        else:
            landmarks = graph.find_subgoals()[(draws * option_count).astype(np.int64)]
        waypoints = graph.landmarks[landmarks]
        delays = (draws[::2] * _HINDSIGHT_EDGES * graph.mean_edge_steps).astype(np.int64)
        waypoints[::2] = self.next_points[
            (indices[::2] + delays * self.config.n_envs) % self.size()
        ]
        return waypoints
