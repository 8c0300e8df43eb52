"""The connectivity and component-extraction kernels, against NetworkX and dense matrices."""

import networkx as nx
import numpy as np
import pytest
from hypothesis import given
from pytest import approx
from scipy import sparse

from structent.core.arrays import view_rows
from structent.core.executor import Executor
from structent.walk import blocks, stationary
from structent.walk.adjust import analyze_digraph
from structent.walk.components import label_weak_components, match_sinks
from tests.strategies import draw_matrices, group_by_label, make_planted_graph
from tests.walk.chains import convert_to_dense


def analyze_matrix(W):
    return analyze_digraph(view_rows(sparse.csr_array(W)), Executor())


@given(draw_matrices(most=25))
def test_components_match_networkx(W):
    graph, G = analyze_matrix(W), nx.from_numpy_array(W, create_using=nx.DiGraph)
    label, order, sizes = graph.components
    weak_label = label_weak_components(graph.rows, graph.components, graph.out_degree)
    assert group_by_label(label) == set(map(frozenset, nx.strongly_connected_components(G)))
    assert group_by_label(weak_label) == set(map(frozenset, nx.weakly_connected_components(G)))
    assert all(label[u] >= label[v] for u, v in G.edges)
    assert label[order].tolist() == sorted(label, reverse=True)
    assert sorted(order) == list(G)
    assert sizes.tolist() == np.bincount(label).tolist()


@given(draw_matrices(most=25))
def test_degrees_match_masked_sums(W):
    graph = analyze_matrix(W)
    same = np.equal.outer(graph.components.label, graph.components.label)
    for degrees, matrix in ((graph.out_degree, W), (graph.in_degree, W.T)):
        assert degrees.loop == approx(matrix.diagonal())
        assert degrees.inside + degrees.loop == approx((matrix * same).sum(axis=1))
        assert degrees.across == approx((matrix * ~same).sum(axis=1))


@given(draw_matrices(most=20, symmetric=False))
def test_sink_matching_is_maximal_and_follows_paths(W):
    W = np.triu(W, 1)
    graph, G, n = analyze_matrix(W), nx.from_numpy_array(W, create_using=nx.DiGraph), len(W)
    label = graph.components.label
    sources, sinks = np.flatnonzero(~W.any(axis=0)), np.flatnonzero(~W.any(axis=1))
    is_unmatched, match = np.isin(np.arange(n), label[sinks]), np.empty(len(sources), np.int64)
    match_sinks(graph.rows, sources, label, is_unmatched, match, np.full(n, -1), label.copy())
    pairs = dict(zip(sources[match >= 0], label.argsort()[match[match >= 0]], strict=True))
    assert len(set(pairs.values())) == len(pairs)
    assert all(v in sinks and nx.has_path(G, u, v) for u, v in pairs.items())
    assert all(any(nx.has_path(G, u, v) for v in pairs.values()) for u in sources)
    assert all(any(nx.has_path(G, u, v) for u in pairs) for v in sinks)


@given(draw_matrices(most=25, symmetric=False))
def test_rounds_are_the_earliest_that_follow_every_upstream_component(W):
    W = np.triu(W) + np.diag(np.arange(len(W) - 1) % 3 == 0, -1)  # many components of two vertices
    graph = analyze_matrix(W)
    label, _, sizes = graph.components
    rounds, expected = np.zeros(len(sizes), np.uint32), np.zeros(len(sizes), int)
    blocks.assign_rounds(graph.arrivals, graph.components, graph.in_degree.across, 1, rounds)
    for own in reversed(range(len(sizes))):
        upstream = expected[list(set(label[W[:, label == own].any(axis=1)]) - {own})]
        expected[own] = sizes[own] > 1
        while any(r > expected[own] or (r == expected[own] and r % 2) for r in upstream):
            expected[own] += 2
    assert rounds.tolist() == expected.tolist()


@pytest.mark.parametrize("threads", [1, 3])
def test_an_extracted_chain_matches_the_submatrix(threads):
    W, generator, n = make_planted_graph(1, 3000, 3)[0], np.random.default_rng(0), 3000
    graph, (entry_weight, x) = analyze_matrix(W), generator.random((2, n))
    label, order, sizes = graph.components
    lo, hi = np.flatnonzero(label[order] == sizes.argmax())[[0, -1]] + [0, 1]
    x[order[lo:]] = 0.0
    inside, leak = graph.out_degree.inside, graph.out_degree.across
    position = np.full(n, 2**32 - 1, np.uint32)
    system = blocks.System(
        graph.arrivals, graph.components, inside, leak, entry_weight, x, position
    )
    chain = stationary._extract_chain(system, int(lo), int(hi), Executor(threads))[0]

    members, expected = order[lo:hi], np.zeros((hi - lo + 1,) * 2)
    expected[:-1, :-1] = W[members][:, members].toarray().T
    expected[:-1, -1], expected[-1, :-1] = (entry_weight + x @ W)[members], leak[members]
    np.fill_diagonal(expected, 0)
    np.testing.assert_allclose(convert_to_dense(chain.arrivals), expected)
    np.testing.assert_allclose(chain.exit_rate, expected.sum(axis=0))
    assert chain.entry_count == np.count_nonzero(expected)
    assert chain.min_rate == approx(expected[expected > 0].min())
    first_block = members[: blocks.SORT_BLOCK_SIZE]
    assert (np.diff((W != 0).sum(axis=0)[first_block]) >= 0).all()
