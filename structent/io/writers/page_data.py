"""The JSON data of the explorer page. `page/data.js` decodes it."""

from base64 import b64encode
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from structent.io.writers.record import TreeRecord

# The neighbors that the page lists for a community, in each direction.
_MAX_NEIGHBOR_COUNT = 5
# Each level's flows cost a pass over the edges, so deeper levels have none.
_MAX_FLOW_DEPTH = 64


def build_page_data(tree: TreeRecord, edge_flow: Any) -> dict[str, Any]:
    """Return the page's data. `edge_flow` is as for `render_page`."""
    # A community that is too deep to have an id is identified by its node index.
    labels = np.where(tree.community_id < 0, np.arange(len(tree.parent)), tree.community_id)
    return {
        "ids": list(map(str, tree.vertices)),
        "names": None if tree.display_names is None else list(tree.display_names),
        "attributes": [
            _encode_attribute(tree, name)
            for name in dict.fromkeys([*tree.categorical_attributes, *tree.attributes])
        ],
        "ranking": _encode_array(np.argsort(-tree.edge_inflow, kind="stable")),
        "parent": _encode_array(tree.parent),
        "children": _encode_array(tree.children),
        "labels": _encode_array(labels),
        "volume": _encode_array(tree.volume),
        "cut": _encode_array(tree.cut),
        "flows": None if edge_flow is None else _encode_flows(tree, edge_flow),
    }


def _encode_array(array: NDArray[Any]) -> dict[str, str]:
    """Encode `array` as little-endian float32 or int32, in base64."""
    dtype = np.dtype("<f4" if array.dtype.kind == "f" else "<i4")
    return {"dtype": dtype.name, "base64": b64encode(array.astype(dtype).tobytes()).decode()}


def _encode_attribute(tree: TreeRecord, name: str) -> dict[str, Any]:
    """Encode the attribute `name` as its distinct values and each vertex's index, or -1."""
    code_by_text: dict[str, int] = {}
    codes = [
        -1 if value is None else code_by_text.setdefault(str(value), len(code_by_text))
        for value in tree.attributes[name]
    ]
    return {
        "name": name,
        "isCategorical": name in tree.categorical_attributes,
        "values": list(code_by_text),
        "codes": _encode_array(np.array(codes, np.int64)),
    }


def _encode_flows(tree: TreeRecord, edge_flow: Any) -> dict[str, Any]:
    """Encode each community's largest flows. A symmetric `edge_flow` has no "incoming" table."""
    max_depth = max(min(tree.statistics.height - 1, _MAX_FLOW_DEPTH), 1)
    outgoing, incoming = _compute_community_flows(tree, edge_flow, max_depth)
    is_symmetric = abs(edge_flow - edge_flow.T).sum() < 1e-12
    return {
        "maxDepth": max_depth,
        "outgoing": _encode_largest_flows(outgoing),
        "incoming": None if is_symmetric else _encode_largest_flows(incoming),
    }


def _compute_community_flows(tree: TreeRecord, edge_flow: Any, max_depth: int) -> tuple[Any, Any]:
    """Return the flow from and to each community, as CSR matrices of communities × nodes.

    A row has an entry for each other node at the community's depth, and for each shallower leaf.
    """
    node_count, vertex_count = len(tree.parent), tree.vertex_count
    is_leaf = np.arange(node_count) < vertex_count
    nodes = np.flatnonzero((tree.depth == max_depth) | (is_leaf & (tree.depth < max_depth)))
    nodes = nodes[np.argsort(tree.leaf_start[nodes])]
    group = np.repeat(nodes, tree.size[nodes])[tree.leaf_start[:vertex_count]]

    level_flow = edge_flow
    outgoing = incoming = sparse.csr_array((node_count - vertex_count, node_count))
    for depth in range(max_depth, 0, -1):
        entries = level_flow.tocoo()
        source, target = group[entries.row], group[entries.col]
        crosses = source != target
        level_flow = sparse.csr_array(
            (entries.data[crosses], (source[crosses], target[crosses])), (node_count, node_count)
        )
        outgoing = outgoing + level_flow[vertex_count:]
        incoming = incoming + level_flow[:, vertex_count:].T
        group = np.where(tree.depth == depth, tree.parent, np.arange(node_count))
    return outgoing, incoming


def _encode_largest_flows(matrix: Any) -> dict[str, Any]:
    """Encode each row's sum, and its `_MAX_NEIGHBOR_COUNT` largest entries in decreasing order."""
    lengths, totals = np.diff(matrix.indptr), matrix.sum(axis=1)
    row = np.repeat(np.arange(len(lengths)), lengths)
    # One sort key orders the entries by row, then by decreasing share of the row's sum.
    order = np.argsort(2 * row - matrix.data / totals[row], kind="stable")
    largest = order[np.arange(len(row)) - matrix.indptr[row] < _MAX_NEIGHBOR_COUNT]
    offsets = np.cumulative_sum(np.minimum(lengths, _MAX_NEIGHBOR_COUNT), include_initial=True)
    return {
        "totals": _encode_array(totals),
        "offsets": _encode_array(offsets),
        "nodes": _encode_array(matrix.indices[largest]),
        "flows": _encode_array(matrix.data[largest]),
    }
