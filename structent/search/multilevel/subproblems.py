"""Solve the subtrees of a large forest as subproblems that fit a core's cache, one per thread."""

from collections.abc import Callable
from itertools import pairwise

import numpy as np

from structent.core.arrays import allocate_rows
from structent.search.coarsen import extract_rows
from structent.search.layers import Layer, Layers
from structent.search.multilevel.local_search import LocalSearch
from structent.search.units import UnitGraph, sort_by_group

# The intended number of matrix entries in a subproblem.
SUBPROBLEM_ENTRIES = 1 << 17


def solve_subproblems(
    search: LocalSearch,
    units: UnitGraph,
    roots: Layer,
    insert_layer: Callable[[LocalSearch, UnitGraph, Layer], Layers],
) -> Layers:
    """Let `insert_layer` insert one layer under `roots`, for a range of roots at a time."""
    root_count = len(roots.volume)
    members, member_offsets, entry_offsets = sort_by_group(units, roots.assignment, root_count)
    sorted_index = np.empty_like(members)
    sorted_index[members] = np.arange(len(members), dtype=np.uint32)
    step = SUBPROBLEM_ENTRIES
    cuts = entry_offsets.searchsorted(np.arange(step, units.entry_count - step // 2, step))
    root_offsets = np.unique([0, *cuts, root_count]).tolist()

    def solve_range(subproblem: tuple[int, int, LocalSearch]) -> Layers:
        start, stop, subsearch = subproblem
        selected = members[member_offsets[start] : member_offsets[stop]]
        capacity = entry_offsets[stop] - entry_offsets[start]
        rows = allocate_rows(len(selected), capacity + 1)
        entry_count = extract_rows(
            selected, member_offsets[start], units.rows, roots.assignment, sorted_index, rows
        )
        subgraph = UnitGraph(
            rows,
            entry_count,
            units.volume[selected],
            units.internal_flow[selected],
            units.vertex_count[selected],
            units.constraints,
        )
        assignment = roots.assignment[selected] - np.uint32(start)
        subsearch.tolerance *= capacity / units.entry_count
        subsearch.objective = search.objective.select_roots(np.arange(start, stop, dtype=np.uint32))
        return insert_layer(
            subsearch,
            subgraph,
            Layer(assignment, roots.volume[start:stop], roots.lca_flow[start:stop]),
        )

    # If one subproblem has most of the entries, the threads share each subproblem in sequence.
    is_unbalanced = 2 * np.diff(entry_offsets[root_offsets]).max() > units.entry_count
    executor = search.executor if is_unbalanced else search.executor.make_serial()
    subproblems = [(*bounds, search.spawn_search(executor)) for bounds in pairwise(root_offsets)]
    map_subproblems = map if is_unbalanced else search.executor.map
    bottoms, tops = zip(*map_subproblems(solve_range, subproblems), strict=True)
    search.work += sum(subsearch.work for *_, subsearch in subproblems)

    node_offsets = np.cumsum([0] + [len(layer.volume) for layer in bottoms]).tolist()
    bottom = _concatenate_layers(bottoms, node_offsets)
    return [
        bottom._replace(assignment=bottom.assignment[sorted_index]),
        _concatenate_layers(tops, root_offsets),
    ]


def _concatenate_layers(layers: tuple[Layer, ...], node_offsets: list[int]) -> Layer:
    shifted = (
        (layer.assignment + np.uint32(offset), layer.volume, layer.lca_flow)
        for layer, offset in zip(layers, node_offsets, strict=False)
    )
    assignment, volume, lca_flow = map(np.concatenate, zip(*shifted, strict=True))
    return Layer(assignment, volume, lca_flow)
