"""The records of `cluster_graph`, against the invariants that GraphRAG relies on."""

from collections import defaultdict

import networkx as nx
import pandas as pd
import pytest

from structent.adapters.graphrag import cluster_graph


def group_records(records):
    """Return the vertices of each cluster, and one of its records."""
    members, first_record = defaultdict(set), {}
    for record in records:
        members[record.cluster].add(record.node)
        assert first_record.setdefault(record.cluster, record)[1:] == record[1:]
    return members, first_record


@pytest.mark.parametrize("max_size", [1, 2, 10, 1000])
@pytest.mark.parametrize(
    "graph",
    [
        nx.les_miserables_graph(),
        nx.star_graph(30),
        nx.complete_graph(25),
        nx.disjoint_union(nx.barabasi_albert_graph(400, 2, seed=0), nx.path_graph(3)),
    ],
    ids=["miserables", "star", "clique", "two-components"],
)
def test_clusters_are_nested_connected_and_split_only_above_the_cap(graph, max_size):
    records = cluster_graph(graph, max_size)
    members, first_record = group_records(records)

    assert [record.level for record in records] == sorted(record.level for record in records)
    assert sorted(members) == list(range(len(members)))
    assert records.first_level_hierarchical_clustering().keys() == set(graph)
    assert sorted(record.node for record in records if record.is_final_cluster) == sorted(graph)
    for cluster, record in first_record.items():
        assert nx.is_connected(graph.subgraph(members[cluster]))
        assert record.is_final_cluster == (len(members[cluster]) <= max_size)
        if record.level:
            assert members[cluster] < members[record.parent_cluster]
            assert first_record[record.parent_cluster].level == record.level - 1
        else:
            assert record.parent_cluster is None

    final_cluster = records.final_level_hierarchical_clustering()
    sizes = {vertex: len(members[cluster]) for vertex, cluster in final_cluster.items()}
    for vertex in graph:
        assert sizes[vertex] > 1 or all(sizes[neighbor] == max_size for neighbor in graph[vertex])


@pytest.mark.parametrize("graph", [nx.path_graph(2), nx.complete_graph(3), nx.star_graph(5)])
def test_an_indivisible_graph_is_one_cluster(graph):
    assert cluster_graph(graph) == [(vertex, 0, None, 0, True) for vertex in graph]


def test_every_input_form_gives_the_same_records():
    graph = nx.convert_node_labels_to_integers(nx.ring_of_cliques(5, 4))
    edges = [(u, v, 1.0) for u, v in graph.edges]
    table = pd.DataFrame(edges, columns=["source", "target", "weight"])
    table.insert(0, "human_readable_id", range(len(edges)))
    table["combined_degree"] = range(len(edges))
    expected = {frozenset(range(start, start + 4)) for start in range(0, 20, 4)}
    for form in (graph, edges, table, nx.to_numpy_array(graph), nx.to_scipy_sparse_array(graph)):
        records = cluster_graph(form, max_cluster_size=4, random_seed=0xDEADBEEF)
        members = group_records(record for record in records if record.is_final_cluster)[0]
        assert set(map(frozenset, members.values())) == expected
        assert {tuple(map(type, record)) for record in records} <= {
            (int, int, parent_type, int, bool) for parent_type in (int, type(None))
        }


def test_isolated_vertices_get_no_record():
    graph = nx.Graph([("a", "b")])
    graph.add_node("c")
    assert cluster_graph(graph).final_level_hierarchical_clustering() == {"a": 0, "b": 0}
    assert cluster_graph([]) == []


def test_vertices_with_only_self_loops_stay_apart():
    records = cluster_graph([("a", "a", 1.0), ("b", "b", 1.0)])
    assert records.final_level_hierarchical_clustering() == {"a": 0, "b": 1}


def test_an_invalid_cap_is_named():
    with pytest.raises(ValueError, match="max_cluster_size must be at least 1"):
        cluster_graph([(0, 1, 1.0)], 0)
