"""The null model's parts against naive references and known values."""

import networkx as nx
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx
from scipy import sparse

import structent as se
from structent.cluster import density, merging
from structent.neighbors.search import find_neighbors
from tests.strategies import group_by_label, seeds


def merge_sequentially(W, count):
    labels = np.arange(len(W))
    for _ in range(len(W) - count):
        indicator = (labels[:, None] == np.unique(labels)).astype(float)
        cuts = indicator.T @ W @ indicator
        affinities = np.triu(cuts / np.outer(cuts.sum(axis=0), cuts.sum(axis=0)), 1)
        first, second = np.unique(labels)[list(divmod(affinities.argmax(), len(cuts)))]
        labels[labels == second] = first
    return labels


@given(seeds, st.integers(1, 14))
def test_rounds_of_merges_match_sequential_merges(seed, count):
    W = np.random.default_rng(seed).random((14, 14)) ** 8
    groups = merging._Groups(np.arange(14), sparse.csr_array(W + W.T), np.zeros(14))
    actual = merging._merge_groups(groups, min_count=count).labels
    assert group_by_label(actual) == group_by_label(merge_sequentially(W + W.T, count))


@given(seeds)
def test_row_argmax_matches_dense_argmax(seed):
    values = np.random.default_rng(seed).integers(-3, 3, (8, 4)).clip(0).astype(float)
    expected = np.where(values.any(axis=1), values.argmax(axis=1), -1)
    assert merging.find_row_argmax(sparse.csr_array(values)).tolist() == expected.tolist()


def test_bisections_are_the_minimum_balanced_cuts():
    parts = [nx.complete_graph(6), nx.barbell_graph(5, 0), nx.ladder_graph(6), nx.empty_graph(1)]
    graph = nx.to_scipy_sparse_array(nx.disjoint_union_all(parts), dtype=float)
    labels = np.arange(4).repeat([6, 10, 12, 1])
    groups = merging._measure_groups(graph, labels, np.random.default_rng(0))
    assert groups.bisections.tolist() == [9, 1, 2, 0]


@pytest.mark.parametrize("dimension", [1, 2, 5])
def test_dimension_of_an_embedded_cube(dimension):
    rng = np.random.default_rng(0)
    X = rng.random((2000, dimension)) @ np.linalg.qr(rng.normal(size=(20, 20)))[0][:dimension]
    distances = find_neighbors(X, None, 10, "gaussian", False).distance
    assert density.estimate_dimension(distances) == approx(dimension, rel=0.12)


def test_contrast_weights_end_at_a_gap():
    points = np.array([[1.0], [2], [3], [400], [401]])
    neighbors = find_neighbors(points, np.zeros((1, 1)), 5, "gaussian", False)
    expected = [*np.exp(-((np.arange(3) / 160.4) ** 2)), 0, 0]
    assert density.compute_contrast_weights(neighbors, 1.0).weight[0] == approx(expected)


def test_locally_clustered_points_without_a_bottleneck_are_divided():
    rng = np.random.default_rng(0)
    X = np.cos(rng.normal(size=(800, 4)) @ rng.normal(size=(4, 200)) + rng.uniform(0, 7, 200))
    assert density.compute_overlap_excess(X, rng) > 2
    blob = rng.standard_t(5, size=(800, 200)) / np.arange(1, 201) ** 0.5
    assert density.compute_overlap_excess(blob, rng) == approx(1, abs=0.3)
    graph = se.knn_graph(X, 15)
    communities = se.detect_communities(graph).labels()
    assert not merging.merge_by_null_model(graph, communities, 4, 0).any()
    assert 3 < merging.merge_by_null_model(graph, communities, 4, 0, X).max() < communities.max()
