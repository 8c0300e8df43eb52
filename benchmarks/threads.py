"""Time against the number of threads on a directed planted graph, beside NetworKit's PLM."""

import argparse
import os
from functools import partial

import structent as se
from benchmarks import graphs, peers
from benchmarks.timing import measure_call, print_header, print_row


def main() -> None:
    """Double the thread count up to the number of cores, and check that the trees are equal."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--edges", type=int, default=10_000_000)
    case = graphs.generate_planted(parser.parse_args().edges, True, seed=3)
    calls = {
        "`flow`": se.flow,
        "`optimize`, K=2": se.optimize,
        "`optimize`, K=3": partial(se.optimize, K=3),
        "`detect_communities`": se.detect_communities,
    }
    for call in calls.values():
        call(graphs.generate_planted(300_000, True).matrix)  # loads the kernels
    print_header("s (speed-up) by threads", *calls, "PLM")
    serial_runs = []
    for exponent in range((os.process_cpu_count() or 1).bit_length()):
        threads = 2**exponent
        runs = [
            measure_call(partial(call, case.matrix, threads=threads)) for call in calls.values()
        ]
        runs.append(peers.run_plm(case, threads))
        serial_runs = serial_runs or runs
        if [run.result for run in runs[1:-1]] != [run.result for run in serial_runs[1:-1]]:
            raise SystemExit(f"a tree on {threads} threads differs from that on one thread")
        pairs = zip(runs, serial_runs, strict=True)
        print_row([threads, *(f"{a.seconds:.2f} ({b.seconds / a.seconds:.1f}×)" for a, b in pairs)])


if __name__ == "__main__":
    main()
