"""The ordered search against enumeration and against a dynamic program without pruning."""

from functools import cache
from itertools import combinations, pairwise, product

import numpy as np
import pytest
from pytest import approx
from scipy import sparse

import structent as se
from structent.core.executor import Executor
from structent.search.ordered.search import search_ordered


def optimize_ordered(matrix, height, max_length=None, max_size=None, threads=1):
    flow = se.flow(matrix)
    with Executor(threads) as executor:
        topology, costs = search_ordered(flow, height, max_length, max_size, executor)
    return se.encode(flow, topology.parent), costs


def list_members(tree):
    """Return the sorted vertices under each node other than the leaves and the root."""
    members = {}
    for vertex in range(len(tree.vertices)):
        node = tree.parent[vertex]
        while tree.parent[node] >= 0:
            members.setdefault(node, []).append(vertex)
            node = tree.parent[node]
    return members


def enumerate_subtrees(start, stop, height, max_length, max_size, is_root=False):
    """Yield each allowed subtree over `start:stop` as the list of its nodes' intervals."""
    length = stop - start
    if length == 1:
        yield []
    if length == 1 or height == 0 or (length > max_length and not is_root):
        return
    for cut_count in range(1, length):
        if cut_count == length - 1 and length > max_size and not is_root:
            continue
        for cuts in combinations(range(start + 1, stop), cut_count):
            children = [
                list(enumerate_subtrees(*child, height - 1, max_length, max_size))
                for child in pairwise((start, *cuts, stop))
            ]
            for subtrees in product(*children):
                yield [(start, stop), *(interval for subtree in subtrees for interval in subtree)]


def compute_cost(flow, intervals):
    """Return the sum of f(u, v) · log2 V(lca(u, v)). Parents precede children in `intervals`."""
    lca_volume = np.ones((len(flow.vertices),) * 2)
    for start, stop in intervals:
        lca_volume[start:stop, start:stop] = flow.stationary[start:stop].sum() or 1
    np.fill_diagonal(lca_volume, 1)
    return (flow.to_scipy().toarray() * np.log2(lca_volume)).sum()


def make_contact_matrix(bin_count, seed):
    rng = np.random.default_rng(seed)
    bins = np.arange(bin_count)
    domain = np.cumsum(rng.random(bin_count) < 0.1)
    expected = 40 * (1 + 3 * (domain[:, None] == domain)) / (1 + abs(bins[:, None] - bins)) ** 1.5
    counts = np.triu(rng.poisson(expected), 1) * rng.lognormal(0, 1, bin_count)
    return counts + counts.T


@pytest.mark.parametrize("seed", range(24))
def test_entropy_equals_the_minimum_over_all_interval_trees(seed):
    rng = np.random.default_rng(seed)
    vertex_count, height = int(rng.integers(4, 8)), int(rng.integers(2, 6))
    max_length, max_size = (int(bound) for bound in rng.choice([2, 3, 4, 9, 9, 9], 2))
    shape = (vertex_count, vertex_count)
    matrix = rng.lognormal(0, 1, shape) * (rng.random(shape) < 0.35)
    flow = se.flow(matrix)
    flat_entropy = se.entropy(flow, list(range(vertex_count)))

    tree, costs = optimize_ordered(matrix, height, max_length, max_size)

    assert tree.height <= height
    assert tree.entropy == approx(flat_entropy + costs[max(costs)] / np.log(2), abs=1e-11)
    for tree_height in range(1, height + 1):
        candidates = enumerate_subtrees(0, vertex_count, tree_height, max_length, max_size, True)
        expected = min(compute_cost(flow, intervals) for intervals in candidates)
        assert costs[min(tree_height, max(costs))] / np.log(2) == approx(expected, abs=1e-11)
    for members in list_members(tree).values():
        assert len(members) == members[-1] - members[0] + 1 <= max_length


@pytest.mark.parametrize(("bin_count", "height", "max_length"), [(72, 3, 72), (60, 4, 21)])
def test_pruning_and_vector_lanes_keep_the_optimum(bin_count, height, max_length):
    matrix = make_contact_matrix(bin_count, seed=height)
    edge_flow = matrix / matrix.sum()

    @cache
    def compute_internal_flow(start, stop):
        return edge_flow[start:stop, start:stop].sum()

    @cache
    def compute_best_cost(start, stop, height):
        log_volume = np.log(edge_flow[start:stop].sum())
        prefix_cost = {start: compute_internal_flow(start, stop) * log_volume}
        if height == 1:
            return prefix_cost[start]
        for child_stop in range(start + 1, stop + 1):
            prefix_cost[child_stop] = min(
                prefix_cost[child_start]
                + compute_best_cost(child_start, child_stop, height - 1)
                - compute_internal_flow(child_start, child_stop) * log_volume
                for child_start in range(max(start, child_stop - max_length), child_stop)
            )
        return prefix_cost[stop]

    tree, _ = optimize_ordered(matrix, height, max_length, threads=2)
    expected = se.entropy(matrix) + compute_best_cost(0, bin_count, height) / np.log(2)
    assert tree.entropy == approx(expected, abs=1e-10)


def test_an_empty_bin_is_inside_a_domain_or_between_two():
    domain = np.array([0, 0, -1, 0, 0, -1, -1, 1, 1, 1, -1])
    matrix = ((domain[:, None] == domain) & (domain >= 0)) * (1 - np.eye(len(domain)))
    tree, _ = optimize_ordered(matrix, 2)
    assert sorted(list_members(tree).values()) == [[0, 1, 2, 3, 4], [7, 8, 9]]


def test_max_size_holds_where_no_small_interval_has_internal_flow():
    matrix = np.kron(np.eye(2), np.eye(6, k=3) + np.eye(6, k=-3))
    tree, _ = optimize_ordered(matrix, 3, max_size=2)
    assert [len(community) for community in tree.communities(1)] == [6, 6]
    assert max(map(len, tree.communities(tree.height - 1))) == 2


@pytest.mark.parametrize("matrix", [np.zeros((1, 1)), np.zeros((3, 3)), np.eye(3)])
def test_a_graph_without_edges_between_vertices_gets_the_flat_tree(matrix):
    assert optimize_ordered(matrix, 3)[0].height == 1


def test_an_oversized_problem_is_refused_with_an_allowed_max_length():
    path = sparse.eye_array(10_000, k=1) + sparse.eye_array(10_000, k=-1)
    with pytest.raises(ValueError, match="pass max_length=1062 or less"):
        optimize_ordered(path, 3)
