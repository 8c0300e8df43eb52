"""Scaling of observations and actions, and the features that define abstract states."""

from typing import Any

import gymnasium as gym
import numpy as np
import torch
from gymnasium import spaces
from torch import nn

from structent.core.arrays import FloatArray, IntArray
from structent_rl.abstraction.networks import Encoder, TransitionBatch
from structent_rl.abstraction.objectives import Dynamics
from structent_rl.common.learner import State
from structent_rl.envs.single_agent import Env, flatten_observations, make_actions_zero_based

# A bound of this magnitude or more is treated as infinite.
_MAX_OBSERVATION_BOUND, _MAX_ACTION_BOUND = 1e4, 1e9
_ENCODER_WIDTH, _ENCODER_LEARNING_RATE = 64, 1e-3


class ScaledEnv(gym.Wrapper[Any, Any, Any, Any]):
    """Flattens observations, and maps bounded observations and continuous actions to [-1, 1].

    Attributes:
        key_indices: For a `Dict` observation space, the flattened indices of each key.
        raw_action_space: The action space of `env`.
    """

    def __init__(self, env: Env) -> None:
        space = env.observation_space
        subspaces = space.spaces if isinstance(space, spaces.Dict) else {"": space}
        if any(len(subspace.shape or ()) > 1 for subspace in subspaces.values()):
            raise ValueError(f"sisl needs vectors as observations, not {space}: try sisa")
        super().__init__(make_actions_zero_based(flatten_observations(env)))
        offsets = np.cumsum([0, *map(spaces.flatdim, subspaces.values())])
        self.key_indices: dict[str, IntArray] = {
            key: np.arange(offsets[index], offsets[index + 1])
            for index, key in enumerate(subspaces)
        }
        flat_space = self.env.observation_space
        self._centre, self._radius = _compute_centre_and_radius(flat_space, _MAX_OBSERVATION_BOUND)
        self.observation_space = spaces.Box(-np.inf, np.inf, flat_space.shape)
        self.raw_action_space: Any = env.action_space
        if isinstance(env.action_space, spaces.Box):
            self._action_centre, self._action_radius = _compute_centre_and_radius(
                env.action_space, _MAX_ACTION_BOUND
            )
            self.action_space = spaces.Box(-1, 1, env.action_space.shape)

    def scale_observations(self, observations: np.ndarray) -> np.ndarray:
        """Scale one flattened observation, or each row."""
        return ((observations - self._centre) / self._radius).astype(np.float32, copy=False)

    def scale_actions(self, actions: np.ndarray) -> np.ndarray:
        """Convert `actions` from the unwrapped environment's units to this wrapper's."""
        if isinstance(self.raw_action_space, spaces.Discrete):
            return actions - self.raw_action_space.start
        return (actions - self._action_centre) / self._action_radius

    def action(self, action: Any) -> Any:
        """Convert a scaled `action` for the wrapped environment."""
        space = self.raw_action_space
        if isinstance(space, spaces.Discrete):
            return int(action)
        raw_action = self._action_centre + action * self._action_radius
        return raw_action.clip(space.low, space.high)  # rounding may exceed a bound

    def get_desired_goal(self, observation: np.ndarray) -> np.ndarray | None:
        """Return the `desired_goal` of a scaled `observation`, scaled as its `achieved_goal` is."""
        desired, achieved = (self.key_indices.get(key) for key in ("desired_goal", "achieved_goal"))
        if desired is None or achieved is None or len(desired) != len(achieved):
            return None
        shift = (self._centre[desired] - self._centre[achieved]) / self._radius[achieved]
        return observation[desired] * (self._radius[desired] / self._radius[achieved]) + shift

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Any, dict[str, Any]]:
        """Start an episode."""
        observation, info = self.env.reset(seed=seed, options=options)
        return self.scale_observations(observation), info

    def step(self, action: Any) -> tuple[Any, Any, bool, bool, dict[str, Any]]:
        """Take a scaled `action`."""
        observation, reward, terminated, truncated, info = self.env.step(self.action(action))
        return self.scale_observations(observation), reward, terminated, truncated, info


class StateFeatures(nn.Module):
    """Selected entries of a scaled observation, or a learnt embedding of them.

    Args:
        indices: The entries to select. If empty, the `achieved_goal`, or else all entries.
        latent_size: The size of the embedding; 0 for none.
    """

    def __init__(self, env: ScaledEnv, indices: tuple[int, ...], latent_size: int) -> None:
        super().__init__()
        size = spaces.flatdim(env.observation_space)
        if max(indices, default=0) >= size:
            raise ValueError(f"features has index {max(indices)}, but observations have {size}")
        default_indices = env.key_indices.get("achieved_goal", np.arange(size))
        self._indices = np.array(indices) if indices else default_indices
        self._get_desired_goal = None if indices else env.get_desired_goal
        self.size, self._is_learnt = latent_size or len(self._indices), bool(latent_size)
        if latent_size:
            shape = (len(self._indices),)
            self.encoder = Encoder(spaces.Box(-np.inf, np.inf, shape), latent_size, _ENCODER_WIDTH)
            self.objective = Dynamics(latent_size, shape, env.action_space)
            self.optimizer = torch.optim.Adam(self.parameters(), _ENCODER_LEARNING_RATE)

    def extract_features(self, observations: np.ndarray) -> FloatArray:
        """Return the features of one observation, or of each row."""
        return self._embed_entries(observations[..., self._indices])

    def extract_goal_features(self, observation: np.ndarray) -> FloatArray | None:
        """Return the features of the `desired_goal` in `observation`, or None without one."""
        goal = None if self._get_desired_goal is None else self._get_desired_goal(observation)
        return None if goal is None else self._embed_entries(goal)

    def update_encoder(
        self, observations: np.ndarray, actions: np.ndarray, next_observations: np.ndarray
    ) -> float:
        """Take one gradient step on Equation 13 for a batch of transitions, and return the loss."""
        inputs, next_inputs = (
            torch.from_numpy(rows[:, self._indices]) for rows in (observations, next_observations)
        )
        batch = TransitionBatch(
            self.encoder(inputs),
            torch.from_numpy(actions),
            torch.zeros(len(inputs)),  # Equation 13 uses no rewards
            self.encoder(next_inputs),
            inputs,
            next_inputs,
        )
        loss = torch.stack(list(self.objective(batch).values())).sum()
        self.optimizer.zero_grad()
        loss.backward()
        self.optimizer.step()
        return loss.item()

    def get_state(self) -> State:
        """Return the embedding's weights and optimiser state, if there is an embedding."""
        optimizer = self.optimizer.state_dict() if self._is_learnt else None
        return {"weights": self.state_dict(), "optimizer": optimizer}

    def set_state(self, state: State) -> None:
        """Restore the result of `get_state`."""
        self.load_state_dict(state["weights"])
        if self._is_learnt:
            self.optimizer.load_state_dict(state["optimizer"])

    def _embed_entries(self, entries: np.ndarray) -> FloatArray:
        if self._is_learnt:
            with torch.no_grad():
                embeddings = self.encoder(torch.from_numpy(np.atleast_2d(entries)))
            entries = embeddings.numpy().reshape(*entries.shape[:-1], -1)
        return entries.astype(np.float64)


def _compute_centre_and_radius(box: Any, max_bound: float) -> tuple[np.ndarray, np.ndarray]:
    """Return the centre and half the width of each entry of `box`; 0 and 1 if it is unbounded."""
    is_bounded = (np.maximum(abs(box.low), abs(box.high)) < max_bound) & (box.low < box.high)
    low, high = np.where(is_bounded, box.low, -1.0), np.where(is_bounded, box.high, 1.0)
    return ((high + low) / 2).astype(np.float32), ((high - low) / 2).astype(np.float32)
