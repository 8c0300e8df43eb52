"""Parsing steps that GraphML and GEXF share.

NetworkX's readers would drop nested graphs, merge edges that share an id, and reject a graph with
both directed and undirected edges, all of which the formats allow.
"""

from collections.abc import Callable
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

from structent.io.readers.attributes import Attributes, GraphRecords


def parse_document(content: bytes | str) -> tuple[Element, Element]:
    """Return the root element and its only graph, without the version-specific namespaces."""
    try:
        root = ElementTree.fromstring(content.lstrip())
    except (ElementTree.ParseError, LookupError) as error:
        raise ValueError(f"the XML is not well formed: {error}") from None
    for element in root.iter():
        element.tag = element.tag.rpartition("}")[2]
    graphs = root.findall("graph")
    if len(graphs) != 1:
        raise ValueError(f"the file holds {len(graphs)} graphs, not one")
    if root.find(".//hyperedge") is not None:
        raise ValueError("the file has hyperedges, but an edge must have two endpoints")
    return root, graphs[0]


def get_attribute_name(names: dict[str | None, str], key: str | None) -> str:
    """Return the name that `names` declares for the attribute id `key`."""
    if key not in names:
        raise ValueError(f"the attribute {key!r} is used, but not declared")
    return names[key]


def collect_records(
    nodes: list[Element],
    edges: list[Element],
    read_attributes: Callable[[Element], Attributes],
    defaults: Attributes,
) -> GraphRecords:
    """Return the ids, endpoints and attributes of `nodes` and `edges`, with the edge `defaults`."""
    return GraphRecords(
        [node.get("id") for node in nodes],
        list(map(read_attributes, nodes)),
        [edge.get(key) for edge in edges for key in ("source", "target")],
        list(map(read_attributes, edges)),
        defaults,
    )
