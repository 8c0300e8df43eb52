"""How well known groups are recovered (AMI), and how many are reported where there are none."""

import argparse
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np
from scipy.sparse.csgraph import connected_components
from sklearn.metrics import adjusted_mutual_info_score

import structent as se
from benchmarks import block_models, graphs, peers
from benchmarks.timing import print_header, print_row

METHODS = ("`detect_communities`", "`optimize`", "Leiden", "Infomap")


def run_methods(case: graphs.Case) -> list[Any]:
    """Return the labels of each of METHODS. Leiden gets the symmetrized weights."""
    symmetrized = case._replace(matrix=case.matrix + case.matrix.T, directed=False)
    return [
        se.detect_communities(case.matrix).labels(),
        se.optimize(case.matrix).labels(),
        np.array(peers.run_leiden(symmetrized, 1).result[0]),
        peers.run_infomap(case, 1, two_level=True).result[0],
    ]


def select_giant_component(case: graphs.Case) -> graphs.Case:
    """Return the largest weak component if it has most of the vertices, and else all of `case`."""
    component = connected_components(case.matrix, connection="weak")[1]
    members = np.flatnonzero(component == np.bincount(component).argmax())
    if 2 * len(members) < len(component):
        return case
    groups = tuple(labels[members] for labels in case.groups)
    return case._replace(matrix=case.matrix[members][:, members], groups=groups)


def print_recovery(title: str, cases: Iterable[graphs.Case]) -> None:
    """Print each method's AMI over the vertices whose group is known."""
    print_header(title, *METHODS, "better peer")
    scores = []
    for case in cases:
        groups, is_known = case.groups[0], case.groups[0] >= 0
        found = [
            adjusted_mutual_info_score(groups[is_known], labels[is_known])
            for labels in run_methods(case)
        ]
        scores.append([*found, max(found[2:])])
        print_row([case.name, *(f"{score:.2f}" for score in scores[-1])])
    print_row(["mean", *(f"{mean:.3f}" for mean in np.mean(scores, axis=0))])


def main() -> None:
    """Run the generated graphs, and the labelled graphs of any directories."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("directories", type=Path, nargs="*")
    parser.add_argument("--seed", type=int, default=100)
    options = parser.parse_args()
    print_recovery("AMI, planted", block_models.iterate_planted_cases(options.seed))
    print_header("communities, no structure", *METHODS)
    for case in map(select_giant_component, block_models.iterate_unstructured_cases(options.seed)):
        print_row([case.name, *(len(np.unique(labels)) for labels in run_methods(case))])
    if options.directories:
        cases = (
            case
            for path in options.directories
            for case in graphs.load_directory(path)
            if case.groups
        )
        print_recovery("AMI, real", map(select_giant_component, cases))


if __name__ == "__main__":
    main()
