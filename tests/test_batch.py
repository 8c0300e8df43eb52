"""Collections of graphs: in this process, on local processes, and on a Dask cluster."""

import os
import pickle

import joblib
import networkx as nx
import numpy as np
import pytest
from distributed import Client, LocalCluster
from hypothesis import given, settings
from hypothesis import strategies as st

import structent as se
from structent import batch
from tests.strategies import draw_matrices, make_planted_graph

GRAPHS = [nx.gnm_random_graph(n, n + n // 3, seed=n) for n in range(1, 41)]


@settings(max_examples=30)
@given(st.lists(draw_matrices(most=25), max_size=12), st.integers(1, 5))
def test_batched_tiny_graphs_match_a_loop(graphs, K):
    batched = se.optimize_many(graphs, K, effort="fast", n_jobs=1)
    separate = [se.optimize(graph, K, effort="fast") for graph in graphs]
    assert batched == separate
    assert [tree.entropy_by_height for tree in batched] == [t.entropy_by_height for t in separate]


@pytest.mark.parametrize("options", [{"effort": "fast"}, {"seed": 3}, {"method": "merge-combine"}])
def test_local_processes_match_a_loop(monkeypatch, options):
    monkeypatch.setattr(batch, "_WORKER_STARTUP_SECONDS", 0)
    graphs = [*GRAPHS[:20], make_planted_graph(10, 30, 5)[0], np.zeros((2, 2))]
    expected = [se.optimize(graph, 3, **options) for graph in graphs]
    assert se.optimize_many(iter(graphs), 3, n_jobs=2, **options) == expected


@pytest.mark.parametrize("n_jobs", [1, 2])
def test_error_names_the_graph_index(monkeypatch, n_jobs):
    monkeypatch.setattr(batch, "_WORKER_STARTUP_SECONDS", 0)
    with pytest.raises(ValueError, match=r"graph 17: edge \(0, 1\) has weight -1"):
        se.optimize_many([*GRAPHS[:17], [(0, 1, -1)], *GRAPHS], effort="fast", n_jobs=n_jobs)
    with pytest.raises(ValueError, match=r"^adjust must be"):
        se.optimize_many(GRAPHS[:3], adjust="none", n_jobs=n_jobs)
    with pytest.raises(ValueError, match="graph 0: n_communities=2 is impossible"):
        se.optimize_many(GRAPHS[:3], n_communities=2, n_jobs=n_jobs)


def test_single_graph_is_rejected():
    with pytest.raises(TypeError, match="a collection of graphs, not Graph"):
        se.optimize_many(nx.path_graph("abc"))


def test_pytorch_subset_is_accepted():
    subset = pytest.importorskip("torch.utils.data").Subset(GRAPHS, [7, 3])
    assert se.optimize_many(subset) == [se.optimize(GRAPHS[7]), se.optimize(GRAPHS[3])]


@pytest.mark.parametrize("n_jobs", [1, 2])
@pytest.mark.parametrize(
    ("search_many", "search_one"),
    [(batch.optimize_many, se.optimize), (batch.detect_communities_many, se.detect_communities)],
)
def test_collection_matches_a_loop_and_keeps_no_flow(monkeypatch, n_jobs, search_many, search_one):
    monkeypatch.setattr(batch, "_WORKER_STARTUP_SECONDS", 0)
    graphs = [nx.ring_of_cliques(count, 6) for count in range(3, 7)]
    for options in ({}, {"max_size": 4}, {"n_communities": 2, "seed": 5}):
        trees = search_many(graphs, n_jobs=n_jobs, **options)
        assert trees == [search_one(graph, **options) for graph in graphs]
        assert all(tree.data.flow is None for tree in trees)


def test_relative_paths_follow_the_current_directory(monkeypatch, tmp_path):
    monkeypatch.setattr(batch, "_WORKER_STARTUP_SECONDS", 0)
    for vertex_count in (4, 7):
        (directory := tmp_path / str(vertex_count)).mkdir()
        monkeypatch.chdir(directory)
        nx.write_edgelist(nx.cycle_graph(vertex_count), "cycle.txt", data=False)
        trees = se.optimize_many(["cycle.txt"] * 4, directed=False, n_jobs=2)
        assert [len(tree.vertices) for tree in trees] == [vertex_count] * 4


def test_tasks_do_not_include_the_whole_in_memory_dataset(monkeypatch):
    geometric = pytest.importorskip("torch_geometric")
    graphs = [geometric.utils.from_networkx(nx.complete_graph(40))] * 16
    dataset = geometric.data.InMemoryDataset()
    dataset.data, dataset.slices = dataset.collate(graphs)
    sizes, search_chunk = [], batch._search_chunk

    def record_sizes(chunk, *arguments):
        sizes.extend(len(pickle.dumps(graph)) for graph in chunk)
        return search_chunk(chunk, *arguments)

    monkeypatch.setattr(batch, "_search_chunk", record_sizes)
    with joblib.parallel_config(backend="threading"):
        assert len(se.optimize_many(dataset, effort="fast", n_jobs=2)) == len(sizes) == 16
    assert max(sizes) < 2 * graphs[0].edge_index.nbytes < len(pickle.dumps(dataset[0]))


class WorkerKillingEdgeList:
    """An edge list that kills the first other process to read it."""

    def __init__(self, marker):
        self.marker, self.parent_pid = marker, os.getpid()

    def __iter__(self):
        if os.getpid() != self.parent_pid and not self.marker.exists():
            self.marker.touch()
            os._exit(1)
        return iter([(0, 1), (1, 0)])


def test_dask_cluster_recovers_from_a_lost_worker(tmp_path):
    graphs = [*GRAPHS[:20], WorkerKillingEdgeList(tmp_path / "died"), *GRAPHS[20:]]
    cluster_options = {
        "host": "127.0.0.1",
        "dashboard_address": "127.0.0.1:0",
        "local_directory": str(tmp_path),
    }
    with (
        LocalCluster(n_workers=2, threads_per_worker=1, **cluster_options) as cluster,
        Client(cluster),
        joblib.parallel_config(backend="dask"),
    ):
        trees = se.optimize_many(graphs, 3, effort="fast")
    assert (tmp_path / "died").exists()
    assert trees == [se.optimize(graph, 3, effort="fast") for graph in graphs]
