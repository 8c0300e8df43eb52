"""The queries that need both a tree and its graph."""

import networkx as nx
import numpy as np
import pytest
from hypothesis import assume, given
from pytest import approx
from scipy import sparse
from sklearn.metrics import roc_auc_score

import structent as se
from structent.tree.matching import match_communities
from structent.tree.membership import combine_memberships
from tests import reference
from tests.strategies import draw_matrices_with_trees


@given(draw_matrices_with_trees(most=15))
def test_community_flow_sums_the_edge_flows(case):
    tree, (pi, flow, _) = se.encode(*case), reference.solve_balanced_walk(case[0])
    indicator = np.eye(len(tree.nodes()))[tree.labels()]
    graph = se.community_flow(case[0], tree)
    assert nx.to_numpy_array(graph) == approx(indicator.T @ flow @ indicator)
    assert [volume for _, volume in graph.nodes(data="volume")] == approx(pi @ indicator)
    assert [size for _, size in graph.nodes(data="size")] == indicator.sum(0).tolist()


@given(draw_matrices_with_trees(most=9))
def test_firmness_is_the_cost_of_the_cheapest_move(case):
    W, labels = case[0], se.encode(*case).labels().tolist()
    assume(len(set(labels)) > 1)
    pi, entropy = reference.solve_balanced_walk(W)[0], se.entropy(W, labels)
    firmness = se.firmness(W, labels)
    for v in np.flatnonzero(pi):
        targets = {labels[u] for u in np.flatnonzero(W[v] + W[:, v])} - {labels[v]}
        targets |= {-1} if labels.count(labels[v]) > 1 else set()
        costs = [se.entropy(W, [*labels[:v], t, *labels[v + 1 :]]) - entropy for t in targets]
        assert firmness[v] * pi[v] == approx(min(costs, default=0), abs=1e-4)


def test_bridge_between_two_cliques_has_the_lowest_firmness_and_membership():
    graph = nx.barbell_graph(5, 1)
    tree = se.optimize(graph, n_communities=2)
    firmness, membership = se.firmness(graph, tree), se.compute_membership(graph, tree).toarray()
    assert list(graph)[firmness.argmin()] == list(graph)[membership.max(1).argmin()] == 5
    assert (firmness > 0).sum() == 10
    assert membership[list(graph).index(5)].min() > 0.2


@given(draw_matrices_with_trees())
def test_membership_without_restarts_averages_the_label_and_the_flow_shares(case):
    tree, flow = se.encode(*case), reference.solve_balanced_walk(case[0])[1]
    pair_flow = flow + flow.T - 2 * np.diag(np.diag(flow))
    indicator = np.eye(len(tree.nodes()))[tree.labels()]
    expected = indicator + pair_flow @ indicator / np.maximum(pair_flow.sum(1), 1e-300)[:, None]
    actual = se.compute_membership(*case, restarts=0).toarray()
    assert actual == approx(expected / expected.sum(1)[:, None], abs=0.02)


@given(draw_matrices_with_trees(most=14))
def test_membership_rows_are_distributions_at_every_depth(case):
    tree = se.encode(*case)
    for depth in {0, 1, 2, tree.height}:
        membership = se.compute_membership(case[0], tree, depth, restarts=2)
        assert membership.shape == (len(tree.vertices), len(tree.nodes(depth)))
        assert membership.sum(axis=1) == approx(1)
        assert (membership.data > 0).all()


@pytest.mark.parametrize(
    ("other_labels", "expected"),
    [
        ([0, 0, 0, 0, 1, 1], [1, 0]),
        ([0, 0, 0, 0, 0, 0], [5 / 6, 1 / 6]),  # composition 4:2, and matched with the first
        ([0, 0, 1, 1, 2, 2], [3 / 4, 1 / 4]),  # an unmatched part, between the two
    ],
    ids=["equal", "merge", "split"],
)
def test_consensus_of_one_other_partition(other_labels, expected):
    weights = [1, 1e-9, 1, 1e-9, 1]  # three pairs in a path, so that neighbors agree
    pair_flow = sparse.diags_array([weights, weights], offsets=[1, -1], format="csr")
    labels, volume = np.array([0, 0, 0, 0, 1, 1]), np.full(6, 1 / 6)
    membership = combine_memberships(pair_flow, volume, labels, [np.array(other_labels)])
    assert membership.toarray()[2] == approx(expected)


@pytest.mark.parametrize("search", [se.optimize, se.detect_communities])
def test_separate_cliques_and_isolated_vertices_have_full_membership(search):
    graph = nx.disjoint_union_all([nx.complete_graph(size) for size in (4, 4, 4, 1, 1)])
    tree = search(graph)
    assert se.compute_membership(graph, tree).toarray() == approx(np.eye(5)[tree.labels()])


def test_membership_predicts_the_vertices_that_move_with_another_seed():
    flow = se.flow(nx.random_geometric_graph(400, 0.09, seed=0))
    tree, *others = (se.optimize(flow, seed=seed) for seed in range(5))
    labels, has_moved = tree.labels(), np.zeros(400, bool)
    for other in (each.labels() for each in others):
        has_moved |= match_communities(labels, other, other.max() + 1)[other] != labels
    membership = se.compute_membership(flow, tree, threads=1)
    assert roc_auc_score(has_moved, -membership.max(axis=1).toarray()) > 0.75
    assert (membership != se.compute_membership(flow, tree, threads=2)).nnz == 0


def test_restarts_differ_on_a_tiny_graph():
    cycle = nx.cycle_graph(30)  # every rotation of a partition is equally good
    tree = se.optimize(cycle)
    assert se.compute_membership(cycle, tree).max() < 0.95


def test_membership_of_the_empty_graph():
    assert se.compute_membership([], se.optimize([])).shape == (0, 0)
