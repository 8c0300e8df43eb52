"""The exact and approximate searches, and so their kernels, against sorted distance matrices."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import cdist
from sklearn.datasets import make_blobs

import structent as se
from structent.core.executor import Executor
from structent.neighbors import exact, search
from structent.neighbors.search import SearchSettings, find_neighbors
from tests.strategies import seeds


def find_naive_neighbors(X, k, query_count=None):
    distances = cdist(X[:query_count], X)
    np.fill_diagonal(distances, np.inf)
    return distances.argsort(axis=1, stable=True)[:, :k]


def compute_recall(actual, expected):
    return (actual[: len(expected), :, None] == expected[:, None]).any(axis=1).mean()


@given(seeds, st.integers(1, 1500), st.integers(1, 20), st.integers(1, 60), st.booleans())
def test_exact_search_matches_sorting(seed, point_count, dimension_count, k, has_ties):
    rows = np.random.default_rng(seed).normal(size=(point_count + 9, dimension_count))
    points, queries = np.split(rows.round() if has_ties else rows, [point_count])
    distances, k = cdist(queries, points, "sqeuclidean"), min(k, point_count)
    for lists in (
        exact.search_exact(points, queries, k, Executor()),
        exact.search_all_pairs(points, queries, k),
    ):
        assert lists.indices.tolist() == distances.argsort(axis=1, stable=True)[:, :k].tolist()
        np.testing.assert_allclose(lists.keys, np.sort(distances)[:, :k])


@pytest.mark.parametrize("shape", [(100, 12), (400, 12), (2100, 3)], ids=["sort", "tile", "tree"])
@pytest.mark.parametrize("outlier_fraction", [0.002, 0.5])
@pytest.mark.parametrize("offset", [1e4, 1e12, 1e100])
def test_distant_points_do_not_change_other_neighbors(shape, outlier_fraction, offset):
    X = np.random.default_rng(0).normal(size=shape)
    inlier_count = int(len(X) * (1 - outlier_fraction))
    X[inlier_count:] += offset
    actual = find_neighbors(X, None, 7, "gaussian", False).position[:inlier_count]
    assert actual.tolist() == find_naive_neighbors(X[:inlier_count], 7).tolist()


@pytest.mark.parametrize("factor", [1e-300, 1e300])
def test_graph_does_not_depend_on_the_unit(factor):
    X = np.random.default_rng(0).normal(size=(200, 10))
    assert abs(se.knn_graph(X * factor) - se.knn_graph(X)).max() < 1e-12


@pytest.mark.parametrize("k", [1, 5, 60, 399])
def test_duplicates_are_searched_once_and_expanded(monkeypatch, k):
    rng, searched_counts, search_distinct = np.random.default_rng(0), [], search._search_distinct
    X = rng.normal(size=(20, 4))[rng.integers(20, size=400)]

    def record_search(points, *arguments):
        searched_counts.append(len(points))
        return search_distinct(points, *arguments)

    monkeypatch.setattr(search, "_search_distinct", record_search)
    actual = find_neighbors(X, None, k, "gaussian", False).position
    assert actual.tolist() == find_naive_neighbors(X, k).tolist()
    actual = find_neighbors(X, X[:50] + 0.01, k, "gaussian", False).position
    assert actual.tolist() == cdist(X[:50] + 0.01, X).argsort(axis=1, stable=True)[:, :k].tolist()
    assert searched_counts == [20, 20]


def test_candidates_are_not_visited_in_row_order():
    X = np.arange(1000.0)[:, None]
    candidates, _ = exact.prepare_points(X, X)
    assert abs(np.corrcoef(candidates.coordinates[:, 0], X[:, 0])[0, 1]) < 0.1


@pytest.mark.parametrize("center_count", [1, 12, 600])
def test_approximate_search_reaches_its_recall(center_count):
    X = make_blobs(4000, 24, centers=center_count, cluster_std=2, random_state=0)[0]
    X[-1] = 1e12
    neighbors = find_neighbors(X, None, 15, "gaussian", False, SearchSettings(exact=False))
    assert 0.95 < compute_recall(neighbors.position, find_naive_neighbors(X, 15, 500)) < 1
    assert (neighbors.weight > 0).all()


def test_approximate_graph_depends_on_seed_but_not_on_threads(monkeypatch):
    monkeypatch.setattr(search, "_MAX_EXACT_POINTS", 1000)
    X = np.random.default_rng(0).normal(size=(4500, 10))
    expected = se.knn_graph(X, 10, threads=1)
    assert (se.knn_graph(X, 10, threads=3) != expected).nnz == 0
    assert (se.knn_graph(X, 10, seed=1) != expected).nnz > 0
    assert (se.knn_graph(X, 10, exact=True) != se.knn_graph(X, 10, exact=True, seed=1)).nnz == 0
