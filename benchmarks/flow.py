"""The time and memory of `structent.flow` on directed graphs, from a CSR matrix."""

import argparse
from functools import partial

import structent as se
from benchmarks import graphs
from benchmarks.timing import measure_call, print_header, print_row

_GENERATORS = {
    "planted": partial(graphs.generate_planted, directed=True),
    "knn": partial(graphs.generate_knn, directed=True),
    "dag": graphs.generate_dag,
    "lattice": partial(graphs.generate_lattice, directed=True),
}


def main() -> None:
    """Print one row for each graph family and size, with one column for each thread count."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--edges", type=int, nargs="+", default=[300_000, 1_000_000])
    parser.add_argument("--threads", type=int, nargs="+", default=[1, 2])
    parser.add_argument("--families", nargs="+", choices=_GENERATORS, default=list(_GENERATORS))
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    se.flow(graphs.generate_knn(300_000, True).matrix, threads=2)  # loads the kernels
    print_header("graph", "edges", *(f"s, threads={count}" for count in options.threads), "MB")
    for family in options.families:
        for edge_count in options.edges:
            case = _GENERATORS[family](edge_count, seed=options.seed)
            runs = [
                measure_call(partial(se.flow, case.matrix, threads=count))
                for count in options.threads
            ]
            seconds = [f"{run.seconds:.3f}" for run in runs]
            print_row([family, f"{case.edges:,}", *seconds, f"{runs[0].megabytes:.0f}"])


if __name__ == "__main__":
    main()
