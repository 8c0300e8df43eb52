"""`max_size`, `fixed` and `n_communities`, alone and together, for both objectives."""

import networkx as nx
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pytest import approx
from scipy.sparse.csgraph import connected_components

import structent as se
from structent.search.multilevel import merging
from tests.search.planted import sample_blocks
from tests.strategies import draw_matrices, draw_matrices_with_trees, seeds

both_searches = pytest.mark.parametrize("search", [se.optimize, se.detect_communities])
heights = st.integers(2, 4)


def list_bottom_communities(tree):
    """Return the leaves of each node other than the root that has only leaves as children."""
    parent, n = tree.parent, len(tree.vertices)
    bottom_nodes = set(parent[:n]) - set(parent[n:]) - {len(parent) - 1}
    return [np.flatnonzero(parent[:n] == node) for node in bottom_nodes]


@both_searches
@settings(max_examples=40)
@given(case=draw_matrices_with_trees(most=24), K=heights, cap=st.integers(1, 6), warm=st.booleans())
def test_the_cap_is_hard_and_communities_are_connected(search, case, K, cap, warm):
    W = case[0]
    tree = search(W, K, max_size=cap, init=case[1] if warm else None)
    bottom_size = np.full(len(W), len(W) if tree.height == 1 and len(W) <= cap else 1)
    for members in list_bottom_communities(tree):
        bottom_size[members] = len(members)
    parent_size = np.bincount(tree.parent[: len(W)], minlength=len(tree.parent))
    for node in range(len(W), len(tree.parent) - 1):
        parent_size[tree.parent[node]] += parent_size[node]
    is_singleton = (bottom_size == 1) & (parent_size[tree.parent[: len(W)]] > cap)
    assert tree.height <= K
    assert bottom_size.max() <= cap
    for depth in range(1, tree.height):
        labels = tree.labels(depth)
        assert connected_components(W * (labels[:, None] == labels))[0] == labels.max() + 1
    if search is se.optimize:
        u, v = np.nonzero((W + W.T) * (1 - np.eye(len(W))))
        assert (
            cap == 1
            or not (
                is_singleton[u] & (is_singleton[v] | (bottom_size[v] > 1) & (bottom_size[v] < cap))
            ).any()
        )
        assert tree.entropy_by_height[K] == approx(tree.entropy)


@both_searches
@settings(max_examples=100)
@given(W=draw_matrices(16), K=heights, seed=seeds, has_edges=st.sampled_from([1] * 7 + [0]))
def test_any_satisfiable_combination_is_satisfied(search, W, K, seed, has_edges):
    rng = np.random.default_rng(seed)
    witness = np.unique_inverse(np.append([0, 1], rng.integers(5, size=len(W) - 2)))[1]
    fixed = {v: f"label {witness[v]}" for v in range(len(W)) if rng.random() < 0.3}
    count, cap = witness.max() + 1, np.bincount(witness).max() if K == 2 else 3
    options = {"fixed": fixed, "n_communities": count, "max_size": cap}
    options = {name: value for name, value in options.items() if rng.random() < 0.7}
    tree = search(W * has_edges, K, **options)
    labels = tree.labels()
    assert tree.height <= K
    assert labels.max() + 1 == options.get("n_communities", labels.max() + 1)
    assert max(map(len, list_bottom_communities(tree)), default=1) <= options.get("max_size", 99)
    for u in options.get("fixed", ()):
        assert [labels[u] == labels[v] for v in fixed] == [fixed[u] == fixed[v] for v in fixed]


@both_searches
def test_merging_at_a_hub_takes_few_rounds(search, monkeypatch):
    contraction_sizes, contract_units = [], merging.contract_units

    def record_contraction(units, *arguments):
        contraction_sizes.append(len(units.volume))
        return contract_units(units, *arguments)

    monkeypatch.setattr(merging, "contract_units", record_contraction)
    options = {"effort": "fast"} if search is se.optimize else {}
    assert search(nx.star_graph(3000), n_communities=5, **options).community_counts() == [5]
    assert 0 < len(contraction_sizes) < 300


def test_a_tenth_of_the_labels_classifies_the_other_vertices():
    W, groups = sample_blocks([50] * 8, 0.25, 0.015)
    classes = groups // 2
    labels = se.detect_communities(W, fixed={v: classes[v] for v in range(0, 400, 10)}).labels()
    assert (labels == classes).mean() > 0.97


@pytest.mark.parametrize("K", [2, 3, 4, 6])
def test_a_cap_that_does_not_bind_does_not_raise_the_entropy(K):
    G = nx.barbell_graph(3, 0)
    assert se.optimize(G, K, max_size=5).entropy == approx(se.optimize(G, K).entropy)


@both_searches
def test_a_full_community_prefers_vertices_that_have_no_alternative(search):
    G = nx.Graph([("hub", leaf) for leaf in "ab"])
    G.add_weighted_edges_from([("hub", "x", 9), ("hub", "y", 9), ("x", "u", 1), ("y", "v", 1)])
    G.add_weighted_edges_from([("u", "w", 5), ("v", "z", 5)])
    assert min(map(len, search(G, max_size=3).communities())) > 1


@both_searches
def test_a_cap_above_the_group_size_changes_nothing(search):
    G = nx.ring_of_cliques(8, 6)
    assert search(G, max_size=6).labels().tolist() == [v // 6 for v in G]


@both_searches
@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"max_size": 0}, "max_size must be at least 1"),
        ({"max_size": 2, "n_communities": 2}, "n_communities=2 and max_size=2"),
        ({"max_size": 2, "fixed": {0: 1, 1: 1, 2: 1}}, "max_size=2 is impossible: fixed"),
        ({"n_communities": 2, "fixed": {0: 0, 1: 1, 2: 2}}, "fixed has 3 labels"),
        ({"fixed": {"x": 0}}, "fixed has 'x'"),
        ({"fixed": {0: None}}, "label in fixed"),
    ],
)
def test_an_impossible_constraint_is_named(search, options, message):
    with pytest.raises(ValueError, match=message):
        search(nx.path_graph(6), **options)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"max_length": 3}, "max_length needs ordered=True"),
        ({"ordered": True, "n_communities": 2}, "n_communities cannot be combined with ordered"),
        ({"method": "merge-combine", "max_size": 2}, "max_size cannot be combined with method"),
    ],
)
def test_incompatible_arguments_are_named(options, message):
    with pytest.raises(ValueError, match=message):
        se.optimize(nx.path_graph(6), **options)


@pytest.mark.parametrize("name_type", [int, str])
def test_ordered_integer_vertices_are_sorted_by_value(name_type):
    edges = np.random.default_rng(0).permutation(nx.ring_of_cliques(3, 4).edges).tolist()
    G = nx.Graph([tuple(map(name_type, edge)) for edge in edges])
    for graph in (G, se.flow(G)):
        tree = se.optimize(graph, ordered=True)
        assert list(tree.vertices) == list(map(name_type, range(12)))
        assert tree.labels().tolist() == [v // 4 for v in range(12)]


@both_searches
def test_mostly_isolated_vertices_do_not_change_the_communities(search):
    G = nx.empty_graph(100)
    G.add_edges_from((3 * u + 1, 3 * v + 1) for u, v in nx.ring_of_cliques(4, 5).edges)
    communities = [members for members in search(G).communities() if len(members) > 1]
    assert communities == [set(range(v, v + 15, 3)) for v in range(1, 60, 15)]
