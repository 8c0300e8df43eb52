"""The multilevel search's kernels and operators against recomputation."""

from functools import partial

import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx

from structent.core.executor import Executor
from structent.search.layers import (
    build_parent_array,
    compute_cost,
    list_insertions,
    make_root_layer,
)
from structent.search.multilevel import operators
from structent.search.multilevel.crossover import combine_insertions
from structent.search.multilevel.local_search import LocalSearch
from structent.search.multilevel.subproblems import solve_subproblems
from structent.search.multilevel.visit_order import fill_queue
from structent.search.units import contract_units, restrict_to_groups
from tests import reference
from tests.search.fixtures import (
    compute_entropy,
    compute_saved_bits,
    densify_rows,
    make_layers,
    make_units,
    move_unit,
)
from tests.strategies import draw_matrices, draw_matrices_with_trees, make_planted_graph, seeds

LN2 = np.log(2)
heights = st.integers(2, 4)


def assert_cost_matches_entropy(W, layers, tolerance=1e-11):
    assert -compute_cost(layers) / LN2 == approx(compute_saved_bits(W, layers), abs=tolerance)


@given(draw_matrices_with_trees(most=12), heights)
def test_cost_is_the_entropy_up_to_a_constant(case, K):
    assert_cost_matches_entropy(case[0], make_layers(*case, K))


@given(draw_matrices_with_trees(), heights, seeds)
def test_predicted_gain_equals_the_entropy_difference(case, K, seed):
    W, layers = case[0], make_layers(*case, K)
    units, rng = make_units(W), np.random.default_rng(seed)
    for target in range(sum(len(layer.volume) for layer in layers)):
        gain, moved = move_unit(units, layers, rng.integers(2), target, temperature=1e6)
        expected = compute_entropy(W, layers) - compute_entropy(W, moved)
        assert gain / LN2 == approx(expected, abs=1e-11)
        assert_cost_matches_entropy(W, moved)


@given(draw_matrices_with_trees(), heights, st.integers(0, 1))
def test_a_visit_selects_the_cheapest_ancestor_of_a_neighbor(case, K, unit):
    W, layers = case[0], make_layers(*case, K)
    walk, parent = reference.solve_balanced_walk(W), build_parent_array(layers).tolist()
    neighbors = [unit, *np.flatnonzero(W[unit] + W[:, unit])]
    targets = {node for v in neighbors for node in reference.list_ancestors(parent, v)[1:]}
    trees = ([*parent[:unit], target, *parent[unit + 1 :]] for target in targets)
    expected = min(reference.compute_entropy_by_edges(tree, walk) for tree in trees)
    _, moved = move_unit(make_units(W), layers, unit)
    assert compute_entropy(W, moved) == approx(expected, abs=1e-4)


@given(draw_matrices_with_trees(most=12), heights, seeds)
def test_predicted_gain_of_a_sibling_group_equals_the_entropy_difference(case, K, seed):
    W, layers = case[0], make_layers(*case, K)
    units, bottom = make_units(W), layers[0]
    halves = 2 * bottom.assignment + np.random.default_rng(seed).integers(2, size=len(W))
    keys, group = np.unique(halves, return_inverse=True)
    group = group.astype(np.uint32)
    groups = contract_units(units, group, np.bincount(group, units.volume), Executor())
    coarse = [bottom._replace(assignment=(keys // 2).astype(np.uint32)), *layers[1:]]
    gain, moved = move_unit(groups, coarse, group[0])
    moved[0] = moved[0]._replace(assignment=moved[0].assignment[group])
    assert gain / LN2 == approx(compute_entropy(W, layers) - compute_entropy(W, moved), abs=1e-11)


@given(draw_matrices(12), seeds)
def test_contraction_and_restriction_match_matrix_algebra(W, seed):
    units = make_units(W)
    group = np.random.default_rng(seed).integers(3, size=len(W)).astype(np.uint32)
    indicator, pair_flow = np.eye(3)[group], densify_rows(units.rows)
    product = indicator.T @ pair_flow @ indicator
    coarse = contract_units(units, group, np.ones(3), Executor())
    assert densify_rows(coarse.rows) + 2 * np.diag(coarse.internal_flow) == approx(product)
    assert coarse.entry_count == np.count_nonzero(product - np.diag(np.diag(product)))
    assert coarse.vertex_count.tolist() == indicator.sum(axis=0).tolist()
    restricted = restrict_to_groups(units, group, Executor())
    assert densify_rows(restricted.rows) == approx(pair_flow * (indicator @ indicator.T))


@given(draw_matrices_with_trees(most=12))
def test_a_subproblem_is_the_subgraph_under_its_roots(case):
    units, roots, subgraphs = make_units(case[0]), make_layers(*case, 2)[0], []

    def record_subgraph(search, subgraph, above):
        subgraphs.append(densify_rows(subgraph.rows))
        return operators.split_layer(search, subgraph, above)

    if units.entry_count:
        solve_subproblems(LocalSearch(0, 0.0, Executor()), units, roots, record_subgraph)
        label, order = roots.assignment, np.argsort(roots.assignment, kind="stable")
        expected = densify_rows(units.rows) * (label == label[:, None])
        assert subgraphs[0] == approx(expected[np.ix_(order, order)])


@given(draw_matrices_with_trees(most=14), heights, seeds)
def test_operators_never_increase_the_cost_and_keep_it_exact(case, K, seed):
    W, layers = case[0], make_layers(*case, K)
    search = LocalSearch(seed, 0.0, Executor())
    for operator in (operators.regroup_layer, operators.refine_layer, operators.rebuild_layer):
        result = operators.apply_to_layers(search, make_units(W), layers, operator)
        assert compute_cost(result) <= compute_cost(layers) + 1e-12
        assert_cost_matches_entropy(W, result)


@given(draw_matrices_with_trees(least=10, most=20), heights)
def test_combined_insertion_is_no_worse_than_any_single_position(case, K):
    W, split_layer = case[0], partial(operators.split_layer, LocalSearch(0, 0.0, Executor()))
    insertions = list_insertions(make_units(W), make_layers(*case, K), split_layer, Executor())
    combined = combine_insertions(insertions)
    assert compute_cost(combined) <= min(map(compute_cost, insertions)) + 1e-12
    assert_cost_matches_entropy(W, combined)


def test_parallel_batches_keep_the_cost_exact():
    W = make_planted_graph(600, 100, 12)[0]
    with Executor(3) as executor:
        units, search = make_units(W), LocalSearch(0, 1e-3, executor)
        layers = operators.split_layer(search, units, make_root_layer(units))
        layers[:1] = operators.split_layer(search, units, layers[0])
        assert_cost_matches_entropy(W, search.move_nodes(units, layers), 1e-9)


@given(draw_matrices(40), seeds, st.sampled_from([0, 4]))
def test_the_queue_holds_the_units_with_edges_and_negative_slack(W, seed, run_bits):
    units, slack = make_units(W), np.random.default_rng(seed).normal(size=len(W))
    scratch, queue = np.empty((2, len(W)), np.uint32)
    unit_count, entry_count = fill_queue(
        slack, units.rows, seed, run_bits, np.empty(64, np.int64), scratch, queue
    )
    degree = (densify_rows(units.rows) > 0).sum(axis=1) * (slack < 0)
    assert sorted(queue[:unit_count]) == np.flatnonzero(degree).tolist()
    assert entry_count == degree.sum()
