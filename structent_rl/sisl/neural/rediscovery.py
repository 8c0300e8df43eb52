"""Periodic discovery of abstract states and options from the replay buffer."""

import numpy as np
from scipy.stats import rankdata

from structent.core.arrays import IntArray
from structent_rl.common.learner import MetricTracker, State
from structent_rl.sisl.discovery import is_discovery_due
from structent_rl.sisl.neural.landmark_graph import LandmarkGraph
from structent_rl.sisl.neural.replay import OptionReplayBuffer
from structent_rl.sisl.states import AbstractStates, build_abstract_states

_MAX_NEW_CANDIDATES = 2048  # new observations that may become landmarks at one discovery
_ENCODER_UPDATES = 50  # at each discovery
_DENSE_REWARD_THRESHOLD = 0.5  # for the result of `compute_explained_rank_variance`


class SkillDiscoverer:
    """Rebuilds the high level's landmark graph from the transitions in `buffer`."""

    def __init__(self, buffer: OptionReplayBuffer, tracker: MetricTracker) -> None:
        self.buffer, self.tracker = buffer, tracker
        self.high_level, self.config = buffer.high_level, buffer.config
        self.last_discovery: int | None = None  # the buffer's `transition_count` at that time
        self.landmark_observations = buffer.observations[:0]

    def is_due(self) -> bool:
        """Return whether enough transitions were stored since the last discovery."""
        return is_discovery_due(self.config, self.buffer.transition_count, self.last_discovery)

    def discover_graph(self) -> LandmarkGraph:
        """Replace the high level's graph, relabel the buffer for it, and return it."""
        buffer, high_level, rows = self.buffer, self.high_level, slice(self.buffer.size())
        if self.config.latent:
            self._train_encoder()
        states = self._build_states()
        self._relabel_buffer(states)
        sources, targets = buffer.source_landmarks[rows], buffer.target_landmarks[rows]
        step_lengths = np.linalg.norm(buffer.next_points[rows] - buffer.points[rows], axis=1)
        graph = LandmarkGraph.from_transitions(
            states, sources, targets, float(step_lengths.mean()), self.config
        )
        explained = compute_explained_rank_variance(buffer.rewards[rows], states.labels[sources])
        high_level.rewards.is_dense = explained > _DENSE_REWARD_THRESHOLD
        high_level.rewards.median_reward = float(np.median(buffer.rewards[rows]))
        high_level.selector.transfer_state(high_level.graph, graph)
        high_level.graph, self.last_discovery = graph, buffer.transition_count
        self.tracker.record("abstract_states", len(states.centres))
        self.tracker.record("options", len(graph.option_members))
        return graph

    def _train_encoder(self) -> None:
        buffer = self.buffer
        for _ in range(_ENCODER_UPDATES):
            rows = buffer.rng.integers(buffer.size(), size=self.config.batch_size)
            loss = self.high_level.features.update_encoder(
                buffer.observations[rows], buffer.actions[rows], buffer.next_observations[rows]
            )
            self.tracker.record("decoder_loss", loss)

    def _build_states(self) -> AbstractStates:
        """Select landmarks among the previous ones and the new observations, and group them."""
        buffer, config = self.buffer, self.config
        new_count = min(buffer.transition_count - (self.last_discovery or 0), buffer.size())
        new_rows = buffer.pos - 1 - np.arange(0, new_count, new_count // _MAX_NEW_CANDIDATES + 1)
        candidates = np.concatenate(
            [self.landmark_observations, buffer.next_observations[new_rows]]
        )
        states, rows = build_abstract_states(
            self.high_level.features.extract_features(candidates),
            config.landmarks,
            config.seed,
            "voronoi" if config.flat else config.algorithms,
        )
        self.landmark_observations = candidates[rows]
        # If every distinct observation is a landmark, as in a grid, routes through them are exact.
        # Otherwise such routes would reproduce the noise of past episodes.
        return states.keep_central_landmarks() if len(rows) == config.landmarks else states

    def _relabel_buffer(self, states: AbstractStates) -> None:
        buffer, size, stride = self.buffer, self.buffer.size(), self.config.n_envs
        features, next_features = (
            self.high_level.features.extract_features(observations[:size])
            for observations in (buffer.observations, buffer.next_observations)
        )
        buffer.points[:size] = features / states.scale
        buffer.next_points[:size] = next_features / states.scale
        targets = states.find_landmarks(next_features)
        # Most transitions start where the same environment's previous one ended.
        sources = np.roll(targets, stride)
        is_start = (features != np.roll(next_features, stride, axis=0)).any(axis=1)
        sources[is_start] = states.find_landmarks(features[is_start])
        buffer.source_landmarks[:size], buffer.target_landmarks[:size] = sources, targets

    def get_state(self) -> State:
        """Return the time of the last discovery, and its landmarks."""
        return {
            "last_discovery": self.last_discovery,
            "landmark_observations": self.landmark_observations,
        }

    def set_state(self, state: State) -> None:
        """Restore the result of `get_state`."""
        self.last_discovery = state["last_discovery"]
        self.landmark_observations = state["landmark_observations"]


def compute_explained_rank_variance(rewards: np.ndarray, states: IntArray) -> float:
    """Return about 1 if `states` determine the ranks of `rewards`; 0 if not, or if all are tied."""
    ranks = (rankdata(rewards) - 0.5) / len(rewards) - 0.5  # their variance is 1/12 without ties
    rank_sums, counts = np.bincount(states, ranks), np.bincount(states).clip(1)
    return float(12 * (rank_sums**2 / counts).sum() / len(rewards))
