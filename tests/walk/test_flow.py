"""The flow of a graph under the three adjustments."""

import tracemalloc

import networkx as nx
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx
from scipy import sparse
from scipy.sparse.linalg import spsolve

import structent as se
from structent.core.executor import Executor
from structent.graph.adjacency import view_as_csr
from structent.graph.convert import convert_graph
from structent.walk.flow import solve_flow
from structent.walk.pairs import compute_pair_weights
from structent.walk.solvers import iteration
from tests import reference
from tests.strategies import draw_matrices, make_planted_graph, seeds
from tests.walk.chains import convert_to_dense, draw_normal, make_lattice, make_reversible_graph

adjustments = st.sampled_from(["balance", "minimal", "teleport"])


def convert_matrix(W):
    return convert_graph(W, None, "weight", Executor())


@given(draw_matrices(most=10))
def test_balance_matches_its_definition(W):
    pi, edge_flow, reentry = reference.solve_balanced_walk(W)
    flow = se.flow(W)
    assert flow.stationary == approx(pi, abs=1e-13)
    assert flow.to_scipy().toarray() == approx(edge_flow, abs=1e-13)
    assert flow.reentry == approx(reentry, abs=1e-13)


@given(draw_matrices(most=12), adjustments)
def test_pi_is_stationary(W, adjust):
    flow = se.flow(W, adjust=adjust)
    assert flow.stationary.sum() == approx(1)
    assert flow.to_scipy().sum(axis=0) + flow.reentry == approx(flow.stationary, abs=1e-13)
    assert ((flow.stationary > 0) == (W.sum(axis=0) + W.sum(axis=1) > 0)).all()


@given(draw_matrices(most=12))
def test_teleport_is_pagerank_on_the_vertices_with_edges(W):
    G = nx.from_numpy_array(W, create_using=nx.DiGraph)
    G.remove_nodes_from(list(nx.isolates(G)))
    rank = nx.pagerank(G, tol=1e-14, max_iter=1000)
    expected = [rank.get(v, 0) for v in range(len(W))]
    assert se.flow(W, adjust="teleport").stationary == approx(expected, abs=1e-11)


@given(draw_matrices(most=14))
def test_minimal_adds_the_fewest_edges_that_connect(W):
    G = nx.from_numpy_array(W, create_using=nx.DiGraph)
    G.remove_nodes_from(list(nx.isolates(G)))
    dag = nx.condensation(G)
    terminal_counts = [
        sum(d == 0 for _, d in degrees) for degrees in (dag.in_degree, dag.out_degree)
    ]
    flow = se.flow(W, adjust="minimal")
    used = flow.to_scipy().toarray() > 0
    assert (used & (W == 0)).sum() == (max(terminal_counts) if len(dag) > 1 else 0)
    assert nx.is_strongly_connected(nx.from_numpy_array(used, create_using=nx.DiGraph).subgraph(G))
    adjusted = (W + (used & (W == 0)) * 1e-6 * W[W > 0].min())[np.ix_(list(G), list(G))]
    exact = reference.solve_stationary(adjusted / adjusted.sum(axis=1, keepdims=True))
    assert flow.stationary[list(G)] == approx(exact, rel=1e-9, abs=0)


@given(draw_matrices(most=10), adjustments)
def test_pair_flow_sums_both_directions_without_loops(W, adjust):
    flow = se.flow(W, adjust=adjust)
    edge_flow = flow.to_scipy().toarray()
    expected = (edge_flow + edge_flow.T) * (1 - np.eye(len(W)))
    assert convert_to_dense(flow.pair_flow) == approx(expected, rel=1e-14, abs=0)
    assert flow.loop_flow == approx(edge_flow.diagonal(), rel=1e-14, abs=0)
    assert flow.entry_count == np.count_nonzero(expected)


@given(draw_matrices(most=10))
def test_pair_weights_match_the_dense_sum(W):
    pairs, scaled = compute_pair_weights(convert_matrix(W), Executor()), W / W.max()
    expected = (scaled + scaled.T) * (1 - np.eye(len(W)))
    assert convert_to_dense(pairs.rows) == approx(expected)
    assert pairs.entry_count == np.count_nonzero(expected)
    assert pairs.out_degree == approx(scaled.sum(axis=1))
    assert pairs.in_degree == approx(scaled.sum(axis=0))
    assert pairs.loop_weight == approx(scaled.diagonal())


@given(draw_matrices(most=8), adjustments, st.sampled_from([0, 20]), seeds)
def test_isolated_vertices_change_nothing_and_the_graph_is_recoverable(W, adjust, count, seed):
    size = len(W) + count
    kept = np.sort(np.random.default_rng(seed).permutation(size)[: len(W)])
    padded, block = np.zeros((size, size)), np.ix_(kept, kept)
    padded[block] = W
    flow, expected = se.flow(padded, adjust=adjust), se.flow(W, adjust=adjust)
    for name in ("stationary", "reentry", "loop_flow"):
        assert getattr(flow, name)[kept] == approx(getattr(expected, name))
    assert flow.to_scipy().toarray()[block] == approx(expected.to_scipy().toarray())
    assert convert_to_dense(flow.pair_flow)[block] == approx(convert_to_dense(expected.pair_flow))
    assert (flow.pair_flow.start[1:] >= flow.pair_flow.stop[:-1]).all()
    graph = flow.recover_adjacency(Executor())
    assert view_as_csr(graph.rows).toarray() / graph.max_weight == approx(
        padded / W.max(), abs=0, rel=1e-12
    )


@pytest.mark.parametrize("targets", [[1, 2, 0], [1, 0, 2]], ids=["directed", "symmetric"])
def test_an_isolated_vertex_costs_under_40_bytes(targets):
    n = 500_000
    graph = convert_matrix(sparse.csr_array((np.ones(3), ([0, 1, 2], targets)), (n, n)))
    solve_flow(graph, None, "balance", Executor())  # loads the kernels
    tracemalloc.start()
    solve_flow(graph, None, "balance", Executor())
    peak_bytes = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak_bytes < 40 * n


def test_flow_does_not_accumulate_in_a_sink():
    edges = [("a", "b"), ("b", "c"), ("c", "c")]
    assert se.flow(edges, directed=True).stationary == approx([0.25, 0.25, 0.5])


def test_rounding_cannot_hide_an_exit():
    flow = se.flow([(0, 1, 1e-30), (1, 2, 0.1), (2, 3, 0.1), (3, 1, 0.1)], directed=True)
    assert flow.stationary == approx([1e-29 / 3, 1 / 3, 1 / 3, 1 / 3], rel=1e-9, abs=0)


@pytest.mark.parametrize("exponent", [30, 140])
def test_scaling_the_rows_of_a_strongly_connected_graph_changes_nothing(exponent):
    W = make_planted_graph(4, 100, 12)[0]
    scale = 10.0 ** np.random.default_rng(0).uniform(-exponent, exponent, 400)
    expected = reference.solve_by_gth(W.toarray())
    assert se.flow(sparse.diags_array(scale) @ W).stationary == approx(expected, rel=1e-8, abs=0)


def test_long_periodic_cycle():
    n = 20_000
    W = sparse.coo_array((np.exp(draw_normal(n)), (np.arange(n), (np.arange(n) + 1) % n)))
    assert se.flow(W).stationary == approx(np.full(n, 1 / n), rel=1e-9)


def test_a_component_whose_visit_count_overflows():
    """The only edge out leaves from a vertex whose π is 900 orders of magnitude below the peak."""
    W, pi = make_reversible_graph(make_lattice(3000), -0.7 * np.arange(3000))
    W = sparse.block_diag([W, [[0]]], "lil")
    W[2999, 3000] = 1
    assert se.flow(W).stationary[:100] == approx(pi[:100], rel=1e-6)


@pytest.mark.parametrize("degree", [2, 6])
def test_large_reducible_graph_against_a_direct_solver(degree):
    W = make_planted_graph(20, 60, degree)[0]
    out_degree, has_edges = W.sum(axis=1), W.sum(axis=1) + W.sum(axis=0) > 0
    P = sparse.diags_array(1 / np.maximum(out_degree, 1)) @ W
    rank = spsolve((sparse.eye_array(1200) - 0.85 * P.T).tocsc(), has_edges.astype(float))
    assert se.flow(W, adjust="teleport").stationary == approx(rank / rank.sum(), rel=1e-9)
    for adjust in ("balance", "minimal"):
        flow = se.flow(W, adjust=adjust)
        assert flow.to_scipy().sum(axis=0) + flow.reentry == approx(flow.stationary, rel=1e-9)


@pytest.mark.parametrize("mixing", [0.2, 0.005, 0.0003], ids=["sweeps", "multigrid", "components"])
def test_the_thread_count_changes_no_bit(mixing):
    W = make_planted_graph(500, 80, 12, mixing=mixing)[0]
    one, *others = (se.flow(W, threads=threads) for threads in (1, 2, 16))
    for other in others:
        assert np.array_equal(other.stationary, one.stationary)
        assert (other.to_scipy() != one.to_scipy()).nnz == 0


def test_an_initial_estimate_saves_steps_and_keeps_the_result(monkeypatch):
    graph, steps = convert_matrix(make_planted_graph(100, 100, 6)[0]), []
    run_schedule = iteration.run_schedule
    monkeypatch.setattr(iteration, "run_schedule", lambda *a: steps.append(run_schedule(*a)))

    def solve(initial):
        steps.clear()
        return solve_flow(graph, None, "balance", Executor(), initial).stationary, len(steps)

    pi, cold_step_count = solve(None)
    assert solve(pi)[1] < cold_step_count / 2
    misleading = np.exp(draw_normal(len(pi), 20))
    for initial in (pi, np.where(np.arange(len(pi)) % 3, pi, np.nan), 0 * pi, misleading):
        assert solve(initial)[0] == approx(pi, rel=1e-8, abs=0)


def test_an_unconverged_result_is_never_returned(monkeypatch):
    monkeypatch.setattr(iteration, "TOLERANCE", 0.0)
    with pytest.raises(se.ConvergenceError, match="mixes too slowly"):
        se.flow(make_reversible_graph(make_lattice(15, 15, 15), draw_normal(3375))[0])
    monkeypatch.setattr(iteration, "TOLERANCE", 0.1)
    monkeypatch.setattr(iteration._Iteration, "verify_solution", lambda *_: True)
    with pytest.raises(se.ConvergenceError, match="residual"):
        se.flow(make_planted_graph(100, 100, 6)[0])


def test_a_flow_replaces_its_graph_and_is_independent_of_later_changes_to_it():
    W = make_planted_graph(4, 10, 3)[0]
    W.data[:] = 1.0  # weights that need no scaling are not copied during the solve
    flow, expected = se.flow(W, adjust="teleport"), se.optimize(W, 3, adjust="teleport")
    edge_flow = flow.to_scipy()
    W.data[:], W.indices[:] = 9, 0
    assert se.optimize(flow, 3) == expected
    assert (flow.to_scipy() != edge_flow).nnz == 0
    for conflict in ({"adjust": "minimal"}, {"directed": False}, {"weight": None}):
        with pytest.raises(ValueError, match="cannot change a Flow"):
            se.entropy(flow, **conflict)
