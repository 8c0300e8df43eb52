"""The functions that users call, and the validation of their arguments."""

from collections.abc import Hashable, Mapping
from functools import partial
from typing import Any, Literal

import numpy as np

from structent.core import validation
from structent.core.arrays import IntArray
from structent.core.errors import Argument, ArgumentError
from structent.core.executor import Executor
from structent.graph.columns import DEFAULT_WEIGHT
from structent.graph.index import VertexIndex, factorize_names
from structent.io.sources import coerce_flow
from structent.search.constraints import UNLIMITED, Constraints
from structent.search.driver import run_searches
from structent.search.options import EFFORTS, MAX_HEIGHT, METHODS, SearchOptions
from structent.tree.annotation import annotate_tree
from structent.tree.coercion import coerce_topology
from structent.tree.encoding_tree import EncodingTree
from structent.tree.measure import measure_tree
from structent.tree.topology import Topology
from structent.tree.vertex_table import coerce_vertex_table
from structent.walk.flow import Flow

Adjust = Literal["balance", "minimal", "teleport"]
Method = Literal["multilevel", "merge-combine", "stretch-compress"]
Effort = Literal["fast", "default", "best"]


def flow(
    G: Any,
    directed: bool | None = None,
    weight: Hashable | None = DEFAULT_WEIGHT,
    adjust: Adjust = "balance",
    *,
    threads: int | None = None,
) -> Flow:
    """Return the graph's random walk in its steady state.

    Args:
        G: A NetworkX or igraph graph, a square SciPy or NumPy matrix (row = source), a PyTorch
            Geometric `Data`, a pandas edge table, a list of `(u, v)` or `(u, v, weight)`, a path,
            or a `Flow`.
        directed: None takes the direction from `G`. False adds each edge's reverse.
        weight: The edge attribute or column that holds the weights. None ignores them.
        adjust: How a graph that is not strongly connected gets one steady state: "balance",
            "minimal" or "teleport".
        threads: The thread count; all cores by default. The result does not depend on it.

    >>> flow([("a", "b"), ("b", "c"), ("c", "a"), ("c", "b")], directed=True).stationary
    array([0.2, 0.4, 0.4])
    """
    with Executor(validation.resolve_thread_count(threads)) as executor:
        return coerce_flow(G, directed, weight, adjust, executor)


def entropy(
    G: Any,
    tree: Any = None,
    directed: bool | None = None,
    weight: Hashable | None = DEFAULT_WEIGHT,
    adjust: Adjust = "balance",
    *,
    threads: int | None = None,
) -> float:
    """Return the structural entropy in bits: one-dimensional, or under `tree`.

    `tree` is as for `encode`, and the other arguments are as for `flow`.

    >>> square = [(0, 1), (1, 2), (2, 3), (3, 0)]
    >>> entropy(square, directed=False), entropy(square, [{0, 1}, {2, 3}], directed=False)
    (2.0, 1.5)
    """
    if tree is None:
        return flow(G, directed, weight, adjust, threads=threads).entropy
    return encode(G, tree, directed, weight, adjust, threads=threads).entropy


def encode(
    G: Any,
    tree: Any,
    directed: bool | None = None,
    weight: Hashable | None = DEFAULT_WEIGHT,
    adjust: Adjust = "balance",
    *,
    threads: int | None = None,
    nodes: Any = None,
) -> EncodingTree:
    """Return a given hierarchy as an encoding tree, with this graph's volumes and cuts.

    `tree` is an `EncodingTree`, a mapping from vertex to label, a list of sets of vertices, one
    label for each vertex in order, or a parent array. `nodes` is as for `optimize`, and the
    other arguments are as for `flow`.
    """
    with Executor(validation.resolve_thread_count(threads)) as executor:
        walk = coerce_flow(G, directed, weight, adjust, executor)
        vertex_table = coerce_vertex_table(nodes, walk.vertices)
        measure = partial(measure_tree, walk, resolve_topology(tree, walk), executor)
        data = executor.run_interruptible(walk.entry_count, measure)
        return EncodingTree(annotate_tree(data, tree, vertex_table))


def optimize(
    G: Any,
    K: int = 2,
    directed: bool | None = None,
    weight: Hashable | None = DEFAULT_WEIGHT,
    adjust: Adjust = "balance",
    *,
    method: Method = "multilevel",
    effort: Effort = "default",
    seed: int = 0,
    threads: int | None = None,
    init: Any = None,
    n_communities: int | None = None,
    max_size: int | None = None,
    fixed: Mapping[Any, Hashable] | None = None,
    ordered: bool = False,
    max_length: int | None = None,
    nodes: Any = None,
) -> EncodingTree:
    """Find the hierarchy of the vertices with the lowest structural entropy.

    Entropy divides every graph, even a random one. For the groups that the edges support, call
    `detect_communities`.

    Args:
        G, directed, weight, adjust, threads: As for `flow`.
        K: The maximum *height* of the tree, not a number of communities. K=2 gives one level of
            communities, and K=3 communities within communities. A larger K is never worse.
        method: "multilevel", or the SIDM paper's "merge-combine" or "stretch-compress".
        effort: The work budget of "multilevel": "fast", "default" or "best".
        seed: The same input and seed give the same tree.
        init: A tree or labeling to continue from, as for `encode`. If it names its vertices, the
            graph may have gained and lost some since. Continuing communities keep their ids.
        n_communities: The exact number of the root's children. By default, entropy decides.
        max_size: The maximum number of vertices in a bottom community.
        fixed: A label for some vertices. Equal labels share a top community; unequal ones do not.
        ordered: Make every community an interval of the vertex order, and find the exact optimum.
            Vertices that are all integers are ordered by value.
        max_length: With `ordered`, the maximum number of vertices in any community.
        nodes: A table of display names and attributes, with one row per vertex.

    >>> edges = ["ab", "bc", "ca", "cd", "de", "ef", "fd"]
    >>> optimize(map(tuple, edges), K=2, directed=False).labels()
    array([0, 0, 0, 1, 1, 1])
    """
    options = build_search_options(K, method, effort, seed, n_communities, max_size)
    multilevel_arguments = {"init": init, "fixed": fixed}
    if validation.check_optional_bool("ordered", ordered):
        multilevel_arguments |= {"n_communities": n_communities}
        multilevel_arguments |= {"method": None if method == "multilevel" else method}
        _refuse_arguments(multilevel_arguments, Argument("ordered", True))
        if max_length is not None:
            max_length = validation.check_integer("max_length", max_length, 1)
        options = options._replace(method="ordered", max_length=max_length)
    elif max_length is not None:
        raise ArgumentError(t"{Argument('max_length')} needs {Argument('ordered', True)}")
    elif method != "multilevel":
        _refuse_arguments(multilevel_arguments, Argument("method", method))
    return _search_graph(G, (directed, weight, adjust), options, threads, init, fixed, nodes)


def detect_communities(
    G: Any,
    K: int | Literal["auto"] = 2,
    directed: bool | None = None,
    weight: Hashable | None = DEFAULT_WEIGHT,
    adjust: Adjust = "balance",
    *,
    seed: int = 0,
    threads: int | None = None,
    init: Any = None,
    n_communities: int | None = None,
    max_size: int | None = None,
    fixed: Mapping[Any, Hashable] | None = None,
    nodes: Any = None,
) -> EncodingTree:
    """Find the communities that the edges support, by minimum description length.

    A weak component without such communities is one community.

    Args:
        K: The maximum *height* of the tree, not a number of communities: K=2 gives one level.
            "auto" gives as many levels as the edges support.
        G, directed, weight, adjust, threads: As for `flow`. `adjust` affects the tree's volumes
            and entropy, but not its communities.
        seed, init, n_communities, max_size, fixed, nodes: As for `optimize`.

    >>> edges = ["ab", "bc", "ca", "cd", "de", "ef", "fd"]
    >>> detect_communities(map(tuple, edges), directed=False).labels()
    array([0, 0, 0, 1, 1, 1])
    >>> detect_communities([("hub", leaf) for leaf in range(5)], directed=False).labels()
    array([0, 0, 0, 0, 0, 0])
    """
    options = build_detection_options(K, seed, n_communities, max_size)
    return _search_graph(G, (directed, weight, adjust), options, threads, init, fixed, nodes)


def build_search_options(
    K: int,
    method: str,
    effort: str,
    seed: int,
    n_communities: int | None,
    max_size: int | None = None,
) -> SearchOptions:
    """Check the arguments of `optimize` that do not depend on the graph."""
    height = min(validation.check_integer("K (the tree's height)", K, 1), MAX_HEIGHT)
    validation.check_choice("method", method, METHODS)
    validation.check_choice("effort", effort, EFFORTS)
    if method != "multilevel":
        arguments = {"n_communities": n_communities, "max_size": max_size}
        _refuse_arguments(arguments, Argument("method", method))
    seed = validation.check_integer("seed", seed, 0)
    return SearchOptions(height, method, effort, seed, _build_constraints(n_communities, max_size))


def build_detection_options(
    K: int | str, seed: int, n_communities: int | None, max_size: int | None = None
) -> SearchOptions:
    """Check the arguments of `detect_communities` that do not depend on the graph."""
    height = MAX_HEIGHT
    if not isinstance(K, str):
        height = min(validation.check_integer("K (the tree's height)", K, 2), MAX_HEIGHT)
    elif K != "auto":
        raise ArgumentError(t"{Argument('K')} must be an integer or 'auto', not {K!r}")
    seed = validation.check_integer("seed", seed, 0)
    constraints = _build_constraints(n_communities, max_size)
    return SearchOptions(height, "detect", "default", seed, constraints)


def resolve_topology(tree: Any, walk: Flow, exact: bool = True) -> Topology:
    """Check a supplied `tree` against the vertices of `walk`; see `coerce_topology`."""
    return coerce_topology(
        tree.data if isinstance(tree, EncodingTree) else tree, walk.vertices, exact
    )


def _search_graph(
    G: Any,
    graph_options: tuple[bool | None, Hashable | None, str],
    options: SearchOptions,
    threads: int | None,
    init: Any,
    fixed: Mapping[Any, Hashable] | None,
    nodes: Any,
) -> EncodingTree:
    """Apply the arguments that refer to the vertices of `G`, and run the search."""
    with Executor(validation.resolve_thread_count(threads)) as executor:
        is_ordered = options.method == "ordered"
        estimate = None
        if isinstance(init, EncodingTree):
            estimate = init.vertices, init.volume[: len(init.vertices)]
        walk = coerce_flow(G, *graph_options, executor, is_ordered, estimate)
        vertex_table = coerce_vertex_table(nodes, walk.vertices)
        if fixed is not None:
            fixed_labels = _encode_fixed_labels(fixed, walk)
            options = options._replace(
                constraints=options.constraints._replace(fixed_labels=fixed_labels)
            )
        if init is not None:
            options = options._replace(
                initial=resolve_topology(init, walk, exact=False),
                is_initial_optimized=_is_result_of(init, options.method),
            )
        (data,) = run_searches([options.check_flow(walk)], options, executor)
        return EncodingTree(annotate_tree(data, init, vertex_table))


def _is_result_of(tree: Any, method: str) -> bool:
    """Return whether `tree` came from a search with the objective of `method`."""
    if not isinstance(tree, EncodingTree):
        return False
    if method == "detect":
        return tree.description_length_saved is not None
    return bool(tree.entropy_by_height)


def _build_constraints(n_communities: int | None, max_size: int | None) -> Constraints:
    constraints = Constraints()
    if n_communities is not None:
        count = validation.check_integer("n_communities", n_communities, 2)
        constraints = constraints._replace(community_count=count)
    if max_size is not None:
        size = min(validation.check_integer("max_size", max_size, 1), UNLIMITED)
        constraints = constraints._replace(max_size=size)
    return constraints


def _encode_fixed_labels(fixed: Mapping[Any, Hashable], walk: Flow) -> IntArray:
    """Return each vertex's label in `fixed` as an index from 0, or -1. Empty if `fixed` is."""
    if not hasattr(fixed, "items"):
        raise TypeError(f"fixed must map vertices to labels, not be a {type(fixed).__name__}")
    pairs = list(fixed.items())
    names = [name for name, _ in pairs]
    indices = VertexIndex(walk.vertices).find_indices(names)
    if (indices < 0).any():
        unknown_vertex = names[int(indices.argmin())]
        raise ArgumentError(t"{Argument('fixed')} has {unknown_vertex!r}, which is not a vertex")
    labels = factorize_names([label for _, label in pairs], "label in fixed")[1]
    fixed_labels = np.full(len(walk.vertices) if pairs else 0, -1)
    fixed_labels[indices] = labels
    if (is_conflict := fixed_labels[indices] != labels).any():
        vertex = names[int(is_conflict.argmax())]
        raise ArgumentError(t"{Argument('fixed')} gives {vertex!r} more than one label")
    return fixed_labels


def _refuse_arguments(arguments: Mapping[str, object], reason: Argument) -> None:
    """Raise for the first of `arguments` that is not None."""
    for name, value in arguments.items():
        if value is not None:
            raise ArgumentError(t"{Argument(name)} cannot be combined with {reason}")
