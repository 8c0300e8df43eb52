"""The landmarks, transitions and options of one skill discovery, as plain arrays."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
from scipy import sparse

from structent.core.arrays import FloatArray, IntArray
from structent_rl.common.learner import State
from structent_rl.sisl.config import SISLConfig
from structent_rl.sisl.discovery import compute_subgoal_scores, count_transitions
from structent_rl.sisl.partitions import compute_flow, compute_partitions
from structent_rl.sisl.routes import RoutePlanner, Routes
from structent_rl.sisl.states import AbstractStates

_MAX_OFFSET = 2  # in mean edge lengths; a longer offset to a waypoint is scaled down to this
_ARRIVAL_RADIUS = 0.3  # in mean edge lengths
_ARRIVAL_BONUS = 2  # in units of the progress of one mean step


@dataclass(frozen=True, eq=False)
class LandmarkGraph:
    """A directed graph of landmarks. A point is a feature vector divided by `scale`."""

    scale: FloatArray  # (features,)
    landmarks: FloatArray  # (landmarks, features): points
    labels: IntArray  # the abstract state of each landmark
    stationary: FloatArray  # the stationary probability of each abstract state
    subgoal_scores: FloatArray  # per abstract state; an option ends at its highest
    option_members: np.ndarray  # (options, abstract states): whether the state is in its community
    representative_indices: IntArray  # the most visited landmark of each abstract state
    edges: IntArray  # sorted rows of source landmark, target landmark and transition count
    mean_edge_length: float
    mean_step_length: float
    mean_dwell_steps: float  # the mean number of consecutive steps in one abstract state

    @classmethod
    def from_transitions(
        cls,
        states: AbstractStates,
        sources: IntArray,
        targets: IntArray,
        mean_step_length: float,
        config: SISLConfig,
    ) -> Self:
        """Build the graph of the steps from landmarks `sources` to `targets`, and its options."""
        labels, state_count = states.labels, len(states.centres)
        landmark_counts = count_transitions(sources, targets, len(labels))
        counts = count_transitions(labels[sources], labels[targets], state_count)
        entries = landmark_counts.tocoo()
        edges = np.stack([entries.row, entries.col, entries.data], 1).astype(np.int64)
        edges = edges[edges[:, 0] != edges[:, 1]]
        lengths = _compute_norms(states.landmarks[edges[:, 0]] - states.landmarks[edges[:, 1]])
        is_member = labels == np.arange(state_count)[:, None]
        flow = compute_flow(counts, paper=config.algorithms == "paper")
        return cls(
            scale=states.scale,
            landmarks=states.landmarks,
            labels=labels,
            stationary=flow.stationary,
            subgoal_scores=compute_subgoal_scores(counts, flow, config.ends),
            option_members=_compute_option_members(counts, config),
            representative_indices=np.where(is_member, landmark_counts.sum(axis=0), -1).argmax(1),
            edges=edges,
            mean_edge_length=float(lengths.mean()) if len(lengths) else 1.0,
            mean_step_length=mean_step_length or 1.0,
            mean_dwell_steps=float(len(sources) / (len(sources) - counts.trace() or len(sources))),
        )

    @property
    def mean_edge_steps(self) -> float:
        """The approximate number of steps between two waypoints."""
        return self.mean_edge_length / self.mean_step_length

    def find_routes(self, target: int) -> Routes:
        """Return the shortest route from each landmark to the landmark `target`."""
        return self._route_planner.find_routes(target)

    def find_subgoals(self) -> IntArray:
        """Return the landmark at which each option ends (Equation 28)."""
        scores = np.where(self.option_members, self.subgoal_scores, -np.inf)
        return self.representative_indices[scores.argmax(axis=1)]

    def find_startable_options(self, landmark: int) -> list[int]:
        """Return the options that do not end in the abstract state of `landmark` (Equation 29)."""
        return np.flatnonzero(self.labels[self.find_subgoals()] != self.labels[landmark]).tolist()

    def find_landmark(self, point: FloatArray) -> int:
        """Return the landmark nearest to `point`."""
        return int((self._half_squared_norms - self.landmarks @ point).argmin())

    def sample_successors(self, landmarks: IntArray, uniform_draws: FloatArray) -> IntArray:
        """Return a successor of each of `landmarks`, or the landmark itself if it has none."""
        if not len(self.edges):
            return landmarks
        first, stop = self._edge_offsets[landmarks], self._edge_offsets[landmarks + 1]
        indices = first + ((stop - first) * uniform_draws).astype(int)
        return np.where(first < stop, self.edges[:, 1].take(indices, mode="clip"), landmarks)

    def compute_offsets(self, points: FloatArray, waypoints: FloatArray) -> FloatArray:
        """Return the policy's input: the clipped offsets to `waypoints`, in mean edge lengths."""
        offsets = waypoints - points
        norms = _compute_norms(offsets)[..., None]
        return offsets / np.maximum(self.mean_edge_length, norms / _MAX_OFFSET)

    def compute_intrinsic_rewards(
        self,
        points: tuple[FloatArray, FloatArray],
        landmarks: tuple[IntArray, IntArray],
        waypoints: FloatArray,
        guided: bool,
    ) -> tuple[FloatArray, np.ndarray]:
        """Return an option's reward for each step, and whether the step reached its waypoint.

        Args:
            points, landmarks: Their values before and after the steps.
            guided: If true, the reward is the progress towards `waypoints` in mean step lengths.
                Otherwise it is Equation 27, divided by the highest stationary probability.
        """
        distances, next_distances = (_compute_norms(waypoints - rows) for rows in points)
        has_arrived = next_distances < _ARRIVAL_RADIUS * self.mean_edge_length
        if guided:
            rewards = 2 * np.tanh((distances - next_distances) / (2 * self.mean_step_length))
        else:
            source, target = (self.stationary[self.labels[indices]] for indices in landmarks)
            rewards = (target - source) / self.stationary.max()
        return rewards + _ARRIVAL_BONUS * has_arrived, has_arrived

    def get_state(self) -> State:
        """Return the fields by checkpoint key. The keys are the constructor's keywords."""
        return {
            "scale": self.scale,
            "landmarks": self.landmarks,
            "labels": self.labels,
            "stationary": self.stationary,
            "subgoal_scores": self.subgoal_scores,
            "option_members": self.option_members,
            "representative_indices": self.representative_indices,
            "edges": self.edges,
            "mean_edge_length": self.mean_edge_length,
            "mean_step_length": self.mean_step_length,
            "mean_dwell_steps": self.mean_dwell_steps,
        }

    @cached_property
    def _route_planner(self) -> RoutePlanner:
        sources, targets, counts = self.edges.T
        shape = (len(self.landmarks),) * 2
        return RoutePlanner(self.landmarks, sparse.coo_array((counts, (sources, targets)), shape))

    @cached_property
    def _half_squared_norms(self) -> FloatArray:
        return _compute_norms(self.landmarks) ** 2 / 2

    @cached_property
    def _edge_offsets(self) -> IntArray:
        return np.searchsorted(self.edges[:, 0], np.arange(len(self.landmarks) + 1))


def _compute_option_members(counts: Any, config: SISLConfig) -> np.ndarray:
    """Return one boolean row for the root's option, and one for each top-level community."""
    if config.options == "none":
        return np.zeros((0, counts.shape[0]), bool)
    partitions = [np.zeros(counts.shape[0], np.int64), *compute_partitions(counts, config)[:1]]
    return np.concatenate([labels == np.unique(labels)[:, None] for labels in partitions])


def _compute_norms(vectors: FloatArray) -> FloatArray:
    return np.sqrt(np.einsum("...i,...i->...", vectors, vectors))
