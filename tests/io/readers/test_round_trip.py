"""A graph that a library writes in each format is read back with the same edges."""

import io
import json

import networkx as nx
import pandas as pd
import pytest
import scipy.io
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse

from tests.io.helpers import list_edges, read_content

NAMES = ["007", "7", "NA", "é", "a b", "a,b", "x&y", "<graphml>", "source", "it's"]
EDGE_LISTS = st.lists(
    st.tuples(st.sampled_from(NAMES), st.sampled_from(NAMES), st.floats(1e-9, 1e9)),
    min_size=1,
    max_size=8,
)


def build_graph(edges, graph_type=nx.MultiDiGraph):
    graph = graph_type()
    graph.add_nodes_from(NAMES)
    graph.add_weighted_edges_from(edges)
    return graph


def write_node_link(graph, file):
    file.write(json.dumps(nx.node_link_data(graph)).encode())


def assert_same_edges(actual, expected, directed=True):
    """Compare as multisets, to the 15 digits that every writer keeps."""
    actual, expected = (
        sorted((*(edge[:2] if directed else sorted(edge[:2])), edge[2]) for edge in edges)
        for edges in (actual, expected)
    )
    assert [edge[:2] for edge in actual] == [edge[:2] for edge in expected]
    assert [edge[2] for edge in actual] == pytest.approx([edge[2] for edge in expected], rel=1e-14)


@pytest.mark.parametrize(
    "write", [nx.write_gml, nx.write_graphml, nx.write_gexf, nx.write_pajek, write_node_link]
)
@settings(max_examples=20)
@given(EDGE_LISTS, st.booleans())
def test_graph_formats(write, edges, directed):
    write(build_graph(edges, nx.MultiDiGraph if directed else nx.MultiGraph), file := io.BytesIO())
    graph = read_content(file.getvalue(), None)
    assert (graph.vertices, graph.directed) == (tuple(NAMES), directed)
    assert_same_edges(list_edges(graph), edges, directed)


@pytest.mark.parametrize(
    ("method", "arguments"),
    [
        ("to_csv", {}),
        ("to_csv", {"sep": " ", "index": False}),
        ("to_csv", {"sep": "\t"}),
        ("to_csv", {"sep": ";", "decimal": ",", "lineterminator": "\r\n"}),
        ("to_excel", {}),
        ("to_parquet", {}),
        ("to_feather", {}),
    ],
)
@settings(max_examples=15)
@given(EDGE_LISTS)
def test_table_formats(method, arguments, edges):
    table = pd.DataFrame(edges, columns=["from", "to", "weight"])
    getattr(table, method)(file := io.BytesIO(), **arguments)
    assert_same_edges(list_edges(read_content(file.getvalue())), edges)


@settings(max_examples=20)
@given(EDGE_LISTS)
def test_networkx_edge_lists_and_sif(edges):
    nx.write_edgelist(build_graph(edges), file := io.BytesIO(), delimiter="\t")
    assert_same_edges(list_edges(read_content(file.getvalue(), name="g.edgelist")), edges)
    text = "".join(f"{u}\t{weight}\t{v}\n" for u, v, weight in edges)
    assert list_edges(read_content(text, format="sif", weight="interaction")) == edges


@settings(max_examples=20)
@given(EDGE_LISTS, st.permutations(NAMES))
def test_matrix_formats(edges, column_order):
    graph = build_graph(edges, nx.DiGraph)
    expected = list(graph.edges(data="weight"))
    text = nx.to_pandas_adjacency(graph)[column_order].to_csv()
    assert_same_edges(list_edges(read_content(text)), expected)
    for write in (sparse.save_npz, lambda *both: scipy.io.mmwrite(*both, symmetry="general")):
        write(file := io.BytesIO(), nx.to_scipy_sparse_array(graph))
        actual = [(NAMES[u], NAMES[v], w) for u, v, w in list_edges(read_content(file.getvalue()))]
        assert_same_edges(actual, expected)
