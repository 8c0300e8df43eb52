"""Stable community ids."""

from collections import Counter

import networkx as nx
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import structent as se
from structent.tree.annotation import annotate_tree
from structent.tree.matching import MIN_JACCARD, match_communities

GRAPH = nx.path_graph(8)


def continue_tree(previous, labels):
    """Return the tree of `labels` on GRAPH, as a search from `previous` would."""
    return se.EncodingTree(annotate_tree(se.encode(GRAPH, labels).data, previous))


@given(st.lists(st.tuples(st.integers(0, 5), st.integers(0, 5)), max_size=60))
def test_matching_equals_the_naive_greedy_matching(pairs):
    old_sizes, new_sizes = (Counter(pair[side] for pair in pairs) for side in (0, 1))
    candidates = [
        (-count, -count / (old_sizes[old] + new_sizes[new] - count), old, new)
        for (old, new), count in Counter(pairs).items()
    ]
    expected = [-1] * 6
    for _, negative_jaccard, old, new in sorted(candidates):
        if -negative_jaccard >= MIN_JACCARD and expected[new] < 0 and old not in expected:
            expected[new] = old
    old_labels, new_labels = np.array(pairs, np.int64).reshape(-1, 2).T
    assert match_communities(old_labels, new_labels, 6).tolist() == expected


def test_id_of_a_merged_community_is_never_reused(tmp_path):
    first = se.encode(GRAPH, list("aaabbbcc"))
    merged = continue_tree(first, list("aaabbbbb"))
    merged.save(tmp_path / "tree.json")
    split = continue_tree(se.EncodingTree.load(tmp_path / "tree.json"), list("aaabbbcc"))
    assert first.get_community_ids().tolist() == [0, 0, 0, 1, 1, 1, 2, 2]
    assert merged.get_community_ids().tolist() == [0, 0, 0, 1, 1, 1, 1, 1]
    assert split.get_community_ids().tolist() == [0, 0, 0, 1, 1, 1, 3, 3]
    assert split.labels().tolist() == first.labels().tolist()
    assert split.to_dataframe()["level_1"].tolist() == split.get_community_ids().tolist()
    assert "[3] 2 vertices" in split.outline()


def test_next_id_of_a_depth_survives_a_lower_tree():
    parent = [8, 8, 9, 9, 10, 10, 11, 11, 12, 12, 13, 13, 14, 14, -1]
    tall = se.encode(GRAPH, parent)
    lower = continue_tree(tall, list("aaaabbbb"))
    dead_ids = set(range(lower.data.community_ids[1].next_id)) - set(lower.get_community_ids(2))
    again = continue_tree(lower, parent)
    assert again.get_community_ids(1).tolist() == tall.labels(1).tolist()
    assert not dead_ids & set(again.get_community_ids(2))
    assert lower.data.community_ids[1].next_id > 4


@pytest.mark.parametrize("search", [se.optimize, se.detect_communities])
@pytest.mark.parametrize("as_table", [False, True])
def test_ids_survive_shuffled_rows_and_new_edges(search, as_table):
    rng = np.random.default_rng(0)
    edges = list(nx.planted_partition_graph(20, 25, 0.5, 0.004, seed=0).edges)
    old = search(edges, directed=False)
    edges += [tuple(pair) for pair in rng.integers(505, size=(len(edges) // 100, 2)).tolist()]
    shuffled = [edges[index] for index in rng.permutation(len(edges))]
    new = search(shuffled, directed=False, init=old.to_dataframe() if as_table else old)
    new_index = [new.vertices.index(vertex) for vertex in old.vertices]
    assert (new.get_community_ids()[new_index] == old.get_community_ids()).mean() >= 0.98
    assert (new.labels()[new_index] == old.labels()).mean() < 0.5
