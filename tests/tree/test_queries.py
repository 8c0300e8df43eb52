"""The queries of a tree that need no graph."""

import networkx as nx
import numpy as np
import pytest
from hypothesis import given
from pytest import approx

import structent as se
from tests import reference
from tests.strategies import draw_matrices_with_trees

KARATE = nx.karate_club_graph()


@pytest.mark.parametrize("method", ["multilevel", "merge-combine", "stretch-compress"])
def test_entropy_by_height_equals_the_result_at_each_k(method):
    curve = se.optimize(KARATE, 5, method=method).entropy_by_height
    assert curve == approx({K: se.optimize(KARATE, K, method=method).entropy for K in range(1, 6)})


def test_enough_height():
    tree = se.optimize(nx.disjoint_union_all([nx.path_graph(2)] * 8), 5)
    assert tree.entropy_by_height == approx({1: 4, 2: 1, 3: 1, 4: 1, 5: 1})
    assert tree.enough_height() == 2
    assert [se.optimize(KARATE, 5).enough_height(share) for share in (0, 0.5, 1)] == [1, 2, 5]


@given(draw_matrices_with_trees(most=20))
def test_lca_and_conditional_entropy_of_all_pairs(case):
    tree, n = se.encode(*case), len(case[0])
    parent, u, v = tree.parent.tolist(), np.arange(n)[:, None], np.arange(n)
    lcas = [[reference.find_lca(parent, a, b) for b in range(n)] for a in range(n)]
    assert tree.lca(u, v).tolist() == lcas

    def sum_path_entropy(a, b):
        path = reference.list_ancestors(parent, b)
        return tree.node_entropy[path[: path.index(lcas[a][b])]].sum()

    expected = np.array([[sum_path_entropy(a, b) for b in range(n)] for a in range(n)])
    assert tree.conditional_entropy(u, v) == approx(expected, abs=1e-12)


def test_lca_takes_names_and_a_tuple_is_one_name():
    tree = se.encode(nx.cycle_graph([(0, 0), (0, 1), "c", "d"]), [0, 0, 1, 1])
    assert tree.lca((0, 0), (0, 1)) == 4
    assert tree.lca("c", ["c", "d", (0, 1)]).tolist() == [2, 5, 6]
    assert tree.conditional_entropy("c", (0, 0)) == approx(0.5)
    with pytest.raises(ValueError, match="'z' is not a vertex"):
        tree.lca("c", ["d", "z"])


@given(draw_matrices_with_trees(most=15))
def test_top_vertices_have_the_largest_edge_inflow(case):
    tree, inflow = se.encode(*case), reference.solve_balanced_walk(case[0])[1].sum(0)
    for names, members in zip(tree.top_vertices(count=2), tree.communities(), strict=True):
        assert inflow[names] == approx(sorted(inflow[list(members)])[::-1][:2], abs=1e-12)


@pytest.mark.parametrize("adjust", ["balance", "teleport"])
def test_vertex_without_incoming_edges_ranks_last(adjust):
    edges = [("sender", recipient) for recipient in "abc"]
    tree = se.encode(edges, [0] * 4, directed=True, adjust=adjust)
    assert tree.top_vertices()[0][-1] == "sender"
