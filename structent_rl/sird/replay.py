"""The replay buffer of complete episodes."""

from typing import NamedTuple

import numpy as np
import torch

from structent_rl.common.learner import State


class EpisodeBatch[Array: (np.ndarray, torch.Tensor)](NamedTuple):
    """Arrays of shape (time, episodes, ...).

    Row `lengths[i]` holds the final observation of episode i, and the later rows are padding.
    """

    inputs: Array  # per agent: observation, previous action (one-hot) and agent index (one-hot)
    gru_states: Array  # per agent, before this row was encoded
    states: Array
    available: Array
    alive: Array
    roles: Array  # identified by their representative actions
    actions: Array
    rewards: Array  # received after this row's actions
    terminated: Array  # whether this row is terminal; False after a truncation
    lengths: Array  # of shape (episodes,)


# The checkpoint keys of the fields of `EpisodeBatch` that have a time axis, in their order.
ARRAY_KEYS = (
    *("inputs", "gru_states", "states", "available", "alive"),
    *("roles", "actions", "rewards", "terminated"),
)


class EpisodeBuffer:
    """A ring buffer of `capacity` unpadded rows. New episodes overwrite the oldest ones."""

    def __init__(self, capacity: int) -> None:
        self._capacity, self._rows_written = capacity, 0
        self._arrays: list[np.ndarray] = []
        self._starts, self._lengths = np.zeros((2, 0), np.int64)

    def add_episodes(self, episodes: EpisodeBatch[np.ndarray]) -> None:
        """Store `episodes`, and drop every older episode that is partly overwritten."""
        *fields, lengths = episodes
        episode, time = np.nonzero(np.arange(len(episodes.inputs)) <= lengths[:, None])
        positions = self._rows_written + np.arange(len(time))
        self._arrays = self._arrays or self._allocate_arrays([field[0] for field in fields])
        newest = slice(-self._capacity, None)
        for array, field in zip(self._arrays, fields, strict=True):
            array[positions[newest] % self._capacity] = field[time[newest], episode[newest]]
        self._rows_written += len(time)
        starts = np.append(self._starts, positions[time == 0])
        intact = starts >= self._rows_written - self._capacity
        self._starts, self._lengths = starts[intact], np.append(self._lengths, lengths)[intact]

    def sample_sequences(
        self, count: int, max_length: int, role_steps: int, device: str
    ) -> EpisodeBatch[torch.Tensor]:
        """Sample `count` sequences around uniformly drawn steps, padded with their final rows.

        Each sequence starts at a multiple of `role_steps`, that is, with a role selection.
        """
        ends = np.cumsum(self._lengths)
        step_indices = torch.randint(ends[-1], (count,)).numpy()
        episode = np.searchsorted(ends, step_indices, side="right")
        episode_lengths = self._lengths[episode]
        centre = step_indices - ends[episode] + episode_lengths
        offsets = np.minimum(centre - max_length // 2, episode_lengths - max_length).clip(0)
        offsets += -offsets % role_steps
        lengths = np.minimum(episode_lengths - offsets, max_length)
        time = offsets + np.minimum(np.arange(lengths.max() + 1)[:, None], lengths)
        positions = (self._starts[episode] + time) % self._capacity
        fields = [*(array.take(positions, axis=0) for array in self._arrays), lengths]
        return EpisodeBatch(*(torch.from_numpy(field).to(device) for field in fields))

    def get_state(self) -> State:
        """Return the filled rows, and the start and length of each episode."""
        filled = (array[: self._rows_written] for array in self._arrays)
        return {
            "arrays": dict(zip(ARRAY_KEYS, filled, strict=False)),
            "rows_written": self._rows_written,
            "starts": self._starts,
            "lengths": self._lengths,
        }

    def set_state(self, state: State) -> None:
        """Restore the result of `get_state`."""
        filled = [state["arrays"][key] for key in ARRAY_KEYS] if state["rows_written"] else []
        self._arrays = self._allocate_arrays(filled)
        for array, rows in zip(self._arrays, filled, strict=True):
            array[: len(rows)] = rows
        self._rows_written = state["rows_written"]
        self._starts, self._lengths = state["starts"], state["lengths"]

    def _allocate_arrays(self, templates: list[np.ndarray]) -> list[np.ndarray]:
        return [np.zeros((self._capacity, *rows.shape[1:]), rows.dtype) for rows in templates]
