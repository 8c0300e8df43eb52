"""The peers, at their default settings. Each is timed on a graph of its own that is already built.

One that needs an undirected graph gets the flow both ways on each edge, which is what we optimise.
"""

import contextlib
import io
import random
import re
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
from scipy import sparse

import structent as se
from benchmarks.graphs import Case
from benchmarks.timing import Run, measure_call


def symmetrize_flow(case: Case) -> Any:
    """Return the symmetric matrix that undirected peers get, with weights of about 1."""
    if not case.directed:
        return case.matrix
    flow = se.flow(case.matrix).to_scipy()
    return (flow + flow.T) * flow.nnz


def run_plm(case: Case, threads: int) -> Run:
    """NetworKit's parallel Louvain."""
    import networkit

    edges = sparse.triu(symmetrize_flow(case)).tocoo()
    ends = edges.row.astype(np.uint64), edges.col.astype(np.uint64)
    graph = networkit.GraphFromCoo((edges.data, ends), edges.shape[0], bool(np.ptp(edges.data)))
    networkit.setNumberOfThreads(threads)
    networkit.setSeed(0, False)
    run = measure_call(lambda: networkit.community.PLM(graph).run())
    return run._replace(result=[run.result.getPartition().getVector()])


def run_leiden(case: Case, threads: int) -> Run:
    """igraph's Leiden, on modularity."""
    import igraph

    edges = sparse.triu(symmetrize_flow(case)).tocoo()
    graph, weights = igraph.Graph(edges.shape[0], np.c_[edges.row, edges.col]), edges.data.tolist()
    random.seed(0)
    run = measure_call(lambda: graph.community_leiden("modularity", weights))
    return run._replace(result=[run.result.membership])


def run_louvain(case: Case, threads: int) -> Run:
    """scikit-network's Louvain."""
    import sknetwork

    matrix = sparse.csr_matrix(symmetrize_flow(case))
    model = sknetwork.clustering.Louvain(return_probs=False, return_aggregate=False)
    return measure_call(lambda: [model.fit_predict(matrix)])


def run_infomap(case: Case, threads: int, two_level: bool = False) -> Run:
    """Infomap, directed where the graph is, with one level or as many as it finds."""
    import infomap

    options = infomap.Options(directed=case.directed, num_threads=threads, two_level=two_level)

    def prepare() -> Any:
        return infomap.Network.from_scipy_sparse_matrix(case.matrix, directed=case.directed)

    run = measure_call(lambda network: network.run(options=options), prepare=prepare)
    paths = run.result.multilevel_modules()
    levels = np.full((max(map(len, paths.values())), case.matrix.shape[0]), -1)
    levels[:, list(paths)] = np.transpose(
        [path + path[-1:] * (len(levels) - len(path)) for path in paths.values()]
    )
    return run._replace(result=list(levels))


def run_codeseg(case: Case, threads: int) -> Run:
    """CoDeSEG. It is a program, so the time is the one that it reports, and there is no memory."""
    import codeseg

    edges, log = sparse.triu(symmetrize_flow(case), 1).tocoo(), io.StringIO()
    with tempfile.TemporaryDirectory() as directory, contextlib.redirect_stdout(log):
        path = Path(directory, "edges.txt")
        np.savetxt(path, np.c_[edges.row, edges.col, edges.data], "%d\t%d\t%.9g")
        found = codeseg.CoDeSEG(str(path), directory, weighted=True, parallel=threads, verbose=True)
    labels = len(found) + np.arange(edges.shape[0])
    labels[np.concatenate(found)] = np.repeat(np.arange(len(found)), list(map(len, found)))
    return Run([labels], float(re.search(r"detection done in ([\d.]+)", log.getvalue())[1]), np.nan)


# Each returns labels for each level, the coarsest first.
PEERS = {
    "PLM": run_plm,
    "Leiden": run_leiden,
    "Louvain": run_louvain,
    "Infomap": run_infomap,
    "CoDeSEG": run_codeseg,
}
THREADED = ("PLM", "CoDeSEG")
