import numpy as np
import pytest
import torch
from pytest import approx

import structent
from structent_rl.abstraction.mechanism import abstract
from structent_rl.sird.roles import discover_roles


def make_clusters(sizes, noise=0.05):
    """Return 20-dimensional points around one random centre per size, and their labels."""
    rng, labels = np.random.default_rng(0), np.repeat(range(len(sizes)), sizes)
    points = rng.normal(size=(len(sizes), 20))[labels]
    return points + noise * rng.normal(size=points.shape), labels


@pytest.mark.parametrize(
    "options",
    [
        {"K": 2},
        {"K": 3},
        {"K": 4},
        {"metric": "pearson"},
        {"k": "minimum", "metric": "pearson", "absolute": True, "method": "stretch-compress"},
        {"method": "merge-combine"},
        {"grouping": "complete"},
        {"grouping": "kmeans"},
    ],
    ids=str,
)
def test_roles_equal_the_planted_clusters(options):
    points, labels = make_clusters([6, 5, 9])
    roles = discover_roles(torch.tensor(points), basic=[0, 1], **options)
    assert roles.labels.tolist() == labels.tolist()
    for role in range(3):
        assert set(np.flatnonzero(roles.masks[role])) == {0, 1, *np.flatnonzero(labels == role)}
        assert roles.centres[role] == approx(points[labels == role].mean(axis=0), abs=0.05)


def test_shuffled_roles_keep_the_sizes_and_lose_the_clusters():
    points, labels = make_clusters([6, 5, 9])
    roles = discover_roles(points, grouping="shuffled")
    assert sorted(np.bincount(roles.labels)) == [5, 6, 9]
    for role in range(3):
        assert len(set(labels[roles.labels == role])) > 1
        assert roles.centres[role] == approx(points[roles.labels == role].mean(axis=0))


@pytest.mark.parametrize("metric", ["pearson", "gaussian"])
@pytest.mark.parametrize("noise", [0, 0.05, 0.4])
def test_64_equivalent_attacks_merge_into_one_role(noise, metric):
    points, labels = make_clusters([6, 64], noise)
    assert len(discover_roles(points, metric=metric, tolerance=0).centres) > 2
    assert discover_roles(points, metric=metric).labels.tolist() == labels.tolist()


def test_unmerged_roles_are_the_abstract_actions():
    points = make_clusters([6, 30], 0.5)[0]
    roles, abstraction = discover_roles(points, tolerance=0), abstract(points)
    assert roles.labels.tolist() == abstraction.labels.tolist()
    assert roles.centres == approx(abstraction.centres, abs=1e-6)


def test_a_higher_tree_gives_more_roles():
    points = make_clusters([20, 20], 0.7)[0]
    counts = [len(discover_roles(points, K, tolerance=0).centres) for K in (2, 3, 4)]
    assert counts[0] < min(counts[1:])


def test_complete_grouping_uses_the_unfiltered_correlation_graph():
    points = make_clusters([20, 20], 0.7)[0]
    expected = structent.optimize(np.corrcoef(points).clip(0) * (1 - np.eye(40)), 2, False)
    roles = discover_roles(points, metric="pearson", grouping="complete", tolerance=0)
    assert roles.labels.tolist() == expected.labels().tolist()


@pytest.mark.parametrize("grouping", ["tree", "complete", "kmeans", "shuffled"])
@pytest.mark.parametrize("points", [np.zeros((5, 20)), np.ones((5, 2)), np.ones((1, 20))])
def test_equal_actions_form_one_role(points, grouping):
    assert discover_roles(points, grouping=grouping).masks.tolist() == [[True] * len(points)]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"representations": [1.0, 2.0]}, "must have shape"),
        ({"representations": [[np.nan]]}, "finite"),
        ({"K": 1}, "height"),
        ({"basic": [3]}, "basic action 3 is out of range"),
        ({"basic": [-1]}, "at least 0"),
        ({"tolerance": 2}, "tolerance"),
        ({"grouping": "louvain"}, "grouping"),
        ({"grouping": "kmeans", "clusters": 0}, "clusters"),
    ],
)
def test_invalid_arguments_are_rejected(options, message):
    with pytest.raises(ValueError, match=message):
        discover_roles(**{"representations": np.eye(3), **options})
