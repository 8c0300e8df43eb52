"""A measured tree as plain data."""

from dataclasses import dataclass, fields
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from structent.core.arrays import FloatArray, IntArray
from structent.core.information import compute_log2, compute_shannon_entropy
from structent.graph.edge_list import VertexNames
from structent.io.writers.record import TreeRecord, TreeStatistics
from structent.tree.kernels import assign_leaf_ranges
from structent.tree.topology import Topology
from structent.tree.vertex_table import VertexTable
from structent.walk.flow import Flow

# Each depth's community ids cost a pass over the vertices, so deeper ones are not tracked.
MAX_ID_DEPTH = 64
# The nodes whose entropy terms are in memory together while they are summed.
_CHUNK_SIZE = 1 << 16


class CommunityIds(NamedTuple):
    """The stable ids of the communities at one depth."""

    by_label: IntArray
    next_id: int  # above every id that this tree or a predecessor has used at that depth


@dataclass(frozen=True, eq=False)
class TreeData:
    """A topology over named vertices, with the random walk's volume and cut at each node.

    Attributes:
        edge_inflow: Each vertex's flow over the graph's edges, without the adjustment's jumps.
        entropy_by_height: Pairs of a height and the entropy, in bits, that a search reached there.
        description_length_saved: Bits, against one community; only from `detect_communities`.
        community_ids: The ids at depths 1, 2, ... At any further depth the ids are the labels.
        vertex_table: The display names and attributes.
        flow: The flow that the tree was measured on. Pickling and saving drop it.
    """

    vertices: VertexNames
    topology: Topology
    volume: FloatArray
    cut: FloatArray
    edge_inflow: FloatArray
    entropy_by_height: tuple[tuple[int, float], ...] = ()
    description_length_saved: float | None = None
    community_ids: tuple[CommunityIds, ...] = ()
    vertex_table: VertexTable | None = None
    flow: Flow | None = None

    def __getstate__(self) -> dict[str, Any]:
        return {field.name: getattr(self, field.name) for field in fields(self)} | {"flow": None}

    @cached_property
    def node_entropy(self) -> FloatArray:
        """Each node's term of the entropy, in bits."""
        return self._compute_node_entropy(slice(None))

    @cached_property
    def entropy(self) -> float:
        """The structural entropy under the tree, in bits."""
        return sum(
            float(self._compute_node_entropy(slice(start, start + _CHUNK_SIZE)).sum())
            for start in range(0, len(self.volume), _CHUNK_SIZE)
        )

    @cached_property
    def one_dimensional_entropy(self) -> float:
        """The entropy without a tree, in bits."""
        return compute_shannon_entropy(self.volume[: self.topology.leaf_count])

    @cached_property
    def statistics(self) -> TreeStatistics:
        """The figures that summaries show."""
        return TreeStatistics(
            self.topology.leaf_count,
            self.topology.height,
            self.topology.count_communities(),
            self.entropy,
            self.one_dimensional_entropy,
            self.description_length_saved,
        )

    @cached_property
    def record(self) -> TreeRecord:
        """The arrays that the writers and the plots take."""
        parent, leaf_count = self.topology.parent, self.topology.leaf_count
        children = np.lexsort((-self.volume[:-1], parent[:-1]))
        size = self.topology.sum_subtrees(np.ones(leaf_count)).astype(np.int64)
        leaf_start, leaf_order = np.zeros_like(parent), np.empty(leaf_count, np.int64)
        assign_leaf_ranges(parent, children, size, leaf_start)
        leaf_order[leaf_start[:leaf_count]] = np.arange(leaf_count)
        display_names, attributes = self.vertex_table or (None, {})
        return TreeRecord(
            statistics=self.statistics,
            vertices=self.vertices,
            display_names=display_names,
            attributes=attributes,
            edge_inflow=self.edge_inflow,
            leaf_order=leaf_order,
            parent=parent,
            depth=self.topology.ancestry.depth,
            volume=self.volume,
            cut=self.cut,
            community_id=self._compute_node_ids(),
            size=size,
            leaf_start=leaf_start,
            children=children,
            child_start=np.searchsorted(parent[children], np.arange(len(parent) + 1)),
        )

    def get_level_ids(self, depth: int, label_count: int) -> CommunityIds:
        """Return the ids of the `label_count` communities at `depth`."""
        if 1 <= depth <= len(self.community_ids):
            return self.community_ids[depth - 1]
        return CommunityIds(np.arange(label_count), label_count)

    def get_community_ids(self, depth: int) -> IntArray:
        """Return the id of each vertex's community at `depth`."""
        labels, nodes = self.topology.get_partition(depth)
        return self.get_level_ids(depth, len(nodes)).by_label[labels]

    def _compute_node_entropy(self, nodes: slice) -> FloatArray:
        parent_volume = self.volume[self.topology.parent[nodes]]
        return self.cut[nodes] * (compute_log2(parent_volume) - compute_log2(self.volume[nodes]))

    def _compute_node_ids(self) -> IntArray:
        """Return each node's community id at its own depth, or -1 below `MAX_ID_DEPTH`."""
        node_ids = np.full(len(self.volume), -1)
        for depth in range(min(self.topology.height, MAX_ID_DEPTH), -1, -1):
            nodes = self.topology.get_partition(depth)[1]
            node_ids[nodes] = self.get_level_ids(depth, len(nodes)).by_label
        return node_ids
