"""Reader for GEXF."""

from collections.abc import Hashable
from xml.etree.ElementTree import Element

import numpy as np

from structent.graph.edge_list import EdgeList, apply_edge_directions
from structent.graph.weights import DEFAULT_WEIGHT
from structent.io.readers.attributes import Attributes, convert_records
from structent.io.readers.xml_document import collect_records, get_attribute_name, parse_document

_BUILT_IN = ("label", "weight")  # attributes that need no declaration


def read_gexf(content: bytes | str, weight: Hashable | None) -> EdgeList:
    """Read GEXF `content`, with the edges of all times. A mutual edge is undirected."""
    graph = parse_document(content)[1]
    names: dict[str, dict[str | None, str]] = {"node": {}, "edge": {"weight": DEFAULT_WEIGHT}}
    defaults = {}
    for element_type, declared in names.items():
        for attribute in graph.findall(f"attributes[@class='{element_type}']/attribute"):
            name = attribute.get("title", "")
            # A declared `Weight` and the built-in `weight` of an edge are one attribute.
            if DEFAULT_WEIGHT in (name.lower(), attribute.get("id")):
                name = DEFAULT_WEIGHT
            declared[attribute.get("id")] = name
            if element_type == "edge" and attribute.findtext("default"):
                defaults[name] = attribute.findtext("default")

    def read_attributes(element: Element) -> Attributes:
        attributes: Attributes = {}
        for item in element.findall("attvalues/attvalue"):
            name, value = get_attribute_name(names[element.tag], item.get("for")), item.get("value")
            # A value that changes over time must not pass for one label or weight.
            if attributes.setdefault(name, value) != value:
                attributes[name] = f"{attributes[name]}, then {value}"[:80]
        return {key: value for key, value in element.items() if key in _BUILT_IN} | attributes

    nodes, edges = list(graph.iter("node")), list(graph.iter("edge"))
    records = collect_records(nodes, edges, read_attributes, defaults)
    if isinstance(weight, str) and weight.lower() == DEFAULT_WEIGHT:
        weight = DEFAULT_WEIGHT
    default_type = graph.get("defaultedgetype")
    is_directed = np.array([edge.get("type", default_type) == "directed" for edge in edges], bool)
    edge_list = convert_records(records, weight, ("label", "Label", "name"))
    return apply_edge_directions(edge_list, is_directed)
