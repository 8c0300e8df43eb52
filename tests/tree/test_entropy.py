"""The entropy against the paper's equations."""

import networkx as nx
import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx

import structent as se
from tests import reference
from tests.strategies import draw_matrices, draw_matrices_with_trees, seeds


@given(draw_matrices_with_trees())
def test_node_and_edge_formulas_agree(case):
    W, parent = case
    walk = reference.solve_balanced_walk(W)
    assert se.entropy(W, parent) == approx(
        reference.compute_entropy_by_nodes(parent, walk), abs=1e-11
    )
    assert se.entropy(W, parent) == approx(
        reference.compute_entropy_by_edges(parent, walk), abs=1e-11
    )


@given(draw_matrices_with_trees())
def test_each_node_has_its_volume_cut_and_entropy(case):
    W, parent = case
    tree, walk = se.encode(W, parent), reference.solve_balanced_walk(W)
    parent = tree.parent.tolist()
    volume, cut = reference.compute_volumes(parent, walk[0]), reference.compute_cuts(parent, walk)
    terms = [g and g * np.log2(volume[parent[a]] / volume[a]) for a, g in enumerate(cut)]
    assert tree.volume == approx(volume, abs=1e-12)
    assert tree.cut == approx(cut, abs=1e-12)
    assert tree.node_entropy == approx(terms, abs=1e-11)


@given(draw_matrices(loops=False), st.sampled_from(["balance", "minimal", "teleport"]))
def test_flat_tree_gives_the_one_dimensional_entropy_without_loops(W, adjust):
    flat = se.entropy(W, range(len(W)), adjust=adjust)
    assert flat == approx(se.entropy(W, adjust=adjust), abs=1e-11)


def test_self_loop_adds_volume_but_no_cut():
    edges = [("a", "a"), ("a", "b"), ("b", "a")]
    tree = se.encode(edges, [0, 1], directed=True)
    assert tree.volume == approx([2 / 3, 1 / 3, 1])
    assert tree.cut == approx([1 / 3, 1 / 3, 0])
    assert tree.entropy < se.entropy(edges, directed=True)


@given(draw_matrices_with_trees(symmetric=True))
def test_symmetric_digraph_gives_the_undirected_value(case):
    W, parent = case
    expected = approx(reference.compute_undirected_entropy(parent, W), abs=1e-11)
    assert se.entropy(nx.from_numpy_array(W, create_using=nx.DiGraph), parent) == expected
    assert se.entropy(nx.from_numpy_array(W), parent) == expected
    assert se.entropy(nx.from_numpy_array(W), parent, directed=True) == expected


@given(
    draw_matrices_with_trees(),
    st.sampled_from([1e-300, 0.1, 7.0, 1e307]),
    st.sampled_from(["balance", "minimal", "teleport"]),
)
def test_scaling_weights_changes_nothing(case, factor, adjust):
    W, parent = case
    scaled = se.entropy(W * factor, parent, adjust=adjust)
    assert scaled == approx(se.entropy(W, parent, adjust=adjust), abs=1e-10)


@given(draw_matrices_with_trees(), seeds)
def test_renaming_and_reordering_vertices_changes_nothing(case, seed):
    W, parent = case
    G = nx.relabel_nodes(nx.from_numpy_array(W, create_using=nx.DiGraph), lambda v: f"v{v}")
    shuffled = nx.DiGraph()
    shuffled.add_nodes_from(np.random.default_rng(seed).permutation(list(G)).tolist())
    shuffled.add_edges_from(G.edges(data=True))
    assert se.entropy(shuffled, se.encode(G, parent)) == approx(se.entropy(W, parent), abs=1e-11)
