"""Assembly of an edge list from the node and edge records of GML, GraphML, GEXF and JSON files."""

from collections.abc import Hashable, Iterable, Sequence
from itertools import count, repeat
from typing import Any, NamedTuple

import numpy as np

from structent.graph.edge_list import EdgeList, VertexNames, build_edge_list
from structent.graph.index import factorize_names, find_duplicate
from structent.graph.weights import choose_attribute_weights

type Attributes = dict[str, Any]


class GraphRecords(NamedTuple):
    """A graph as its file lists it."""

    node_ids: Sequence[Hashable]
    node_attributes: Sequence[Attributes]
    endpoints: Sequence[Hashable]  # node ids: the first edge's source, its target, and so on
    edge_attributes: Sequence[Attributes]
    edge_defaults: Attributes | None = None


def convert_records(
    records: GraphRecords, weight: Hashable | None, label_keys: Iterable[str] = ()
) -> EdgeList:
    """Convert `records` to edges of undeclared direction, under the `weight` argument.

    The vertex names are the first of the node attributes `label_keys` that is unique, else the
    ids. If no node is declared, the edges' endpoints are the vertices.
    """
    if None in records.node_ids:
        raise ValueError("a node has no id")
    if None in records.endpoints:
        raise ValueError("an edge has no source or no target")
    if not records.node_ids:
        vertices: VertexNames
        vertices, indices = factorize_names(records.endpoints, "node id")
    else:
        if (duplicate := find_duplicate(records.node_ids)) is not None:
            raise ValueError(f"two nodes have the id {duplicate!r}")
        index_of = dict(zip(records.node_ids, count()))
        indices = np.fromiter(map(index_of.get, records.endpoints, repeat(-1)), np.int64)
        if (indices < 0).any():
            unknown_id = records.endpoints[int(indices.argmin())]
            raise ValueError(f"an edge refers to the node {unknown_id!r}, which is not declared")
        labels = (tuple(node.get(key) for node in records.node_attributes) for key in label_keys)
        vertices = next(filter(are_unique_labels, labels), tuple(records.node_ids))
    name, weights = choose_attribute_weights(
        records.edge_attributes, weight, defaults=records.edge_defaults
    )
    return build_edge_list(vertices, indices[0::2], indices[1::2], weights, None, name)


def are_unique_labels(labels: Sequence[Any]) -> bool:
    """Return whether `labels` are all present and distinct."""
    return all(labels) and len(set(labels)) == len(labels)
