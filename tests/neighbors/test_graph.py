"""`knn_graph` against naive all-pairs references."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx
from scipy.spatial.distance import cdist
from sklearn.datasets import load_digits, make_blobs
from sklearn.metrics import adjusted_mutual_info_score
from sklearn.neighbors import NearestNeighbors, kneighbors_graph

import structent as se
from structent.neighbors.graph import compute_entropy_curve
from structent.neighbors.search import find_neighbors
from tests.strategies import seeds


@st.composite
def draw_points(draw):
    shape = draw(st.integers(3, 30)), draw(st.integers(3, 20))
    return np.random.default_rng(draw(seeds)).normal(size=shape)


def build_naive_graph(X, k, metric, absolute=False):
    scores = {
        "pearson": np.corrcoef(X),
        "cosine": 1 - cdist(X, X, "cosine"),
        "gaussian": -cdist(X, X),
    }[metric]
    W = np.zeros((len(X), len(X)))
    for u, row in enumerate(abs(scores) if absolute else scores):
        nearest = [v for v in np.argsort(-row) if v != u][:k]
        values = row[nearest]
        W[u, nearest] = np.exp(-((values / values.mean()) ** 2)) if metric == "gaussian" else values
    return np.maximum(np.maximum(W, W.T), 0)


with_each_metric = pytest.mark.parametrize(
    ("metric", "absolute"),
    [("pearson", False), ("pearson", True), ("cosine", False), ("gaussian", False)],
)


@with_each_metric
@given(X=draw_points(), k=st.integers(1, 35))
def test_small_graph_matches_naive_graph(metric, absolute, X, k):
    actual = se.knn_graph(X, k, metric, absolute=absolute).toarray()
    assert actual == approx(build_naive_graph(X, k, metric, absolute), abs=1e-9)


@with_each_metric
def test_tiled_graph_matches_naive_graph(metric, absolute):
    X = np.random.default_rng(0).normal(size=(300, 12))
    actual = se.knn_graph(X, 9, metric, absolute=absolute).toarray()
    np.testing.assert_allclose(actual, build_naive_graph(X, 9, metric, absolute), atol=1e-9)


@given(draw_points())
def test_entropy_curve_matches_entropy_of_each_graph(X):
    expected = [se.entropy(build_naive_graph(X, k, "pearson")) for k in range(1, len(X))]
    neighbors = find_neighbors(X, None, len(X), "pearson", False)
    assert compute_entropy_curve(neighbors) == approx(expected)
    assert se.entropy(se.knn_graph(X, "minimum", "pearson")) == approx(min(expected))


def test_first_minimum_rule_selects_first_local_minimum():
    X = load_digits().data[:300]
    curve = [se.entropy(se.knn_graph(X, k, "pearson")) for k in range(1, 60)]
    k = next(k for k in range(2, 59) if curve[k - 2] > curve[k - 1] < curve[k])
    assert (se.knn_graph(X, "first-minimum", "pearson") != se.knn_graph(X, k, "pearson")).nnz == 0


def test_default_graph_recovers_digits_and_planar_blobs():
    X, y = load_digits(return_X_y=True)
    assert adjusted_mutual_info_score(y, se.optimize(se.knn_graph(X)).labels()) >= 0.78
    for size in (8, 20, 60):
        y = np.arange(36).repeat(size)
        X = np.c_[y // 6, y % 6] + np.random.default_rng(0).normal(0, 0.05, (len(y), 2))
        assert se.optimize(se.knn_graph(X)).labels().tolist() == y.tolist()


@pytest.mark.parametrize("column_count", [2, 15, 16, 100])
def test_default_metric_separates_groups_by_level_at_any_width(column_count):
    y = np.arange(3).repeat(40)
    X = 10.0 * y[:, None] + np.random.default_rng(0).normal(size=(120, column_count))
    sources, targets = se.knn_graph(X).nonzero()
    assert len(sources) >= 120 * 11
    assert (y[sources] == y[targets]).all()


@pytest.mark.parametrize("metric", ["pearson", "cosine", "gaussian"])
@pytest.mark.parametrize("k", ["auto", "minimum", 3])
def test_duplicate_and_constant_rows_are_accepted(metric, k):
    X = np.array([[1, 2, 4.0]] * 9 + [[4, 0, -1]] * 9 + [[0.1] * 3, [0] * 3])
    W = se.knn_graph(X, k, metric)
    assert W.diagonal().sum() == 0
    assert W[:9, 9:18].nnz == 0
    assert (W[:18].sum(axis=1) > 0).all()
    if metric == "pearson":
        assert W[18:].nnz == 0
    assert se.knn_graph(np.zeros((1, 3)), k, metric).nnz == 0
    identical = se.knn_graph(np.ones((5, 3)), k, metric)
    assert identical.data.tolist() == [1] * identical.nnz
    assert (identical.nnz == 0) == (metric == "pearson")


def test_precomputed_neighbors_give_the_same_graph():
    X, y = make_blobs(120, 5, centers=4, random_state=0)
    expected = approx(se.knn_graph(X, 20).toarray(), abs=1e-7)
    lists = NearestNeighbors(n_neighbors=21).fit(X).kneighbors(X)
    padded = np.c_[lists[0], np.full(120, 3e38)], np.c_[lists[1], np.full(120, -1)]  # as in FAISS
    for distances in (lists, padded, kneighbors_graph(X, 20, mode="distance"), cdist(X, X)):
        assert se.knn_graph(distances, 20, "precomputed-distance").toarray() == expected
    expected = approx(se.knn_graph(X, 20, "pearson").toarray())
    for metric in ("precomputed", "precomputed-similarity"):
        assert se.knn_graph(np.corrcoef(X), 20, metric).toarray() == expected
    labels = se.optimize(kneighbors_graph(X, 20), directed=False).labels()
    assert adjusted_mutual_info_score(y, labels) == approx(1)


def test_precomputed_ties_are_broken_by_column():
    W = se.knn_graph(1 - np.eye(5), 1, "precomputed-similarity")
    assert W.nonzero()[1].tolist() == [1, 2, 3, 4, 0, 0, 0, 0]


@pytest.mark.parametrize(
    ("X", "options", "message"),
    [
        ([[1, 2], [np.nan, 0]], {}, "row 1"),
        ([1, 2, 3], {}, r"shape \[points, dimensions\]"),
        (np.zeros((0, 3)), {}, "no points"),
        (np.eye(3), {"k": 0}, "k must be at least 1"),
        (np.eye(3), {"k": "best"}, "k must be one of"),
        (np.eye(3), {"metric": "l1"}, "metric must be one of"),
        (np.eye(3), {"absolute": True}, "absolute=True needs"),
        (np.eye(3), {"seed": -1}, "seed must be at least 0"),
        (np.ones((3, 2)), {"metric": "precomputed"}, "square"),
        (1 - np.eye(3), {"metric": "precomputed"}, 'pass metric="precomputed-distance"'),
        (-np.ones((2, 2)), {"metric": "precomputed-distance"}, r"entry \(0, 0\)"),
        ((np.ones((2, 1)), np.array([[1], [2]])), {}, "index 2"),
        (np.zeros((10**5, 1)), {"k": 10**5}, "limit"),
    ],
)
def test_invalid_arguments_are_rejected(X, options, message):
    with pytest.raises(ValueError, match=message):
        se.knn_graph(X, **options)
