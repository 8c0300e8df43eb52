"""Nested partitions of a transition graph: the directed encoding tree, and its controls."""

from typing import Any

import numpy as np
from scipy.sparse.csgraph import dijkstra

import structent
from structent.core.arrays import IntArray
from structent.core.extras import import_optional
from structent_rl.sisl.config import SISLConfig


def compute_flow(counts: Any, directed: bool = True, paper: bool = False) -> structent.Flow:
    """Return the random walk on the sparse matrix `counts`; with `paper`, by Algorithm 3."""
    return structent.flow(counts, directed, adjust="minimal" if paper else "balance", threads=1)


def optimize_tree(
    flow: structent.Flow, K: int, seed: int, paper: bool = False
) -> structent.EncodingTree:
    """Return an encoding tree of `flow` with height at most `K`; with `paper`, by Algorithm 4."""
    if paper:
        return structent.optimize(flow, K, method="merge-combine", threads=1)
    return structent.optimize(flow, K, effort="fast", seed=seed, threads=1)


def compute_partitions(counts: Any, config: SISLConfig) -> IntArray:
    """Partition the states as `config.options` specifies.

    Args:
        counts: A sparse (states, states) matrix of transition weights, with sources as rows.

    Returns:
        Community labels of shape (depths, states), coarsest first. Each row refines the one before
        it. There are no rows for `flat`, or for options "root" and "none".
    """
    state_count, source = counts.shape[0], config.options
    if config.flat or source in ("root", "none"):
        return np.zeros((0, state_count), np.int64)
    if source == "louvain":
        return _compute_louvain_partitions(counts, config.seed)
    paper, directed = config.algorithms == "paper", source != "undirected"
    flow = compute_flow(counts if directed else counts + counts.T, directed, paper)
    tree = optimize_tree(flow, config.K, config.seed, paper)
    partitions = np.array([tree.labels(depth) for depth in range(1, max(tree.height, 2))])
    permutation = np.random.default_rng(config.seed).permutation(state_count)
    if source == "shuffled":
        return partitions[:, permutation]
    if source == "voronoi":
        return _compute_voronoi_partitions(counts, permutation, partitions.max(axis=1) + 1)
    return partitions


def _compute_louvain_partitions(counts: Any, seed: int) -> IntArray:
    networkx = import_optional("networkx", "formats", "options=louvain")
    graph = networkx.from_scipy_sparse_array(counts, create_using=networkx.DiGraph)
    levels = list(networkx.community.louvain_partitions(graph, seed=seed))
    partitions = np.empty((len(levels), len(graph)), np.int64)
    for labels, communities in zip(partitions, reversed(levels), strict=True):
        for label, states in enumerate(communities):
            labels[list(states)] = label
    return partitions


def _compute_voronoi_partitions(counts: Any, centres: IntArray, cell_counts: IntArray) -> IntArray:
    """Group states around the first `cell_counts[depth]` of `centres`, by undirected hop count.

    A cell joins the coarser cell that contains its centre, so that the partitions are nested.
    """
    partitions = np.empty((len(cell_counts), len(centres)), np.int64)
    states = state_centres = np.arange(len(centres))
    for depth in reversed(range(len(cell_counts))):
        sources = centres[: cell_counts[depth]]
        *_, nearest = dijkstra(
            counts, False, sources, return_predecessors=True, unweighted=True, min_only=True
        )
        state_centres = np.where(nearest < 0, states, nearest)[state_centres]
        partitions[depth] = np.unique(state_centres, return_inverse=True)[1]
    return partitions
