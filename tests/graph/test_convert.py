"""Every type of graph object gives the same flow, with its own vertex names."""

import copy
from collections import Counter
from decimal import Decimal
from itertools import pairwise

import igraph
import networkx as nx
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx
from scipy import sparse

import structent as se
from structent.core.arrays import view_rows
from structent.core.sparse import build_csr, transpose_rows
from tests.strategies import draw_matrices, make_planted_graph

EDGES = [("b", "a", 2.0), ("a", "c", 1.0), ("c", "b", 3.0), ("c", "d", 1.0), ("d", "d", 5.0)]
W = np.array([[0, 2, 0, 0], [0, 0, 1, 0], [3, 0, 0, 1], [0, 0, 0, 5]])


def build_networkx_graph(input_type):
    G = input_type()
    G.add_weighted_edges_from(EDGES)
    return G


NAMED_GRAPH_FACTORIES = {
    "list": lambda: EDGES,
    "generator": lambda: iter(EDGES),
    "counter": lambda: Counter({(u, v): weight for u, v, weight in EDGES}),
    "counter items": lambda: [((u, v), weight) for u, v, weight in EDGES],
    "series": lambda: pd.Series({(u, v): weight for u, v, weight in EDGES}),
    "keyed view": lambda: build_networkx_graph(nx.MultiDiGraph).edges(keys=True, data="weight"),
    "keyed list": lambda: list(build_networkx_graph(nx.MultiDiGraph).edges(keys=True, data=True)),
    "igraph from networkx": lambda: igraph.Graph.from_networkx(build_networkx_graph(nx.DiGraph)),
    "lists": lambda: [list(edge) for edge in EDGES],
    "networkx": lambda: build_networkx_graph(nx.DiGraph),
    "multigraph": lambda: build_networkx_graph(nx.MultiDiGraph),
    "edge view": lambda: build_networkx_graph(nx.DiGraph).edges(data=True),
    "igraph": lambda: igraph.Graph.TupleList(EDGES, directed=True, weights=True),
    "table": lambda: pd.DataFrame(EDGES, columns=["source", "target", "weight"]),
    "numbered table": lambda: pd.DataFrame(EDGES),
    "shuffled table": lambda: (
        pd.DataFrame(EDGES, columns=["From", "To", "Weight"]).assign(id=7).iloc[:, ::-1]
    ),
    "categories": lambda: pd.DataFrame(EDGES, columns=["x", "y", "w"]).astype(
        {"x": "category", "y": "category"}
    ),
}
MATRIX_TYPES = [np.array, np.asfortranarray, sparse.csr_matrix] + [
    getattr(sparse, f"{input_type}_array")
    for input_type in ("csr", "csc", "coo", "lil", "dok", "dia", "bsr")
]


@pytest.mark.parametrize("input_type", NAMED_GRAPH_FACTORIES)
@pytest.mark.parametrize("weight", ["weight", None])
def test_named_inputs(input_type, weight):
    tree = se.optimize(NAMED_GRAPH_FACTORIES[input_type](), 3, directed=True, weight=weight)
    assert tree.vertices == ("b", "a", "c", "d")
    assert tree.volume == approx(se.optimize(W if weight else W > 0, 3).volume)


@pytest.mark.parametrize("matrix_type", MATRIX_TYPES)
@pytest.mark.parametrize("dtype", [np.uint8, np.float32, np.float64])
def test_matrices(matrix_type, dtype):
    matrix = matrix_type(W.astype(dtype))
    assert se.flow(matrix).stationary == approx(se.flow(EDGES, directed=True).stationary)
    assert se.entropy(matrix, directed=False) == approx(se.entropy(W + W.T))
    assert se.entropy(matrix, weight=None) == approx(se.entropy(W > 0))


def test_pytorch_geometric():
    torch, data = pytest.importorskip("torch"), pytest.importorskip("torch_geometric.data")
    index = torch.tensor(np.array(np.nonzero(W)))
    weight = torch.tensor(W[np.nonzero(W)], dtype=torch.float32, requires_grad=True)
    graph = data.Data(edge_index=index, edge_weight=weight, num_nodes=5)
    assert se.flow(graph).stationary == approx([*se.flow(W).stationary, 0])
    assert se.entropy(graph, weight=None) == approx(se.entropy(W > 0))
    graph = data.Data(edge_index=index, edge_attr=weight[:, None], num_nodes=4)
    assert se.entropy(graph, weight="edge_attr") == approx(se.entropy(W))
    assert se.entropy(torch.tensor(W)) == se.entropy(torch.tensor(W).to_sparse()) == se.entropy(W)
    graph = data.Data(edge_index=index.numpy(), edge_weight=weight.tolist(), num_nodes=4)
    assert se.entropy(graph) == approx(se.entropy(W))
    with pytest.raises(TypeError, match="to_homogeneous"):
        se.entropy(data.HeteroData())
    with pytest.raises(TypeError, match="real numbers"):
        se.entropy(torch.tensor(W * 1j))
    with pytest.raises(ValueError, match="vertex index 3 is out of range"):
        se.entropy(data.Data(edge_index=index, num_nodes=3))


def test_an_undirected_loop_is_counted_once():
    expected = se.flow(W + W.T - np.diag(np.diag(W))).stationary
    for graph in (build_networkx_graph(nx.Graph), igraph.Graph.TupleList(EDGES, weights=True)):
        for directed in (None, True, False):
            assert se.flow(graph, directed).stationary == approx(expected)
    assert se.flow(EDGES, directed=False).stationary == approx(expected)


def test_directed_false_on_a_directed_graph_adds_the_transpose():
    for input_type in ("networkx", "igraph"):
        assert se.entropy(NAMED_GRAPH_FACTORIES[input_type](), directed=False) == approx(
            se.entropy(W + W.T)
        )


def test_an_undeclared_direction_is_taken_only_from_symmetry():
    with pytest.raises(ValueError, match=r"\('b', 'a'\) has no reverse edge of equal weight"):
        se.entropy(EDGES)
    assert se.entropy([(0, 1, 0.1), (0, 1, 0.2), (1, 0, 0.3)]) == approx(1)


@given(draw_matrices(most=12))
def test_symmetry_is_recognised_exactly(W):
    assert se.flow(sparse.csr_array(W)).symmetric == (W.T == W).all()


def test_one_ulp_of_asymmetry_in_a_large_matrix_is_detected():
    matrix = make_planted_graph(100, 100, 10)[0]
    matrix = sparse.triu(matrix, 1) + sparse.triu(matrix, 1).T
    assert se.flow(matrix).symmetric
    matrix.data[-1] = np.nextafter(matrix.data[-1], 9)
    assert not se.flow(matrix).symmetric


def test_parallel_edges_are_summed():
    other_edges = [("b", "a", 1), ("a", "c", 1), ("c", "a", 1)]
    edges = [("a", "b", 1), ("a", "b", 2), *other_edges]
    multigraph = nx.MultiDiGraph()
    multigraph.add_weighted_edges_from(edges)
    expected = se.optimize([("a", "b", 3), *other_edges], directed=True)
    assert se.optimize(edges, directed=True) == se.optimize(multigraph) == expected


@pytest.mark.parametrize("weight", ["weight", None])
@pytest.mark.parametrize(
    "values", [[1, 2, 1, 1, 1], [3, -1, 1, 1, 1], [1, -1, 1, 1, 1], [True] * 5]
)
def test_duplicate_entries_are_summed_as_in_scipy(values, weight):
    entries = sparse.coo_array((values, ([0, 0, 0, 1, 2], [1, 1, 2, 0, 0])))
    for matrix in (entries, sparse.csr_array((values, entries.col, [0, 3, 4, 5]))):
        expected = se.flow(entries.toarray(), weight=weight).stationary
        assert se.flow(matrix, weight=weight).stationary == approx(expected)
        assert matrix.nnz == 5


def test_a_masked_entry_is_no_edge():
    assert se.entropy(np.ma.masked_equal(W, 5)) == se.entropy(W * (W != 5))


def test_inputs_are_never_modified():
    non_canonical = sparse.csr_array(
        ([1.0, 2, 0, 4, 1], [2, 1, 0, 0, 0], [0, 3, 5, 5]), shape=(3, 3)
    )
    for matrix in (non_canonical, sparse.csr_array(W * 1.0), sparse.coo_array(non_canonical)):
        before = copy.deepcopy(matrix)
        for adjust in ("balance", "minimal", "teleport"):
            for directed in (None, False):
                se.optimize(matrix, directed=directed, adjust=adjust)
        assert np.array_equal(matrix.data, before.data)
        assert np.array_equal(matrix.tocoo().coords, before.tocoo().coords)
        assert matrix.data.flags.writeable
    assert se.entropy(non_canonical) == approx(se.entropy(non_canonical.toarray()))


def test_names_keep_their_values_and_types():
    names = ("007", "7", 7, "NA", 10**20, (1, 2), frozenset())
    assert se.optimize(pairwise(names), directed=True).vertices == names


def test_32_bit_numbers_do_not_overflow():
    endpoints, weight = np.array([49_998, 49_998, 49_999, 0], np.int32), np.full(4, 2**30, np.int32)
    matrix = sparse.coo_array((weight, (endpoints, endpoints[[2, 2, 3, 0]])), (50_000, 50_000))
    assert se.flow(matrix, directed=False).stationary[[0, 49_998, 49_999]] == approx(
        [2 / 8, 3 / 8, 3 / 8]
    )


def test_any_real_number_is_a_weight():
    assert se.entropy([(0, 1, Decimal(2)), (1, 2, True), (2, 3)], directed=False) == approx(
        se.entropy([(0, 1, 2.0), (1, 2, 1.0), (2, 3, 1.0)], directed=False)
    )


@pytest.mark.parametrize("invalid", [-1, np.nan, np.inf, "heavy", None, 1j, [1, 2]])
def test_an_invalid_weight_names_its_edge(invalid):
    edges = [("x", "y", 1), ("a", "b", invalid)]
    graph = nx.DiGraph()
    graph.add_weighted_edges_from(edges)
    for G in (edges, graph, pd.DataFrame(edges)):
        with pytest.raises(ValueError, match=r"edge \('a', 'b'\) has weight"):
            se.entropy(G, directed=True)


@pytest.mark.parametrize("invalid", [-1, np.nan, np.inf])
@pytest.mark.parametrize("matrix_type", [np.array, sparse.csr_array, sparse.csc_array])
def test_an_invalid_matrix_entry_names_its_edge(invalid, matrix_type):
    with pytest.raises(ValueError, match=r"edge \(0, 1\) has weight"):
        se.entropy(matrix_type(np.array([[0, invalid], [1, 0]], float)))


@pytest.mark.parametrize(
    ("G", "message"),
    [
        (np.ones((3, 2)), "must be square"),
        (np.ones((2, 2), complex), "real numbers"),
        ([(1, 2, 3, 4)], r"not \(1, 2, 3, 4\)"),
        ([[0, 1, 0], [1, 0, 1], [0, 1, 0]], r"rows of a matrix: pass numpy.array\(G\)"),
        (["ab"], "not 'ab'"),
        ([(1, None)], "None cannot be a vertex"),
        ([([1], 2)], "hashable"),
        ({"a": ["b"]}, "not dict"),
        (7, "not int"),
        (igraph.Graph(2, vertex_attrs={"name": ["a", "a"]}), "two vertices are named 'a'"),
        (sparse.coo_array((10**10, 10**10)), "the limit is 200,000,000"),
        (sparse.csr_array(([1.0], [5], [0, 1, 1]), shape=(2, 2)), "vertex index 5 is out of range"),
    ],
)
def test_invalid_graphs_raise_with_their_cause(G, message):
    with pytest.raises((ValueError, TypeError), match=message):
        se.optimize(G, directed=True)


@pytest.mark.parametrize("input_type", NAMED_GRAPH_FACTORIES)
def test_a_misspelt_weight_raises(input_type):
    with pytest.raises(ValueError, match="weight='wieght'"):
        se.entropy(NAMED_GRAPH_FACTORIES[input_type](), directed=True, weight="wieght")


@given(
    st.lists(st.tuples(st.integers(0, 5), st.integers(0, 5), st.integers(0, 3)), max_size=80),
    st.booleans(),
)
def test_build_csr_and_transpose_match_scipy(edges, mirrored):
    u, v, weight = np.array(edges, np.uint32).reshape(-1, 3).T.copy()
    expected = sparse.coo_array((weight * 1.0, (u, v)), (6, 6)).toarray()
    expected += mirrored * (expected.T - np.diag(np.diag(expected)))
    rows = build_csr(6, u, v, weight * 1.0, mirrored)
    for actual, dense in ((rows, expected), (transpose_rows(rows), expected.T)):
        assert [part.tolist() for part in actual] == [
            part.tolist() for part in view_rows(sparse.csr_array(dense))
        ]


def test_a_multigraphs_keys_are_not_weights():
    graph = nx.MultiDiGraph([("a", "b"), ("a", "b"), ("b", "c"), ("c", "a")])
    expected = se.entropy(graph, directed=False)
    for view in (graph.edges, graph.edges(list(graph), keys=True)):
        assert se.entropy(view, directed=False) == approx(expected)
    edges = list(graph.edges)
    with pytest.raises(ValueError, match=r"multigraph's keys.*weight=None, or weight=2"):
        se.entropy(edges, directed=False)
    assert se.entropy(edges, directed=False, weight=None) == approx(expected)
    assert se.entropy(edges, directed=False, weight=2) == approx(1)


def test_a_graph_objects_other_attributes_are_ignored():
    graph = nx.DiGraph([(u, v, {"km": weight, "value": "road"}) for u, v, weight in EDGES])
    for G in (graph, igraph.Graph.from_networkx(graph)):
        assert se.entropy(G) == approx(se.entropy(W > 0))
        assert se.entropy(G, weight="km") == approx(se.entropy(W))


def test_pytorch_geometric_weight_attributes_and_adj_t():
    torch, pyg = pytest.importorskip("torch"), pytest.importorskip("torch_geometric")
    indices, weights = torch.tensor(np.array(np.nonzero(W))), torch.tensor(W[W > 0] * 1.0)

    def build_data(**attributes):
        return pyg.data.Data(edge_index=indices, num_nodes=4, **attributes)

    with pytest.raises(ValueError, match="pass weight='edge_attr', or weight=None"):
        se.entropy(build_data(edge_attr=weights[:, None]))
    for features in (weights.long(), weights[:, None].repeat(1, 2)):
        assert se.entropy(build_data(edge_attr=features)) == approx(se.entropy(W > 0))
    assert se.entropy(build_data(value=weights)) == approx(se.entropy(W))
    transposed = pyg.transforms.ToSparseTensor()(build_data(edge_weight=weights))
    assert transposed.edge_index is None
    assert se.flow(transposed).stationary == approx(se.flow(W).stationary)
    assert se.entropy(transposed, weight=None) == approx(se.entropy(W > 0))


@pytest.mark.parametrize("weight", ["weight", None])
@pytest.mark.parametrize("matrix_type", [np.array, sparse.csr_array, sparse.coo_array])
def test_a_nan_entry_raises_with_advice(matrix_type, weight):
    with pytest.raises(ValueError, match=r"edge \(0, 1\) has weight nan.*nan_to_num"):
        se.entropy(matrix_type(np.array([[0, np.nan], [1, 0]])), weight=weight)


@pytest.mark.parametrize(
    ("format", "attribute", "values"),
    [
        ("csr", "indices", [1, 2, 0, 3, 4]),
        ("csr", "indices", [1, 2, 0, 3, -1]),
        ("csr", "indices", [1, 2, 0, 3, 2**32 + 3]),
        ("csc", "indptr", [0, 900, 0, 0, 0]),
        ("csr", "indptr", [0, 1, 2, 4, 9]),
        ("csr", "indptr", [0, 1]),
        ("csr", "data", [1.0]),
        ("bsr", "indices", [9] * 5),
        ("coo", "col", [1, 2, 0, 3, 99]),
        ("coo", "data", [1.0]),
    ],
)
def test_corrupt_index_arrays_are_rejected(format, attribute, values):
    matrix = sparse.csr_array(W * 1.0).asformat(format)
    setattr(matrix, attribute, np.array(values))
    with pytest.raises(ValueError, match=r"index|indptr"):
        se.entropy(matrix, directed=False)


def test_entries_past_the_last_offset_are_ignored():
    matrix = sparse.csc_array(W * 1.0)
    matrix.indices, matrix.data = np.append(matrix.indices, 10**9), np.append(matrix.data, 1.0)
    assert se.entropy(matrix) == approx(se.entropy(W))


def test_a_constructed_edge_list_is_validated():
    edges = se.EdgeList(("a", "b"), np.array([0]), np.array([2]), np.ones(1), True)
    with pytest.raises(ValueError, match="vertex index 2 is out of range"):
        se.entropy(edges)
