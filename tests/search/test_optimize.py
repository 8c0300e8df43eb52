"""What `optimize` promises, for every method."""

import networkx as nx
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pytest import approx

import structent as se
from tests import reference
from tests.strategies import draw_matrices, group_by_label, make_planted_graph

METHODS = ["multilevel", "merge-combine", "stretch-compress"]
SETTINGS = [{"method": method} for method in METHODS] + [{"effort": "fast"}]
every_setting = pytest.mark.parametrize("options", SETTINGS, ids=lambda o: next(iter(o.values())))


@every_setting
@settings(max_examples=25)
@given(W=draw_matrices(most=16))
def test_trees_are_valid_and_a_larger_k_is_never_worse(options, W):
    walk, previous = reference.solve_balanced_walk(W), np.inf
    for K in (1, 2, 3, 4):
        tree = se.optimize(W, K, **options)
        parent = tree.parent.tolist()
        assert tree.height == reference.compute_height(parent, len(W)) <= K
        assert min(parent.count(node) for node in range(len(W), len(parent))) >= 2
        assert tree.entropy == approx(reference.compute_entropy_by_nodes(parent, walk), abs=1e-11)
        assert tree.entropy <= previous + 1e-12
        previous = tree.entropy


@settings(max_examples=40)
@given(draw_matrices(most=30), st.integers(2, 5))
def test_multilevel_is_never_worse_than_the_papers_two(W, K):
    ours, *others = (se.optimize(W, K, method=method).entropy for method in METHODS)
    assert ours <= min(others) + 1e-12


@settings(max_examples=40)
@given(draw_matrices(least=4, most=7), st.integers(2, 4))
def test_small_graphs_reach_the_optimum(W, K):
    optimum = reference.compute_optimum(reference.solve_balanced_walk(W), K)
    assert se.optimize(W, K, effort="best").entropy == approx(optimum, abs=1e-9)
    assert optimum - 1e-9 <= se.optimize(W, K).entropy <= 1.02 * optimum + 1e-9


@every_setting
def test_k_is_a_height_not_a_count(options):
    tree = se.optimize(nx.disjoint_union_all([nx.complete_graph(3)] * 3), K=2, **options)
    assert tree.communities() == [{0, 1, 2}, {3, 4, 5}, {6, 7, 8}]
    assert "height 2, communities per level 3," in repr(tree)


@every_setting
def test_disconnected_and_isolated_vertices_are_all_kept(options):
    G = nx.Graph([("a", "b"), ("c", "d")])
    G.add_edge("d", "e", weight=0)
    G.add_node("f")
    tree = se.optimize(G, K=3, **options)
    assert tree.communities() == [{"a", "b"}, {"c", "d"}, {"e"}, {"f"}]
    assert tree.entropy == approx(1)
    assert tree.parent[4] == tree.parent[5] == len(tree.parent) - 1


@every_setting
@pytest.mark.parametrize("adjust", ["balance", "minimal", "teleport"])
@pytest.mark.parametrize("n", [0, 1, 3])
def test_graphs_without_edges(options, adjust, n):
    tree = se.optimize(nx.empty_graph(n), K=3, adjust=adjust, **options)
    assert tree.parent.tolist() == [n] * n + [-1]
    assert tree.entropy == se.entropy(nx.empty_graph(n)) == 0
    assert tree.communities() == [{v} for v in range(n)]
    assert f"{n} vert" in repr(tree)


@every_setting
def test_ties_terminate_and_do_not_depend_on_the_weight_scale(options):
    for G in (nx.cycle_graph(6), nx.grid_2d_graph(7, 7), nx.complete_graph(9)):
        W = nx.to_numpy_array(G)
        assert se.optimize(0.1 * W, 4, **options) == se.optimize(W, 4, **options)


@every_setting
def test_flows_that_span_hundreds_of_orders(options):
    W = np.eye(900, k=1) * 3 + np.eye(900, k=-1)
    tree = se.optimize(W, 3, **options)
    assert 0 < tree.entropy < se.entropy(W) - 0.3
    assert np.isfinite(tree.node_entropy).all()


@every_setting
def test_a_huge_k_stops_where_height_stops_helping(options):
    G = nx.karate_club_graph()
    tree = se.optimize(G, 10**9, **options)
    assert 3 < tree.height < 16
    assert tree.entropy == approx(se.optimize(G, 20, **options).entropy)


@pytest.mark.parametrize("seed", range(4))
def test_low_effort_never_gets_worse_at_great_heights(seed):
    G = nx.gnm_random_graph(60, 90, seed=seed)
    entropies = {K: se.optimize(G, K, effort="fast").entropy for K in range(1, 10)}
    assert (np.diff(list(entropies.values())) < 1e-12).all()
    assert se.optimize(G, 9, effort="fast").entropy_by_height == approx(entropies)


def test_planted_groups_are_recovered():
    W, groups = make_planted_graph(30, 25, 10, mixing=0.1)
    assert group_by_label(se.optimize(W, 2, directed=False).labels()) == group_by_label(groups)


def test_no_seed_misses_the_layer_under_the_planted_groups():
    walk = se.flow(make_planted_graph(40, 50, 8, mixing=0.25)[0], directed=False)
    trees = [se.optimize(walk, 3, seed=seed, effort="fast") for seed in range(8)]
    assert [tree.community_counts()[0] for tree in trees] == approx([40] * 8, abs=2)
    entropies = [tree.entropy for tree in trees]
    assert max(entropies) < 1.015 * min(entropies)


def test_seeds_repeat_and_differ():
    G = nx.grid_2d_graph(15, 15)
    assert se.optimize(G, 3, seed=1) == se.optimize(G, 3, seed=1) != se.optimize(G, 3, seed=2**80)


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"K": 0}, ValueError, r"K \(the tree's height\) must be at least 1"),
        ({"K": 2.5}, TypeError, "K"),
        ({"K": True}, TypeError, "K"),
        ({"method": "louvain"}, ValueError, "method must be one of"),
        ({"effort": 3}, ValueError, "effort must be one of"),
        ({"adjust": "ring"}, ValueError, "adjust must be one of"),
        ({"directed": "yes"}, TypeError, "directed"),
        ({"seed": -1}, ValueError, "seed"),
        ({"threads": 0}, ValueError, "threads"),
    ],
)
def test_bad_arguments_are_named(options, error, message):
    with pytest.raises(error, match=message):
        se.optimize(nx.path_graph(3), **options)
