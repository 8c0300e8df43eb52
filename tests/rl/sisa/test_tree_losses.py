import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx

import structent
import structent_rl as rl
from structent_rl.abstraction.mechanism import build_levels
from structent_rl.sisa.tree_losses import (
    RelationLoss,
    build_relation_graphs,
    compute_clustering_loss,
    compute_conditional_entropies,
)
from tests.rl.abstraction.test_losses import make_ring_transitions
from tests.rl.abstraction.test_mechanism import make_points


@given(st.integers(0, 999), st.integers(2, 3))
def test_the_clustering_loss_matches_its_definition(seed, K):
    points = make_points(seed)
    tree = structent.optimize(structent.knn_graph(points, 3), K, False, effort="fast")
    centres = []
    for top_node, members in zip(tree.nodes(), tree.communities(), strict=True):
        weights = []
        for leaf in sorted(members):
            path_entropy, node = 0, leaf
            while node != top_node:
                path_entropy, node = path_entropy + tree.node_entropy[node], tree.parent[node]
            weights.append(np.exp(-path_entropy))
        centres.append(np.average(points[sorted(members)], 0, weights))
    q = 1 / (1 + ((points[:, None] - np.array(centres)) ** 2).sum(2))
    q /= q.sum(1, keepdims=True)
    p = q**2 / q.sum(0)
    p /= p.sum(1, keepdims=True)
    loss = compute_clustering_loss(torch.tensor(points), build_levels(tree, K))
    assert loss.item() == approx((p * np.log(p / q)).sum(1).mean())


def test_the_clustering_loss_reduces_the_variance_within_groups():
    labels = np.arange(60) % 3
    z = torch.tensor(4 * np.eye(3)[labels] + 0.9 * make_points(0, 60), requires_grad=True)

    def compute_variance_ratio():
        within = np.mean([z[labels == label].var(0).sum().item() for label in range(3)])
        return within / z.var(0).sum().item()

    levels = build_levels(structent.encode(structent.knn_graph(z), labels, directed=False), 2)
    initial_ratio, optimizer = compute_variance_ratio(), torch.optim.Adam([z], 0.05)
    for _ in range(30):
        optimizer.zero_grad()
        compute_clustering_loss(z, levels).backward()
        optimizer.step()
    assert compute_variance_ratio() < 0.6 * initial_ratio


@given(st.integers(0, 999), st.integers(2, 4))
def test_conditional_entropies_match_the_tree_method(seed, K):
    adjacency = np.random.default_rng(seed).random((12, 12)) < 0.2
    tree = structent.optimize(adjacency + np.eye(12, k=1), K, True, effort="fast")
    expected = tree.conditional_entropy(np.arange(12)[:, None], np.arange(12))
    expected /= expected.sum(1, keepdims=True)
    assert compute_conditional_entropies(tree) == approx(expected, abs=1e-6)


def test_relation_graphs_are_weighted_by_counts_actions_and_rewards():
    endpoints, rewards = np.array([[0, 0, 1], [1, 1, 0]]), np.array([1.0, 3.0, -1.0])
    transition, action, reward = build_relation_graphs(endpoints, 2, np.array([0, 1, 1]), rewards)
    assert transition.toarray().tolist() == [[0, 2], [1, 0]]
    assert action.toarray() == approx(np.array([[0, 0.5**0.5], [1, 0]]))
    assert reward.toarray() == approx(np.array([[0, 3.04], [0.04, 0]]))
    action = build_relation_graphs(endpoints, 2, np.array([[3.0, 0], [3, 8], [0, 2]]), rewards)[1]
    assert action.toarray().tolist() == [[0, 5], [2, 0]]


@pytest.mark.parametrize("tree_method", ["multilevel", "stretch-compress"])
def test_the_relation_loss_decreases_and_has_a_gradient_for_the_embeddings(tree_method):
    torch.manual_seed(0)
    batch = make_ring_transitions(torch.tensor(make_points(0, 16, 4), dtype=torch.float32))
    z = torch.cat([batch.z, batch.next_z]).requires_grad_()
    levels = build_levels(rl.abstract(z, k=4).tree, 2)
    relation_loss = RelationLoss(4, 2, tree_method)
    optimizer, losses = torch.optim.Adam(relation_loss.parameters(), 0.02), []
    for _ in range(25):
        optimizer.zero_grad()
        losses.append(relation_loss(z, levels, batch))
        losses[-1].backward()
        optimizer.step()
    assert losses[-1] < 0.5 * losses[0]
    assert z.grad.abs().sum() > 0
