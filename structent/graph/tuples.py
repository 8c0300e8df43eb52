"""Conversion of Python sequences of edges to edge lists."""

from collections.abc import Hashable, Iterable, Sequence
from itertools import chain
from numbers import Real
from operator import itemgetter
from typing import Any

import numpy as np

from structent.core.arrays import IntArray
from structent.core.errors import Argument, ArgumentError
from structent.graph.edge_list import NO_WEIGHT, EdgeList, build_edge_list
from structent.graph.index import factorize_names
from structent.graph.matrix_tables import is_adjacency_matrix
from structent.graph.weights import DEFAULT_WEIGHT, check_weight_exists, choose_attribute_weights

_SEQUENCE_TYPES = (tuple, list, np.ndarray)
# The `weight` argument that selects the third item of each edge.
_THIRD_ITEM = 2


def convert_tuples(items: Iterable[Any], weight: Hashable | None) -> EdgeList:
    """Convert `(u, v)`, `(u, v, weight)`, `(u, v, attributes)` or `((u, v), weight)` items."""
    edges = list(items)
    lengths = {0}
    if all(issubclass(item_type, _SEQUENCE_TYPES) for item_type in set(map(type, edges))):
        lengths = set(map(len, edges))
    if lengths == {2} and all(map(is_weighted_pair, edges)):
        edges, lengths = [(*pair, value) for pair, value in edges], {3}
    elif lengths == {4} and all(
        isinstance(edge[3], dict) for edge in edges
    ):  # with multigraph keys
        edges, lengths = list(map(itemgetter(0, 1, 3), edges)), {3}
    if not lengths <= {2, 3}:
        invalid = next(
            e for e in edges if not isinstance(e, _SEQUENCE_TYPES) or len(e) not in (2, 3)
        )
        raise ValueError(f"an edge must be (u, v) or (u, v, weight), not {invalid!r}")
    pairs = edges if lengths == {2} else map(itemgetter(0, 1), edges)
    vertices, endpoints = factorize_names(list(chain.from_iterable(pairs)), "vertex")
    source, target = endpoints[0::2], endpoints[1::2]

    if weight is None or not edges:
        return build_edge_list(vertices, source, target, None, None)
    if 3 not in lengths:
        check_weight_exists(weight, [])
        return build_edge_list(vertices, source, target, None, None)
    values = [edge[2] if len(edge) == 3 else 1 for edge in edges]
    value_types = set(map(type, values))
    if any(issubclass(value_type, dict) for value_type in value_types):
        attributes = [
            edge[2] if isinstance(value, dict) else dict.fromkeys([weight] * (len(edge) - 2), value)
            for edge, value in zip(edges, values, strict=True)
        ]
        name, weights = choose_attribute_weights(attributes, weight, is_graph_object=True)
        return build_edge_list(vertices, source, target, weights, None, name)
    if weight != _THIRD_ITEM:
        check_weight_exists(weight, [])
    if weight == DEFAULT_WEIGHT:
        _check_not_matrix_rows(edges)
    result = build_edge_list(vertices, source, target, values, None, weight)
    if weight == DEFAULT_WEIGHT and value_types == {int}:
        _check_not_multigraph_keys(source * len(vertices) + target, result.weight)
    return result


def is_weighted_pair(item: Sequence[Any]) -> bool:
    """Return whether `item` is `((u, v), number)`, as `Counter.most_common` lists edges."""
    pair, value = item
    return isinstance(pair, tuple | frozenset) and len(pair) == 2 and isinstance(value, Real)


def _check_not_matrix_rows(edges: list[Any]) -> None:
    """Ask for the `weight` argument if `edges` are three lists that may be a matrix's rows."""
    if len(edges) != 3 or not all(isinstance(edge, list) and len(edge) == 3 for edge in edges):
        return
    is_numeric = all(isinstance(item, Real) for edge in edges for item in edge)
    if is_numeric and is_adjacency_matrix("abc", lambda: np.array(edges, float)):
        raise ArgumentError(
            t"the three lists may be the rows of a matrix: pass numpy.array(G) if they are, or "
            t"{Argument('weight', _THIRD_ITEM)} if they are edges"
        )


def _check_not_multigraph_keys(pair_keys: IntArray, values: Any) -> None:
    """Ask for the `weight` argument if `values` number each vertex pair's edges from 0."""
    is_zero = values == 0
    if not is_zero.any() or 2 * is_zero.sum() <= len(np.unique(pair_keys)):
        return
    order = np.lexsort((values, pair_keys))
    is_parallel = np.diff(pair_keys[order]) == 0
    has_repeated_key = (is_parallel & (np.diff(values[order]) == 0)).any()
    if not has_repeated_key and (is_parallel.any() or is_zero.all()):
        raise ArgumentError(
            t"the third items may be a multigraph's keys, (u, v, key), and not weights: pass the "
            t"graph itself or {NO_WEIGHT}, or {Argument('weight', _THIRD_ITEM)} if they are weights"
        )
