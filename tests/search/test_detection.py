"""What `detect_communities` promises."""

import networkx as nx
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pytest import approx
from scipy import sparse
from scipy.sparse.csgraph import connected_components
from sklearn.metrics import adjusted_mutual_info_score

import structent as se
from tests.search.planted import apply_weights, sample_blocks, sample_graph
from tests.strategies import draw_matrices, group_by_label, make_planted_graph


def draw_lognormal(sigma):
    return lambda source, _: np.random.default_rng(0).lognormal(0, sigma, len(source))


def sample_random(n, probability, **options):
    return sample_blocks([n], probability, 0, **options)[0]


@pytest.mark.parametrize("directed", [False, True])
@pytest.mark.parametrize(
    ("sizes", "inside", "outside"),
    [
        ([900, 900], 0.016, 0.002),
        ([5] * 200, 0.95, 0.001),
        ([600, 300, 100, 50, 30, 20], 0.3, 0.005),
        ([300] * 3, 0.3, 0.2),
    ],
    ids=["large", "small", "uneven", "dense"],
)
def test_planted_groups_are_recovered(sizes, inside, outside, directed):
    W, groups = sample_blocks(sizes, inside, outside, directed=directed)
    assert adjusted_mutual_info_score(groups, se.detect_communities(W).labels()) > 0.95


@pytest.mark.parametrize(
    "make_graph",
    [
        lambda: sample_random(1000, 0.003),
        lambda: sample_random(1000, 0.02),
        lambda: sample_random(1000, 0.004, directed=True),
        lambda: apply_weights(sample_random(1000, 0.01), draw_lognormal(2)),
        lambda: apply_weights(sample_random(100, 1), draw_lognormal(2)),
        lambda: nx.to_scipy_sparse_array(nx.random_regular_graph(3, 1000, seed=0)),
        lambda: nx.to_scipy_sparse_array(nx.barabasi_albert_graph(1000, 2, seed=0)),
        lambda: nx.to_scipy_sparse_array(nx.complete_graph(12)),
        lambda: nx.to_scipy_sparse_array(nx.star_graph(30)),
    ],
)
def test_a_graph_without_structure_has_one_community_per_weak_component(make_graph):
    W = make_graph()
    tree = se.detect_communities(W, "auto")
    assert tree.labels().tolist() == connected_components(W, connection="weak")[1].tolist()
    assert (tree.height, tree.description_length_saved) == (2, 0)


def test_one_community_survives_saving(tmp_path):
    se.detect_communities(nx.complete_graph(6)).save(tmp_path / "tree.json")
    assert se.EncodingTree.load(tmp_path / "tree.json").labels().tolist() == [0] * 6


@pytest.mark.parametrize("size", [3, 4, 5, 8])
def test_two_small_cliques_are_separated(size):
    tree = se.detect_communities(nx.barbell_graph(size, 0))
    assert tree.labels().tolist() == [0] * size + [1] * size
    assert tree.description_length_saved > 0


@pytest.mark.parametrize("weight", ["weight", None])
def test_the_karate_club_splits_into_its_factions(weight):
    G = nx.karate_club_graph()
    labels = se.detect_communities(G, weight=weight).labels()
    assert adjusted_mutual_info_score([G.nodes[v]["club"] for v in G], labels) > 0.7


def test_groups_in_the_weights_of_a_complete_graph_are_found():
    W, groups = sample_blocks([20] * 3, 1, 1)
    noise = np.random.default_rng(0).random(W.nnz // 2)
    W = apply_weights(W, lambda u, v: noise + 0.5 * (groups[u] == groups[v]))
    assert se.detect_communities(W).labels().tolist() == groups.tolist()
    assert se.detect_communities(W * 1e-9).labels().tolist() == groups.tolist()


def test_noisy_weights_do_not_hide_groups():
    W, groups = sample_blocks([150] * 5, 0.08, 0.004)
    labels = se.detect_communities(apply_weights(W, draw_lognormal(2))).labels()
    assert adjusted_mutual_info_score(groups, labels) > 0.95


def test_each_weak_component_is_judged_alone():
    planted, groups = sample_blocks([40] * 4, 0.4, 0.04)
    W = sparse.block_diag([planted, sample_random(1000, 0.02), sparse.csr_array((2, 2))])
    assert se.detect_communities(W).labels().tolist() == [*groups, *[4] * 1000, 5, 6]


@pytest.mark.parametrize(
    ("sizes", "degrees"), [([50], [12]), ([20, 200], [10, 5]), ([15, 75, 375], [10, 6, 3])]
)
def test_auto_finds_each_planted_level(sizes, degrees):
    vertices = np.arange(1200 if len(sizes) == 2 else 1500)
    probability = np.full((len(vertices),) * 2, 1 / len(vertices))
    for size, degree in zip(sizes, degrees, strict=True):
        probability += degree / size * (vertices[:, None] // size == vertices // size)
    tree = se.detect_communities(sample_graph(probability), K="auto")
    assert tree.height == len(sizes) + 1
    for depth, size in enumerate(reversed(sizes), 1):
        assert adjusted_mutual_info_score(vertices // size, tree.labels(depth)) > 0.95


def test_auto_does_not_mix_the_levels_of_uneven_groups():
    fine = np.repeat(np.arange(60), np.tile([15, 20, 25, 30, 40, 120], 10))
    coarse, probability = fine // 6, np.full((len(fine),) * 2, 2 / len(fine))
    for groups, degree in ((fine, 9), (coarse, 6)):
        probability += degree / np.bincount(groups)[groups] * (groups[:, None] == groups)
    tree = se.detect_communities(sample_graph(probability), K="auto")
    assert tree.height == 3
    assert adjusted_mutual_info_score(coarse, tree.labels(1)) > 0.95
    assert adjusted_mutual_info_score(fine, tree.labels(2)) > 0.95


def test_a_required_count_recovers_uneven_groups():
    cliques = nx.disjoint_union_all(map(nx.complete_graph, (44, 12, 7, 7)))
    expected = np.repeat(range(4), (44, 12, 7, 7)).tolist()
    assert se.detect_communities(cliques, n_communities=4).labels().tolist() == expected
    W, groups = sample_blocks([1500, 150, 100], 0.08, 0.002)
    labels = se.detect_communities(W, n_communities=3).labels()
    assert adjusted_mutual_info_score(groups, labels) > 0.99


@settings(max_examples=30)
@given(draw_matrices(20), st.sampled_from([2, 3, "auto"]))
def test_communities_are_connected_and_the_entropy_is_that_of_the_tree(W, K):
    tree = se.detect_communities(W, K)
    assert tree.entropy == approx(se.entropy(W, tree))
    for depth in range(1, tree.height):
        labels = tree.labels(depth)
        assert connected_components(W * (labels[:, None] == labels))[0] == labels.max() + 1


def test_the_result_does_not_depend_on_threads_or_the_adjustment():
    W = make_planted_graph(100, 200, 10)[0]
    tree = se.detect_communities(W, threads=1)
    assert se.detect_communities(W, threads=3) == tree
    assert se.detect_communities(W, adjust="teleport").labels().tolist() == tree.labels().tolist()


def test_init_keeps_a_good_partition_and_replaces_a_bad_one():
    W, groups = sample_blocks([30] * 10, 0.4, 0.01)
    for init in (groups, np.arange(300) % 7, np.zeros(300, int)):
        assert group_by_label(se.detect_communities(W, init=init).labels()) == group_by_label(
            groups
        )


def test_init_follows_one_split_and_one_merge_among_many_groups():
    W, groups = sample_blocks([20] * 100, 0.6, 0.001)
    init = np.where(groups == 1, 0, groups)
    init[-10:] = 100
    assert group_by_label(se.detect_communities(W, init=init).labels()) == group_by_label(groups)


@pytest.mark.parametrize("n", [0, 1, 3])
def test_graphs_without_edges(n):
    tree = se.detect_communities(nx.empty_graph(n))
    assert (tree.communities(), tree.description_length_saved) == ([{v} for v in range(n)], 0)


@pytest.mark.parametrize("K", [1, "all"])
def test_an_invalid_height_is_named(K):
    with pytest.raises(ValueError, match="K"):
        se.detect_communities(nx.path_graph(3), K)
