"""The canonical parent array and its kernels, against naive references."""

import tracemalloc

import networkx as nx
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx
from scipy import sparse

import structent as se
from structent.core.executor import Executor
from structent.tree.measure import measure_tree
from structent.tree.topology import Topology
from tests import reference
from tests.strategies import draw_matrices_with_trees, group_by_label, seeds


def list_subtrees(parent, leaf_count):
    """Return the sorted leaves under each node."""
    paths = [reference.list_ancestors(parent, leaf) for leaf in range(leaf_count)]
    return [[v for v, path in enumerate(paths) if node in path] for node in range(len(parent))]


def encode_with_unary_nodes(W, parent):
    topology = Topology(np.array(parent), len(W), keep_unary=True)
    return se.EncodingTree(measure_tree(se.flow(W), topology, Executor()))


@given(draw_matrices_with_trees(), st.booleans())
def test_canonical_form_keeps_subtrees_and_removes_unary_nodes_on_request(case, keep_unary):
    W, parent = case
    expected = list_subtrees(parent, len(W))
    if not keep_unary:
        expected = map(list, set(map(tuple, expected)))
    canonical = Topology(np.array(parent), len(W), keep_unary).parent
    assert sorted(list_subtrees(canonical.tolist(), len(W))) == sorted(expected)
    assert (canonical[:-1] > np.arange(len(canonical) - 1)).all()


@given(draw_matrices_with_trees(), st.booleans(), seeds)
def test_canonical_form_ignores_the_numbering_of_internal_nodes(case, keep_unary, seed):
    leaf_count, parent = len(case[0]), np.array(case[1])
    new_index = np.r_[: len(parent), -1]
    np.random.default_rng(seed).shuffle(new_index[leaf_count:-1])
    renumbered = np.empty_like(parent)
    renumbered[new_index[:-1]] = new_index[parent]
    actual, expected = (Topology(each, leaf_count, keep_unary) for each in (renumbered, parent))
    assert actual.parent.tolist() == expected.parent.tolist()


@given(draw_matrices_with_trees(), st.booleans())
def test_partitions_follow_the_parent_array(case, keep_unary):
    tree = encode_with_unary_nodes(*case) if keep_unary else se.encode(*case)
    parent, leaf_count = tree.parent.tolist(), len(tree.vertices)
    paths = [reference.list_ancestors(parent, leaf)[::-1] for leaf in range(leaf_count)]
    assert tree.depth[:leaf_count].tolist() == [len(path) - 1 for path in paths]
    for depth in range(tree.height + 2):
        expected = [path[min(depth, len(path) - 1)] for path in paths]
        assert tree.nodes(depth)[tree.labels(depth)].tolist() == expected
        assert tree.nodes(depth).tolist() == list(dict.fromkeys(expected))
        assert set(map(frozenset, tree.communities(depth))) == group_by_label(expected)
    assert tree.community_counts() == [len(tree.nodes(d)) for d in range(1, tree.height)]


@given(draw_matrices_with_trees())
def test_record_lists_each_subtree_as_a_range_by_decreasing_volume(case):
    tree = encode_with_unary_nodes(*case)
    record, parent = tree.data.record, tree.parent.tolist()
    for node, leaves in enumerate(list_subtrees(parent, len(tree.vertices))):
        children = record.get_children(node)
        assert sorted(record.get_members(node)) == leaves
        assert sorted(children) == [child for child, above in enumerate(parent) if above == node]
        assert (np.diff(tree.volume[children]) <= 0).all()
        assert (np.diff(record.leaf_start[children]) > 0).all()
        assert record.community_id[node] == tree.labels(int(tree.depth[node]))[leaves[0]]


@given(draw_matrices_with_trees())
def test_unary_nodes_change_no_entropy_and_survive_reordering_and_tables(case):
    W, tree = case[0], encode_with_unary_nodes(*case)
    assert tree.entropy == approx(se.entropy(*case), abs=1e-12)
    reordered = nx.DiGraph()
    reordered.add_nodes_from(reversed(range(len(W))))
    reordered.update(nx.from_numpy_array(W, create_using=nx.DiGraph))
    for supplied in (tree, tree.to_dataframe()):
        encoded = se.encode(reordered, supplied)
        for depth in range(1, tree.height):
            actual = encoded.get_community_ids(depth)[::-1]
            assert actual.tolist() == tree.labels(depth).tolist()


def test_single_community_works_in_every_query_and_export(tmp_path):
    graph = nx.complete_graph("abc")
    se.detect_communities(graph).save(tmp_path / "tree.json")
    tree = se.EncodingTree.load(tmp_path / "tree.json")
    assert tree == se.encode(graph, ["x"] * 3)
    assert (tree.labels().tolist(), tree.community_counts()) == ([0, 0, 0], [1])
    assert tree.to_newick() == "((a,b,c));"
    assert tree.outline() == "100.0% [0] 3 vertices: a, b, c"
    assert tree.to_linkage()[:, 2:].tolist() == [[1, 2], [1, 3]]
    assert tree.lca("a", "b") == 3
    assert tree.get_intervals()[["start", "stop"]].to_numpy().tolist() == [[0, 3]]
    assert list(se.community_flow(graph, tree).edges(data="weight")) == [(0, 0, approx(1))]
    assert se.compute_membership(graph, tree).toarray().tolist() == [[1]] * 3
    assert se.firmness(graph, tree).shape == (3,)
    assert se.optimize(graph, init=tree).entropy <= tree.entropy


def test_isolated_vertex_costs_a_tree_under_45_bytes():
    n = 1_000_000
    flow, parent = se.flow(sparse.csr_array(([1.0], ([0], [1])), (n, n))), np.r_[np.full(n, n), -1]
    se.encode(np.ones((2, 2)), [0, 1])  # loads the kernels
    tracemalloc.start()
    measure_tree(flow, Topology(parent, n), Executor())
    peak_bytes = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak_bytes < 45 * n


def test_tree_is_immutable():
    tree = se.optimize(nx.karate_club_graph(), 3)
    for name in ("parent", "volume", "cut", "node_entropy", "depth"):
        with pytest.raises(ValueError, match="read-only"):
            getattr(tree, name)[0] = 0
    for name in ("entropy", "vertices", "height"):
        with pytest.raises(AttributeError):
            setattr(tree, name, 0)


def test_chain_of_depth_5000_needs_no_recursion(tmp_path):
    n = 5001
    tree = se.encode(nx.path_graph(n), [n, *range(n, 2 * n - 1), *range(n + 1, 2 * n - 1), -1])
    degree = np.array([1] + [2] * (n - 2) + [1])
    volume = np.cumsum(degree)[1:]
    expected = (np.log2(volume / degree[1:]) + np.log2(volume / degree[:-1])).sum() / degree.sum()
    assert (tree.height, tree.entropy) == (5000, approx(expected))
    assert len(tree.communities(4000)) == 4001
    assert len(repr(tree)) < 200
    assert tree.to_newick().count("(") == 5000
    tree.save(tmp_path / "deep")
    assert se.EncodingTree.load(tmp_path / "deep") == tree
