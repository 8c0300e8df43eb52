"""The contents of the plots."""

import io

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from pytest import approx

import structent as se
from tests.strategies import make_planted_graph

MARKUP_NAMES = ["</script><img src=x onerror='window.hit=1'>", "$\\frac{$", "<!--", "${data} & <b>"]


@pytest.fixture
def ax():
    return Figure(figsize=(10, 6)).subplots()


@pytest.fixture(scope="module")
def markup_graph_and_tree():
    G = nx.relabel_nodes(nx.ring_of_cliques(4, 4), dict(enumerate(MARKUP_NAMES)))
    return G, se.optimize(G)


def test_icicle_box_heights_equal_the_volumes(ax):
    tree = se.optimize(nx.karate_club_graph(), 3)
    se.plot.icicle(tree, ax=ax)
    for level in (1, 2, 3):
        heights = [box.get_height() for box in ax.patches if box.get_x() == level - 1]
        assert sorted(heights) == approx(sorted(tree.volume[tree.depth == level]))


def test_a_large_icicle_merges_thin_boxes(ax):
    se.plot.icicle(se.optimize(make_planted_graph(2000, 10, 5)[0], 3, effort="fast"), ax=ax)
    assert len(ax.patches) < 600
    assert sum(box.get_height() for box in ax.patches if box.get_x() == 0) == approx(1)


def test_the_matrix_is_block_diagonal_in_tree_order(ax):
    G = nx.Graph([(0, 2), (2, 4), (4, 0), (1, 3)])
    image = se.plot.adjacency(G, se.optimize(G), ax=ax).images[0].get_array().filled(0)
    assert [label.get_text() for label in ax.get_xticklabels()] == list("02413")
    assert image == approx(nx.to_numpy_array(G, [0, 2, 4, 1, 3]) / 8)


def test_an_arrow_points_from_source_to_target(ax):
    G = nx.DiGraph([("a", "b"), ("b", "a"), ("b", "c"), ("c", "d"), ("d", "c")])
    se.plot.community_flow(G, [0, 0, 1, 1], ax=ax)
    position = {
        annotation.get_text()[:3]: annotation.xy for annotation in ax.texts if annotation.get_text()
    }
    (arrow,) = (annotation for annotation in ax.texts if annotation.arrow_patch)
    assert (arrow.xyann, arrow.xy) == (position["[0]"], position["[1]"])


def test_the_curve_shows_the_entropy_by_height(ax):
    tree = se.optimize(nx.karate_club_graph(), 4)
    points = se.plot.entropy_by_height(tree, ax=ax).lines[0].get_xydata()
    assert points == approx(np.array(list(tree.entropy_by_height.items())))


def test_names_are_not_parsed_as_mathtext(markup_graph_and_tree):
    G, tree = markup_graph_and_tree
    figure = Figure(figsize=(20, 6))
    axes = figure.subplots(1, 3)
    se.plot.icicle(tree, ax=axes[0])
    se.plot.adjacency(G, tree, ax=axes[1])
    se.plot.community_flow(G, tree, ax=axes[2])
    figure.savefig(io.BytesIO())  # invalid mathtext raises here
    assert MARKUP_NAMES[1] in [text.get_text() for text in axes[0].texts]


@pytest.mark.parametrize(("name", "signature"), [("a.PDF", b"%PDF"), ("a", b"\x89PNG")])
def test_save_figure_takes_the_format_from_the_suffix(tmp_path, name, signature):
    se.plot.save_figure(Figure(), tmp_path / name)
    assert (tmp_path / name).read_bytes().startswith(signature)


def test_a_failed_save_keeps_the_existing_file(tmp_path):
    path = tmp_path / "figure.unknown"
    path.write_text("previous")
    with pytest.raises(ValueError, match="unknown"):
        se.plot.save_figure(Figure(), path)
    assert path.read_text() == "previous"


def test_plots_show_display_names_attributes_and_stable_ids():
    graph = nx.barbell_graph(3, 0)
    nodes = pd.DataFrame({"id": range(6), "name": list("abcdef"), "side": list("LLLRRR")})
    previous = se.encode(graph, [0, 0, 0, 1, 1, 1], nodes=nodes)
    reordered = nx.Graph(reversed(list(graph.edges)))
    tree = se.optimize(reordered, init=previous)
    icicle_ax, matrix_ax, flow_ax = Figure(figsize=(20, 6)).subplots(1, 3)

    texts = [text.get_text() for text in se.plot.icicle(tree, 1, icicle_ax).texts]
    assert any(text.endswith("[1] 3 vertices, 50.0%\nside: R 100%") for text in texts)
    ticks = se.plot.adjacency(reordered, tree, matrix_ax).get_xticklabels()
    assert sorted(tick.get_text() for tick in ticks) == list("abcdef")
    texts = se.plot.community_flow(reordered, tree, ax=flow_ax).texts
    assert any(text.get_text().startswith("[1] 50.0%\nd") for text in texts)


def test_plots_draw_a_root_with_one_child():
    graph = nx.complete_graph(3)
    tree = se.encode(graph, [0, 0, 0])
    icicle_ax, matrix_ax, flow_ax = Figure(figsize=(20, 6)).subplots(1, 3)
    heights = [box.get_height() for box in se.plot.icicle(tree, ax=icicle_ax).patches]
    assert heights == approx([1, 1 / 3, 1 / 3, 1 / 3])
    assert [box.get_width() for box in se.plot.adjacency(graph, tree, matrix_ax).patches] == [3]
    assert se.plot.community_flow(graph, tree, ax=flow_ax).get_title().startswith("1 of 1 ")
