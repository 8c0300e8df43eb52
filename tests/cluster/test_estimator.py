"""`StructuralEntropyClustering` on generated points, and scikit-learn's estimator checks."""

import numpy as np
import pytest
from pytest import approx
from scipy.spatial.distance import cdist
from sklearn.datasets import make_blobs, make_moons
from sklearn.metrics import adjusted_mutual_info_score
from sklearn.neighbors import kneighbors_graph
from sklearn.utils.estimator_checks import parametrize_with_checks

from structent.cluster import StructuralEntropyClustering
from tests.strategies import group_by_label


def make_grid_blobs(sizes, dimension_count, spacing=12):
    y = np.arange(len(sizes)).repeat(sizes)
    X = np.random.default_rng(0).normal(size=(len(y), dimension_count))
    X[:, :2] += spacing * np.c_[y // 5, y % 5]
    return X, y


def assert_same_partition(actual, expected):
    assert group_by_label(actual) == group_by_label(expected)


def get_expected_failures(estimator):
    if estimator.metric.startswith("precomputed"):
        return {"check_clustering": "passes points, although the estimator's input is pairwise"}
    return {}


@parametrize_with_checks(
    [
        StructuralEntropyClustering(metric=metric)
        for metric in ("gaussian", "precomputed", "precomputed-distance")
    ],
    expected_failed_checks=get_expected_failures,
)
def test_scikit_learn_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("shape", [(400, 1), (60, 2), (2000, 2), (800, 5), (500, 50)])
@pytest.mark.parametrize("distribution", ["normal", "uniform"])
def test_one_blob_is_one_cluster(shape, distribution):
    X = getattr(np.random.default_rng(0), distribution)(size=shape)
    model = StructuralEntropyClustering().fit(X)
    assert model.n_clusters_ == 1
    assert not model.labels_.any()


@pytest.mark.parametrize("sizes", [[900, 150, 40, 12], [20] * 25, [8] * 25], ids=str)
@pytest.mark.parametrize("dimension_count", [2, 12])
def test_separate_blobs_are_recovered(sizes, dimension_count):
    X, y = make_grid_blobs(sizes, dimension_count, spacing=15)
    assert_same_partition(StructuralEntropyClustering().fit_predict(X), y)
    assert_same_partition(StructuralEntropyClustering(len(sizes)).fit_predict(X), y)


def test_overlapping_blobs_and_moons_are_separated():
    for X, y in (make_grid_blobs([150] * 3, 10, 5), make_moons(600, noise=0.06, random_state=0)):
        assert adjusted_mutual_info_score(y, StructuralEntropyClustering().fit_predict(X)) > 0.88


def test_n_clusters_separates_most_noisy_moons():
    samples = [make_moons(400, noise=0.08, random_state=seed) for seed in range(6)]
    model = StructuralEntropyClustering(2)
    assert sum(adjusted_mutual_info_score(y, model.fit_predict(X)) > 0.9 for X, y in samples) >= 5


@pytest.mark.parametrize("n_clusters", [1, 2, 4, 7, 60])
@pytest.mark.parametrize("metric", ["gaussian", "precomputed"])
def test_n_clusters_is_exact(n_clusters, metric):
    X = make_grid_blobs([40] * 4, 3)[0]
    model = StructuralEntropyClustering(n_clusters, metric=metric)
    labels = model.fit_predict(cdist(X, X) if metric == "precomputed" else X)
    assert np.unique(labels).tolist() == list(range(n_clusters))


def test_n_clusters_joins_the_nearest_components():
    X, y = make_blobs(160, centers=[[0, 0], [900, 0], [30, 0], [930, 0]], random_state=0)
    assert_same_partition(StructuralEntropyClustering(2).fit_predict(X), y % 2)


@pytest.mark.parametrize("sizes", [[120], [80, 80, 3]])
def test_taller_tree_has_the_clusters_at_its_top(sizes):
    X, y = make_grid_blobs(sizes, 2, spacing=100)
    model = StructuralEntropyClustering(K=3).fit(X)
    assert_same_partition(model.labels_, y)
    assert model.tree_.height == 3
    assert model.tree_.labels(2).max() >= 2 * len(sizes)


@pytest.mark.parametrize("metric", ["gaussian", "cosine", "precomputed"])
@pytest.mark.parametrize("copy_counts", [[2], [30], [300], [30, 30], [40, 5, 20]], ids=str)
def test_identical_points_share_a_cluster(metric, copy_counts):
    y = np.arange(len(copy_counts)).repeat(copy_counts)
    X = np.eye(3)[y]
    model = StructuralEntropyClustering(metric=metric)
    assert_same_partition(model.fit_predict(cdist(X, X) if metric == "precomputed" else X), y)


def test_identical_rows_without_a_direction_share_a_cluster():
    labels = StructuralEntropyClustering(metric="cosine").fit_predict(np.zeros((5, 3)))
    assert labels.tolist() == [0] * 5


def test_rounded_coordinates_do_not_make_each_value_a_cluster():
    X, y = make_grid_blobs([3000, 3000], 2, spacing=20)
    assert_same_partition(StructuralEntropyClustering().fit_predict((2 * X).round()), y)


def test_precomputed_means_distances():
    X, y = make_grid_blobs([60, 40, 30], 4)
    expected = StructuralEntropyClustering().fit(X)
    for distances in (cdist(X, X), kneighbors_graph(X, 15, mode="distance")):
        model = StructuralEntropyClustering(metric="precomputed").fit(distances)
        assert abs(model.graph_ - expected.graph_).max() < 1e-6
        assert_same_partition(model.labels_, y)
    similarities = np.exp(-cdist(X, X))
    model = StructuralEntropyClustering(metric="precomputed-similarity").fit(similarities)
    assert_same_partition(model.labels_, y)
    assert model.predict(np.zeros((1, 130))).tolist() == [-1]
    assert model.predict_proba(np.zeros((1, 130)))[0] == approx([1 / 3] * 3)
    with pytest.raises(ValueError, match='pass metric="precomputed-similarity"'):
        StructuralEntropyClustering(metric="precomputed").fit(similarities)


@pytest.mark.parametrize("dimension_count", [3, 30])
def test_predict_assigns_new_points(dimension_count):
    X, y = make_blobs(400, dimension_count, centers=4, cluster_std=0.5, random_state=1)
    model = StructuralEntropyClustering(4).fit(X[:300])
    assert_same_partition(np.r_[model.labels_, model.predict(X[300:])], y)
    model = StructuralEntropyClustering(4, metric="precomputed").fit(cdist(X[:300], X[:300]))
    assert_same_partition(np.r_[model.labels_, model.predict(cdist(X[300:], X[:300]))], y)
    model = StructuralEntropyClustering(60).fit(X)
    assert model.predict(X).tolist() == model.labels_.tolist()


def test_predict_proba_is_uncertain_near_boundaries():
    X = make_grid_blobs([300, 300], 2, spacing=4)[0]
    model = StructuralEntropyClustering(2).fit(X)
    probabilities = model.predict_proba(X)
    assert probabilities.sum(axis=1) == approx(1)
    assert probabilities.argmax(axis=1).tolist() == model.labels_.tolist()
    confidence = probabilities.max(axis=1)
    assert confidence[abs(X[:, 1] - 2) > 1.5].mean() > 0.99
    assert confidence[abs(X[:, 1] - 2) < 0.2].min() < 0.7


def test_result_does_not_depend_on_threads_or_unit():
    X = make_grid_blobs([200, 200, 100], 6, spacing=5)[0]
    expected = StructuralEntropyClustering(n_jobs=1).fit_predict(X).tolist()
    assert StructuralEntropyClustering(n_jobs=3).fit_predict(X * 2.0**900).tolist() == expected


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"n_clusters": 4}, "n_clusters=4, but there are 3 distinct points"),
        ({"n_clusters": 0}, "n_clusters must be at least 1"),
        ({"K": 1}, "K must be at least 2"),
        ({"effort": "slow"}, "effort must be one of"),
        ({"n_jobs": 0}, "n_jobs must be at least 1"),
        ({"n_neighbors": 0}, "n_neighbors must be at least 1"),
    ],
)
def test_invalid_parameters_are_rejected(options, message):
    with pytest.raises(ValueError, match=message):
        StructuralEntropyClustering(**options).fit(np.eye(3).repeat(5, axis=0))
