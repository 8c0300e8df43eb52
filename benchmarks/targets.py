"""Entropy on real graphs, against a table of peers' values and the lowest known.

The directory's TARGETS.tsv has columns graph, H1, codeseg, leiden, infomap and best_K2, 3 and 5.
The exit status is 1 if a target is missed.
"""

import argparse
import csv
import sys
import time
from pathlib import Path

import numpy as np

import structent as se
from benchmarks import graphs
from benchmarks.timing import print_header, print_row

HEIGHTS = (2, 3, 5)
ROUNDING = 1e-6  # of the table


def main() -> int:
    """Run every listed graph."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("directory", type=Path)
    parser.add_argument("--effort", default="default")
    options = parser.parse_args()
    with open(options.directory / "TARGETS.tsv") as file:
        table = {line.pop("graph"): line for line in csv.DictReader(file, delimiter="\t")}

    se.optimize(graphs.generate_planted(2000, True).matrix, 3)  # loads the kernels
    print_header(
        "graph",
        "H¹ error",
        "best peer",
        *(f"K={K}" for K in HEIGHTS),
        "over best known, %",
        "s, K=5",
    )
    errors, margins, gaps = [], [], []
    for case in graphs.load_directory(options.directory):
        known = {name: float(value) for name, value in table.pop(case.name).items()}
        start_time = time.perf_counter()
        tree = se.optimize(case.matrix, max(HEIGHTS), effort=options.effort)
        seconds, found = (
            time.perf_counter() - start_time,
            [tree.entropy_by_height[K] for K in HEIGHTS],
        )
        peer = min(known[name] for name in ("codeseg", "leiden", "infomap"))
        errors.append(abs(tree.one_dimensional_entropy - known["H1"]))
        margins.append(peer + ROUNDING - max(found))
        gaps.append(
            [
                100 * (bits / (known[f"best_K{K}"] + ROUNDING) - 1)
                for K, bits in zip(HEIGHTS, found, strict=True)
            ]
        )
        over = " / ".join(f"{gap:.3f}" for gap in gaps[-1])
        print_row(
            [
                case.name,
                f"{errors[-1]:.0e}",
                f"{peer:.4f}",
                *(f"{bits:.4f}" for bits in found),
                over,
                f"{seconds:.2f}",
            ]
        )

    mean, worst = np.mean(gaps, axis=0), np.max(gaps, axis=0)
    print(f"\nOver the best known at K={HEIGHTS}: mean {mean.round(2)} %, worst {worst.round(3)} %")
    checks = {
        "every listed graph ran": not table,
        "H¹ to 1e-6": max(errors) <= 1e-6,
        "no peer is lower": min(margins) >= 0,
        "within 0.5% on average and 1.5% at worst": mean.max() <= 0.5 and worst.max() <= 1.5,
    }
    if options.effort == "best":
        checks["at or below every best known value"] = worst.max() <= 0
    for name, is_met in checks.items():
        print("met:   " if is_met else "MISSED:", name)
    return int(not all(checks.values()))


if __name__ == "__main__":
    sys.exit(main())
