"""Clustering beside other methods, and the speed of neighbour graphs and collections.

Run `python -m benchmarks.points [clustering] [neighbors] [fitting] [collections]`.
"""

import random
import sys
from collections.abc import Iterator
from functools import partial

import igraph
import networkx as nx
import numpy as np
from sklearn import cluster, datasets
from sklearn.metrics import adjusted_mutual_info_score
from sklearn.neighbors import NearestNeighbors, kneighbors_graph
from sklearn.preprocessing import scale

import structent as se
from benchmarks.timing import measure_call, print_header, print_row
from structent.cluster import StructuralEntropyClustering

_SEEDS = range(100, 105)


def make_grid_blobs(sizes, dimension_count, spacing, seed):
    """Return Gaussian blobs of unit variance, centred on a planar grid, and their labels."""
    y = np.arange(len(sizes)).repeat(sizes)
    X = np.random.default_rng(seed).normal(size=(len(y), dimension_count))
    X[:, :2] += spacing * np.c_[y // 5, y % 5]
    return X, y


def iterate_datasets() -> Iterator[tuple[str, list]]:
    """Yield each dataset's name and its samples `(X, y)`."""
    for name, sizes in (
        ("uneven blobs", [1000, 200, 50, 20]),
        ("25 small blobs", [20] * 25),
        ("one blob", [1000]),
    ):
        yield (
            name,
            [
                make_grid_blobs(sizes, d, 8, seed)
                for d, seed in zip((2, 2, 5, 10, 30), _SEEDS, strict=True)
            ],
        )
    yield "overlapping blobs", [make_grid_blobs([120] * 10, 8, 5, seed) for seed in _SEEDS]
    yield "two moons", [datasets.make_moons(1000, noise=0.07, random_state=s) for s in _SEEDS]
    for name in ("digits", "iris", "wine", "breast cancer"):
        X, y = getattr(datasets, f"load_{name.replace(' ', '_')}")(return_X_y=True)
        yield name, [(X if name in ("digits", "iris") else scale(X), y)]


def run_leiden(X):
    """Return igraph's Leiden communities of the 15-nearest-neighbour graph of `X`."""
    links = kneighbors_graph(X, 15)
    graph = igraph.Graph.Weighted_Adjacency(links + links.T, mode="undirected")
    random.seed(0)
    return graph.community_leiden("modularity", "weight", n_iterations=-1).membership


def report_clustering() -> None:
    """Print the AMI with the true classes, averaged over each dataset's samples."""
    print_header(
        "AMI", "structent", "Leiden on 15-NN", "HDBSCAN", "structent, given k", "k-means, given k"
    )
    for name, samples in iterate_datasets():
        scores = []
        for X, y in samples:
            class_count = len(set(y))
            labelings = [
                StructuralEntropyClustering().fit_predict(X),
                run_leiden(X),
                cluster.HDBSCAN(copy=True).fit_predict(X),
                StructuralEntropyClustering(class_count).fit_predict(X),
                cluster.KMeans(class_count, n_init=10, random_state=0).fit_predict(X),
            ]
            scores.append([adjusted_mutual_info_score(y, labels) for labels in labelings])
        print_row([name, *(f"{score:.2f}" for score in np.mean(scores, axis=0))])


def report_neighbors() -> None:
    """Print the time and recall of `knn_graph` on 100,000 × 64 points, with 40 neighbours.

    scikit-learn's time is extrapolated from 4,096 queries, which also give the true neighbours.
    """
    rng, point_count, query_count, k = np.random.default_rng(1), 100_000, 4096, 40
    latent, noise = rng.normal(size=(point_count, 12)), rng.normal(size=(point_count, 64))
    inputs = {
        "20 blobs": datasets.make_blobs(point_count, 64, centers=20, cluster_std=4, random_state=1)[
            0
        ],
        "12-dimensional manifold": np.tanh(latent @ rng.normal(size=(12, 64)) / 3) + noise / 50,
        "one isotropic blob": noise,
    }
    print_header("100,000 × 64", "`knn_graph`, s", "scikit-learn, s", "speed-up", "recall")
    for name, X in inputs.items():
        index = NearestNeighbors(n_neighbors=k + 1).fit(X)
        peer = measure_call(partial(index.kneighbors, X[:query_count], return_distance=False), 1)
        run, peer_seconds = (
            measure_call(partial(se.knn_graph, X, k), 1),
            peer.seconds * point_count / query_count,
        )
        is_linked = run.result[np.arange(query_count).repeat(k), peer.result[:, 1:].ravel()] > 0
        speed_up = f"{peer_seconds / run.seconds:.1f}×"
        print_row(
            [name, f"{run.seconds:.1f}", f"{peer_seconds:.0f}", speed_up, f"{is_linked.mean():.3f}"]
        )


def report_fitting() -> None:
    """Print the time and memory of the clusterer on 20 blobs."""
    print_header("points", "dimensions", "`fit`, s", "MB")
    for point_count, dimension_count in ((256, 64), (10**4, 64), (10**5, 64), (10**5, 2)):
        X = datasets.make_blobs(point_count, dimension_count, centers=20, random_state=1)[0]
        run = measure_call(partial(StructuralEntropyClustering().fit, X))
        print_row(
            [f"{point_count:,}", dimension_count, f"{run.seconds:.2g}", f"{run.megabytes:.0f}"]
        )


def report_collections() -> None:
    """Print the throughput on branched chains of 10 to 40 vertices, at K=3 and low effort."""
    rng, molecules = np.random.default_rng(1), []
    for size in rng.integers(10, 41, 20_000).tolist():
        chain = [(v, max(0, v - int(rng.geometric(0.6)))) for v in range(1, size)]
        ring_closures = [(v, v - 5) for v in rng.integers(5, size, size // 8).tolist()]
        molecules.append(nx.Graph(chain + ring_closures))
    print_header("20,000 molecule-sized graphs", "graphs per second, one core")
    matrices = [nx.to_scipy_sparse_array(graph, dtype=float) for graph in molecules]
    for name, inputs in (("NetworkX", molecules), ("SciPy CSR", matrices)):
        run = measure_call(partial(se.optimize_many, inputs, 3, effort="fast", n_jobs=1))
        print_row([name, f"{len(inputs) / run.seconds:,.0f}"])


if __name__ == "__main__":
    StructuralEntropyClustering().fit(make_grid_blobs([300], 12, 0, 0)[0])  # loads the kernels
    for report in (report_clustering, report_neighbors, report_fitting, report_collections):
        if len(sys.argv) == 1 or report.__name__.removeprefix("report_") in sys.argv:
            report()
