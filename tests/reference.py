"""Naive implementations of the definitions. Nothing here imports structent.

Equation numbers are those of the SIDM paper. A tree is a parent list with -1 for the root.
"""

import itertools
from fractions import Fraction
from math import log2

import networkx as nx
import numpy as np


def solve_stationary(P):
    """Solve π P = π exactly, in fractions, for an irreducible chain."""
    n = len(P)
    rate = [[Fraction(x) * (i != j) for j, x in enumerate(row)] for i, row in enumerate(P)]
    rows = [[rate[j][i] - (i == j) * sum(rate[i]) for j in range(n)] + [0] for i in range(n)]
    rows[-1] = [Fraction(1)] * (n + 1)
    for k in range(n):
        pivot = next(i for i in range(k, n) if rows[i][k])
        rows[k], rows[pivot] = rows[pivot], rows[k]
        for i in range(n):
            if i != k:
                factor = rows[i][k] / rows[k][k]
                rows[i] = [a - factor * b for a, b in zip(rows[i], rows[k], strict=True)]
    return np.array([float(rows[i][n] / rows[i][i]) for i in range(n)])


def solve_by_gth(W):
    """Return π of the strongly connected graph `W` by GTH elimination, accurate in each entry."""
    P = W / W.sum(axis=1, keepdims=True)
    for k in range(len(P) - 1, 0, -1):
        P[:k, k] /= P[k, :k].sum()
        P[:k, :k] += np.outer(P[:k, k], P[k, :k])
    pi = np.ones(len(P))
    for k in range(1, len(P)):
        pi[k] = pi[:k] @ P[:k, k]
    return pi / pi.sum()


def solve_balanced_walk(W):
    """Return π, the flow on each edge, and the re-entering flow, under adjust="balance"."""
    n = len(W)
    G = nx.from_numpy_array(W, create_using=nx.DiGraph)
    surplus = W.sum(axis=0) - W.sum(axis=1)
    exits, entries = np.zeros(n), np.zeros(n)
    for members in map(list, nx.strongly_connected_components(G)):
        others = [v for v in range(n) if v not in members]
        net = W[np.ix_(others, members)].sum() - W[np.ix_(members, others)].sum()
        if net:
            share = np.maximum(np.sign(net) * surplus[members], 0)
            (exits if net > 0 else entries)[members] = abs(net) * share / share.sum()
    total = W.sum(axis=1) + exits
    pi, flow, reentry = np.zeros(n), np.zeros((n, n)), np.zeros(n)
    for members in map(list, nx.weakly_connected_components(G)):
        if total[members].sum():
            block = np.ix_(members, members)
            steps = W[block] / total[members, None]
            entry_share = entries[members] / (entries[members].sum() or 1)
            jumps = np.outer(exits[members] / total[members], entry_share)
            pi[members] = solve_stationary(steps + jumps) * total[members].sum() / total.sum()
            flow[block] = pi[members, None] * steps
            reentry[members] = pi[members] @ jumps
    return pi, flow, reentry


def list_ancestors(parent, node):
    """The node, its parent, and so on to the root."""
    path = [node]
    while parent[path[-1]] >= 0:
        path.append(parent[path[-1]])
    return path


def find_lca(parent, u, v):
    return next(node for node in list_ancestors(parent, u) if node in list_ancestors(parent, v))


def compute_height(parent, n):
    return max(len(list_ancestors(parent, v)) - 1 for v in range(n))


def compute_volumes(parent, pi):
    """Equation 18."""
    volume = np.zeros(len(parent))
    for v, mass in enumerate(pi):
        volume[list_ancestors(parent, v)] += mass
    return volume


def compute_cuts(parent, walk):
    """Equation 19, with re-entering flow coming from outside every node but the root."""
    pi, flow, reentry = walk
    cut = np.zeros(len(parent))
    for node in range(len(parent)):
        inside = np.array([node in list_ancestors(parent, v) for v in range(len(pi))])
        if parent[node] >= 0:
            cut[node] = flow[np.ix_(~inside, inside)].sum() + reentry[inside].sum()
    return cut


def compute_entropy_by_nodes(parent, walk):
    """Equations 20 and 22."""
    volume, cut = compute_volumes(parent, walk[0]), compute_cuts(parent, walk)
    return -sum(g * log2(volume[a] / volume[parent[a]]) for a, g in enumerate(cut) if g > 0)


def compute_entropy_by_edges(parent, walk):
    pi, flow, reentry = walk
    volume = compute_volumes(parent, pi)
    edges = zip(*np.nonzero(flow), strict=True)
    steps = sum(flow[u, v] * log2(volume[find_lca(parent, u, v)] / pi[v]) for u, v in edges)
    return steps - sum(b * log2(pi[v]) for v, b in enumerate(reentry) if b > 0)


def compute_undirected_entropy(parent, W):
    """Equations 10 and 11, from weights and degrees alone."""
    return compute_entropy_by_nodes(
        parent, (W.sum(axis=1) / W.sum(), W / W.sum(), np.zeros(len(W)))
    )


def enumerate_partitions(items):
    if not items:
        yield []
        return
    for size in range(len(items)):
        for companions in itertools.combinations(items[1:], size):
            rest = tuple(v for v in items[1:] if v not in companions)
            for others in enumerate_partitions(rest):
                yield [(items[0], *companions), *others]


def compute_optimum(walk, K):
    """The lowest entropy of any tree of height at most K, over all ways to split each node."""
    pi, flow, reentry = walk
    optima = {}

    def compute_term(part, parent):
        outside = [v for v in range(len(pi)) if v not in part]
        cut = flow[np.ix_(outside, part)].sum() + reentry[list(part)].sum()
        return cut * log2(pi[list(parent)].sum() / pi[list(part)].sum()) if cut > 0 else 0.0

    def find_optimum(members, max_height):
        if len(members) == 1:
            return 0.0
        if (members, max_height) not in optima:
            splits = enumerate_partitions(members) if max_height > 1 else [[(v,) for v in members]]
            optima[members, max_height] = min(
                sum(
                    compute_term(part, members) + find_optimum(part, max_height - 1)
                    for part in split
                )
                for split in splits
                if len(split) > 1
            )
        return optima[members, max_height]

    return find_optimum(tuple(range(len(pi))), K)


def join_siblings(parent, n, a, b, merge):
    """The tree after combining or merging two siblings. Dissolved nodes are left childless."""
    new_node, tree = len(parent), [*parent, parent[a]]
    for node in (a, b):
        if merge and node >= n:
            tree = [new_node if index == node else index for index in tree]
            tree[node] = -2
        else:
            tree[node] = new_node
    return tree


def list_adjacent_siblings(parent, flow):
    pairs = set()
    for u, v in zip(*np.nonzero(flow), strict=True):
        if u != v:
            lca = find_lca(parent, u, v)
            ends = (next(a for a in list_ancestors(parent, w) if parent[a] == lca) for w in (u, v))
            pairs.add(tuple(sorted(ends)))
    return sorted(pairs)


def find_greedy_step(parent, walk, K):
    """Algorithm 4's next step, by trying all of them: its gain and its tree, or None."""
    n, entropy = len(walk[0]), compute_entropy_by_edges(parent, walk)
    for merge in (True, False):
        trees = [
            join_siblings(parent, n, a, b, merge)
            for a, b in list_adjacent_siblings(parent, walk[1])
        ]
        steps = [
            (entropy - compute_entropy_by_edges(t, walk), t)
            for t in trees
            if compute_height(t, n) <= K
        ]
        if steps and max(steps)[0] > 1e-11:
            return max(steps)
    return None


def compress_tree(parent, walk):
    """Remove the cheapest node on a path longer than 2 until the height is 2."""
    n = len(walk[0])
    while compute_height(parent, n) > 2:
        paths = [list_ancestors(parent, v) for v in range(n)]
        nodes = {node for path in paths if len(path) > 3 for node in path[1:-1]}
        trees = [[parent[x] if index == x else index for index in parent] for x in sorted(nodes)]
        parent = min(trees, key=lambda tree: compute_entropy_by_edges(tree, walk))
    return parent
