"""Disjoint sets, stored as a parent array in which each root is its own parent."""

from typing import Any

from numpy.typing import NDArray

from structent.core.jit import inline_kernel


@inline_kernel
def find_root(parent: NDArray[Any], node: Any) -> Any:
    """Return the root of the set that contains `node`, and halve the path to it in `parent`."""
    while parent[node] != node:
        parent[node] = parent[parent[node]]
        node = parent[node]
    return node
