"""The flows that the explorer page embeds, against sums over the dense matrix."""

from base64 import b64decode

import networkx as nx
import numpy as np
from pytest import approx

import structent as se
from structent.io.writers.page_data import build_page_data


def decode_array(encoded):
    return np.frombuffer(b64decode(encoded["base64"]), encoded["dtype"])


def test_flows_match_the_partition_at_each_depth_of_an_unbalanced_tree():
    flow = se.flow(nx.gnp_random_graph(60, 0.04, seed=3, directed=True))
    # Three vertices under each of 20 nodes, which form a binary tree of height 4.
    parent = [*(60 + np.arange(60) % 20), -1, *(60 + np.arange(19) // 2)]
    tree = se.encode(flow, np.array(parent))
    assert set(tree.depth[:60]) == {1, 2, 3, 4, 5}
    edge_flow = flow.to_scipy()
    tables = build_page_data(tree.data.record, edge_flow)["flows"]

    for direction, matrix in (("outgoing", edge_flow), ("incoming", edge_flow.T)):
        table = {name: decode_array(array) for name, array in tables[direction].items()}
        for index, node in enumerate(range(60, len(tree.parent) - 1)):
            depth = int(tree.depth[node])
            vertex_node = tree.nodes(depth)[tree.labels(depth)]
            vertex_flow = matrix.toarray()[vertex_node == node].sum(axis=0) * (vertex_node != node)
            expected = np.bincount(vertex_node, vertex_flow)
            entries = slice(*table["offsets"][index : index + 2])
            assert table["totals"][index] == approx(expected.sum())
            assert table["flows"][entries] == approx(-np.sort(-expected[expected > 0])[:5])
            assert table["flows"][entries] == approx(expected[table["nodes"][entries]])
