"""Abstract states, partitions, routes and `discover_skills`."""

from functools import cache
from itertools import pairwise

import gymnasium as gym
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx
from scipy import sparse
from sklearn.metrics import adjusted_mutual_info_score

import structent_rl as rl
from structent_rl.common.rollout import collect_random_transitions
from structent_rl.sisl.config import SISLConfig
from structent_rl.sisl.discovery import count_transitions
from structent_rl.sisl.partitions import compute_partitions
from structent_rl.sisl.routes import RoutePlanner
from structent_rl.sisl.states import build_abstract_states, sample_farthest_points

ROOMS = "structent_rl/FourRooms-v0"


@cache
def collect_short_walks():
    env = gym.make(ROOMS, random_start=True, max_episode_steps=10)
    transitions = collect_random_transitions(env, 15_000, 0)[0]
    return transitions.observations, transitions.next_observations


def score_rooms(skills):
    """Return the AMI between the top-level communities and the rooms, over the cells in rooms."""
    cells = collect_short_walks()[0]
    cells = cells[(cells != 9).all(axis=1)]
    labels = skills.tree.labels()[skills.assign(cells)]
    return adjusted_mutual_info_score((cells > 9) @ [2, 1], labels)


@given(st.integers(0, 999), st.integers(1, 30))
def test_sample_farthest_points_matches_reference(seed, max_count):
    points = np.random.default_rng(seed).integers(4, size=(25, 2)).astype(float)
    expected = [0]
    while len(expected) < max_count:
        distances = np.linalg.norm(points[:, None] - points[expected], axis=2).min(axis=1)
        if not distances.any():
            break
        expected.append(distances.argmax())
    selected = np.empty(max_count, np.int64)
    count = sample_farthest_points(points.T.copy(), np.full(25, np.inf), np.empty(25), selected)
    assert selected[:count].tolist() == expected


@pytest.mark.parametrize("grouping", ["multilevel", "paper", "voronoi"])
def test_an_outlier_becomes_a_landmark_in_any_units(grouping):
    points = np.random.default_rng(0).normal(size=(3000, 3)) * [1000, 0.001, 0]
    points[1234, 1] = 0.02
    states, rows = build_abstract_states(points, 32, grouping=grouping)
    assert 1234 in rows
    assert 1 < len(states.centres) < 32
    assert states.keep_central_landmarks().labels.tolist() == list(range(len(states.centres)))


def test_each_one_hot_observation_is_an_abstract_state():
    env = gym.wrappers.FlattenObservation(gym.make("CliffWalking-v1"))
    transitions = collect_random_transitions(env, 3000, 0)[0]
    skills = rl.discover_skills(transitions.observations, transitions.next_observations)
    cells = transitions.observations.argmax(axis=1)
    assert len(np.unique(cells)) > 30
    assert adjusted_mutual_info_score(cells, skills.assign(transitions.observations)) == approx(1)


def test_top_level_options_are_the_rooms():
    skills = rl.discover_skills(*collect_short_walks())
    assert len(skills.options(1)) == 4
    assert score_rooms(skills) > 0.95
    for option in skills.options(1):
        assert skills.flow.stationary[option.end] == skills.flow.stationary[option.states].max()
    for option in skills.options(1, "rarest"):
        assert skills.visit_counts[option.end] == skills.visit_counts[option.states].min()
    assert len(rl.draw_skills(skills).axes) == 3


def test_only_the_directed_tree_finds_rooms_behind_one_way_doors():
    env = gym.make(ROOMS, door=3, one_way=True, max_episode_steps=300)
    transitions = collect_random_transitions(env, 40_000, 0)[0]
    arrays = transitions.observations, transitions.next_observations
    assert score_rooms(rl.discover_skills(*arrays)) > 0.95
    assert score_rooms(rl.discover_skills(*arrays, directed=False)) < 0.7


def test_root_option_is_the_principal_eigenoption():
    skills = rl.discover_skills(*collect_short_walks())
    counts = skills.counts.toarray()
    eigenvalues, eigenvectors = np.linalg.eig((counts / counts.sum(axis=1, keepdims=True)).T)
    principal = eigenvectors[:, eigenvalues.real.argmax()].real
    principal /= principal.sum()
    (root,) = skills.options(0)
    assert (root.end, len(root.states)) == (principal.argmax(), len(counts))
    sources, targets = counts.nonzero()
    expected = principal[targets] - principal[sources]
    assert skills.intrinsic_reward(sources, targets) == approx(expected, abs=1e-8)


def compute_cell_partitions(**settings):
    """Return the partitions of the four rooms' cells, and the share of transitions each cuts."""
    cells = np.concatenate(collect_short_walks())
    sources, targets = np.unique(cells, axis=0, return_inverse=True)[1].reshape(2, -1)
    counts = count_transitions(sources, targets, targets.max() + 1)
    partitions = compute_partitions(counts, SISLConfig(env=ROOMS, **settings))
    return partitions, (partitions[:, sources] != partitions[:, targets]).mean(axis=1)


@pytest.mark.parametrize("options", ["tree", "undirected", "louvain", "voronoi", "shuffled"])
def test_partitions_are_nested_and_contiguous_unless_shuffled(options):
    partitions, cut_shares = compute_cell_partitions(options=options)
    assert len(partitions) >= 2
    for coarse, fine in pairwise(partitions):
        assert len(set(zip(coarse, fine, strict=True))) == fine.max() + 1
    assert cut_shares[0] > 0.5 if options == "shuffled" else cut_shares[0] < 0.2


def test_shuffled_partitions_keep_the_community_sizes():
    tree, shuffled = (compute_cell_partitions(options=name)[0] for name in ("tree", "shuffled"))
    assert np.array_equal(np.sort(tree), np.sort(shuffled))


def test_routes_respect_direction_and_avoid_an_unreliable_edge():
    counts = np.array([[50, 9, 1, 0], [0, 0, 5, 0], [0, 0, 0, 0], [0, 0, 0, 3]])
    planner = RoutePlanner(np.arange(4.0)[:, None], sparse.csr_array(counts))
    costs, next_vertices = planner.find_routes(2)
    assert costs == approx([10 / 9 + 1, 1, 0, np.inf])
    assert next_vertices.tolist() == [1, 2, 2, 2]
    assert np.isinf(planner.find_routes(0).costs[1:]).all()


def test_discover_skills_validates_its_arguments():
    assert len(rl.discover_skills([[1.0]], [[1.0]]).options(0)) == 1
    with pytest.raises(ValueError, match="one row per transition"):
        rl.discover_skills(np.zeros((3, 2)), np.zeros((2, 2)))
    with pytest.raises(ValueError, match=r"row 1 .*finite"):
        rl.discover_skills([[0], [np.nan]], [[0], [0]])
    with pytest.raises(ValueError, match="at most 16384"):
        rl.discover_skills([[0]], [[1]], landmarks=10**6)
