"""Minimize the entropy at each height in turn, by the requested method and constraints."""

from collections.abc import Iterator
from itertools import islice
from math import log

import numpy as np

from structent.core.arrays import IndexArray
from structent.core.executor import Executor
from structent.search.constraints import Constraints
from structent.search.greedy.methods import run_merge_combine, run_stretch_compress
from structent.search.layers import (
    Layers,
    build_layers,
    build_topology,
    compute_cost,
    insert_groups,
    list_levels,
    make_root_layer,
    remove_layer,
)
from structent.search.multilevel.growth import add_layer
from structent.search.multilevel.local_search import LocalSearch
from structent.search.multilevel.operators import refine_layer, regroup_layer, split_layer
from structent.search.multilevel.search import run_multilevel
from structent.search.options import EFFORTS, SearchOptions
from structent.search.size_cap import repair_capped_levels
from structent.search.top_layer import apply_fixed_labels, solve_top_layer
from structent.search.units import UnitGraph, count_vertices, restrict_to_groups
from structent.tree.topology import Topology

_GREEDY_METHODS = {"merge-combine": run_merge_combine, "stretch-compress": run_stretch_compress}


def minimize_entropy(
    units: UnitGraph, options: SearchOptions, executor: Executor
) -> tuple[Topology, dict[int, float]]:
    """Return the last tree, and the cost in nats at each height that was searched."""
    constraints, layers = units.constraints, [make_root_layer(units)]
    fixes_top = len(constraints.fixed_labels) or (
        constraints.limits_top and constraints.limits_size
    )
    if options.initial is not None and not fixes_top:
        initial_height = min(options.initial.height, options.height)
        layers = build_layers(units, options.initial, initial_height, executor)
    if fixes_top:
        trees = _iterate_under_fixed_top(units, options, executor)
    elif options.method in _GREEDY_METHODS:
        trees = _GREEDY_METHODS[options.method](units, executor)
    else:
        layers = _split_oversized(units, layers, options.seed, executor)
        effort, is_optimized = EFFORTS[options.effort], options.is_initial_optimized
        trees = run_multilevel(units, layers, is_optimized, effort, options.seed, executor)

    costs = {1: 0.0}
    for height in range(max(len(layers), 2), options.height + 1):
        saved = f", {-compute_cost(layers) / log(2):.3f} bits saved so far" if height > 2 else ""
        executor.check_cancelled(f"height {height} of {options.height}{saved}")
        for layers in islice(trees, 1):
            costs[height] = compute_cost(layers)
    if not constraints.limits_size or len(layers) == 1:
        return build_topology(layers), costs
    topology = _build_capped_topology(units, list_levels(layers), bool(fixes_top), executor)
    costs[max(costs)] = compute_cost(build_layers(units, topology, len(layers), executor))
    return topology, costs


def _split_oversized(units: UnitGraph, layers: Layers, seed: int, executor: Executor) -> Layers:
    """Replace each bottom community of an initial tree that exceeds `max_size` by smaller ones."""
    if len(layers) == 1 or not units.constraints.limits_size:
        return layers
    bottom, above, *upper = layers
    sizes = count_vertices(units, bottom.assignment, len(bottom.volume))
    is_oversized = (sizes > units.constraints.max_size)[bottom.assignment]
    if not is_oversized.any():
        return layers
    parts = split_layer(LocalSearch(seed, 0.0, executor), units, bottom)[0].assignment
    group = np.unique_inverse(np.where(is_oversized, parts + len(sizes), bottom.assignment))[1]
    return [*insert_groups(units, group, remove_layer(bottom, above), executor), *upper]


def _iterate_under_fixed_top(
    units: UnitGraph, options: SearchOptions, executor: Executor
) -> Iterator[Layers]:
    """Solve the top layer under its constraints once, then add layers inside its communities."""
    constraints = units.constraints
    search = LocalSearch(options.seed, EFFORTS[options.effort].tolerance, executor)
    is_capped = options.height == 2 and constraints.limits_size
    top_units = units._replace(
        constraints=constraints if is_capped else constraints.remove_size_cap()
    )
    labels = np.arange(len(units.volume), dtype=np.uint32)
    if options.initial is not None:
        labels = options.initial.get_partition(1)[0].astype(np.uint32)
    labels = apply_fixed_labels(units, labels, by_majority=False)
    labels = solve_top_layer(search, top_units, 1.0, labels, _regroup_and_refine)
    top, root = insert_groups(units, labels, make_root_layer(units), executor)
    yield [top, root]

    inside = restrict_to_groups(units, top.assignment, executor)
    inside = inside._replace(constraints=Constraints(max_size=constraints.max_size))
    layers, previous_cost = split_layer(search, inside, top), np.inf
    while compute_cost(layers) < previous_cost - 1e-14:
        yield [*layers, root]
        previous_cost, layers = compute_cost(layers), add_layer(search, inside, layers)


def _regroup_and_refine(search: LocalSearch, units: UnitGraph, layers: Layers) -> Layers:
    return refine_layer(search, units, regroup_layer(search, units, layers))


def _build_capped_topology(
    units: UnitGraph, levels: list[IndexArray], keeps_top: bool, executor: Executor
) -> Topology:
    """Return the tree of `levels`, with connected communities and no needless singletons.

    With `keeps_top`, the top level stays as it is, since it satisfies other constraints.
    """
    max_size = units.constraints.max_size
    units = units._replace(constraints=Constraints(max_size=max_size))
    if not keeps_top:
        levels = repair_capped_levels(units, levels)
    elif len(levels) > 1:
        inside = restrict_to_groups(units, levels[-1], executor)
        levels = [*repair_capped_levels(inside, levels[:-1]), levels[-1]]
    topology = Topology.from_levels([labels.astype(np.int64) for labels in reversed(levels)])
    return Topology(topology.parent, topology.leaf_count)
