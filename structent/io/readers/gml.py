"""Reader for GML.

igraph and NetworkX reject the unquoted ids that Gephi writes, and ignore the `directed` key of an
edge.
"""

import html
import re
from collections.abc import Hashable

import numpy as np

from structent.graph.edge_list import EdgeList, apply_edge_directions
from structent.io.readers.attributes import Attributes, GraphRecords, convert_records
from structent.io.readers.layout import get_line_number

# A key with its value or an opening bracket; a closing bracket; a comment; or invalid text.
_TOKEN = re.compile(
    r'\s*+(?:([^\W\d][^\s\["\]]*+)\s*+(?:(\[)|"([^"]*+)"|([^\s\["\]]++))|(\])|#.*|(\S))'
)
_ENTITY = re.compile(r"&#?\w++;")  # with the semicolon, so that "&copy=1" in a URL is kept


def read_gml(text: str, weight: Hashable | None) -> EdgeList:
    """Read GML `text`. The vertex names are the labels if they are unique, else the ids."""
    graph, nodes, edges = _parse_graph(text.rstrip())
    endpoints = [edge.pop(key, None) for edge in edges for key in ("source", "target")]
    default = graph.get("directed", "0")
    flags = [edge.pop("directed", default) for edge in edges]
    if invalid_flags := set(flags) - {"0", "1"}:
        raise ValueError(f"the key directed must be 0 or 1, not {min(invalid_flags)!r}")
    records = GraphRecords([node.get("id") for node in nodes], nodes, endpoints, edges)
    is_directed = np.array([flag == "1" for flag in flags], bool)
    return apply_edge_directions(convert_records(records, weight, ("label", "name")), is_directed)


def _parse_graph(text: str) -> tuple[Attributes, list[Attributes], list[Attributes]]:
    """Return the scalar values of the only graph in `text`, of its nodes and of its edges."""
    graphs: list[Attributes] = []
    elements: dict[str, list[Attributes]] = {"node": [], "edge": []}
    record: Attributes = {}
    parents: list[Attributes] = []
    for match in _TOKEN.finditer(text):
        key, opening, string, word, closing, invalid = match.groups()
        if opening:
            parents.append(record)
            child: Attributes = {}
            if len(parents) == 1 and key == "graph":
                graphs.append(child)
            elif graphs and record is graphs[-1] and key in elements:
                elements[key].append(child)
            record = child
        elif key:
            value = word or (_decode_entities(string) if "&" in string else string)
            # A repeated key is a list, which must not pass for one id, label or weight.
            record[key] = f"{record[key]}, {value}"[:80] if key in record else value
        elif closing and parents:
            record = parents.pop()
        elif closing or invalid:
            offset = match.end() - 1
            raise ValueError(
                f"line {get_line_number(text, offset)} is not valid GML at {text[offset:][:20]!r}"
            )
    if parents:
        raise ValueError("the file is truncated: a closing bracket is missing")
    if len(graphs) != 1:
        raise ValueError(f"the file holds {len(graphs)} graphs, not one")
    return graphs[0], elements["node"], elements["edge"]


def _decode_entities(string: str) -> str:
    return _ENTITY.sub(lambda entity: html.unescape(entity[0]), string)
