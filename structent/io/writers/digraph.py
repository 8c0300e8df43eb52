"""A tree as a NetworkX digraph."""

from typing import Any

from structent.core.arrays import FloatArray
from structent.core.extras import import_optional
from structent.io.writers.record import TreeRecord


def build_digraph(tree: TreeRecord, node_entropy: FloatArray) -> Any:
    """Return a digraph with an edge from each node to each child. Only leaves have a `name`."""
    graph = import_optional("networkx", "formats", "to_networkx").DiGraph()
    graph.add_nodes_from(range(len(tree.parent)))
    columns = {
        "volume": tree.volume.tolist(),
        "cut": tree.cut.tolist(),
        "entropy": node_entropy.tolist(),
        "depth": tree.depth.tolist(),
        "name": tree.vertices,
    }
    node_attributes = [attributes for _, attributes in graph.nodes(data=True)]
    for key, values in columns.items():
        for attributes, value in zip(node_attributes, values, strict=False):
            attributes[key] = value
    graph.add_edges_from(zip(tree.parent[:-1].tolist(), range(tree.root), strict=True))
    return graph
