"""The multilevel search: add one layer at a time, and improve the tree within a work budget."""

from collections.abc import Iterator
from itertools import islice

import numpy as np

from structent.core.executor import Executor
from structent.search.greedy.methods import run_merge_combine, run_stretch_compress
from structent.search.layers import Layers, compute_cost, make_singleton_layer
from structent.search.multilevel.growth import add_layer, add_layer_exhaustively, build_first_tree
from structent.search.multilevel.local_search import CONTINUATION_MIN_GAIN, LocalSearch
from structent.search.multilevel.operators import Operator, apply_to_layers, refine_layer
from structent.search.multilevel.perturbation import run_trials
from structent.search.options import EffortSettings
from structent.search.units import UnitGraph

# If moves improve an optimized initial tree by more than this fraction, the graph has changed
# enough to need the full search.
_MAX_DRIFT = 0.02


def run_multilevel(
    units: UnitGraph,
    initial: Layers,
    is_initial_optimized: bool,
    effort: EffortSettings,
    seed: int,
    executor: Executor,
) -> Iterator[Layers]:
    """Yield a tree for each height from that of `initial` on, each no worse than the previous.

    The first has height 2 at least. The iteration ends when another layer gains nothing.
    `is_initial_optimized` says that a search produced `initial`, possibly on an earlier graph.
    """
    search, unit_count = LocalSearch(seed, effort.tolerance, executor), len(units.volume)
    has_count = units.constraints.community_count > 0
    budget_fraction = min(effort.full_budget_entries / units.entry_count, 1) ** 2
    work_budget = int(budget_fraction * effort.work_budget)
    greedy_runs = []
    is_small = units.entry_count <= effort.max_greedy_entries
    if is_small and len(initial) == 1 and not units.constraints.is_active:
        greedy_runs = [run_merge_combine(units, executor), run_stretch_compress(units, executor)]
    # Trials on a tiny graph soon repeat, so additional starts replace them.
    trial_count = min(effort.max_trials, unit_count)
    kept_count = effort.start_count * min(max(effort.max_trials // unit_count, 1), 3)
    # With a required count, trials change the top layer little, so more starts are needed.
    factor = 6 if has_count and effort.max_trials else 1
    affordable_count = factor * work_budget // (effort.work_per_start * units.entry_count)
    start_count = max(min(factor * kept_count, affordable_count), 1)

    def apply_with_trials(operator: Operator, layers: Layers) -> Layers:
        initial_work = search.work
        layers = operator(search, units, layers)
        # A trial costs about as much as the operator, and must not start if it would overrun.
        work_limit = initial_work + work_budget // start_count - (search.work - initial_work)
        return run_trials(search, units, layers, trial_count, work_limit)

    trees = []
    if is_initial_optimized and not effort.tries_all_positions and not has_count:
        search.min_gain = CONTINUATION_MIN_GAIN
        repaired = apply_to_layers(search, units, initial, LocalSearch.move_nodes)
        search.min_gain = 0.0
        if compute_cost(repaired) > compute_cost(initial) * (1 + _MAX_DRIFT):
            trees = [repaired]
    trees = trees or [apply_with_trials(build_first_tree, initial) for _ in range(start_count)]
    previous_cost = np.inf
    grow_tree = add_layer_exhaustively if effort.tries_all_positions else add_layer
    while True:
        trees.sort(key=compute_cost)
        greedy_trees = [tree for run in greedy_runs for tree in islice(run, 1)]
        for tree in greedy_trees:
            if compute_cost(tree) < compute_cost(trees[0]) - 1e-14:
                padding = [make_singleton_layer(units)] * (len(trees[0]) - len(tree))
                trees[0] = apply_to_layers(search, units, padding + tree, refine_layer)
        yield trees[0]
        if compute_cost(trees[0]) > previous_cost - 1e-14 and not greedy_trees:
            return
        previous_cost = compute_cost(trees[0])
        trees = [apply_with_trials(grow_tree, layers) for layers in trees[:kept_count]]
