"""Run the requested search on each flow, and measure the resulting tree."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import partial
from math import log

import numpy as np

from structent.core.executor import Executor
from structent.search.detection.hierarchy import detect_levels
from structent.search.detection.level import InitialPartition
from structent.search.entropy import minimize_entropy
from structent.search.isolated import build_trivial_topology, drop_isolated, restore_isolated
from structent.search.multilevel.batched import optimize_batch
from structent.search.options import SearchOptions
from structent.search.ordered.search import search_ordered
from structent.search.units import make_units, make_vertex_units
from structent.tree.data import TreeData
from structent.tree.measure import measure_tree
from structent.tree.topology import Topology
from structent.walk.flow import Flow
from structent.walk.pairs import compute_pair_weights

# The limits of the batched search, in matrix entries per graph and in height.
_MAX_BATCHED_ENTRIES, _MAX_BATCHED_HEIGHT = 1000, 6


def run_searches(
    flows: Iterable[Flow], options: SearchOptions, executor: Executor
) -> list[TreeData]:
    """Return the measured tree of each flow. Tiny graphs at low effort are searched as a batch."""
    can_batch = (
        (options.method, options.effort) == ("multilevel", "fast")
        and options.initial is None
        and not options.constraints.is_active
        and options.height > 1
    )
    trees, batched = {}, {}
    for index, flow in enumerate(flows):
        if can_batch and 0 < flow.entry_count <= _MAX_BATCHED_ENTRIES:
            batched[index] = flow
        else:
            search = partial(_run_search, flow, options, executor)
            trees[index] = executor.run_interruptible(flow.entry_count, search)
    if batched:
        trees |= zip(batched, _run_batch(list(batched.values()), options, executor), strict=True)
    return [trees[index] for index in range(len(trees))]


def _run_batch(flows: list[Flow], options: SearchOptions, executor: Executor) -> Iterator[TreeData]:
    height = min(options.height, _MAX_BATCHED_HEIGHT)
    topologies, costs = optimize_batch(list(map(make_vertex_units, flows)), height, executor)
    for flow, topology, row in zip(flows, topologies, costs.tolist(), strict=True):
        tree = _measure_result(flow, topology, dict(enumerate([0.0, *row], 1)), height, executor)
        if options.height > height:  # continue alone, to stop when another layer gains nothing
            taller = _run_search(flow, options._replace(initial=topology), executor)
            added = tuple(point for point in taller.entropy_by_height if point[0] > height)
            tree = replace(taller, entropy_by_height=tree.entropy_by_height + added)
        yield tree


def _run_search(flow: Flow, options: SearchOptions, executor: Executor) -> TreeData:
    if options.method == "detect":
        return _run_detection(flow, options, executor)
    if options.method == "ordered":
        max_size = options.constraints.max_size if options.constraints.limits_size else None
        topology, costs = search_ordered(
            flow, options.height, options.max_length, max_size, executor
        )
    elif not flow.entry_count or options.constraints.max_size == 1:
        topology, costs = build_trivial_topology(len(flow.vertices), options), {1: 0.0}
    else:
        rows, active = drop_isolated(flow.pair_flow, options)
        volume = flow.stationary if active is None else flow.stationary[active]
        units = make_units(rows, flow.entry_count, volume, options.constraints)
        topology, costs = minimize_entropy(units, options, executor)
        topology = restore_isolated(topology, active, len(flow.vertices))
    return _measure_result(flow, topology, costs, options.height, executor)


def _run_detection(flow: Flow, options: SearchOptions, executor: Executor) -> TreeData:
    rows, entry_count = flow.pair_flow, flow.entry_count
    if not flow.symmetric or flow.adjust != "balance":  # otherwise flows are the scaled weights
        rows, entry_count = compute_pair_weights(flow.recover_adjacency(executor), executor)[:2]
    if not entry_count or options.constraints.max_size == 1:
        topology, saved_nats = build_trivial_topology(len(flow.vertices), options), 0.0
    else:
        rows, active = drop_isolated(rows, options)
        initial = None
        if options.initial is not None:
            depth = max(min(options.initial.height, options.height) - 1, 1)
            labels = options.initial.get_partition(depth)[0].astype(np.uint32)
            initial = InitialPartition(labels, options.is_initial_optimized)
        level_count, constraints = options.height - 1, options.constraints
        levels, saved_nats = detect_levels(
            rows, entry_count, level_count, constraints, initial, options.seed, executor
        )
        topology = Topology.from_levels([labels.astype(np.int64) for labels in reversed(levels)])
        topology = restore_isolated(topology, active, len(flow.vertices))
    tree = measure_tree(flow, topology, executor)
    return replace(tree, description_length_saved=saved_nats / log(2))


def _measure_result(
    flow: Flow, topology: Topology, costs: dict[int, float], max_height: int, executor: Executor
) -> TreeData:
    """Measure a search's last tree, and convert its `costs` by height to entropies."""
    tree, last_height = measure_tree(flow, topology, executor), max(costs)
    entropies = tuple(
        (height, tree.entropy + (costs[min(height, last_height)] - costs[last_height]) / log(2))
        for height in sorted({*costs, *range(last_height, max_height + 1)})
    )
    return replace(tree, entropy_by_height=entropies)
