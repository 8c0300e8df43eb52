"""Encoding trees in PyTorch Geometric: transforms, pooling and a differentiable entropy."""

from structent.core.extras import import_optional

import_optional("torch_geometric", "pyg", "structent.pyg")

from structent.pyg.pooling import Level, entropy_pool, pool_edges, tree_levels, tree_pool  # noqa: E402
from structent.pyg.soft import soft_entropy  # noqa: E402
from structent.pyg.transforms import AddEncodingTree, AddFlow, with_flow, with_tree  # noqa: E402

__all__ = [
    "AddEncodingTree",
    "AddFlow",
    "Level",
    "entropy_pool",
    "pool_edges",
    "soft_entropy",
    "tree_levels",
    "tree_pool",
    "with_flow",
    "with_tree",
]
