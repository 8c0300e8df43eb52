"""One level of communities on one thread, beside NetworKit's PLM."""

import argparse
from functools import partial

import structent as se
from benchmarks import graphs, peers
from benchmarks.timing import measure_call, print_header, print_row

GENERATORS = (
    partial(graphs.generate_planted, directed=False),
    partial(graphs.generate_knn, directed=False),
    partial(graphs.generate_planted, directed=True),
    partial(graphs.generate_knn, directed=True),
    graphs.generate_dag,
)


def main() -> None:
    """Run each family at each size."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--edges", type=int, nargs="+", default=[300_000, 1_000_000, 10_000_000])
    parser.add_argument("--seed", type=int, default=3)
    options, searches = parser.parse_args(), (se.optimize, se.detect_communities)
    for search in searches:
        search(graphs.generate_knn(200_000, True).matrix)  # loads the kernels
    print_header(
        "graph", "edges", "PLM, s", "`flow`, s", "`optimize`, s", "`detect_communities`, s"
    )
    for generate in GENERATORS:
        for edge_count in options.edges:
            case = generate(edge_count, seed=options.seed)
            peer_seconds = peers.run_plm(case, 1).seconds
            flow_seconds, *search_seconds = (
                measure_call(partial(function, case.matrix, threads=1)).seconds
                for function in (se.flow, *searches)
            )
            name = case.name + ", directed" * case.directed
            cells = (f"{seconds:.2f} ({peer_seconds / seconds:.1f}×)" for seconds in search_seconds)
            print_row(
                [name, f"{edge_count:,}", f"{peer_seconds:.2f}", f"{flow_seconds:.2f}", *cells]
            )


if __name__ == "__main__":
    main()
