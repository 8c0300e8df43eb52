"""The paper's two optimizers against versions that try every step."""

import networkx as nx
import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st
from pytest import approx

import structent as se
from structent.search.greedy import agglomerate
from structent.search.greedy.methods import initialize_agglomeration
from structent.search.layers import make_root_layer
from tests import reference
from tests.search.fixtures import make_units
from tests.strategies import draw_matrices, make_planted_graph


def list_parents(state):
    return state.nodes["parent"].tolist()


@settings(max_examples=40)
@given(draw_matrices(least=5, most=10, ties=False), st.integers(2, 4))
def test_each_step_is_the_best_and_gains_what_equations_24_and_25_predict(W, K):
    walk, units = reference.solve_balanced_walk(W), make_units(W)
    state = initialize_agglomeration(units, make_root_layer(units), K)
    while step := reference.find_greedy_step(list_parents(state), walk, K):
        before = reference.compute_entropy_by_nodes(list_parents(state), walk)
        step_count, gain = agglomerate.join_best_pairs(state, 1)
        assert step_count == 1
        assert gain / np.log(2) == approx(step[0], abs=1e-10)
        after = reference.compute_entropy_by_nodes(list_parents(state), walk)
        assert gain / np.log(2) == approx(before - after, abs=1e-10)
    assert agglomerate.join_best_pairs(state, 1)[1] < 1e-10


def test_gains_stay_exact_when_rescoring_is_delayed():
    W = make_planted_graph(20, 30, 4)[0]
    units = make_units(W)
    state = initialize_agglomeration(units, make_root_layer(units), 4)._replace(work_per_step=1)
    _, gain = agglomerate.join_best_pairs(state, 10**6)
    parent = state.nodes["parent"]
    used = parent != agglomerate.UNUSED
    tree = se.encode(W, np.append(np.cumsum(used) - 1, -1)[parent[used]])
    assert tree.height == 4
    assert se.entropy(W, range(600)) - tree.entropy == approx(gain / np.log(2))


@settings(max_examples=40)
@given(draw_matrices(least=5, most=12, ties=False, symmetric=True))
def test_compress_removes_the_cheapest_node_first(W):
    walk, units = reference.solve_balanced_walk(W), make_units(W)
    state = initialize_agglomeration(units, make_root_layer(units), None)
    agglomerate.join_best_pairs(state, 1000)
    stretched = list_parents(state)
    assert all(stretched.count(node) in (0, 2) for node in range(len(W) + 1, len(stretched)))
    expected = reference.compute_entropy_by_edges(reference.compress_tree(stretched, walk), walk)
    assert se.optimize(W, 2, method="stretch-compress").entropy == approx(expected, abs=1e-10)


def test_both_methods_find_a_ring_of_cliques():
    G = nx.ring_of_cliques(6, 5)
    for method in ("merge-combine", "stretch-compress"):
        assert se.optimize(G, method=method).labels().tolist() == [v // 5 for v in G]
