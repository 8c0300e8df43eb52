"""Tracking communities over snapshots: ids, events and the coupling."""

from itertools import pairwise

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from pytest import approx

import structent as se
from structent.tracking import track_communities
from structent.tracking.coupling import symmetrize_flow


def make_snapshot(*groups, inner_probability=0.9, outer_probability=0.01, seed=0):
    """Return a random graph with the planted `groups`, whose vertex order depends on `seed`."""
    rng = np.random.default_rng(seed)
    group_index = {vertex: index for index, group in enumerate(groups) for vertex in group}
    graph = nx.empty_graph(rng.permutation(list(group_index)).tolist())
    for u, v in list(nx.non_edges(graph)):
        is_inner = group_index[u] == group_index[v]
        if rng.random() < (inner_probability if is_inner else outer_probability):
            graph.add_edge(u, v)
    return graph


def get_ids(tree, depth=1):
    return dict(zip(tree.vertices, tree.get_community_ids(depth).tolist(), strict=True))


def compute_retention(trees, depth=1):
    """Return the share of the vertices in two consecutive trees that keep their id."""
    pairs = pairwise(get_ids(tree, depth) for tree in trees)
    return np.mean([old[v] == new[v] for old, new in pairs for v in old.keys() & new.keys()])


@pytest.fixture(scope="module")
def noisy_snapshots():
    groups = np.arange(200).reshape(10, 20).tolist()
    return [make_snapshot(*groups, inner_probability=0.2, seed=seed) for seed in range(4)]


@pytest.mark.parametrize("objective", ["entropy", "description-length"])
@pytest.mark.parametrize("coupling", [0, 0.3])
def test_planted_events_are_reported_with_their_ids(objective, coupling):
    stable = [range(100, 120), range(120, 140)]
    before = make_snapshot(range(24), range(30, 44), range(44, 54), range(60, 75), *stable)
    after = make_snapshot(range(14), range(14, 24), range(30, 54), range(80, 92), *stable, seed=1)

    trees, events = track_communities(
        {"before": before, "after": after}, coupling=coupling, objective=objective
    )

    old, new = map(get_ids, trees)
    assert [new[vertex] for vertex in (0, 30, 100, 120)] == [old[v] for v in (0, 30, 100, 120)]
    assert events.query("snapshot == 'before'").event.tolist() == ["birth"] * 6
    rows = events.query("snapshot == 'after'").fillna(-1).drop(columns=["snapshot", "depth"])
    assert sorted(rows.to_numpy().tolist()) == [
        ["birth", new[80], -1, 12],
        ["death", old[60], -1, 15],
        ["merge", old[44], old[30], 10],
        ["split", new[14], old[0], 10],
    ]


@pytest.mark.parametrize("height", [2, 3])
def test_coupling_trades_entropy_for_stable_ids(noisy_snapshots, height):
    results = [track_communities(noisy_snapshots, height, coupling=c).trees for c in (0, 0.3, 10)]
    for depth in range(1, height):
        uncoupled, default, strong = (compute_retention(trees, depth) for trees in results)
        assert uncoupled < default < strong
    assert strong > 0.9
    entropies = [sum(tree.entropy for tree in trees) for trees in results]
    assert entropies == sorted(entropies)
    for graph, tree in zip(noisy_snapshots, results[1], strict=True):
        assert tuple(tree.vertices) == tuple(graph)
        assert tree.entropy == approx(se.entropy(graph, tree))


def test_replaying_the_events_gives_the_communities_of_each_snapshot(noisy_snapshots):
    trees, events = track_communities(iter(noisy_snapshots), 3, coupling=0)
    for depth in (1, 2):
        live_ids, used_ids = set(), set()
        for snapshot, tree in enumerate(trees):
            rows = events[(events.snapshot == snapshot) & (events.depth == depth)]
            new_ids = set(rows.community[rows.event.isin(["birth", "split"])])
            assert not new_ids & used_ids
            used_ids |= new_ids
            live_ids = (live_ids - set(rows.community)) | new_ids
            ids, sizes = np.unique(tree.get_community_ids(depth), return_counts=True)
            assert set(ids[sizes > 1]) <= live_ids <= set(ids)


def test_the_symmetrized_flow_ranks_trees_as_the_directed_flow_does():
    flow = se.flow(nx.gnp_random_graph(30, 0.06, seed=1, directed=True))
    matrix = symmetrize_flow(flow)
    labelings = np.random.default_rng(0).integers(4, size=(3, 30))
    differences = [se.entropy(matrix, labels) - se.entropy(flow, labels) for labels in labelings]
    assert flow.reentry.any()
    assert np.ptp(differences) == approx(0, abs=1e-9)


@pytest.mark.parametrize("objective", ["entropy", "description-length"])
def test_empty_and_disjoint_snapshots_never_revive_an_id(objective):
    graph = nx.ring_of_cliques(3, 5)
    disjoint = nx.relabel_nodes(graph, str)
    snapshots = [graph, nx.Graph(), graph, disjoint, nx.empty_graph(disjoint.nodes)]
    trees, events = track_communities(snapshots, objective=objective)
    assert [set(get_ids(trees[i]).values()) for i in (0, 2, 3)] == [{0, 1, 2}, {3, 4, 5}, {6, 7, 8}]
    assert events.query("snapshot == 1").event.tolist() == ["death"] * 3
    assert track_communities([]).events.empty


def test_detected_communities_do_not_depend_on_the_adjustment():
    snapshots = [nx.planted_partition_graph(4, 25, 0.1, 0.004, seed, True) for seed in range(3)]
    balance, teleport = (
        track_communities(snapshots, adjust=adjust, objective="description-length").trees[-1]
        for adjust in ("balance", "teleport")
    )
    assert len(balance.communities()) > 1
    assert get_ids(balance) == get_ids(teleport)


def test_a_groupby_gives_one_named_snapshot_per_group():
    edges = nx.to_pandas_edgelist(nx.ring_of_cliques(3, 5))
    table = pd.concat([edges.assign(year=2021), edges.assign(year=2020)])
    trees, events = track_communities(table.groupby("year"), directed=False)
    assert get_ids(trees[0]) == get_ids(trees[1])
    assert events.snapshot.tolist() == [2020] * 3


def test_invalid_arguments_are_named():
    graph = nx.path_graph(3)
    with pytest.raises(TypeError, match="one graph per snapshot, not Graph"):
        track_communities(graph)
    with pytest.raises(ValueError, match="coupling must be finite and at least 0, not nan"):
        track_communities([graph], coupling=np.nan)
    with pytest.raises(ValueError, match="in snapshot 'June'"):
        track_communities({"May": graph, "June": [(0, 1, -1.0)]}, directed=False)
