"""Reader for node-link JSON, as NetworkX, D3, Cytoscape and vis.js write it."""

import json
from collections.abc import Hashable
from dataclasses import replace
from typing import Any

from structent.graph.edge_list import EdgeList
from structent.graph.headers import find_endpoint_pairs
from structent.io.readers.attributes import Attributes, GraphRecords, convert_records


def read_node_link(text: str, weight: Hashable | None) -> EdgeList:
    """Read JSON `text`. The vertex names are the node ids, with their JSON types."""
    try:
        document = json.loads(text)
    except RecursionError:
        raise ValueError("the JSON is nested too deeply") from None
    except json.JSONDecodeError as error:
        raise ValueError(f"the JSON is not well formed: {error}") from None
    if isinstance(document, list):  # an array of edges
        document = {"edges": document}
    if not isinstance(document, dict):
        raise ValueError("the JSON is not a node-link graph: it is not an object")
    if document.get("format") == "structent-tree":
        raise ValueError("the JSON is a saved tree, not a graph")
    directed = document.get("directed")
    if directed not in (True, False, None):
        raise ValueError(f'"directed" must be true or false, not {directed!r}')
    if isinstance(document.get("elements"), dict):  # Cytoscape
        document = document["elements"]
    edge_keys = [key for key in ("edges", "links") if key in document]
    if len(edge_keys) != 1:
        raise ValueError('the JSON is not a node-link graph: it needs one list "edges" or "links"')
    nodes, edges = _list_records(document, "nodes"), _list_records(document, edge_keys[0])

    keys = list(edges[0]) if edges else []
    endpoint_keys = ["source", "target"]
    if "source" not in keys and (pairs := find_endpoint_pairs(keys)):
        endpoint_keys = [keys[pairs[0].source], keys[pairs[0].target]]
    endpoints = [_convert_id(edge.pop(key, None)) for edge in edges for key in endpoint_keys]
    id_key = next((key for key in ("id", "name", "key") if nodes and key in nodes[0]), None)
    node_ids = [_convert_id(node.get(id_key)) if id_key else i for i, node in enumerate(nodes)]
    # D3 may refer to nodes by their index in the list.
    has_integer_ids = id_key == "id" and any(type(node_id) is int for node_id in node_ids)
    if nodes and not has_integer_ids and not set(node_ids).issuperset(endpoints):
        endpoints = [
            node_ids[end] if type(end) is int and 0 <= end < len(nodes) else end
            for end in endpoints
        ]
    edge_list = convert_records(GraphRecords(node_ids, nodes, endpoints, edges), weight)
    return replace(edge_list, directed=None if directed is None else bool(directed))


def _list_records(document: dict[str, Any], key: str) -> list[Attributes]:
    """Return the objects in the list `document[key]`, with any nested attributes merged in."""
    records = document.get(key, [])
    if not isinstance(records, list) or not all(isinstance(record, dict) for record in records):
        raise ValueError(f'the JSON is not a node-link graph: "{key}" is not a list of objects')
    for record in records:
        for nested_key in ("data", "attributes"):
            if isinstance(record.get(nested_key), dict):
                record.update(record.pop(nested_key) | record)
    return records


def _convert_id(value: Any, depth: int = 0) -> Hashable:
    """Make the JSON `value` of an id hashable: NetworkX writes a tuple as a list."""
    if isinstance(value, dict) or depth > 32:
        raise ValueError("a node id must be a string, a number or a list of those")
    return (
        tuple(_convert_id(item, depth + 1) for item in value) if isinstance(value, list) else value
    )
