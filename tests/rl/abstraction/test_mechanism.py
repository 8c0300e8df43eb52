import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx

import structent_rl as rl


def make_points(seed, count=24, width=3):
    return np.random.default_rng(seed).normal(size=(count, width))


@given(st.integers(0, 999), st.integers(2, 4))
def test_centres_match_equation_15(seed, K):
    points = make_points(seed)
    abstraction = rl.abstract(points, K, k=3, effort="fast")
    tree = abstraction.tree

    def compute_embedding(node):
        if node < len(points):
            return points[node]
        children = np.flatnonzero(tree.parent == node)
        weights = np.exp(tree.node_entropy[children])
        return np.average([compute_embedding(child) for child in children], 0, weights)

    expected = np.array([compute_embedding(node) for node in tree.nodes()])
    assert abstraction.centres == approx(expected, abs=1e-6)


@pytest.mark.parametrize("metric", ["pearson", "cosine", "gaussian"])
def test_assignment_uses_the_graph_metric_instead_of_the_dot_product(metric):
    prototypes, labels = make_points(0, 4, 20) * np.array([[1], [1], [1], [50]]), np.arange(60) % 4
    points = prototypes[labels] + 0.05 * make_points(1, 60, 20)
    abstraction = rl.abstract(points, k=14, metric=metric)
    assert abstraction.labels.tolist() == labels.tolist()
    assert abstraction.assign(torch.tensor(prototypes)).tolist() == [0, 1, 2, 3]
    assert (prototypes @ abstraction.centres.T).argmax(1).tolist() != [0, 1, 2, 3]


def test_absolute_correlation_groups_and_assigns_opposite_points_together():
    prototypes, labels = make_points(0, 2, 20), np.arange(20) % 2
    signs = np.where(np.arange(20) < 14, 1, -1)[:, None]
    points = signs * prototypes[labels] + 0.05 * make_points(1, 20, 20)
    abstraction = rl.abstract(points, k=9, metric="pearson", absolute=True)
    assert abstraction.labels.tolist() == labels.tolist()
    assert abstraction.assign(-prototypes).tolist() == [0, 1]


@pytest.mark.parametrize("metric", ["auto", "pearson"])
@pytest.mark.parametrize("row_count", [1, 48, 600])
def test_each_distinct_one_hot_row_is_its_own_abstract_state(row_count, metric):
    states = np.random.default_rng(0).permutation(row_count) % 48
    points = np.eye(48)[states]
    abstraction = rl.abstract(points, metric=metric)
    assert len(abstraction.centres) == len(set(states))
    assert abstraction.centres[abstraction.labels] == approx(points)
    assert abstraction.assign(points).tolist() == abstraction.labels.tolist()


def test_a_single_row_and_constant_rows_are_accepted():
    assert rl.abstract([[1.0, 2.0]]).centres.tolist() == [[1, 2]]
    assert rl.abstract(np.zeros((5, 20))).assign(np.ones((2, 20))).tolist() == [0, 0]


def test_invalid_arguments_are_rejected():
    with pytest.raises(ValueError, match="rows must have 3 values"):
        rl.abstract(make_points(0)).assign([[1.0]])
    with pytest.raises(ValueError, match="metric, for embeddings, must be one of"):
        rl.abstract(np.eye(3), metric="precomputed")
