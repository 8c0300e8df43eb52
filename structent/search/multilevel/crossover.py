"""Combine two forests over the same roots. Each root's subtree is an independent problem."""

import numpy as np

from structent.core.arrays import BoolArray, FloatArray, IndexArray, sum_by_group
from structent.search.layers import Layer, Layers, compute_node_costs


def select_cheaper_subtrees(first: Layers, second: Layers) -> Layers:
    """Give each root the cheaper of its subtrees in two forests of the same height."""
    uses_second = compute_root_costs(second) < compute_root_costs(first) - 1e-13 * first[-1].volume
    if not uses_second.any():
        return first
    if uses_second.all():
        return second

    # Top-down: which nodes of each forest are kept, and their indices in the result.
    kept_first, kept_second = ~uses_second, uses_second
    index_first = index_second = np.arange(len(uses_second), dtype=np.uint32)
    volume = first[-1].volume
    lca_flow = np.where(uses_second, second[-1].lca_flow, first[-1].lca_flow)
    layers = []
    for height in range(len(first) - 1, 0, -1):
        parent_first, parent_second = first[height].assignment, second[height].assignment
        kept_first, kept_second = kept_first[parent_first], kept_second[parent_second]
        assignment = np.concatenate(
            [index_first[parent_first[kept_first]], index_second[parent_second[kept_second]]]
        )
        layers.append(Layer(assignment, volume, lca_flow))
        index_first = _number_kept_nodes(kept_first, 0)
        index_second = _number_kept_nodes(kept_second, int(kept_first.sum()))
        below_first, below_second = first[height - 1], second[height - 1]
        volume = np.concatenate([below_first.volume[kept_first], below_second.volume[kept_second]])
        lca_flow = np.concatenate(
            [below_first.lca_flow[kept_first], below_second.lca_flow[kept_second]]
        )
    parent_first, parent_second = first[0].assignment, second[0].assignment
    assignment = np.where(
        kept_first[parent_first], index_first[parent_first], index_second[parent_second]
    )
    return [Layer(assignment, volume, lca_flow), *reversed(layers)]


def combine_insertions(insertions: list[Layers]) -> Layers:
    """Give every subtree its new layer at the position where that gains most.

    `insertions[i]` is one tree with a new layer under its layer `i`.
    """
    best = insertions[0]
    for height, other in enumerate(insertions[1:], 3):
        best = select_cheaper_subtrees(best[:height], other[:height]) + best[height:]
    return best


def compute_root_costs(layers: Layers) -> FloatArray:
    """Return the cost of each root's subtree."""
    costs = compute_node_costs(layers[0])
    for layer in layers[1:]:
        costs = sum_by_group(layer.assignment, costs, len(layer.volume)) + compute_node_costs(layer)
    return costs


def _number_kept_nodes(is_kept: BoolArray, first_index: int) -> IndexArray:
    return (np.cumsum(is_kept) + (first_index - 1)).astype(np.uint32)
