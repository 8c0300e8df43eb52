"""Queries that need both a tree and its graph."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
from scipy import sparse

from structent.api import detect_communities, encode, flow, optimize, resolve_topology
from structent.core import validation
from structent.core.arrays import FloatArray, IntArray, list_entries
from structent.core.executor import Executor
from structent.core.extras import import_optional
from structent.search.margins import compute_move_margins
from structent.tree.encoding_tree import EncodingTree
from structent.tree.measure import compute_group_flow
from structent.tree.membership import combine_memberships

# The default restarts of `compute_membership`: their range, and their total of matrix entries.
_MIN_RESTARTS, _MAX_RESTARTS, _RESTART_ENTRY_BUDGET = 4, 24, 4_000_000
# If a restart's community count differs from the tree's by more than this factor, it is imposed.
_MAX_COUNT_RATIO = 1.25
_MAX_TINY_ENTRIES = 10_000


def community_flow(G: Any, tree: Any, depth: int = 1, **graph_options: Any) -> Any:
    """Return the flow between the communities at `depth`, as a NetworkX digraph.

    Its nodes are the labels, each with a `volume`, a `size` and its most visited vertex as `top`.
    An edge's `weight` is the fraction of all steps that take it, and a self-loop has the steps
    inside a community. `tree` is as for `encode`, and `graph_options` are those of `flow`.
    """
    networkx = import_optional("networkx", "formats", "community_flow")
    walk = flow(G, **graph_options)
    encoded = encode(walk, tree, threads=graph_options.get("threads"))
    nodes, top_vertices = encoded.nodes(depth), encoded.top_vertices(depth, 1)
    flow_matrix = compute_group_flow(walk, encoded.labels(depth), len(nodes))
    graph = networkx.from_scipy_sparse_array(flow_matrix, create_using=networkx.DiGraph)
    volumes, sizes = encoded.volume[nodes].tolist(), encoded.data.record.size[nodes].tolist()
    for label, (top,) in enumerate(top_vertices):
        graph.add_node(label, volume=volumes[label], size=sizes[label], top=top)
    return graph


def compute_membership(
    G: Any,
    tree: Any,
    depth: int = 1,
    *,
    restarts: int | None = None,
    seed: int = 0,
    **graph_options: Any,
) -> Any:
    """Return each vertex's soft membership in the communities at `depth`.

    The result is a SciPy CSR array with one row per vertex of `G` and one column per label, and
    each row sums to 1. A row is the mean of two distributions: the communities that repeated
    searches assign the vertex to, and those that they assign its neighbors to, weighted by flow.
    So a low maximum marks a vertex that is unstable, or that links several communities.

    Args:
        tree: As for `encode`.
        restarts: The number of searches; by default 24, down to 4 on large graphs. With 0, the
            tree itself takes their place.
        seed: The same input and seed give the same result.
        graph_options: The arguments of `flow`.
    """
    depth = validation.check_integer("depth", depth, 0)
    walk = flow(G, **graph_options)
    if restarts is None:
        affordable_count = _RESTART_ENTRY_BUDGET // max(walk.entry_count, 1)
        restarts = min(max(affordable_count, _MIN_RESTARTS), _MAX_RESTARTS)
    seed_sequence = np.random.SeedSequence(validation.check_integer("seed", seed, 0))
    seeds = seed_sequence.generate_state(validation.check_integer("restarts", restarts, 0)).tolist()
    topology = resolve_topology(tree, walk)
    labels, nodes = topology.get_partition(depth)
    if len(nodes) <= 1:
        return sparse.csr_array(np.ones((len(labels), len(nodes))))

    search: Callable[..., EncodingTree] = detect_communities
    if not isinstance(tree, EncodingTree) or tree.description_length_saved is None:
        # Without an explicit start, the fast search of a tiny graph ignores its seed.
        flat_start = range(len(labels)) if walk.entry_count <= _MAX_TINY_ENTRIES else None
        search = partial(optimize, effort="fast", init=flat_start)
    search = partial(search, walk, K=max(topology.height, 2), threads=graph_options.get("threads"))
    row, column, value = list_entries(walk.pair_flow)
    pair_flow = sparse.csr_array((value, (row, column)), (len(labels),) * 2)
    pair_flow.eliminate_zeros()
    partitions = _restart_search(search, seeds, depth, len(nodes))
    return combine_memberships(pair_flow, walk.stationary, labels, partitions)


def _restart_search(
    search: Callable[..., EncodingTree], seeds: list[int], depth: int, community_count: int
) -> Iterator[IntArray]:
    """Yield the labels at `depth` that `search` finds with each of `seeds`.

    A tree does not record its constraints. So if the first result is far from `community_count`,
    every search is constrained to that count.
    """
    if not seeds:
        return
    labels = search(seed=seeds[0]).labels(depth)
    if 1 / _MAX_COUNT_RATIO <= (labels.max() + 1) / community_count <= _MAX_COUNT_RATIO:
        yield labels
        seeds = seeds[1:]
    else:
        search = partial(search, n_communities=community_count)
        if depth > 1:  # the constraint applies only to the top level
            search, depth = partial(search, K=2), 1
    for seed in seeds:
        yield search(seed=seed).labels(depth)


def firmness(G: Any, tree: Any, **graph_options: Any) -> FloatArray:
    """Return the entropy increase of each vertex's cheapest move, in bits per visit.

    The result is in the order of the graph's vertices. Near 0 another community fits the vertex
    equally well, and below 0 one fits it better. `tree` is as for `encode`, and `graph_options`
    are those of `flow`.
    """
    walk = flow(G, **graph_options)
    with Executor(validation.resolve_thread_count(graph_options.get("threads"))) as executor:
        return compute_move_margins(walk, resolve_topology(tree, walk), executor)
