"""Adjacency matrices in tables: their detection, and their conversion by row and column labels."""

import re
from collections.abc import Callable, Hashable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from structent.core.arrays import FloatArray
from structent.core.errors import Argument, ArgumentError
from structent.graph.adjacency import build_matrix_edges
from structent.graph.edge_list import EdgeList
from structent.graph.headers import find_endpoint_pairs, is_numbered, is_weight_name
from structent.graph.index import factorize_names, find_duplicate

# A square numeric table with more columns than this is a matrix, whatever its values.
MAX_AMBIGUOUS_SIZE = 8


def has_edge_headers(headers: Sequence[Hashable]) -> bool:
    """Return whether `headers` name endpoints or a weight, and are not a series such as V1..V9."""
    patterns = {re.sub(r"\d+|^[A-Za-z]$", "0", str(header)) for header in headers}
    if len(patterns) == 1 and len(headers) > 3:
        return False
    return any(map(is_weight_name, headers)) or bool(find_endpoint_pairs(headers, ordinals=False))


def is_adjacency_matrix(headers: Sequence[Hashable], get_values: Callable[[], FloatArray]) -> bool:
    """Decide whether a square numeric table without row labels is a matrix or an edge list.

    `get_values()` returns its cells, of shape (n, n) for n `headers`. Raises `ArgumentError` if
    both readings are plausible.
    """
    size = len(headers)
    if size < 2 or has_edge_headers(headers):
        return False
    if size > MAX_AMBIGUOUS_SIZE:
        return True
    values = np.nan_to_num(get_values(), posinf=1, neginf=1)
    endpoints = values[:, :2]
    has_fractional_endpoints = (endpoints % 1 != 0).any()
    resembles_matrix = (
        has_fractional_endpoints
        or (values == values.T).all()
        or not values.diagonal().any()
        or np.isin(values, (0, 1)).all()
        or 3 * np.count_nonzero(values == 0) > values.size
    )
    if size <= 3:
        is_simple_edge_list = (
            not has_fractional_endpoints
            and (endpoints[:, 0] != endpoints[:, 1]).all()
            and values[:, 2:].all()
            and len(np.unique(endpoints, axis=0)) == size
        )
        if is_simple_edge_list or not resembles_matrix:
            return False
    if resembles_matrix and (size > 3 or (size == 3 and not is_numbered(headers))):
        return True
    raise ArgumentError(
        t"the {size} by {size} table of numbers may be an adjacency matrix or an edge list: pass "
        t"{Argument('format', 'matrix')} or {Argument('format', 'edges')}"
    )


def convert_labelled_matrix(
    row_labels: Sequence[Hashable],
    column_labels: Sequence[Hashable],
    entries: tuple[NDArray[Any], NDArray[Any], FloatArray],
    is_weighted: bool,
    bipartite: bool,
) -> EdgeList:
    """Convert the (row, column, value) `entries` of a matrix to edges between its labels.

    The vertices are the `row_labels`, then the other `column_labels`. A column label matches a row
    label that is equal or has the same text. If `bipartite`, rows and columns never match.
    """
    for axis, labels in (("rows", row_labels), ("columns", column_labels)):
        if (duplicate := find_duplicate(labels)) is not None:
            raise ValueError(f"two {axis} of the matrix are labelled {duplicate!r}")
    if bipartite:
        row_labels = [f"left:{label}" for label in row_labels]
        column_labels = [f"right:{label}" for label in column_labels]
    elif set(row_labels) != set(column_labels):
        row_label_of = {str(label): label for label in row_labels}
        column_labels = [row_label_of.get(str(label), label) for label in column_labels]
    vertices, indices = factorize_names([*row_labels, *column_labels], "matrix label")
    row, column, value = entries
    edges = build_matrix_edges(vertices, row, indices[len(row_labels) + column], value, is_weighted)
    return replace(edges, directed=None) if bipartite else edges
