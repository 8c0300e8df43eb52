"""Add a layer to a tree, and adapt its layers to each other."""

from functools import partial

import numpy as np

from structent.search.layers import (
    Layer,
    Layers,
    build_layer_units,
    compute_cost,
    contract_subtrees,
    list_insertions,
    make_singleton_layer,
    remove_layer,
)
from structent.search.multilevel.community_count import enforce_community_count
from structent.search.multilevel.crossover import (
    combine_insertions,
    compute_root_costs,
    select_cheaper_subtrees,
)
from structent.search.multilevel.local_search import LocalSearch
from structent.search.multilevel.operators import (
    apply_to_layers,
    rebuild_layer,
    refine_layer,
    regroup_layer,
    split_layer,
)
from structent.search.units import UnitGraph, extract_subgraph, make_units

# The entries from which the gain of splitting all communities is estimated.
_SAMPLE_ENTRIES = 1 << 15


def build_first_tree(search: LocalSearch, units: UnitGraph, layers: Layers) -> Layers:
    """Return a new tree of height 2 if `layers` is flat, and else `layers` improved."""
    community_count = units.constraints.community_count
    if len(layers) == 1:
        layers = split_layer(search, units, layers[0])
    else:
        if len(layers[-2].volume) == community_count:
            layers = [*layers[:-1], layers[-1]._replace(holds_count=True)]
        layers = adapt_layers(search, units, apply_to_layers(search, units, layers, refine_layer))
    if not community_count or layers[-1].holds_count:
        return layers
    # While the layer under the top has fewer than `community_count` nodes, singletons replace it.
    top = len(layers) - 2
    while len(layers[top].assignment) < community_count:
        merged = remove_layer(layers[top - 1], layers[top])
        layers = [make_singleton_layer(units), *layers[: top - 1], merged, layers[-1]]
    top_units = build_layer_units(units, layers, top, search.executor)
    return layers[:top] + enforce_community_count(search, top_units, layers[top:])


def add_layer(search: LocalSearch, units: UnitGraph, layers: Layers) -> Layers:
    """Insert one layer into `layers`, then re-optimize every layer."""
    if len(layers) == 2 and not layers[-1].holds_count:
        return _add_second_layer(search, units, layers)
    insertions = list_insertions(units, layers, partial(split_layer, search), search.executor)
    layers = apply_to_layers(search, units, combine_insertions(insertions), refine_layer, 1)
    return adapt_layers(search, units, layers)


def _add_second_layer(search: LocalSearch, units: UnitGraph, layers: Layers) -> Layers:
    """Group the communities and rebuild them, or split them, whichever gains more."""
    communities, root = layers
    groups = split_layer(search, contract_subtrees(units, communities, search.executor), root)
    grouped = adapt_layers(search, units, [communities, *groups])
    if not search.is_batched:
        grouping_gain = compute_cost(layers) - compute_cost(grouped)
        if _estimate_split_gain(search, units, communities) < grouping_gain:
            return grouped
    split = [*split_layer(search, units, communities), root]
    split = search.move_nodes(units, apply_to_layers(search, units, split, refine_layer, 1))
    return select_cheaper_subtrees(grouped, split)


def _estimate_split_gain(search: LocalSearch, units: UnitGraph, communities: Layer) -> float:
    """Extrapolate the gain of a layer under `communities` from a sample, weighted by their flow."""
    step = max(units.entry_count // _SAMPLE_ENTRIES, 4)
    cumulative_flow, draw_count = (
        np.cumsum(communities.lca_flow),
        1 + len(communities.volume) // step,
    )
    flow_per_draw = cumulative_flow[-1] / draw_count
    draws = cumulative_flow.searchsorted((np.arange(draw_count) + 0.5) * flow_per_draw)
    multiplicity = np.bincount(draws, minlength=len(cumulative_flow))
    selected = np.flatnonzero(multiplicity)
    members = np.flatnonzero(multiplicity[communities.assignment]).astype(np.uint32)
    rows, entry_count = extract_subgraph(units.rows, members, communities.assignment)
    if not entry_count or not flow_per_draw:
        return np.inf
    sample = make_units(rows, entry_count, units.volume[members], units.constraints)
    assignment = selected.searchsorted(communities.assignment[members]).astype(np.uint32)
    roots = Layer(assignment, communities.volume[selected], communities.lca_flow[selected])
    subsearch = search.spawn_search(search.executor)
    subsearch.tolerance = search.tolerance / step
    layers = regroup_layer(subsearch, sample, [make_singleton_layer(sample), roots])
    gains = compute_root_costs([roots]) - compute_root_costs(layers)
    return float(multiplicity[selected] @ (gains / roots.lca_flow) * flow_per_draw)


def add_layer_exhaustively(search: LocalSearch, units: UnitGraph, layers: Layers) -> Layers:
    """Insert one layer at each position, re-optimize each result, and return the cheapest."""
    insertions = list_insertions(units, layers, partial(split_layer, search), search.executor)
    trees = []
    for tree in [*insertions, combine_insertions(insertions)]:
        tree = apply_to_layers(search, units, tree, refine_layer, first_index=1)
        for _ in range(2):
            tree = apply_to_layers(search, units, adapt_layers(search, units, tree), refine_layer)
        trees.append(tree)
    return min(trees, key=compute_cost)


def adapt_layers(search: LocalSearch, units: UnitGraph, layers: Layers) -> Layers:
    """Rebuild each layer under its parents, from the bottom up, then move single units."""
    bottom, *upper = rebuild_layer(search, units, layers)
    if len(upper) > 1:
        communities = contract_subtrees(units, bottom, search.executor)
        upper = apply_to_layers(search, communities, upper, rebuild_layer)
        upper = apply_to_layers(search, communities, upper, refine_layer)
    return search.move_nodes(units, [bottom, *upper])
