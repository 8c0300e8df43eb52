"""The measurements in docs/recipes.md and docs/explorer.md.

python -m benchmarks.recipes graphrag [RELATIONSHIPS.parquet]
python -m benchmarks.recipes tracking MESSAGES.txt    (columns src, dst and time, in Unix seconds)
python -m benchmarks.recipes ordered
python -m benchmarks.recipes page
"""

import shutil
import sys
import tempfile
import time
from collections import Counter
from functools import partial
from itertools import pairwise
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import sparse

import structent as se
from benchmarks.graphs import generate_planted
from benchmarks.timing import print_header, print_row
from structent.adapters.graphrag import cluster_graph
from structent.tracking import track_communities


def measure_cpu_time(function, *args, **kwargs):
    """Return the result of one call, and its CPU time in seconds."""
    start_time = time.process_time()
    result = function(*args, **kwargs)
    return result, time.process_time() - start_time


def make_edge_tuples(edge_count):
    """Return a planted graph as GraphRAG passes it: sorted `(name, name, weight)` tuples."""
    entries = sparse.triu(generate_planted(edge_count, False).matrix).tocoo()
    names = np.array([f"ENTITY {vertex}" for vertex in range(entries.shape[0])], object)
    weights = np.random.default_rng(0).integers(1, 10, entries.nnz).astype(float).tolist()
    return sorted(zip(names[entries.row], names[entries.col], weights, strict=True))


def compare_graphrag(path=None):
    from graspologic_native import hierarchical_leiden

    inputs = {f"planted, {count:,} edges": make_edge_tuples(count) for count in (10**4, 10**6)}
    if path:
        table = pd.read_parquet(path, columns=["source", "target", "weight"])
        inputs[Path(path).stem] = list(table.itertuples(index=False, name=None))
    methods = {
        "cluster_graph": partial(cluster_graph, threads=1),
        "graspologic-native": partial(hierarchical_leiden, seed=0),
    }
    cluster_graph(make_edge_tuples(10**4))  # loads the kernels
    print_header(
        "graph", "method", "CPU seconds", "final clusters", "largest", "above 10", "singletons"
    )
    for name, edges in inputs.items():
        for method, cluster in methods.items():
            records, seconds = measure_cpu_time(cluster, edges, max_cluster_size=10)
            counts = Counter(record.cluster for record in records if record.is_final_cluster)
            sizes = np.array(list(counts.values()))
            figures = len(sizes), sizes.max(), (sizes > 10).sum(), (sizes == 1).sum()
            print_row([name, method, f"{seconds:.3f}", *figures])


def track_with_structent(flows, coupling):
    trees = track_communities(flows, coupling=coupling, threads=1).trees
    return [dict(zip(tree.vertices, tree.get_community_ids(), strict=True)) for tree in trees]


def track_with_leidenalg(tables, interslice_weight):
    import igraph
    import leidenalg

    graphs = []
    for table in tables:
        counts = table.value_counts().reset_index().itertuples(index=False)
        graphs.append(igraph.Graph.TupleList(counts, True, "id", weights=True))
    memberships, _ = leidenalg.find_partition_temporal(
        graphs, leidenalg.RBConfigurationVertexPartition, interslice_weight, seed=0
    )
    return [
        dict(zip(graph.vs["id"], labels, strict=True))
        for graph, labels in zip(graphs, memberships, strict=True)
    ]


def compare_tracking(path):
    messages = pd.read_csv(path, sep=" ")
    month = pd.to_datetime(messages["time"], unit="s").dt.to_period("M")
    tables = [table[["src", "dst"]] for _, table in messages.groupby(month)]
    flows = [se.flow(table, directed=True) for table in tables]
    optimum = np.mean([se.optimize(flow).entropy for flow in flows[1:]])
    methods = {
        f"coupling={coupling}": partial(track_with_structent, flows, coupling)
        for coupling in (0, 0.1, 0.3, 1)
    } | {
        f"leidenalg, interslice_weight={weight}": partial(track_with_leidenalg, tables, weight)
        for weight in (0.1, 1, 3, 10)
    }
    print_header("method", "ids kept", "range", "bits above optimize", "communities", "CPU seconds")
    for name, track in methods.items():
        ids, seconds = measure_cpu_time(track)
        kept = [
            np.mean([old[vertex] == new[vertex] for vertex in old.keys() & new.keys()])
            for old, new in pairwise(ids)
        ]
        excess = np.mean(list(map(se.entropy, flows[1:], ids[1:], strict=True))) - optimum
        count = np.mean([len(set(labels.values())) for labels in ids])
        shares = f"{np.mean(kept):.0%}", f"{min(kept):.0%} to {max(kept):.0%}"
        print_row([name, *shares, f"{excess:.2f}", f"{count:.0f}", f"{seconds:.1f}"])


def make_contact_matrix(bin_count):
    """Return Poisson contacts that decay with distance, tripled in domains of about 30 bins."""
    rng = np.random.default_rng(0)
    domain = np.cumsum(rng.random(bin_count) < 1 / 30)
    offsets = range(1, min(bin_count, 500))
    means = (100 / offset * (1 + 2 * (domain[offset:] == domain[:-offset])) for offset in offsets)
    upper = sparse.diags_array([rng.poisson(mean) for mean in means], offsets=offsets, dtype=float)
    return (upper + upper.T).tocsr()


def time_ordered():
    se.optimize(make_contact_matrix(100), 3, ordered=True)  # loads the kernels
    print_header("bins", "K", "max_length", "CPU seconds")
    for bin_count, height, max_length in (
        (100, 3, None),
        (1000, 3, None),
        (10_000, 2, 200),
        (10_000, 3, 200),
        (10_000, 3, 400),
        (10_000, 4, 200),
    ):
        options = {"ordered": True, "max_length": max_length, "threads": 1}
        _, seconds = measure_cpu_time(
            se.optimize, make_contact_matrix(bin_count), height, **options
        )
        print_row([f"{bin_count:,}", height, max_length, f"{seconds:.3f}"])


def time_opening(browser, path):
    """Return the wall time and the renderer's CPU time until the page at `path` is painted."""
    page = browser.new_page()
    start_time = time.perf_counter()
    page.goto(path.as_uri())
    page.wait_for_selector("#level-1-0")
    page.evaluate("new Promise(resolve => requestAnimationFrame(() => setTimeout(resolve)))")
    wall_time = time.perf_counter() - start_time
    session = page.context.new_cdp_session(page)
    session.send("Performance.enable")
    metrics = session.send("Performance.getMetrics")["metrics"]
    return wall_time, next(metric["value"] for metric in metrics if metric["name"] == "ProcessTime")


def time_page():
    from playwright.sync_api import sync_playwright

    print_header(
        "vertices", "to_html, CPU seconds", "MB", "opening, seconds", "opening, CPU seconds"
    )
    with sync_playwright() as playwright, tempfile.TemporaryDirectory() as directory:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        path = Path(directory) / "tree.html"
        for vertex_count in (3000, 300_000):
            graph = generate_planted(10 * vertex_count, True)
            nodes = pd.DataFrame({"id": range(vertex_count), "group": graph.groups[0]})
            nodes["name"] = "Vertex number " + nodes["id"].astype(str)
            tree = se.optimize(graph.matrix, 3, effort="fast", nodes=nodes)
            _, writing_time = measure_cpu_time(tree.to_html, path)
            figures = writing_time, path.stat().st_size / 1e6, *time_opening(browser, path)
            print_row([f"{vertex_count:,}", *(f"{figure:.2f}" for figure in figures)])


def main():
    commands = {
        "graphrag": compare_graphrag,
        "tracking": compare_tracking,
        "ordered": time_ordered,
        "page": time_page,
    }
    commands[sys.argv[1]](*sys.argv[2:])


if __name__ == "__main__":
    main()
