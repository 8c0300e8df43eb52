"""Move units until no move gains, and count the work."""

import numpy as np

from structent.core.arrays import IndexArray
from structent.core.executor import MIN_SLICE_ENTRIES, Executor
from structent.search.layers import Layers
from structent.search.multilevel.forest import (
    NO_NODE,
    Forest,
    MoveScratch,
    allocate_scratch,
    build_forest,
    read_layers,
)
from structent.search.multilevel.moves import visit_units
from structent.search.multilevel.visit_order import fill_queue
from structent.search.objectives import ENTROPY, Objective
from structent.search.units import UnitGraph

# A pass over all units of a large graph has this many batches, each proposed in parallel. With few
# batches, communities grow slowly at first, and fewer unrelated ones merge.
_BATCH_COUNT = 5
# The visit order has this many random buckets, of single units or, in a large graph, of runs.
_BUCKET_COUNT = 64
_MIN_UNITS_FOR_RUNS, _RUN_BITS = 50_000, 4
# The work that one call of `move_nodes` is charged, in addition to its entries.
_CALL_WORK = 6000
# The `min_gain` when continuing from an earlier result. Nearly indifferent vertices then stay.
CONTINUATION_MIN_GAIN = 0.1


class LocalSearch:
    """The state of one search: its objective, threads, random numbers and work done.

    Work is counted in matrix entries visited, so that a budget gives the same result every time.

    Attributes:
        tolerance: A pass that gains no more than this is the last.
        min_gain: The least gain of a move, in nats per unit of the moved volume.
        is_batched: Whether each root's subtree must come out as it would alone. Units are then
            visited in index order, and no stopping rule depends on the whole forest.
    """

    def __init__(
        self,
        seed: int,
        tolerance: float,
        executor: Executor,
        is_batched: bool = False,
        objective: Objective = ENTROPY,
    ) -> None:
        self.tolerance = tolerance
        self.executor = executor
        self.is_batched = is_batched
        self.objective = objective
        self.min_gain = 0.0
        self.work = 0
        self.total_gain = 0.0
        self._random_state = seed

    def draw_integer(self) -> int:
        """Return a random integer of 62 bits."""
        state = self._random_state * 6364136223846793005 + 1442695040888963407
        self._random_state = state % 2**64
        return (self._random_state ^ self._random_state >> 33) >> 2

    def spawn_search(self, executor: Executor) -> LocalSearch:
        """Return a search for a subproblem, with its own random stream."""
        return LocalSearch(self.draw_integer(), self.tolerance, executor, objective=self.objective)

    def move_nodes(
        self,
        units: UnitGraph,
        layers: Layers,
        max_passes: int = 30,
        temperature: float = 0.0,
        objective: Objective | None = None,
    ) -> Layers:
        """Visit the units until a pass gains at most `tolerance`, and return the new layers.

        With `temperature`, all `max_passes` are made, cooling linearly from it to 0. `objective`
        overrides the search's own.
        """
        unit_count = len(units.volume)
        objective = self.objective if objective is None else objective
        forest = build_forest(units, layers, objective, reserve_all=self.is_batched)
        scratch = {0: allocate_scratch(units, forest)}
        queue, targets = np.empty((2, unit_count), np.uint32)
        bucket_offsets = np.empty(1 if self.is_batched else _BUCKET_COUNT, np.int64)
        seed = self.draw_integer()
        run_bits = _RUN_BITS if unit_count > _MIN_UNITS_FOR_RUNS else 0
        self.work += _CALL_WORK + 4 * unit_count
        for pass_index in range(max_passes):
            if temperature:
                forest.slack[:] = -1.0
            queue_length, entry_count = fill_queue(
                forest.slack, units.rows, seed, run_bits, bucket_offsets, targets, queue
            )
            if not queue_length:
                break
            self.work += (entry_count + 4 * queue_length) * (1 + forest.depth) // 2
            gain = self._run_pass(
                queue[:queue_length],
                targets,
                entry_count,
                units,
                forest,
                scratch,
                objective,
                temperature * (1 - pass_index / max_passes),
            )
            self.total_gain += gain
            if gain <= self.tolerance and not temperature:
                break
        return read_layers(forest, layers[-1])

    def _run_pass(
        self,
        queue: IndexArray,
        targets: IndexArray,
        entry_count: int,
        units: UnitGraph,
        forest: Forest,
        scratch: dict[int, MoveScratch],
        objective: Objective,
        temperature: float,
    ) -> float:
        """Visit `queue` once, sequentially if it is short and else in batches. Return the gain."""
        seed = self.draw_integer()

        def visit_range(thread: int, start: int, stop: int, proposes: bool, commits: bool) -> float:
            if thread not in scratch:
                scratch[thread] = allocate_scratch(units, forest)
            return visit_units(
                queue[start:stop],
                targets[start:stop],
                units.rows,
                units.volume,
                units.internal_flow,
                forest,
                scratch[thread],
                objective,
                proposes,
                commits,
                self.min_gain,
                temperature,
                seed,
            )

        def run_batch(first: int, last: int) -> float:
            self.executor.map_ranges(
                last - first,
                entry_count // batch_count,
                lambda thread, start, stop: visit_range(
                    thread, first + start, first + stop, True, False
                ),
            )
            moving = first + np.flatnonzero(targets[first:last] != NO_NODE)
            last = first + len(moving)
            queue[first:last], targets[first:last] = queue[moving], targets[moving]
            return visit_range(0, first, last, False, True)

        batch_count = 1 + (_BATCH_COUNT * entry_count - 1) // max(units.entry_count, 1)
        if entry_count < 2 * MIN_SLICE_ENTRIES * batch_count or self.is_batched:
            self.executor.check_cancelled()
            return visit_range(0, 0, len(queue), True, True)
        return sum(
            run_batch(len(queue) * batch // batch_count, len(queue) * (batch + 1) // batch_count)
            for batch in range(batch_count)
        )
