"""Pool features along the levels of an attached encoding tree."""

from typing import NamedTuple

import torch
from torch import Tensor
from torch_geometric.data import Data
from torch_geometric.utils import coalesce, remove_self_loops, scatter, softmax


class Level(NamedTuple):
    """The map from the children at one depth to their parents, for all trees of a batch."""

    parent: Tensor  # [children] the parent's index, numbered across the batch
    entropy: Tensor  # [children] in bits
    batch: Tensor  # [parents] the graph index


def get_graph_indices(data: Data) -> tuple[Tensor, int]:
    """Return the graph index of each vertex of a `Data` or `Batch`, and the number of graphs."""
    if data.batch is not None:
        return data.batch, data.num_graphs
    return torch.zeros(data.num_nodes, dtype=torch.long, device=get_device(data)), 1


def get_device(data: Data) -> torch.device | None:
    """Return the device of the tensors in `data`, or None if it has none."""
    return next((value.device for _, value in data if isinstance(value, Tensor)), None)


def tree_levels(data: Data) -> list[Level]:
    """Return the K levels from the vertices of a `Data` or `Batch` up to the root of each graph."""
    if "tree_index" not in data:
        raise ValueError("data has no tree_index: apply AddEncodingTree to each graph first")
    graph_indices, graph_count = get_graph_indices(data)
    tree_index, device = data.tree_index, graph_indices.device
    first_vertices = torch.arange(len(graph_indices), device=device)  # of the current children
    # PyG's `subgraph` slices `tree_index` with the vertices, but does not renumber it.
    if (
        tree_index.shape[1] != len(first_vertices)
        or (tree_index > first_vertices).any()
        or not tree_index.gather(1, tree_index).equal(tree_index)
    ):
        raise ValueError("the vertices changed after the tree was attached: attach it last")
    levels = []
    for depth in range(len(tree_index), 0, -1):
        entropy = data.tree_entropy[first_vertices, depth]
        first_vertices, parent = tree_index[depth - 1, first_vertices].unique(return_inverse=True)
        levels.append(Level(parent, entropy, graph_indices[first_vertices]))
    roots = torch.arange(graph_count, device=device)
    return [
        *levels,
        Level(graph_indices[first_vertices], data.tree_entropy[first_vertices, 0], roots),
    ]


def tree_pool(x: Tensor, level: Level, reduce: str = "mean") -> Tensor:
    """Reduce `x` [children, ...] to [parents, ...], by "mean", "sum", "max" or "min"."""
    if len(x) != len(level.parent):
        raise ValueError(f"x has {len(x)} rows, but level has {len(level.parent)} children")
    return scatter(x, level.parent, 0, len(level.batch), reduce)


def entropy_pool(x: Tensor, level: Level) -> Tensor:
    """Average `x` [children, ...] over siblings, weighted by the softmax of their entropies.

    This is Equation 15 of the SIDM paper.
    """
    weights = softmax(level.entropy.to(x.dtype), level.parent, num_nodes=len(level.batch))
    return tree_pool(x * weights.view(-1, *[1] * (x.dim() - 1)), level, "sum")


def pool_edges(
    edge_index: Tensor, level: Level, edge_weight: Tensor | None = None
) -> tuple[Tensor, Tensor]:
    """Return the `edge_index` and summed `edge_weight` between the parents, without self-loops."""
    if edge_weight is None:
        edge_weight = torch.ones(edge_index.shape[1], device=edge_index.device)
    return coalesce(*remove_self_loops(level.parent[edge_index], edge_weight), len(level.batch))
