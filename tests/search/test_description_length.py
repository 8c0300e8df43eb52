"""The description-length objective and its kernels against the formulas."""

from math import comb, factorial, log

import networkx as nx
import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st
from pytest import approx
from scipy.optimize import minimize_scalar
from scipy.sparse import csr_array
from scipy.sparse.csgraph import connected_components

import structent as se
from structent.core.arrays import view_rows
from structent.core.executor import Executor
from structent.search.connectivity import split_into_components
from structent.search.detection.evidence import build_problem
from structent.search.detection.model import build_objective, fit_partition
from structent.search.layers import insert_groups
from structent.search.multilevel.local_search import LocalSearch
from structent.search.multilevel.merging import merge_to_count
from structent.search.units import contract_units
from tests import reference
from tests.search.fixtures import move_unit
from tests.search.planted import sample_blocks
from tests.strategies import draw_matrices, seeds

graphs = draw_matrices(12, symmetric=True, loops=False, ties=False)


def compute_dispersion(W):
    degree = W.sum(axis=1)
    expected = np.outer(degree, degree) * (1 - np.eye(len(W)))
    expected *= W.sum() / expected.sum()
    sparse_limit = (W**2).sum() / W.sum()
    return np.clip(((W - expected) ** 2).sum() / W.sum(), 1e-6 * sparse_limit, sparse_limit)


def compute_saved_nats(W, labels):
    """The formula of docs/search.md, for one root."""
    n, sizes = len(W), np.bincount(labels)
    if len(sizes) == 1:
        return 0.0
    dispersion, share = compute_dispersion(W), W.sum(axis=1) / W.sum()
    density = 1 - dispersion / ((W**2).sum() / W.sum())
    W = W + np.diag(density * W.sum() * share**2 / (1 - share @ share))
    share = np.bincount(labels, W.sum(axis=1))[labels] / W.sum()
    lift = (labels[:, None] == labels) / np.maximum(share, 1e-300)
    best = minimize_scalar(
        lambda r: -(W * np.log(1 - r + r * lift)).sum() / 2, bounds=(1e-9, 1 - 1e-9)
    )
    arrangements = factorial(n) // factorial(len(sizes)) * comb(n - 1, len(sizes) - 1)
    partition_nats = log(arrangements) - sum(log(factorial(size)) for size in sizes)
    return -best.fun / dispersion - partition_nats


def compute_objective(W, labels, objective, root):
    """The cost at fixed parameters, by a loop over the communities."""
    cost = 0.0
    for label in np.unique(labels):
        members = labels == label
        index, volume = root[members][0], max(W[members].sum() / 2, 1e-300)
        cost -= (
            W[np.ix_(members, members)].sum() / 2 * log(1 + objective.stay_volume[index] / volume)
        )
        cost += objective.community_price[index]
        cost -= objective.size_price[index] * log(factorial(members.sum()))
    return cost


def add_loops(W, problem):
    return W + np.diag(2 * problem.units.internal_flow)


def make_case(W, seed, has_one_root):
    """Return a problem, a random partition of it, and the objective fitted to that."""
    matrix = csr_array(W)
    problem = build_problem(view_rows(matrix), matrix.nnz, Executor(), has_one_root)
    keys = 3 * problem.roots.assignment + np.random.default_rng(seed).integers(3, size=len(W))
    layers = insert_groups(problem.units, np.unique_inverse(keys)[1], problem.roots, Executor())
    fit = fit_partition(problem.model, problem.units, layers)
    return problem, layers, fit, build_objective(problem.model, fit, 1.0)


@given(graphs, seeds)
def test_score_matches_the_formula(W, seed):
    problem, layers, fit, _ = make_case(W, seed, has_one_root=True)
    assert problem.model.observation_flow[0] == approx(compute_dispersion(W), rel=1e-6)
    scale = W.sum() / compute_dispersion(W)  # r is fitted to within 1e-5
    expected = compute_saved_nats(W, layers[0].assignment)
    assert fit.saved_nats[0] == approx(expected, abs=1e-4 * scale)


@given(graphs, seeds)
def test_predicted_gain_equals_the_recomputed_difference(W, seed):
    problem, layers, _, objective = make_case(W, seed, has_one_root=False)
    root, W = problem.roots.assignment, add_loops(W, problem)
    before = compute_objective(W, layers[0].assignment, objective, root)
    for target in range(len(layers[0].volume) + len(layers[1].volume)):
        gain, moved = move_unit(problem.units, layers, 0, target, 1e9, objective)
        after = compute_objective(W, moved[0].assignment, objective, root)
        assert gain == approx(before - after, abs=1e-9)


@given(graphs, seeds)
def test_a_group_moves_to_its_cheapest_adjacent_community(W, seed):
    problem, (communities, roots), _, objective = make_case(W, seed, has_one_root=False)
    labels, root = communities.assignment, problem.roots.assignment
    W = add_loops(W, problem)
    keys, group = np.unique_inverse(2 * labels + np.arange(len(W)) % 2)
    group = group.astype(np.uint32)
    units = contract_units(
        problem.units, group, np.bincount(group, W.sum(1) / 2 + 1e-300), Executor()
    )
    layers = [communities._replace(assignment=(keys // 2).astype(np.uint32)), roots]
    _, moved = move_unit(units, layers, group[0], objective=objective)
    is_moved = group == group[0]
    targets = {labels[0], len(W), *labels[W[is_moved].any(axis=0)]}
    expected = min(
        compute_objective(W, np.where(is_moved, target, labels), objective, root)
        for target in targets
    )
    actual = compute_objective(W, moved[0].assignment[group], objective, root)
    assert actual == approx(expected, abs=1e-4 * W.sum())


@given(graphs, seeds)
def test_a_merge_selects_the_cheapest_adjacent_pair(W, seed):
    problem, _, _, objective = make_case(W, seed, has_one_root=True)
    search, vertices = LocalSearch(0, 0.0, Executor(), objective=objective), np.arange(len(W))
    root, edges, W = problem.roots.assignment, W.nonzero(), add_loops(W, problem)
    labels = merge_to_count(search, problem.units, problem.roots.volume[0], len(W) - 1)
    expected = min(
        compute_objective(W, np.where(vertices == u, v, vertices), objective, root)
        for u, v in zip(*edges, strict=True)
    )
    assert compute_objective(W, labels, objective, root) == approx(expected, abs=1e-9)


@given(draw_matrices(30, symmetric=True), seeds)
def test_components_match_scipy(W, seed):
    labels = np.random.default_rng(seed).integers(3, size=len(W))
    expected = connected_components(csr_array(W * (labels[:, None] == labels)))[1]
    assert split_into_components(view_rows(csr_array(W)), labels).tolist() == expected.tolist()


@settings(max_examples=8)
@given(seeds, st.sampled_from([(4, 3), (3, 3), (7,)]))
def test_tiny_graphs_reach_the_enumerated_optimum(seed, sizes):
    W = sample_blocks(sizes, 0.95 if len(sizes) > 1 else 0.4, 0.03, seed=seed)[0].toarray()
    W = np.maximum(W, nx.to_numpy_array(nx.path_graph(len(W))))
    expected = 0.0
    for partition in reference.enumerate_partitions(tuple(range(len(W)))):
        labels = np.empty(len(W), int)
        for label, members in enumerate(partition):
            labels[list(members)] = label
        expected = max(expected, compute_saved_nats(W, labels))
    tree = se.detect_communities(W)
    assert tree.description_length_saved * log(2) == approx(expected, abs=1e-3)
    assert compute_saved_nats(W, tree.labels()) == approx(expected, abs=1e-3)
