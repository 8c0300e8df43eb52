"""How well membership predicts which vertices another seed moves to another top community.

python -m benchmarks.membership EDGE_FILE

The file is read as a directed graph. Each AUC is the mean over the trees of five seeds, and a
vertex counts as moved if any of the other four moves it.
"""

import sys
from functools import partial

import numpy as np
from sklearn.metrics import roc_auc_score
from sklearn.metrics.cluster import contingency_matrix

import structent as se
from benchmarks.timing import print_header, print_row
from structent.tree.matching import match_communities

SEARCHES = {
    "`detect_communities`": se.detect_communities,
    "`optimize`, K=2": se.optimize,
    "`optimize`, K=3": partial(se.optimize, K=3),
    "`optimize`, 6 communities": partial(se.optimize, n_communities=6),
}


def map_by_majority(labels, other):
    """Return, for each vertex, the commonest of `labels` in its community of `other`."""
    return contingency_matrix(other, labels).argmax(axis=1)[other]


def map_by_matching(labels, other):
    """Return, for each vertex, the label that its community of `other` continues, or -1."""
    return match_communities(labels, other, other.max() + 1)[other]


def compute_aucs(flow, tree, other_trees):
    """Return the AUCs of membership and of firmness, under each mapping."""
    labels = tree.labels()
    scores = se.compute_membership(flow, tree).max(axis=1).toarray(), se.firmness(flow, tree)
    aucs = []
    for map_labels in (map_by_majority, map_by_matching):
        has_moved = np.any([map_labels(labels, t.labels()) != labels for t in other_trees], axis=0)
        aucs += [roc_auc_score(has_moved, -score) for score in scores]
    return aucs


if __name__ == "__main__":
    flow = se.flow(sys.argv[1], directed=True)
    print_header("AUC", "membership, majority", "firmness", "membership, one to one", "firmness")
    for name, search in SEARCHES.items():
        trees = [search(flow, seed=seed) for seed in range(5)]
        aucs = np.nanmean([compute_aucs(flow, tree, trees) for tree in trees], axis=0)
        print_row([name, *(f"{auc:.2f}" for auc in aucs)])
