"""The forms in which a user can supply a tree, and their validation."""

import igraph
import networkx as nx
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from pytest import approx

import structent as se
from tests import reference

PATH = nx.path_graph("abcd")


@pytest.mark.parametrize(
    "tree",
    [
        [0, 0, 1, 1],
        ["x", "x", "y", "y"],
        np.array([7, 7, -1, -1]),
        {"d": 1, "c": 1, "a": 0, "b": 0},
        pd.Series([5, 6, 5, 6], index=list("acbd")),
        [{"c", "d"}, {"a", "b"}],
        [["a", "b"], ["c", "d"]],
        [4, 4, 5, 5, 6, 6, -1],
        [6, 6, 5, 5, -1, 4, 7, 4],
        pd.DataFrame({"node": list("acbd"), "group": [5, 6, 5, 6]}),
        pd.DataFrame({"group": [5, 6, 5, 6]}, index=list("acbd")),
        pd.DataFrame({"outer": [0, 0, 1, 1], "inner": [0, 1, 0, 1]}),
        pa.table({"level_1": [0, 0, 1, 1]}),
        igraph.VertexClustering(igraph.Graph(4), [0, 0, 1, 1]),
    ],
)
def test_every_form_of_one_partition_gives_its_entropy(tree):
    assert se.entropy(PATH, tree) == approx(
        reference.compute_undirected_entropy([4, 4, 5, 5, 6, 6, -1], nx.to_numpy_array(PATH))
    )


@pytest.mark.parametrize(
    ("tree", "message"),
    [
        ([0, 1], "2 labels for 4 vertices"),
        ([0, 1, 1, 0, 1], "5 labels for 4 vertices"),
        ([0, 0, 1, None], "None cannot be a label"),
        ([0, 0, 1, np.nan], "nan cannot be a label"),
        ([4, 4, 5, 5, 5, 4, -1], "node 6 has no child"),
        ([4, 4, 5, 6, 5, 4, -1], "cycle"),
        ([4, 4, 4, 4, -1, 6, 5], "cycle"),
        ([1, 0, 4, 4, -1], "node 0 is a vertex and must be a leaf"),
        ([4, 4, 4, 9, -1], "node 3 has parent 9"),
        ([4, 4, 5, 5, -1, -1], "has 2"),
        ({"a": 0, "b": 0, "c": 1}, "'d' is missing"),
        ([{"a", "b"}, {"b", "c", "d"}], "'b' is in the tree more than once"),
        ([{"a", "b"}, {"c", "d", "e"}], "'e', which is not a vertex"),
        (np.zeros((2, 2)), "flat"),
        (pd.DataFrame({"level_1": [0, 1]}), "2 rows for 4 vertices"),
        (pd.DataFrame({"vertex": list("abcd")}), "no column of labels"),
        (pd.DataFrame({"vertex": list("abcc"), "level_1": 0}), "'c' is in the tree more than once"),
    ],
)
def test_invalid_tree_is_refused(tree, message):
    with pytest.raises(ValueError, match=message):
        se.entropy(PATH, tree)


def test_tree_of_another_graph_is_refused():
    with pytest.raises(ValueError, match="'d' is missing"):
        se.entropy(PATH, se.optimize(nx.path_graph("abc")))


@pytest.fixture(params=[str, int], scope="module")
def shuffled_graph(request):
    """The karate club, with its vertices in an order other than that of their names."""
    names = map(request.param, np.random.default_rng(0).permutation(34))
    return nx.relabel_nodes(nx.karate_club_graph(), dict(enumerate(names)))


def test_own_table_gives_the_same_tree(shuffled_graph, tmp_path):
    tree = se.optimize(shuffled_graph, 3)
    tree.to_csv(tmp_path / "t.csv")
    table = tree.to_dataframe()
    by_volume = table.sort_values("volume")
    for supplied in (
        table,
        table[["level_1", "level_2"]],
        table[["level_2", "level_1"]],
        by_volume[["level_1", "level_2"]],
        by_volume.reset_index(drop=True),
        by_volume.set_index("vertex")[["level_1", "level_2"]],
        pd.read_csv(tmp_path / "t.csv"),
    ):
        assert se.encode(shuffled_graph, supplied).parent.tolist() == tree.parent.tolist()
    for column in (table["level_2"], by_volume["level_2"], table.set_index("vertex")["level_2"]):
        assert se.encode(shuffled_graph, column).labels().tolist() == tree.labels(2).tolist()


def test_igraph_copy_of_a_networkx_graph_has_the_same_vertices(shuffled_graph):
    tree, copy = se.optimize(shuffled_graph, 3), igraph.Graph.from_networkx(shuffled_graph)
    assert se.entropy(copy, tree) == approx(tree.entropy)
    clustering = tree.to_igraph(copy)
    assert clustering.membership == tree.labels().tolist()
    assert se.encode(shuffled_graph, clustering).communities() == tree.communities()
