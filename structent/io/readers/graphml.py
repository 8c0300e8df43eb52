"""Reader for GraphML."""

from collections.abc import Hashable
from xml.etree.ElementTree import Element

import numpy as np

from structent.graph.edge_list import EdgeList, apply_edge_directions
from structent.io.readers.attributes import Attributes, convert_records
from structent.io.readers.xml_document import collect_records, get_attribute_name, parse_document

# Where yEd stores the label of a node, of a group and of an edge, within a `data` element.
_YED_LABEL_PATHS = ("*/NodeLabel", "*/*/*/NodeLabel", "*/EdgeLabel")


def read_graphml(content: bytes | str, weight: Hashable | None) -> EdgeList:
    """Read GraphML `content`. Nested graphs are flattened, and yEd's labels are `label`."""
    root, top_graph = parse_document(content)
    keys = root.findall("key")
    names = {key.get("id"): key.get("attr.name") or key.get("id", "") for key in keys}
    defaults = {
        names[key.get("id")]: key.findtext("default")
        for key in keys
        if key.get("for", "all") in ("edge", "all") and key.findtext("default")
    }

    def read_attributes(element: Element) -> Attributes:
        attributes: Attributes = {}
        for data in element.findall("data"):
            if not len(data):
                attributes[get_attribute_name(names, data.get("key"))] = data.text or ""
            elif label := next(filter(None, map(data.findtext, _YED_LABEL_PATHS)), None):
                attributes["label"] = label
        return attributes

    edges, is_directed = [], []
    for graph in top_graph.iter("graph"):
        default = "true" if graph.get("edgedefault") == "directed" else "false"
        for edge in graph.findall("edge"):
            edges.append(edge)
            is_directed.append(edge.get("directed", default) in ("true", "1"))
    nodes = list(top_graph.iter("node"))
    records = collect_records(nodes, edges, read_attributes, defaults)
    edge_list = convert_records(records, weight, ("label", "Label", "name"))
    return apply_edge_directions(edge_list, np.array(is_directed, bool))
