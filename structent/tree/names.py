"""Match the vertex names in a user's tree or table with a graph's vertices."""

from collections.abc import Hashable, Sequence
from functools import cached_property

import numpy as np

from structent.core.arrays import IntArray
from structent.graph.edge_list import VertexNames
from structent.graph.index import VertexIndex
from structent.io.writers.table import unescape_formula


class CellIndex:
    """Finds vertices by the cells of a table column.

    A file does not record types, so a column that does not match as it stands is compared as
    text, with and without the formula escapes of structent's own CSV files.
    """

    def __init__(self, vertices: VertexNames) -> None:
        self._vertices = vertices
        self._by_name = VertexIndex(vertices)

    @cached_property
    def _by_text(self) -> VertexIndex:
        return VertexIndex(list(map(str, self._vertices)))

    def find_indices(self, cells: Sequence[Hashable]) -> IntArray:
        """Return each cell's vertex index, or -1, under the comparison that finds the most."""
        exact = self._by_name.find_indices(cells)
        if (exact >= 0).all():
            return exact
        texts = [None if cell is None else str(cell) for cell in cells]
        candidates = [exact, self._by_text.find_indices(texts)]
        if any(text and text[0] == "'" for text in texts):
            candidates.append(
                self._by_text.find_indices([t and unescape_formula(t) for t in texts])
            )
        return max(candidates, key=lambda indices: np.count_nonzero(indices >= 0))


def match_vertices(names: VertexNames, vertices: VertexNames) -> IntArray:
    """Return the index in `vertices` of each of `names`, which must be a permutation of them."""
    indices = VertexIndex(vertices).find_indices(names)
    check_matches(indices, names, vertices, exact=True)
    return indices


def check_matches(
    indices: IntArray, names: VertexNames, vertices: VertexNames, exact: bool
) -> None:
    """Validate `indices`, the index in `vertices` of each of a tree's `names`, or -1.

    No vertex may repeat. If `exact`, both sides must match completely, and otherwise in at least
    one vertex.
    """
    is_unknown = indices < 0
    if is_unknown.any() and (exact or is_unknown.all()):
        unknown_name = names[int(is_unknown.argmax())]
        raise ValueError(f"the tree has {unknown_name!r}, which is not a vertex of the graph")
    counts = np.bincount(indices + 1, minlength=len(vertices) + 1)[1:]
    if (counts > 1).any():
        raise ValueError(f"vertex {vertices[int(counts.argmax())]!r} is in the tree more than once")
    if exact and (counts == 0).any():
        raise ValueError(f"vertex {vertices[int(counts.argmin())]!r} is missing from the tree")
