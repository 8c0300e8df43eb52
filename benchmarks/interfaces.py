"""The cost of each input type, file reading, small calls, warm starts, Ctrl-C and startup.

python -m benchmarks.interfaces [PART ...]
"""

import contextlib
import os
import signal
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import igraph
import networkx as nx
import numpy as np
import pandas as pd
import pyarrow as pa
from scipy import sparse

import structent as se
from benchmarks import graphs
from benchmarks.timing import measure_call, print_header, print_row


def time_inputs(directory: Path) -> None:
    """The whole call at K=3 on a million directed edges, on one thread."""
    matrix = graphs.generate_planted(10**6, True, seed=1).matrix
    edges = matrix.tocoo()
    table = pd.DataFrame({"source": edges.row, "target": edges.col, "weight": edges.data})
    table.to_csv(directory / "edges.csv", index=False)
    table.to_parquet(directory / "edges.parquet")
    factories = {
        "SciPy CSR": lambda: matrix,
        'SciPy CSR, `adjust="teleport"`': lambda: matrix,
        'SciPy CSR, `adjust="minimal"`': lambda: matrix,
        "SciPy COO": lambda: edges,
        "pandas": lambda: table,
        "pandas, string names": lambda: table.astype({"source": str, "target": str}),
        "Arrow table": lambda: pa.Table.from_pandas(table),
        "list of tuples": lambda: list(table.itertuples(index=False, name=None)),
        "igraph": lambda: igraph.Graph(
            matrix.shape[0], np.c_[edges.coords], True, edge_attrs={"weight": edges.data.tolist()}
        ),
        "NetworkX": lambda: nx.from_scipy_sparse_array(matrix, create_using=nx.DiGraph),
        "CSV file": lambda: directory / "edges.csv",
        "Parquet file": lambda: directory / "edges.parquet",
    }
    print_header("input", "s for `flow`", "s for `optimize`")
    for name, build_graph in factories.items():
        G, adjust = build_graph(), name.split('"')[1] if '"' in name else "balance"
        options = {"directed": True, "adjust": adjust, "threads": 1}
        calls = partial(se.flow, G, **options), partial(se.optimize, G, 3, **options)
        print_row([name, *(f"{measure_call(call).seconds:.2f}" for call in calls)])


def time_reading(directory: Path) -> None:
    """Ten million edges between a million vertices."""
    path, ends = directory / "edges.txt", np.random.default_rng(1).integers(10**6, size=(10**7, 2))
    pd.DataFrame(ends).to_csv(path, sep=" ", header=False, index=False)
    print_header("reading 10 million edges", "s")
    print_row(
        [
            "igraph's `Read_Edgelist`",
            f"{measure_call(lambda: igraph.Graph.Read_Edgelist(str(path))).seconds:.1f}",
        ]
    )
    for threads in (1, 2):
        run = measure_call(partial(se.read_graph, path, True, threads=threads))
        print_row([f"`read_graph`, threads={threads}", f"{run.seconds:.1f}"])


def time_small_calls(directory: Path) -> None:
    """500 vertices and 5,000 edges, at K=2."""
    print_header("500 vertices, 5,000 edges", 'ms, `"fast"`', 'ms, `"default"`', "ms, detection")
    random = sparse.random_array((500, 500), density=0.02, rng=1, format="csr")
    cases = {
        "random, directed": random,
        "random, undirected": sparse.triu(random + random.T).T.tocsr(),
    }
    cases["random, undirected"] += cases["random, undirected"].T
    cases |= {
        f"planted, {'un' * (not d)}directed": graphs.generate_planted(5000, d, 1).matrix
        for d in (True, False)
    }
    for name, matrix in cases.items():
        runs = (
            measure_call(partial(se.optimize, matrix, effort=e), n)
            for e, n in (("fast", 300), ("default", 9))
        )
        runs = [*runs, measure_call(partial(se.detect_communities, matrix), 9)]
        print_row([name, *(f"{run.seconds * 1e3:.1f}" for run in runs)])


def time_warm_starts(directory: Path) -> None:
    """Continuing from a tree after 1% of the edges were moved at random."""
    print_header(
        "after a 1% change",
        "K",
        "s without `init`",
        "s with `init`",
        "ratio",
        "bits without `init`",
        "bits with `init`",
    )
    rng = np.random.default_rng(1)
    for edges in (50_000, 10**6):
        for directed, K in ((False, 2), (False, 3), (True, 3)):
            matrix = graphs.generate_planted(edges, directed, 1).matrix
            old, moved = (
                se.optimize(matrix, K),
                (matrix if directed else sparse.triu(matrix)).tocoo(copy=True),
            )
            is_rewired = rng.random(moved.nnz) < 0.01
            moved.col[is_rewired] = rng.integers(matrix.shape[0], size=is_rewired.sum())
            changed = sparse.csr_array(moved if directed else moved + moved.T)
            cold, warm = (
                measure_call(partial(se.optimize, changed, K, init=init, threads=1), 5)
                for init in (None, old)
            )
            times = (
                f"{cold.seconds:.3f}",
                f"{warm.seconds:.3f}",
                f"{cold.seconds / warm.seconds:.1f}×",
            )
            name = f"{edges:,} {'un' * (not directed)}directed edges"
            print_row([name, K, *times, f"{cold.result.entropy:.4f}", f"{warm.result.entropy:.4f}"])


def time_interrupts(directory: Path) -> None:
    """The maximum latency of a signal, over nine times spread across a call."""
    large, path = graphs.generate_planted(10**7, True, 1).matrix, directory / "large.txt"
    pd.DataFrame(np.c_[large.nonzero()]).to_csv(path, sep=" ", header=False, index=False)
    small, lattice = (
        make(10**6, True, 1).matrix for make in (graphs.generate_planted, graphs.generate_lattice)
    )
    calls = {
        "`optimize`, 10 million edges": partial(se.optimize, large, 3),
        "`optimize`, a lattice of a million": partial(se.optimize, lattice, 3),
        "`detect_communities`, 10 million edges": partial(se.detect_communities, large),
        "merge-combine, a million": partial(se.optimize, small, 3, method="merge-combine"),
        "`read_graph`, 10 million": partial(se.read_graph, path, True),
    }
    signal.signal(signal.SIGALRM, signal.default_int_handler)
    print_header("Ctrl-C during", "maximum latency, s")
    for name, call in calls.items():
        latencies = []
        for delay in measure_call(call, 2).seconds * np.arange(1, 10) / 12:
            deadline = time.perf_counter() + delay
            signal.setitimer(signal.ITIMER_REAL, delay)
            with contextlib.suppress(KeyboardInterrupt):
                call()
                signal.setitimer(signal.ITIMER_REAL, 0)
            latencies.append(time.perf_counter() - deadline)
        print_row([name, f"{max(latencies):.2f}"])


def time_startup(directory: Path) -> None:
    """A new process, with and without compiled kernels."""

    def run_python(code: str) -> None:
        environment = os.environ | {"NUMBA_CACHE_DIR": str(directory / "cache")}
        subprocess.run(
            [sys.executable, "-c", code], env=environment, check=True, stdout=subprocess.DEVNULL
        )

    def format_command(package: str, *arguments: str) -> str:
        return f"from {package}.cli import main; raise SystemExit(main({list(arguments)}))"

    training = f"train sisl --env CartPole-v1 --steps 10 --out {directory / 'run'}".split()
    edges = "[(i, i * j % 211) for i in range(300) for j in (2, 3, 5)]"
    call = f"import structent; structent.optimize({edges}, K=3, directed=True)"
    print_header("a new process", "s")
    for name, code, repeats in (
        ("the first call ever, which compiles", call, 1),
        ("`import numba, scipy.sparse`", "import numba, scipy.sparse", 9),
        ("`import structent`", "import structent", 9),
        ("`import structent` and a first call", call, 9),
        ("`structent demo`", format_command("structent", "demo"), 3),
        ("`structent-rl --help`", format_command("structent_rl", "--help"), 3),
        ("`structent-rl train`, for 10 steps", format_command("structent_rl", *training), 1),
    ):
        print_row([name, f"{measure_call(partial(run_python, code), repeats).seconds:.2f}"])


PARTS = {
    "inputs": time_inputs,
    "reading": time_reading,
    "small_calls": time_small_calls,
    "warm_starts": time_warm_starts,
    "interrupts": time_interrupts,
    "startup": time_startup,
}

if __name__ == "__main__":
    for search in (partial(se.optimize, K=3), se.detect_communities):  # loads the kernels
        search(graphs.generate_planted(2000, True).matrix)
    with tempfile.TemporaryDirectory() as directory:
        for part in sys.argv[1:] or PARTS:
            PARTS[part](Path(directory))
