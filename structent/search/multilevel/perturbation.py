"""Iterated local search: perturb subtrees, re-optimize them, and keep those that improved."""

from functools import partial

import numpy as np

from structent.search.layers import (
    Layer,
    Layers,
    build_layer_units,
    compute_cost,
    find_roots,
    remove_layer,
)
from structent.search.multilevel.crossover import select_cheaper_subtrees
from structent.search.multilevel.growth import adapt_layers
from structent.search.multilevel.local_search import LocalSearch
from structent.search.multilevel.operators import (
    apply_to_layers,
    refine_layer,
    regroup_layer,
    split_layer,
)
from structent.search.units import UnitGraph, restrict_to_groups

_COOLING_STEPS = 12


def run_trials(
    search: LocalSearch, units: UnitGraph, layers: Layers, max_trials: int, work_limit: int
) -> Layers:
    """Run up to `max_trials` trials, until `search.work` exceeds `work_limit`.

    Every fourth trial refines the whole tree, so that units can move between subtrees.
    """
    for trial in range(max_trials):
        if search.work > work_limit:
            break
        if trial == 0 and len(layers) > 2:
            layers = adapt_layers(search, units, layers)
        elif trial % 4 == 1:
            layers = apply_to_layers(search, units, layers, refine_layer)
        else:
            layers = _perturb_subtrees(search, units, layers, trial >= 10 and trial % 4 == 3)
    return layers


def _perturb_subtrees(
    search: LocalSearch, units: UnitGraph, layers: Layers, anneals: bool
) -> Layers:
    """Perturb and re-optimize the subtrees under the nodes of a random layer.

    Each of those nodes keeps its new subtree only if that is cheaper. The layer may also be a
    temporary one of regions: groups of top communities, each with the root's volume.
    """
    depth = len(layers) - 1
    choice_count = depth - 1 if layers[-1].holds_count else depth + 1
    if not choice_count:
        annealed = refine_layer(search, units, _anneal_layers(search, units, layers))
        return min(layers, annealed, key=compute_cost)
    top = 1 + search.draw_integer() % choice_count
    original = layers[: top + 1]
    if top > depth:
        top_units = build_layer_units(units, layers, depth, search.executor)
        regions = split_layer(search, top_units, layers[-1])[0]
        region_count = len(regions.volume)
        roots = Layer(regions.assignment, np.ones(region_count), np.zeros(region_count))
        original = [*layers[:-1], roots]
    restricted = restrict_to_groups(units, find_roots(original), search.executor)

    result = (_anneal_layers if anneals else _replace_random_layer)(search, restricted, original)
    result = apply_to_layers(search, restricted, result, refine_layer, first_index=1)
    result = apply_to_layers(search, restricted, result, refine_layer)
    result = select_cheaper_subtrees(original, result)
    if top == len(layers):
        return [*result[:-1], layers[-1]._replace(assignment=np.zeros_like(result[-1].assignment))]
    return result + layers[top + 1 :]


def _replace_random_layer(search: LocalSearch, units: UnitGraph, layers: Layers) -> Layers:
    """Remove a random layer, and insert a new one at a random index."""
    removed = search.draw_integer() % (len(layers) - 1)
    merged = remove_layer(layers[removed], layers[removed + 1])
    layers = [*layers[:removed], merged, *layers[removed + 2 :]]
    if search.draw_integer() % 2:
        layers = apply_to_layers(search, units, layers, regroup_layer)
    inserted = search.draw_integer() % len(layers)
    if removed == 0 and units.constraints.limits_size:
        inserted = 0  # only a new bottom layer respects `max_size`
    below = build_layer_units(units, layers, inserted, search.executor)
    layers[inserted : inserted + 1] = split_layer(search, below, layers[inserted])
    return layers


def _anneal_layers(search: LocalSearch, units: UnitGraph, layers: Layers) -> Layers:
    """Apply simulated annealing from a random layer index upward."""
    first_index = search.draw_integer() % (len(layers) - 1)
    initial_temperature = 0.1 * (1 + search.draw_integer() % 3)
    for temperature in np.linspace(initial_temperature, 0, _COOLING_STEPS, endpoint=False).tolist():
        operator = partial(LocalSearch.move_nodes, max_passes=3, temperature=temperature)
        layers = apply_to_layers(search, units, layers, operator, first_index)
    return layers
