"""`n_communities` and `init`."""

import networkx as nx
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pytest import approx

import structent as se
from tests import reference
from tests.strategies import (
    draw_matrices,
    draw_matrices_with_trees,
    group_by_label,
    make_planted_graph,
)

efforts = st.sampled_from(["fast", "default"])


def count_root_children(tree):
    return int((tree.parent == len(tree.parent) - 1).sum())


@settings(max_examples=40)
@given(draw_matrices(most=20), efforts, st.data())
def test_the_root_has_exactly_k_children_at_any_height(W, effort, data):
    k = data.draw(st.integers(2, len(W)))
    trees = [se.optimize(W, K, n_communities=k, effort=effort) for K in (2, 3, 4)]
    assert [count_root_children(tree) for tree in trees] == [k] * 3
    assert (np.diff([tree.entropy for tree in trees]) < 1e-12).all()
    assert list(trees[-1].entropy_by_height.values())[1:] == approx([t.entropy for t in trees])


@settings(max_examples=25)
@given(draw_matrices(least=5, most=7), st.integers(2, 4))
def test_k_communities_come_near_the_best_such_partition(W, k):
    splits = [s for s in reference.enumerate_partitions(tuple(range(len(W)))) if len(s) == k]
    flow = se.flow(W)
    best = min(se.entropy(flow, list(map(set, split))) for split in splits)
    assert (
        best - 1e-12
        <= se.optimize(W, n_communities=k, effort="best").entropy
        <= best * 1.02 + 1e-12
    )


def test_few_large_groups_are_found_where_entropy_alone_cuts_finer():
    W, groups = make_planted_graph(3, 300, 10, mixing=0.1)
    assert len(se.optimize(W, directed=False).communities()) > 3
    assert group_by_label(
        se.optimize(W, directed=False, n_communities=3).labels()
    ) == group_by_label(groups)


def test_equal_components_are_not_split_if_they_match_the_count():
    G = nx.disjoint_union_all([nx.circulant_graph(n, range(1, 6)) for n in (300, 320, 280)])
    expected = [0] * 300 + [1] * 320 + [2] * 280
    assert se.optimize(G, n_communities=3, effort="fast").labels().tolist() == expected


def test_tiny_components_do_not_consume_the_count():
    G = nx.disjoint_union_all([nx.barbell_graph(30, 0), nx.empty_graph(20), nx.path_graph(2)])
    assert group_by_label(se.optimize(G, n_communities=2).labels()[:60]) == group_by_label(
        [0] * 30 + [1] * 30
    )
    assert count_root_children(se.optimize(nx.empty_graph(5), n_communities=3)) == 3


@pytest.mark.parametrize(
    "options",
    [
        {"n_communities": 1},
        {"n_communities": 5},
        {"n_communities": 2, "K": 1},
        {"n_communities": 2, "method": "merge-combine"},
    ],
)
def test_impossible_counts_are_refused(options):
    with pytest.raises(ValueError, match="n_communities"):
        se.optimize(nx.path_graph(4), **options)


@given(draw_matrices_with_trees(most=16), efforts, st.integers(0, 1))
def test_init_is_never_worse_than_its_start(case, effort, extra):
    start = se.encode(*case)
    for init in (start, case[1]):
        tree = se.optimize(case[0], start.height + extra, init=init, effort=effort)
        assert tree.entropy <= start.entropy + 1e-12
        assert tree.height <= start.height + extra


@given(draw_matrices_with_trees(least=3, most=16), st.integers(2, 4), st.data())
def test_init_combines_with_n_communities(case, K, data):
    k = data.draw(st.integers(2, len(case[0])))
    tree = se.optimize(case[0], K, init=case[1], n_communities=k, effort="fast")
    assert count_root_children(tree) == k
    assert tree.height <= K


def test_an_unoptimized_labeling_gets_the_full_search():
    G = nx.grid_2d_graph(20, 20)
    halves = {v: v[0] < 10 for v in G}
    assert se.optimize(G, init=halves).entropy < 1.01 * se.optimize(G).entropy


def test_init_follows_a_graph_that_gained_and_lost_vertices():
    G = nx.ring_of_cliques(8, 6)
    old = se.optimize(G)
    G.remove_nodes_from([3, *range(6, 12)])
    G.add_edges_from(("new", v) for v in range(24, 30))
    G.add_edges_from(nx.complete_graph("abcde").edges)
    expected = [{0, 1, 2, 4, 5}, *(set(range(v, v + 6)) for v in range(12, 48, 6)), set("abcde")]
    expected[3].add("new")
    for init in (old, old.communities(), dict(zip(old.vertices, old.labels(), strict=True))):
        assert se.optimize(G, init=init).communities() == expected


def test_an_init_that_shares_no_vertex_is_refused():
    with pytest.raises(ValueError, match="'0', which is not a vertex"):
        se.optimize(nx.path_graph(3), init={"0": 0, "1": 0, "2": 1})
