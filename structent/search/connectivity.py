"""Split communities into their connected components."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from structent.core.arrays import IndexArray, SparseRows
from structent.core.jit import kernel
from structent.core.union_find import find_root


def split_into_components(rows: SparseRows, labels: NDArray[Any]) -> IndexArray:
    """Label the connected components of each group of `labels`, by first appearance.

    `rows` must be symmetric.
    """
    representative, components = np.empty((2, len(labels)), np.uint32)
    _label_components(rows, labels.astype(np.uint32, copy=False), representative, components)
    return components


@kernel
def _label_components(
    rows: SparseRows, labels: IndexArray, representative: IndexArray, components: IndexArray
) -> None:
    for u in range(len(labels)):
        representative[u] = root = np.uint32(u)
        for entry in range(np.uint64(rows.start[u]), np.uint64(rows.stop[u])):
            v = rows.column[entry]
            if (v < u) & (labels[v] == labels[u]) & (representative[v] != root):
                other = np.uint32(find_root(representative, v))
                representative[max(root, other)] = min(root, other)
                root = min(root, other)
    component_count = 0
    for u in range(len(labels)):
        if representative[u] == u:
            components[u] = component_count
            component_count += 1
        else:  # a representative precedes its members
            components[u] = components[representative[u]]
