"""The plain arrays that describe a tree to the writers and the plots."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from structent.core.arrays import FloatArray, IndexArray, IntArray
from structent.graph.edge_list import VertexNames

type AttributeValue = str | int | float | bool | None  # None is a missing value

# Up to this many distinct values are categories as soon as one of them repeats.
_SMALL_CATEGORY_COUNT = 10


class TreeStatistics(NamedTuple):
    """The scalar figures of a tree. Entropies and description lengths are in bits."""

    vertex_count: int
    height: int
    community_counts: list[int]  # at each depth from 1 to `height - 1`
    entropy: float
    one_dimensional_entropy: float
    description_length_saved: float | None


@dataclass(frozen=True, eq=False)
class TreeRecord:
    """A tree's arrays, with its nodes in display order: siblings by decreasing volume.

    Nodes are numbered as in `EncodingTree`: the leaves first and the root last.
    """

    statistics: TreeStatistics

    # One entry per vertex.
    vertices: VertexNames
    display_names: Sequence[str] | None
    attributes: Mapping[str, Sequence[AttributeValue]]
    edge_inflow: FloatArray  # the flow that arrives over the graph's edges, which ranks vertices
    leaf_order: IntArray  # the vertices in display order

    # One entry per node.
    parent: IntArray
    depth: IndexArray
    volume: FloatArray
    cut: FloatArray
    community_id: IntArray  # at the node's own depth; -1 below depth 64
    size: IntArray  # the number of vertices in the subtree
    leaf_start: IntArray  # the offset of those vertices in `leaf_order`

    children: IntArray  # every node but the root, sorted by parent
    child_start: IntArray  # the offset of each node's children in `children`, then its length

    @property
    def vertex_count(self) -> int:
        """The number of leaves."""
        return self.statistics.vertex_count

    @property
    def root(self) -> int:
        """The index of the root."""
        return len(self.parent) - 1

    @cached_property
    def categorical_attributes(self) -> list[str]:
        """The attributes that can describe a community: those whose values are categories."""
        return [name for name, values in self.attributes.items() if _is_categorical(values)]

    def get_children(self, node: int) -> IntArray:
        """Return the children of `node`, by decreasing volume."""
        return self.children[self.child_start[node] : self.child_start[node + 1]]

    def get_members(self, node: int) -> IntArray:
        """Return the vertices in the subtree of `node`, in display order."""
        return self.leaf_order[self.leaf_start[node] : self.leaf_start[node] + self.size[node]]

    def get_display_name(self, vertex: int) -> str:
        """Return the display name of the vertex at index `vertex`, or else its name as text."""
        return self.display_names[vertex] if self.display_names else str(self.vertices[vertex])

    def find_top_vertices(self, node: int, count: int) -> list[int]:
        """Return the `count` vertices under `node` that have the largest `edge_inflow`."""
        members = self.get_members(node)
        return members[np.lexsort((members, -self.edge_inflow[members]))[:count]].tolist()

    def count_attribute_values(self, node: int, attribute: str) -> list[tuple[AttributeValue, int]]:
        """Return each value of `attribute` under `node` with its vertex count, largest first."""
        values = self.attributes[attribute]
        counts = Counter(map(values.__getitem__, self.get_members(node).tolist()))
        del counts[None]
        return counts.most_common()


def _is_categorical(values: Sequence[AttributeValue]) -> bool:
    """Return whether `values` vary, are not real numbers, and mostly repeat."""
    distinct, count = set(values) - {None}, len(values) - values.count(None)
    max_distinct = min(max(count // 2, _SMALL_CATEGORY_COUNT), count - 1)
    is_constant = len(distinct) == 1 and count == len(values)
    has_floats = any(isinstance(value, float) for value in distinct)
    return 0 < len(distinct) <= max_distinct and not is_constant and not has_floats
