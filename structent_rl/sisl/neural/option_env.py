"""Wrappers that run options, and add the current waypoint to the network's observation."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium import spaces

from structent.core.arrays import FloatArray
from structent_rl.common.learner import State
from structent_rl.envs.single_agent import Env
from structent_rl.sisl.neural.high_level import HighLevel
from structent_rl.sisl.neural.landmark_graph import LandmarkGraph
from structent_rl.sisl.neural.replay import OptionReplayBuffer
from structent_rl.sisl.neural.selectors import GOAL_OPTION, RANDOM_OPTION, TASK_OPTION

_NOVELTY_DISTANCE = 0.7  # in mean edge lengths; a point this far from every landmark is new
_BLOCKED_DISTANCE = 0.05  # in mean step lengths; a random action that moves less is resampled
_BACKOFF_PERIOD = 3  # a stalled option returns to its landmark in the last of this many dwell times


@dataclass
class EpisodeState:
    """The progress of one episode."""

    observation: Any
    fixed_option: int | None = None  # the option that the whole episode follows, if any
    point: Any = None
    landmark: int = 0
    total_reward: float = 0.0
    steps: int = 0
    found_new_state: bool = False
    random_steps: int = 0  # the remaining steps of random actions
    held_action: Any = None
    hold_steps: float = 0  # the remaining steps of `held_action`

    def get_state(self) -> State:
        """Return the fields by checkpoint key. The keys are the constructor's keywords."""
        return {
            "observation": self.observation,
            "fixed_option": self.fixed_option,
            "point": self.point,
            "landmark": self.landmark,
            "total_reward": self.total_reward,
            "steps": self.steps,
            "found_new_state": self.found_new_state,
            "random_steps": self.random_steps,
            "held_action": self.held_action,
            "hold_steps": self.hold_steps,
        }


@dataclass
class ActiveOption:
    """The progress of the option that is being executed."""

    index: int = TASK_OPTION
    start_landmark: int = 0
    target_point: Any = None  # None if the option has no target
    target_landmark: int = 0
    min_route_cost: float = np.inf
    stalled_steps: int = 0  # since `min_route_cost` last decreased
    reward: float = 0.0  # discounted
    discount: float = 1.0

    def get_state(self) -> State:
        """Return the fields by checkpoint key. The keys are the constructor's keywords."""
        return {
            "index": self.index,
            "start_landmark": self.start_landmark,
            "target_point": self.target_point,
            "target_landmark": self.target_landmark,
            "min_route_cost": self.min_route_cost,
            "stalled_steps": self.stalled_steps,
            "reward": self.reward,
            "discount": self.discount,
        }


class OptionEnv(gym.Wrapper[Any, Any, Any, Any]):
    """Runs the greedy options of `high_level` on scaled observations, and does not modify it."""

    def __init__(self, env: Env, high_level: HighLevel) -> None:
        super().__init__(env)
        self.high_level, self.config = high_level, high_level.config
        self.observation_space = high_level.policy_space
        self.episode, self.option = EpisodeState(None), ActiveOption()

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Any, dict[str, Any]]:
        """Start an episode and its first option."""
        observation, info = self.env.reset(seed=seed, options=options)
        self.episode = EpisodeState(observation, self.high_level.selector.select_episode_option())
        self.option = ActiveOption()
        if graph := self.high_level.graph:
            self._update_position(graph)
            self._start_option(graph)
        return self._build_policy_input(), info

    def step(self, action: Any) -> tuple[Any, Any, bool, bool, dict[str, Any]]:
        """Take one step of the active option."""
        self.episode.observation, reward, terminated, truncated, info = self.env.step(action)
        if graph := self.high_level.graph:
            self._update_position(graph)
            if self._update_progress(graph):
                self._start_option(graph)
        return self._build_policy_input(), reward, terminated, truncated, info

    def _update_position(self, graph: LandmarkGraph) -> None:
        episode = self.episode
        episode.point = self.high_level.features.extract_features(episode.observation) / graph.scale
        episode.landmark = graph.find_landmark(episode.point)

    def _select_option(self, graph: LandmarkGraph) -> int:
        return self.high_level.selector.select_option(graph, self.episode.landmark, None)

    def _start_option(self, graph: LandmarkGraph) -> None:
        self.option = option = ActiveOption(self._select_option(graph), self.episode.landmark)
        if option.index >= 0:
            option.target_landmark = int(graph.find_subgoals()[option.index])
            option.target_point = graph.landmarks[option.target_landmark]
        elif option.index == GOAL_OPTION:
            goal_features = self.high_level.find_goal_features(self.episode.observation)
            if goal_features is not None:
                option.target_point = goal_features / graph.scale
                option.target_landmark = graph.find_landmark(option.target_point)

    def _has_arrived(self, graph: LandmarkGraph) -> bool:
        target_state = graph.labels[self.option.target_landmark]
        return self.option.index >= 0 and bool(graph.labels[self.episode.landmark] == target_state)

    def _update_progress(self, graph: LandmarkGraph) -> bool:
        """Count one step of the active option, and return whether it has arrived or timed out."""
        option = self.option
        option.stalled_steps += 1
        if option.target_point is not None:
            route_cost = graph.find_routes(option.target_landmark).costs[self.episode.landmark]
            if route_cost < option.min_route_cost:
                option.min_route_cost, option.stalled_steps = float(route_cost), 0
        timeout_steps = self.config.option_timeout * graph.mean_dwell_steps
        return self._has_arrived(graph) or option.stalled_steps > timeout_steps

    def _find_waypoint(self) -> FloatArray | None:
        graph, option, landmark = self.high_level.graph, self.option, self.episode.landmark
        if graph is None or option.target_point is None:
            return None
        if landmark == option.target_landmark or not self.config.guided:
            return option.target_point
        stalled_dwells = option.stalled_steps // graph.mean_dwell_steps
        if stalled_dwells % _BACKOFF_PERIOD == _BACKOFF_PERIOD - 1:  # a corner may block the route
            return graph.landmarks[landmark]
        return graph.landmarks[graph.find_routes(option.target_landmark).next_vertices[landmark]]

    def _build_policy_input(self) -> np.ndarray:
        episode, graph, waypoint = self.episode, self.high_level.graph, self._find_waypoint()
        policy_input = np.zeros(self.high_level.policy_space.shape, np.float32)
        width = len(episode.observation)
        policy_input[:width] = episode.observation
        if graph is None or waypoint is None:
            policy_input[-1] = 1
        else:
            policy_input[width:-1] = graph.compute_offsets(episode.point, waypoint)
        return policy_input


class TrainingOptionEnv(OptionEnv):
    """Also explores, stores each transition in `buffer`, and trains the option selector.

    Args:
        after_step: Called once each transition is stored. It may replace the graph.
        returns_option_rewards: Whether `step` returns the active option's reward instead of the
            task's, as an on-policy model needs.
    """

    def __init__(
        self,
        env: Env,
        buffer: OptionReplayBuffer,
        after_step: Callable[[], object],
        returns_option_rewards: bool,
    ) -> None:
        super().__init__(env, buffer.high_level)
        self._buffer, self._rng, self._after_step = buffer, buffer.rng, after_step
        self._returns_option_rewards = returns_option_rewards

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        """Take one step of the active option, or a random step instead of `action`."""
        buffer, episode, high_level = self._buffer, self.episode, self.high_level
        graph, waypoint, is_random = (
            high_level.graph,
            self._find_waypoint(),
            episode.random_steps > 0,
        )
        if graph and is_random:
            action = self._sample_random_action(graph)
        observation, point, landmark = episode.observation, episode.point, episode.landmark
        episode.observation, raw_reward, terminated, truncated, info = self.env.step(action)
        reward, is_done = float(raw_reward), terminated or truncated
        episode.total_reward += reward
        episode.steps += 1
        index = buffer.store_transition(
            observation, action, reward, episode.observation, terminated
        )
        high_level.rewards.record_reward(reward, episode.observation, bool(terminated))
        if graph:
            self._update_position(graph)
            buffer.points[index], buffer.next_points[index] = point, episode.point
            buffer.source_landmarks[index] = landmark
            buffer.target_landmarks[index] = episode.landmark
            if is_random:
                self._finish_random_step(graph, point)
            else:
                self._finish_option_step(graph, reward, terminated, is_done)
            self._count_visits(graph, episode.landmark, 1)
            if self._returns_option_rewards and is_random:
                reward = 0.0
            elif self._returns_option_rewards and waypoint is not None:
                reward = float(buffer.compute_option_rewards(graph, index, waypoint)[0])
        if is_done:
            high_level.selector.record_episode(
                episode.fixed_option,
                episode.total_reward,
                episode.steps,
                episode.found_new_state,
                high_level.rewards.is_dense,
            )
        self._after_step()
        return self._build_policy_input(), reward, terminated, truncated, info

    def transfer_option(self, old_graph: LandmarkGraph | None, new_graph: LandmarkGraph) -> None:
        """Continue the active option towards the landmark of `new_graph` nearest to its target."""
        if self.episode.observation is None:
            return
        self._update_position(new_graph)
        if old_graph is None:
            self._start_option(new_graph)
            return
        option, rescale = self.option, old_graph.scale / new_graph.scale
        start_point = old_graph.landmarks[option.start_landmark] * rescale
        option.start_landmark, option.min_route_cost = new_graph.find_landmark(start_point), np.inf
        if option.target_point is not None:
            option.target_point = option.target_point * rescale
            option.target_landmark = new_graph.find_landmark(option.target_point)
        if option.index >= 0:  # the last option that contains the target is the most specific
            target_state = new_graph.labels[option.target_landmark]
            option.index = int(np.flatnonzero(new_graph.option_members[:, target_state])[-1])

    def _select_option(self, graph: LandmarkGraph) -> int:
        if self.episode.fixed_option is not None:
            return self.episode.fixed_option
        option = self.high_level.selector.select_option(graph, self.episode.landmark, self._rng)
        if option == RANDOM_OPTION:
            self._start_random_steps(graph)
        return option

    def _finish_option_step(
        self, graph: LandmarkGraph, reward: float, terminated: bool, is_done: bool
    ) -> None:
        option = self.option
        option.reward += option.discount * reward
        option.discount *= self.config.gamma * (not terminated)
        if not (self._update_progress(graph) or is_done):
            return
        start_state, end_state = graph.labels[[option.start_landmark, self.episode.landmark]]
        self.high_level.selector.record_option(
            start_state, option.index, option.reward, option.discount, end_state
        )
        if option.index >= 0:
            self._start_random_steps(graph)
            if not self._has_arrived(graph):  # so that an unreachable subgoal is replaced
                self._count_visits(graph, option.target_landmark, graph.mean_dwell_steps)
        if not self.episode.random_steps:
            self._start_option(graph)

    def _finish_random_step(self, graph: LandmarkGraph, previous_point: FloatArray) -> None:
        episode = self.episode
        landmark_distance = math.dist(episode.point, graph.landmarks[episode.landmark])
        if not episode.random_steps:
            self._start_option(graph)
        elif landmark_distance > _NOVELTY_DISTANCE * graph.mean_edge_length:
            episode.found_new_state = True
        if math.dist(previous_point, episode.point) < _BLOCKED_DISTANCE * graph.mean_step_length:
            episode.hold_steps = 0

    def _start_random_steps(self, graph: LandmarkGraph) -> None:
        self.episode.random_steps = round(self.config.wander * graph.mean_dwell_steps)
        self.episode.hold_steps = 0

    def _count_visits(self, graph: LandmarkGraph, landmark: int, visit_count: float) -> None:
        """Keep the least visited states up to date between discoveries."""
        if self.config.ends == "rarest":
            graph.subgoal_scores[graph.labels[landmark]] -= visit_count

    def _sample_random_action(self, graph: LandmarkGraph) -> Any:
        """Return the held action. Its duration is log-uniform, from 1 to `wander` dwell times."""
        episode, rng, space = self.episode, self._rng, self.action_space
        if episode.hold_steps <= 0:
            episode.hold_steps = graph.mean_dwell_steps * max(self.config.wander, 1) ** rng.random()
            if isinstance(space, spaces.Discrete):
                episode.held_action = rng.integers(int(space.n))
            else:  # half of the components are at a bound
                draws = rng.uniform(-2, 2, spaces.flatdim(space))
                episode.held_action = draws.clip(-1, 1).astype(np.float32)
        episode.random_steps -= 1
        episode.hold_steps -= 1
        return episode.held_action
