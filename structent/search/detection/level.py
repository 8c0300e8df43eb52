"""Find the one level of communities that shortens a graph's description most."""

from typing import NamedTuple

import numpy as np

from structent.core.arrays import BoolArray, FloatArray, IndexArray
from structent.search.connectivity import split_into_components
from structent.search.detection.dendrogram import (
    cut_dendrogram,
    match_communities,
    split_communities,
)
from structent.search.detection.evidence import Problem
from structent.search.detection.model import Fit, build_objective, fit_partition
from structent.search.layers import Layers, insert_groups, make_singleton_layer
from structent.search.multilevel.local_search import CONTINUATION_MIN_GAIN, LocalSearch
from structent.search.multilevel.operators import Operator, merge_nodes, refine_layer, regroup_layer
from structent.search.units import UnitGraph

# Each start groups single vertices with one of these values of r. A lower one finds weaker groups.
_INITIAL_STAY_PROBABILITIES = (0.5, 0.1, 0.02, 2e-3, 2e-4)
# A graph of up to this many entries gets `_SMALL_START_COUNT` starts, all refined.
_SMALL_ENTRY_COUNT, _SMALL_START_COUNT = 100_000, 3
# A pass that gains fewer nats per vertex is the last.
_TOLERANCE = 2e-3
# Later steps move every vertex again, so the first grouping stops earlier by this factor.
_FINE_TOLERANCE_FACTOR = 100
# Further work is done for roots that together have this fraction of the volume.
_RELEVANT_VOLUME = 0.1
# A fine partition that saves less than this fraction of the final one has fitted noise.
_NOISE_FRACTION = 0.8
# A new partition replaces a detected initial one if it saves this fraction and these nats more.
_INITIAL_ADVANTAGE, _INITIAL_NATS_PER_VERTEX = 0.03, 0.1


class Level(NamedTuple):
    """A partition of a problem's units."""

    labels: IndexArray
    saved_nats: FloatArray  # per root; 0 where the root is one community


class InitialPartition(NamedTuple):
    """A partition to continue from."""

    labels: IndexArray
    is_detected: bool  # if so, it changes only for clear gains, which keeps communities stable


class LevelSearch:
    """A current partition of one problem, and the best so far under each root."""

    def __init__(self, search: LocalSearch, problem: Problem, min_saved: float = 0.0) -> None:
        """A root stays one community unless it saves `min_saved` nats or exceeds `max_size`."""
        self.search, self.problem = search, problem
        units, roots, model = problem
        search.tolerance = _TOLERANCE * float(model.observation_flow @ model.vertex_count)
        is_oversized = model.vertex_count > units.constraints.max_size
        self._best_labels = roots.assignment.astype(np.int64)
        self._best_saved = np.zeros(len(roots.volume))
        self._threshold = np.where(is_oversized, -np.inf, min_saved)
        self.layers: Layers
        self.fit: Fit

    def run(self, initial: InitialPartition | None = None) -> Level:
        """Return the best connected partition found from singletons or from `initial`."""
        units = self.problem.units
        is_small = units.entry_count <= _SMALL_ENTRY_COUNT
        for start, stay_probability in enumerate(_INITIAL_STAY_PROBABILITIES, 1):
            self.group_singletons(stay_probability)
            has_collapsed = self._is_relevant(self.fit.community_count < 3)
            self._improve_partition(is_small)
            is_unsupported = self._is_relevant(self._best_saved <= 0)
            min_start_count = _SMALL_START_COUNT if is_small else 1 + is_unsupported
            if start >= min_start_count and not (has_collapsed and is_unsupported):
                break
        level = self._connect_best()
        return level if initial is None else self._continue_partition(initial, level)

    def _continue_partition(self, initial: InitialPartition, fresh: Level) -> Level:
        """Improve `initial`, and return it or `fresh` under each root, whichever is better."""
        units, _, model = self.problem
        self.search.min_gain = CONTINUATION_MIN_GAIN * initial.is_detected
        self.set_labels(split_into_components(units.rows, initial.labels))
        self.search.objective = build_objective(model, self.fit, 1.0)
        self.set_labels(split_communities(self.search, units, self.layers, fresh.labels))
        self.apply_operator(regroup_layer)
        self.search.min_gain = 0.0
        self.set_labels(split_into_components(units.rows, self.layers[0].assignment))
        saved_nats, fresh_nats = self.fit.saved_nats, fresh.saved_nats
        margin = _INITIAL_ADVANTAGE * fresh_nats + _INITIAL_NATS_PER_VERTEX * model.vertex_count
        is_kept = (saved_nats > 0) & (saved_nats > fresh_nats - margin * initial.is_detected)
        kept_labels = -1 - self.layers[0].assignment.astype(np.int64)
        labels = np.where(is_kept[self.problem.roots.assignment], kept_labels, fresh.labels)
        labels = np.unique_inverse(labels)[1].astype(np.uint32)
        return Level(labels, np.where(is_kept, saved_nats, fresh_nats))

    def group_singletons(self, stay_probability: float) -> None:
        """Replace the current partition by a fine one, for which the partition costs nothing."""
        units, roots, _ = self.problem
        ones = np.ones(len(roots.volume))
        self.layers = [make_singleton_layer(units), roots]
        self.fit = Fit(stay_probability * ones, ones, 0 * ones)
        tolerance = self.search.tolerance
        self.search.tolerance *= _FINE_TOLERANCE_FACTOR
        self.apply_operator(_move_then_merge, partition_weight=0.0)
        self.search.tolerance = tolerance

    def apply_operator(self, operator: Operator, partition_weight: float = 1.0) -> None:
        """Apply `operator` at the current fit's parameters, then refit."""
        self.search.objective = build_objective(self.problem.model, self.fit, partition_weight)
        self._record_layers(operator(self.search, self.problem.units, self.layers))

    def set_labels(self, labels: IndexArray) -> None:
        """Make `labels`, numbered from 0, the current partition."""
        units, roots, _ = self.problem
        self._record_layers(insert_groups(units, labels, roots, self.search.executor))

    def _improve_partition(self, always_refines: bool) -> None:
        units, _, model = self.problem
        fine_saved = self.fit.saved_nats.sum()
        objective = build_objective(model, self.fit, 1.0)
        self._merge_communities(cut_dendrogram(self.search, units, self.layers, objective))
        # Under a weak signal, only large communities accumulate enough evidence to pay.
        while self._is_relevant(
            selected := (self.fit.saved_nats <= 0) & (self.fit.community_count > 2)
        ):
            labels = match_communities(units, self.layers, selected, self.search.executor)
            if not self._merge_communities(labels):
                break
        self.apply_operator(regroup_layer if always_refines else _merge_then_move)
        # Fragments that fitted noise can have carried small communities into large ones.
        if always_refines or fine_saved < _NOISE_FRACTION * self.fit.saved_nats.sum():
            self.apply_operator(refine_layer)

    def _merge_communities(self, labels: IndexArray) -> bool:
        """Adopt the coarser `labels`, and return whether they merge many communities."""
        merged_count = len(self.layers[0].volume) - 1 - int(labels.max())
        # The first community of each root can never be merged away.
        mergeable_count = len(self.layers[0].volume) - len(self.layers[1].volume)
        if merged_count:
            self.set_labels(labels)
        if 4 * merged_count <= mergeable_count:
            return False
        # The new communities are impure, and at full weight the largest would absorb the others.
        self.apply_operator(move_between_communities, partition_weight=0.0)
        return True

    def _record_layers(self, layers: Layers) -> None:
        units, roots, model = self.problem
        self.layers, self.fit = layers, fit_partition(model, units, layers)
        is_better = self.fit.saved_nats > self._threshold
        self._threshold = np.maximum(self._threshold, self.fit.saved_nats)
        self._best_saved = np.where(is_better, self.fit.saved_nats, self._best_saved)
        # Labels need only differ within a root, since `_connect_best` separates components.
        self._best_labels = np.where(
            is_better[roots.assignment], layers[0].assignment, self._best_labels
        )

    def _is_relevant(self, is_selected: BoolArray) -> bool:
        volume = self.problem.roots.volume
        return bool(volume @ is_selected > _RELEVANT_VOLUME * volume.sum())

    def _connect_best(self) -> Level:
        """Split the best communities into connected parts, after moving stray parts elsewhere."""
        units, roots, _ = self.problem
        keys = roots.assignment.astype(np.int64) * len(self._best_labels) + self._best_labels
        labels = split_into_components(units.rows, self._best_labels)
        if labels.max() + 1 == len(np.unique_values(keys)):
            return Level(labels, self._best_saved)
        self.set_labels(labels)
        self.apply_operator(regroup_layer)
        self.set_labels(split_into_components(units.rows, self.layers[0].assignment))
        return Level(self.layers[0].assignment, self.fit.saved_nats)


def move_between_communities(search: LocalSearch, units: UnitGraph, layers: Layers) -> Layers:
    """Move single units without creating or emptying a community."""
    communities, roots = search.move_nodes(units, [layers[0], layers[1]._replace(holds_count=True)])
    return [communities, roots._replace(holds_count=False)]


def _move_then_merge(search: LocalSearch, units: UnitGraph, layers: Layers) -> Layers:
    return merge_nodes(search, units, search.move_nodes(units, layers))


def _merge_then_move(search: LocalSearch, units: UnitGraph, layers: Layers) -> Layers:
    return search.move_nodes(units, merge_nodes(search, units, layers))
