"""The public tree type, which every search returns."""

from collections.abc import Hashable
from dataclasses import dataclass, replace
from functools import cached_property
from os import PathLike
from typing import Any

import numpy as np

from structent.core.arrays import FloatArray, IntArray, view_readonly
from structent.core.atomic_write import write_text
from structent.core.extras import import_optional
from structent.core.validation import check_integer
from structent.graph.convert import get_igraph_names
from structent.graph.edge_list import VertexNames
from structent.graph.index import VertexIndex
from structent.io.writers import bed, digraph, html, linkage, newick, table, text
from structent.tree import storage, tables
from structent.tree.data import TreeData
from structent.tree.edge_flow import compute_edge_flow
from structent.tree.kernels import accumulate_paths, find_pairwise_lcas
from structent.tree.names import match_vertices
from structent.tree.vertex_table import coerce_vertex_table


@dataclass(frozen=True, eq=False, repr=False)
class EncodingTree:
    """A hierarchy of a graph's vertices, with the random walk's volume and cut at each node.

    Nodes are integers. The first `len(vertices)` are the leaves, every node precedes its parent,
    and the root is last. A tree is immutable, and its arrays are read-only.

    `optimize`, `detect_communities`, `encode` and `EncodingTree.load` return one.
    """

    data: TreeData

    @property
    def vertices(self) -> VertexNames:
        """The vertex names, in leaf order."""
        return self.data.vertices

    @property
    def parent(self) -> IntArray:
        """Each node's parent; -1 for the root."""
        return view_readonly(self.data.topology.parent)

    @property
    def depth(self) -> IntArray:
        """Each node's distance from the root."""
        return view_readonly(self.data.topology.ancestry.depth.astype(np.int64))

    @property
    def height(self) -> int:
        """The depth of the deepest leaf: at most K, and not a number of communities."""
        return self.data.topology.height

    @property
    def volume(self) -> FloatArray:
        """The stationary probability of each node's subtree."""
        return view_readonly(self.data.volume)

    @property
    def cut(self) -> FloatArray:
        """The flow that enters each node's subtree from outside it."""
        return view_readonly(self.data.cut)

    @property
    def node_entropy(self) -> FloatArray:
        """Each node's term of the entropy, in bits: cut × log2(parent's volume / volume)."""
        return view_readonly(self.data.node_entropy)

    @property
    def entropy(self) -> float:
        """The structural entropy: the code length of one step under this tree, in bits."""
        return self.data.entropy

    @property
    def one_dimensional_entropy(self) -> float:
        """The code length of one step without a tree, in bits, as `structent.entropy(G)` gives."""
        return self.data.one_dimensional_entropy

    @property
    def description_length_saved(self) -> float | None:
        """The bits that `detect_communities` saved against one community; otherwise None."""
        return self.data.description_length_saved

    @property
    def entropy_by_height(self) -> dict[int, float]:
        """The entropy that `optimize` reached at each height up to K. Empty after `encode`."""
        return dict(self.data.entropy_by_height)

    def enough_height(self, share: float = 0.9) -> int:
        """Return the lowest K that achieves the fraction `share` of the total entropy reduction."""
        if not 0 <= share <= 1:
            raise ValueError(f"share must be from 0 to 1, not {share!r}")
        curve = self.entropy_by_height or {self.height: self.entropy}
        threshold = self.entropy + (1 - share) * (max(curve.values()) - self.entropy)
        return next(height for height, bits in curve.items() if bits <= threshold + 1e-12)

    def labels(self, depth: int = 1) -> IntArray:
        """Return each vertex's community at `depth`, numbered by first appearance in `vertices`.

        Depth 1 is the root's children. A leaf above `depth` is a community of its own.
        """
        return self.data.topology.get_partition(check_integer("depth", depth, 0))[0]

    def get_community_ids(self, depth: int = 1) -> IntArray:
        """Return the id of each vertex's community at `depth`.

        The ids equal `labels(depth)`, unless the tree was found with `init=`. Then a continuing
        community keeps its id, and a new one gets an id that was never used at that depth.
        """
        return self.data.get_community_ids(check_integer("depth", depth, 0))

    def nodes(self, depth: int = 1) -> IntArray:
        """Return the node of each label at `depth`."""
        return self.data.topology.get_partition(check_integer("depth", depth, 0))[1]

    def communities(self, depth: int = 1) -> list[set[Hashable]]:
        """Return the set of vertex names of each label at `depth`."""
        labels, vertices = self.labels(depth), self.vertices
        names = [vertices[index] for index in np.argsort(labels, kind="stable").tolist()]
        stops = np.cumsum(np.bincount(labels)).tolist()
        return [set(names[start:stop]) for start, stop in zip([0, *stops], stops, strict=False)]

    def community_counts(self) -> list[int]:
        """Return the number of communities at each depth from 1 to `height - 1`."""
        return self.data.topology.count_communities()

    def top_vertices(self, depth: int = 1, count: int = 5) -> list[list[Hashable]]:
        """Return the names of the `count` most visited vertices of each label at `depth`.

        Only visits over the graph's edges count, not the jumps that `adjust` adds.
        """
        count, record = check_integer("count", count, 0), self.data.record
        return [
            [self.vertices[index] for index in record.find_top_vertices(node, count)]
            for node in self.nodes(depth).tolist()
        ]

    def lca(self, u: Any, v: Any) -> Any:
        """Return the node that is the lowest common ancestor of the vertices named `u` and `v`.

        Either may be a list or array of names, which gives an array of nodes.
        """
        return self._find_lcas(u, v)[0][()]

    def conditional_entropy(self, u: Any, v: Any) -> Any:
        """Return the sum of `node_entropy` from `v` up to its `lca` with `u`, which is excluded."""
        ancestor, leaf = self._find_lcas(u, v)
        return (self._path_entropy[leaf] - self._path_entropy[ancestor])[()]

    def attach_nodes(self, nodes: Any, name_column: Hashable | None = None) -> EncodingTree:
        """Return a copy of the tree with the display names and attributes in `nodes`.

        Args:
            nodes: A pandas or Arrow table or the path of a table file, with one row per vertex
                and the vertex names in any column; or a mapping from a vertex to its display
                name or to a dict of its attributes. None removes the names and attributes.
            name_column: The column of display names. The default is one that is named
                `display_name`, `name`, `label` or `title`.
        """
        vertex_table = coerce_vertex_table(nodes, self.vertices, name_column)
        return EncodingTree(replace(self.data, vertex_table=vertex_table))

    def describe_communities(self, depth: int | None = 1) -> Any:
        """Return a pandas table with one row per community at `depth`, or at every depth if None.

        It has the community's id, size, volume and most visited vertices, and the most common
        value of each categorical attribute, with the fraction of the vertices that have it.
        """
        columns = tables.build_community_columns(self.data, depth)
        return table.build_dataframe(columns, "describe_communities")

    def get_intervals(self, depth: int | None = 1) -> Any:
        """Return a pandas table of the intervals at `depth`, or at every depth if None.

        The tree must be from `ordered=True`. A community is `vertices[start:stop]`, and `first`
        and `last` are the names at its ends.
        """
        columns = tables.build_interval_columns(self.data, depth)
        return table.build_dataframe(columns, "get_intervals")

    def to_bed(
        self,
        path: str | PathLike[str],
        chromosome: str,
        bin_size: int,
        offset: int = 0,
        depth: int | None = None,
    ) -> None:
        """Write the intervals at `depth`, or at every depth if None, to `path` in BED format.

        Each vertex is a bin of `bin_size` base pairs on `chromosome`, and bin 0 starts at `offset`.
        """
        intervals = tables.build_interval_columns(self.data, depth)
        layout = bed.BinLayout(chromosome, bin_size, offset)
        write_text(path, bed.format_bed(intervals, self.vertices, layout))

    def to_dataframe(self) -> Any:
        """Return a pandas table of each vertex's community id at every depth, and its volume.

        Any display names and attributes follow as further columns.
        """
        return table.build_dataframe(tables.build_vertex_columns(self.data), "to_dataframe")

    def to_csv(self, path: str | PathLike[str]) -> None:
        """Write the table of `to_dataframe` to `path`, with spreadsheet formulas escaped."""
        table.write_csv(path, tables.build_vertex_columns(self.data))

    def to_networkx(self) -> Any:
        """Return the tree as a NetworkX digraph of its nodes, from parents to children."""
        return digraph.build_digraph(self.data.record, self.node_entropy)

    def to_igraph(self, graph: Any, depth: int = 1) -> Any:
        """Return the communities at `depth` as a `VertexClustering` of the igraph `graph`."""
        igraph = import_optional("igraph", "formats", "to_igraph")
        if not isinstance(graph, igraph.Graph):
            raise TypeError(f"graph must be an igraph Graph, not {type(graph).__name__}")
        membership = np.empty(len(self.vertices), np.int64)
        membership[match_vertices(self.vertices, get_igraph_names(graph))] = self.labels(depth)
        return igraph.VertexClustering(graph, membership.tolist())

    def to_linkage(self) -> FloatArray:
        """Return a SciPy linkage matrix, in which a node at depth d has distance `height - d`."""
        return linkage.build_linkage(self.data.record)

    def to_newick(self) -> str:
        """Return the tree in Newick format."""
        return newick.format_newick(self.data.record)

    def to_html(
        self, path: str | PathLike[str], title: str = "Encoding tree", graph: Any = None
    ) -> None:
        """Write the explorer page, one self-contained HTML file with `title`, to `path`.

        The page shows the flows between communities. A tree that was loaded or unpickled no
        longer has them, so pass its `graph`, or `flow(G, ...)` if that needs options.
        """
        edge_flow = compute_edge_flow(self.data, graph)
        write_text(path, html.render_page(self.data.record, title, edge_flow))

    def outline(self, depth: int = 2, most: int = 8, names: int = 5) -> str:
        """Return the communities down to `depth` as indented text.

        It lists at most `most` children of each node, by volume, with `names` vertices of each.
        """
        return text.format_outline(
            self.data.record,
            check_integer("depth", depth, 1),
            check_integer("most", most, 1),
            check_integer("names", names, 1),
        )

    def save(self, path: str | PathLike[str]) -> None:
        """Write the tree to `path` as JSON. An existing file is replaced atomically."""
        storage.save_tree(path, self.data)

    @classmethod
    def load(cls, path: str | PathLike[str]) -> EncodingTree:
        """Read the tree that `save` wrote to `path`. Loading never runs code from the file."""
        with open(path, "rb") as file:
            return cls(storage.parse_tree(file.read(), str(path)))

    @cached_property
    def _index(self) -> VertexIndex:
        return VertexIndex(self.vertices)

    @cached_property
    def _path_entropy(self) -> FloatArray:
        """The sum of `node_entropy` over each node's path from the root."""
        sums = self.node_entropy.copy()
        accumulate_paths(self.data.topology.parent, sums)
        return sums

    def _find_leaves(self, names: Any) -> IntArray:
        """Return the leaf index of one name, or of each in a list or array, in the same shape."""
        if isinstance(names, Hashable) and not isinstance(names, range):
            return self._find_leaves([names]).reshape(())
        shape = getattr(names, "shape", (-1,))
        names = np.asarray(names).ravel() if hasattr(names, "shape") else list(names)
        leaves = self._index.find_indices(names)
        if (leaves < 0).any():
            raise ValueError(f"{names[int(leaves.argmin())]!r} is not a vertex of the tree")
        return leaves.reshape(shape)

    def _find_lcas(self, u: Any, v: Any) -> tuple[IntArray, IntArray]:
        """Return the lowest common ancestors of `u` and `v`, and the leaves of `v`, broadcast."""
        u_leaves, v_leaves = np.broadcast_arrays(self._find_leaves(u), self._find_leaves(v))
        lcas = np.empty(u_leaves.size, np.int64)
        ancestry = self.data.topology.ancestry
        find_pairwise_lcas(ancestry, u_leaves.flatten(), v_leaves.flatten(), lcas)
        return lcas.reshape(u_leaves.shape), v_leaves

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, EncodingTree):
            return NotImplemented
        return tuple(self.vertices) == tuple(other.vertices) and all(
            np.array_equal(getattr(self, name), getattr(other, name))
            for name in ("parent", "volume", "cut")
        )

    def __hash__(self) -> int:
        return hash(self.parent.tobytes())

    def __repr__(self) -> str:
        return f"<EncodingTree: {text.format_summary(self.data.statistics)}>"

    def _repr_html_(self) -> str:
        return html.render_fragment(self.data.record)
