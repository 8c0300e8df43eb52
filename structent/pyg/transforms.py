"""Attach an encoding tree or a flow to a `Data`.

Both are stored by vertex, under names that PyTorch Geometric batches correctly by itself: it
offsets an attribute with "index" in its name by the preceding vertex count. Any `Data` class
therefore works, and a saved dataset holds only tensors.
"""

import copy
from typing import Any

import numpy as np
import torch
from torch_geometric.data import Batch, Data
from torch_geometric.transforms import BaseTransform

from structent.api import flow, optimize
from structent.core import validation
from structent.core.arrays import list_upper_entries
from structent.pyg.pooling import get_device
from structent.tree.encoding_tree import EncodingTree
from structent.walk.flow import Flow


def with_tree(data: Data, tree: EncodingTree, K: int) -> Data:
    """Return a shallow copy of `data` with a tree over its vertices, padded to height K.

    Adds `tree_index` [K - 1, n], the first vertex of each vertex's community at the depths from
    1, and `tree_entropy` [n, K], the entropy of its ancestor at each depth.
    """
    K = validation.check_integer("K (the tree's height)", K, max(tree.height, 1))
    vertex_count = len(tree.vertices)
    if tuple(tree.vertices) != tuple(range(data.num_nodes)):
        raise ValueError(f"tree.vertices must be 0 to {data.num_nodes - 1}, in order")
    first_vertices, entropy = np.empty((K, vertex_count), np.int64), np.empty((vertex_count, K))
    for depth in range(1, K + 1):
        labels, nodes = tree.data.topology.get_partition(depth)
        first_vertices[depth - 1] = np.unique(labels, return_index=True)[1][labels]
        entropy[:, depth - 1] = (tree.node_entropy * (tree.depth == depth))[nodes[labels]]
    return _attach_arrays(
        data, tree_index=first_vertices[:-1], tree_entropy=entropy.astype(np.float32)
    )


def with_flow(data: Data, walk: Flow) -> Data:
    """Return a shallow copy of `data` with the arrays of `walk` that `soft_entropy` needs.

    Adds `flow_index` [2, pairs] and `flow_weight`, the flow both ways between adjacent vertices,
    and `flow_volume` [n, 2], each vertex's stationary probability and the flow on its loop.
    """
    if len(walk.vertices) != data.num_nodes:
        raise ValueError(f"walk has {len(walk.vertices)} vertices, not {data.num_nodes}")
    sources, targets, weights = list_upper_entries(walk.pair_flow)
    volume = np.stack([walk.stationary, walk.loop_flow], axis=1)
    return _attach_arrays(
        data, flow_index=np.stack([sources, targets]), flow_weight=weights, flow_volume=volume
    )


def _attach_arrays(data: Data, **arrays: Any) -> Data:
    """Return a shallow copy of `data` with `arrays` as tensor attributes on its device."""
    if isinstance(data, Batch):
        raise TypeError("data is a Batch: transform each graph before batching")
    data, device = copy.copy(data), get_device(data)
    for name, array in arrays.items():
        data[name] = torch.as_tensor(array, device=device)
    return data


class AddEncodingTree(BaseTransform):  # type: ignore[misc]
    """Attach the tree that `optimize(data, K, **options)` finds, as `with_tree` does.

    K is the tree's height, not a number of communities.
    """

    def __init__(self, K: int = 2, **options: Any) -> None:
        self.K, self.options = K, options

    def forward(self, data: Data) -> Data:
        """Return a shallow copy of `data` with its tree."""
        return with_tree(data, optimize(data, self.K, **self.options), self.K)

    def __repr__(self) -> str:
        return _format_transform(self, {"K": self.K, **self.options})


class AddFlow(BaseTransform):  # type: ignore[misc]
    """Attach the result of `flow(data, **options)`, as `with_flow` does."""

    def __init__(self, **options: Any) -> None:
        self.options = options

    def forward(self, data: Data) -> Data:
        """Return a shallow copy of `data` with its flow."""
        return with_flow(data, flow(data, **self.options))

    def __repr__(self) -> str:
        return _format_transform(self, self.options)


def _format_transform(transform: object, options: dict[str, Any]) -> str:
    """Return the constructor call, which a PyG dataset compares with that of its cache."""
    arguments = ", ".join(f"{name}={value!r}" for name, value in sorted(options.items()))
    return f"{type(transform).__name__}({arguments})"
