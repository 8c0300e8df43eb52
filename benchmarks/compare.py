"""Entropy, recovery of known groups, time and memory, side by side with the peers."""

import argparse
from collections.abc import Callable
from functools import partial
from itertools import combinations
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from sklearn.metrics import normalized_mutual_info_score

import structent as se
from benchmarks import graphs
from benchmarks.peers import PEERS, THREADED
from benchmarks.timing import Run, measure_call, print_header, print_row
from structent.tree.topology import Topology

# The height, the edge count and the direction of each table.
TABLES = ((2, 2_000_000, False), (3, 1_000_000, True))


def run_structent(
    search: Callable[..., se.EncodingTree], K: int, case: graphs.Case, threads: int
) -> Run:
    """Time the whole call from a SciPy matrix, the flow included."""
    run = measure_call(lambda: search(case.matrix, K, threads=threads), repeats=5)
    return run._replace(result=[run.result.labels(depth) for depth in range(1, K)])


def score_levels(flow: se.Flow, levels: list[Any], K: int) -> float:
    """Return the entropy of the best K - 1 of the nested `levels`, or of all if there are fewer."""
    paths = np.transpose(levels)
    nested = [
        np.unique(paths[:, : depth + 1], return_inverse=True, axis=0)[1]
        for depth in range(len(levels))
    ]
    return min(
        se.entropy(flow, Topology.from_levels(selected).parent)
        for selected in combinations(nested, min(len(levels), K - 1))
    )


def compare_methods(
    case: graphs.Case, K: int, includes_slow_runs: bool
) -> dict[str, tuple[float, float]]:
    """Print one graph's rows. Return each method's seconds on one thread, and its entropy."""
    flow, points = se.flow(case.matrix), {}
    title = f"{case.name}, {case.edges:,} edges"
    for name, method in {"structent": partial(run_structent, se.optimize, K), **PEERS}.items():
        if name == "Infomap" and case.name in ("knn", "lattice", "dag") and not includes_slow_runs:
            continue
        run = method(case, 1)
        two_threads = f"{method(case, 2).seconds:.2f}" if name in ("structent", *THREADED) else ""
        points[name] = run.seconds, score_levels(flow, run.result, K)
        recovery = " / ".join(
            f"{max(normalized_mutual_info_score(groups, level) for level in run.result):.2f}"
            for groups in case.groups
        )
        timing = f"{run.seconds:.2f}", f"{run.seconds / points['structent'][0]:.1f}×", two_threads
        memory = "" if np.isnan(run.megabytes) else f"{run.megabytes:.0f}"
        print_row([title, name, f"{points[name][1]:.3f}", recovery, *timing, memory])
        title = ""
    return points


def plot_results(panels: dict[str, dict[str, tuple[float, float]]], path: Path) -> None:
    """Plot entropy against time, with one panel per table."""
    figure = Figure(figsize=(4.5 * len(panels), 3.4), layout="constrained")
    for ax, (title, points) in zip(figure.subplots(1, len(panels)), panels.items(), strict=True):
        ranked = sorted(points.items(), key=lambda item: (round(item[1][1], 1), item[1][0]))
        for index, (name, point) in enumerate(ranked):
            ax.plot(*point, "o", color="#0077bb" if name == "structent" else "#777777")
            offset = 0, 7 if index % 2 else -14
            ax.annotate(name, point, offset, textcoords="offset points", ha="center", size=9)
        ax.set(title=title, xscale="log", xlabel="seconds on one thread", ylabel="entropy (bits)")
        ax.xaxis.set_major_formatter("{x:g}")
        ax.margins(0.2, 0.15)
        ax.spines[["top", "right"]].set_visible(False)
    figure.savefig(path, dpi=110)


def main() -> None:
    """Run the comparison."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--directory", type=Path, help="also run its graphs of over 900,000 edges")
    parser.add_argument("--plot", type=Path, help="the image file for the planted graphs' results")
    parser.add_argument("--all", action="store_true", help="run Infomap where it takes minutes too")
    parser.add_argument("--seed", type=int, default=1)
    options, panels = parser.parse_args(), {}
    se.optimize(graphs.generate_planted(200_000, True).matrix, 3)  # loads the kernels
    for K, edge_count, directed in TABLES:
        title = f"K={K}, {'directed' if directed else 'undirected'}"
        print_header(title, "method", "bits", "NMI", "s", "× ours", "s, 2 threads", "MB")
        generators = graphs.generate_planted, graphs.generate_knn, graphs.generate_lattice
        cases = [generate(edge_count, directed, options.seed) for generate in generators]
        cases += [graphs.generate_dag(edge_count, options.seed)] if directed else []
        real = graphs.load_directory(options.directory) if options.directory else ()
        cases += [case for case in real if case.directed == directed and case.edges > 900_000]
        results = [compare_methods(case, K, options.all) for case in cases]
        panels[f"{title}, {edge_count // 10**6}M edges"] = results[0]
    if options.plot:
        plot_results(panels, options.plot)


if __name__ == "__main__":
    main()
