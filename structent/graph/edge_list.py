"""A graph as a list of edges between named vertices."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from structent.core.arrays import BoolArray, FloatArray, view_readonly
from structent.core.errors import Argument, ArgumentError

# At 100 bytes a vertex this is 18.6 GiB, which fits a machine with 24 GiB.
MAX_VERTICES = 200_000_000
# Twice this count, an undirected graph's entries, fits a 32-bit index.
MAX_EDGES = 1_000_000_000

NO_WEIGHT = Argument("weight", None)

VertexNames = Sequence[Hashable]


def check_size(vertex_count: int, edge_count: int) -> None:
    """Raise `ValueError` if a count exceeds `MAX_VERTICES` or `MAX_EDGES`."""
    for noun, count, limit in (
        ("vertices", vertex_count, MAX_VERTICES),
        ("edges", edge_count, MAX_EDGES),
    ):
        if count > limit:
            raise ValueError(f"the graph has {count:,} {noun}, and the limit is {limit:,}")


@dataclass(frozen=True, eq=False, repr=False)
class EdgeList:
    """A graph's edges in input order, parallel edges included.

    Attributes:
        vertices: The vertex names.
        source, target: Each edge's endpoints, as indices into `vertices`.
        weight: Each edge's weight.
        directed: None if the input does not declare it. An undirected edge is listed once.
        weighted_by: The attribute or column that supplied the weights, or None if none did.
    """

    vertices: VertexNames
    source: NDArray[np.int32]
    target: NDArray[np.int32]
    weight: FloatArray
    directed: bool | None
    weighted_by: Hashable | None = None

    def __repr__(self) -> str:
        kind = {True: "directed ", False: "undirected ", None: ""}[self.directed]
        return f"<EdgeList: {len(self.vertices):,} vertices, {len(self.source):,} {kind}edges>"


def build_edge_list(
    vertices: VertexNames,
    source: NDArray[Any],
    target: NDArray[Any],
    weights: Any,
    directed: bool | None,
    weighted_by: Hashable | None = None,
) -> EdgeList:
    """Validate the fields of an `EdgeList` and build it. `weights=None` gives each edge 1."""
    check_size(len(vertices), len(source))
    weight = np.ones(len(source)) if weights is None else convert_to_floats(weights)
    if not len(source) == len(target) == len(weight):
        raise ValueError("source, target and weight must have the same length")
    for indices in (source, target):
        check_vertex_indices(indices, len(vertices))
    is_valid = (weight >= 0) & (weight < np.inf)
    if not is_valid.all():
        index = int(is_valid.argmin())
        value = weights[index].item() if isinstance(weights[index], np.generic) else weights[index]
        raise ArgumentError(
            t"edge ({vertices[source[index]]!r}, {vertices[target[index]]!r}) has weight "
            t"{value!r}; a weight must be a finite number, 0 or more ({NO_WEIGHT} ignores weights)"
        )
    source, target = (view_readonly(end.astype(np.int32, copy=False)) for end in (source, target))
    return EdgeList(vertices, source, target, view_readonly(weight), directed, weighted_by)


def check_vertex_indices(indices: NDArray[Any], vertex_count: int) -> None:
    """Raise `ValueError` unless all `indices` are in `range(vertex_count)`."""
    if indices.size:
        for index in (indices.min(), indices.max()):
            if not 0 <= index < vertex_count:
                raise ValueError(
                    f"vertex index {index} is out of range for {vertex_count:,} vertices"
                )


def apply_edge_directions(edges: EdgeList, is_directed: BoolArray) -> EdgeList:
    """Set the direction from one flag for each edge.

    If any edge is directed, the graph is, and each undirected edge becomes two opposite edges.
    """
    if not is_directed.any():
        return replace(edges, directed=False)
    mirrored = ~is_directed & (edges.source != edges.target)
    return replace(
        edges,
        source=view_readonly(np.concatenate([edges.source, edges.target[mirrored]])),
        target=view_readonly(np.concatenate([edges.target, edges.source[mirrored]])),
        weight=view_readonly(np.concatenate([edges.weight, edges.weight[mirrored]])),
        directed=True,
    )


def separate_name_spaces(edges: EdgeList) -> EdgeList:
    """Make `edges` bipartite: rename each source `left:name` and each target `right:name`."""
    keys = np.column_stack([edges.source, edges.target]).astype(np.int64) * 2 + (0, 1)
    distinct_keys, endpoints = np.unique(keys, return_inverse=True)
    vertices = tuple(
        f"{'right' if key % 2 else 'left'}:{edges.vertices[key // 2]}"
        for key in distinct_keys.tolist()
    )
    source, target = view_readonly(endpoints.astype(np.int32)).T
    return replace(edges, vertices=vertices, source=source, target=target)


def convert_to_floats(values: Any) -> FloatArray:
    """Convert a sequence to float64, with NaN for each value that is not a real number."""
    try:
        array = np.asarray(values, dtype=float if _starts_with_text(values) else None)
        return array.astype(np.float64, casting="safe", copy=False).reshape(len(values))
    except TypeError, ValueError, OverflowError:
        return np.array([_convert_to_float(value) for value in values], np.float64)


def _starts_with_text(values: Any) -> bool:
    return len(values) > 0 and isinstance(values[0], str)


def _convert_to_float(value: Any) -> float:
    try:
        if isinstance(value, np.complexfloating):
            return np.nan if value.imag else float(value.real)
        if isinstance(value, str) and "0x" in value.lower():  # as C's "%a" format writes floats
            return float.fromhex(value)
        return np.nan if isinstance(value, np.datetime64) else float(value)
    except TypeError, ValueError, OverflowError:
        return np.nan
