"""How time and memory grow with ten times the edges, on one thread."""

import argparse
from functools import partial

import structent as se
from benchmarks import graphs
from benchmarks.timing import measure_call, print_header, print_row

CASES = (
    (partial(graphs.generate_planted, directed=False), 2, "multilevel", 10**6),
    (partial(graphs.generate_planted, directed=True), 3, "multilevel", 10**6),
    (graphs.generate_dag, 3, "multilevel", 10**6),
    (partial(graphs.generate_lattice, directed=False), 3, "multilevel", 10**6),
    (graphs.generate_hubs, 3, "multilevel", 10**6),
    *(
        (generate, 3, method, 10**5)
        for method in ("merge-combine", "stretch-compress")
        for generate in (partial(graphs.generate_planted, directed=True), graphs.generate_hubs)
    ),
)


def main() -> None:
    """Run each case at two sizes, or one huge graph."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--huge", action="store_true", help="100 million directed edges, on all cores"
    )
    options = parser.parse_args()
    se.optimize(graphs.generate_planted(2000, True).matrix, 3)  # loads the kernels
    if options.huge:
        matrix = graphs.generate_planted(10**8, True, seed=1).matrix
        run = measure_call(lambda: se.optimize(matrix, 3), repeats=1)
        input_bytes = matrix.data.nbytes + matrix.indices.nbytes + matrix.indptr.nbytes
        print(f"{matrix.nnz:,} edges: {run.seconds:.0f} s, {run.result}")
        peak_bytes = run.megabytes * 1e6 + input_bytes
        print(f"peak, with the input: {peak_bytes / matrix.nnz:.0f} bytes an edge")
        return
    print_header(
        "graph", "K", "method", "edges", "s", "s at 10×", "time ratio", "bytes an edge", "at 10×"
    )
    for generate, K, method, edges in CASES:
        cases = [generate(size, seed=1) for size in (edges, 10 * edges)]
        small, large = (
            measure_call(partial(se.optimize, c.matrix, K, method=method, threads=1)) for c in cases
        )
        memory = (
            f"{run.megabytes * 1e6 / c.edges:.0f}"
            for run, c in zip((small, large), cases, strict=True)
        )
        name = cases[0].name + (", directed" if cases[0].directed else "")
        print_row(
            [
                name,
                K,
                method,
                f"{edges:,}",
                f"{small.seconds:.2f}",
                f"{large.seconds:.1f}",
                f"{large.seconds / small.seconds:.1f}",
                *memory,
            ]
        )


if __name__ == "__main__":
    main()
