"""A tree as a table, as text and as other libraries' objects."""

import csv
import io
import pickle

import igraph
import networkx as nx
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx
from scipy.cluster import hierarchy

import structent as se
from structent.io.writers import html
from structent.io.writers.table import escape_formula, unescape_formula
from tests.strategies import draw_matrices_with_trees, group_by_label

KARATE = nx.relabel_nodes(nx.karate_club_graph(), str)
# Two levels over six bins: ((0, 1), 2) and (3, 4, 5).
BIN_PARENTS = [6, 6, 7, 8, 8, 8, 7, 9, 9, -1]


def test_repr():
    assert repr(se.encode(nx.cycle_graph(4), [0, 0, 1, 1])) == (
        "<EncodingTree: 4 vertices, height 2, communities per level 2, 1.5000 bits, "
        "0.5000 saved of 2.0000>"
    )


def test_outline_limits_children_and_names():
    tree = se.encode(nx.path_graph("abcdefg"), [0, 0, 0, 1, 1, 2, 2])
    assert tree.outline(most=1, names=2).splitlines() == [
        " 41.7% [0] 3 vertices: b, c, ...",
        " 58.3% in 2 more, 4 vertices",
    ]


def test_dataframe_has_one_column_per_level():
    tree = se.optimize(KARATE, 3)
    table = tree.to_dataframe()
    assert list(table) == ["vertex", "level_1", "level_2", "volume"]
    assert table.groupby("level_2").vertex.apply(set).tolist() == tree.communities(2)


def test_networkx_digraph_has_the_nodes_of_the_tree():
    tree = se.optimize(KARATE, 3)
    graph = tree.to_networkx()
    assert nx.is_arborescence(graph)
    assert sum(bits for _, bits in graph.nodes(data="entropy")) == approx(tree.entropy)
    descendants = nx.descendants(graph, tree.nodes()[0])
    assert {graph.nodes[node].get("name") for node in descendants} - {None} == tree.communities()[0]


def test_igraph_clustering_is_matched_by_name():
    tree, graph = se.optimize(KARATE, 3), igraph.Graph.TupleList(reversed(list(KARATE.edges)))
    clusters = tree.to_igraph(graph, 2)
    assert [set(graph.vs[members]["name"]) for members in clusters] == tree.communities(2)


@given(draw_matrices_with_trees())
def test_cutting_the_linkage_gives_each_level(case):
    tree = se.encode(*case)
    linkage = tree.to_linkage()
    assert hierarchy.is_valid_linkage(linkage)
    assert hierarchy.is_monotonic(linkage)
    for depth in range(tree.height):
        clusters = hierarchy.fcluster(linkage, tree.height - depth, "distance")
        assert group_by_label(clusters) == group_by_label(tree.labels(depth))


def test_newick_quotes_special_characters():
    graph = nx.path_graph(["it's", "a b", "x_(1):2;", 7, "z"])
    assert se.encode(graph, [0, 0, 1, 1, 2]).to_newick() == "(('x_(1):2;',7),('a b','it''s'),z);"


def test_csv_escapes_formulas_in_names_attributes_and_headers(tmp_path):
    names = ["=1+1", "+x", "-2+3", "@a", " =b", "\tc", "'d", "-5", "007", 'é,"\n']
    nodes = {name: {"name": name, "=note": name} for name in names}
    se.optimize(nx.path_graph(names), nodes=nodes).to_csv(tmp_path / "t.csv")
    rows = list(csv.DictReader(io.StringIO((tmp_path / "t.csv").read_bytes().decode("utf-8-sig"))))
    for header in ("vertex", "name", "'=note"):
        assert [row[header] for row in rows] == ["'" + name for name in names[:7]] + names[7:]


@given(st.text("'=-+@ \t1a", max_size=4))
def test_formula_escape_is_invertible(text):
    assert unescape_formula(escape_formula(text)) == text


@pytest.mark.parametrize("source", ["own flow", "graph", "reordered flow", "none"])
def test_page_gets_the_edge_flow_in_leaf_order(tmp_path, monkeypatch, source):
    graph = nx.DiGraph([("a", "b"), ("b", "c"), ("c", "a"), ("c", "b")])
    tree, edge_flows = se.optimize(graph), []
    monkeypatch.setattr(html, "render_page", lambda *args: edge_flows.append(args[2]) or "")
    if source != "own flow":
        tree = pickle.loads(pickle.dumps(tree))
    reordered = se.flow(list(graph.edges)[::-1], directed=True)
    tree.to_html(
        tmp_path / "t.html", graph={"graph": graph, "reordered flow": reordered}.get(source)
    )
    if source == "none":
        assert edge_flows == [None]
    else:
        assert edge_flows[0].toarray() == approx(np.array([[0, 1, 0], [0, 0, 2], [1, 1, 0]]) / 5)


def test_intervals_have_half_open_ranges_and_end_names():
    tree = se.encode(nx.path_graph("abcdef"), BIN_PARENTS)
    assert tree.get_intervals().drop(columns="volume").to_numpy().tolist() == [
        [1, 0, 0, 3, "a", "c", 3],
        [1, 1, 3, 6, "d", "f", 3],
    ]
    assert tree.get_intervals(2)["size"].tolist() == [2, 1, 1, 1, 1]
    assert tree.get_intervals(None).groupby("level")["volume"].sum().tolist() == approx([1, 1])


def test_intervals_of_an_unordered_tree_are_refused():
    with pytest.raises(ValueError, match=r"vertex 'c' at depth 1 .* ordered=True"):
        se.encode(nx.path_graph("abcd"), [0, 1, 0, 1]).get_intervals()


@pytest.mark.parametrize(
    ("vertices", "expected"),
    [
        (range(6), [(0, 30), (30, 60)]),
        ("abcdef", [(0, 30), (30, 60)]),
        (["2", "3", "4", "7", "8", "10"], [(20, 50), (70, 110)]),
        (np.arange(50, 110, 10).tolist(), [(50, 80), (80, 110)]),
    ],
    ids=["indices", "names", "bin numbers with gaps", "coordinates"],
)
def test_bed_coordinates(tmp_path, vertices, expected):
    tree = se.encode(nx.path_graph(vertices), BIN_PARENTS)
    tree.to_bed(tmp_path / "t.bed", "chr2", 10, offset=1000, depth=1)
    assert (tmp_path / "t.bed").read_text().splitlines() == [
        f"chr2\t{1000 + start}\t{1000 + end}\tlevel_1:{label}"
        for label, (start, end) in enumerate(expected)
    ]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [(("chr 1", 10), "chromosome"), (("chr1", 0), "bin_size"), (("chr1", 10, -1), "offset")],
)
def test_invalid_bed_arguments_are_refused(tmp_path, arguments, message):
    with pytest.raises(ValueError, match=f"{message} must be"):
        se.encode(nx.path_graph(6), BIN_PARENTS).to_bed(tmp_path / "t.bed", *arguments)
