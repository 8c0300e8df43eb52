"""Remove isolated vertices before a solve and restore them after it, to save memory."""

import numpy as np

from structent.core.arrays import FloatArray, IntArray, SparseRows


def drop_isolated_vertices(rows: SparseRows) -> tuple[SparseRows, IntArray | None]:
    """Return the adjacency matrix `rows` without isolated vertices, and the indices of the others.

    If at most a quarter of the vertices are isolated, returns `rows` itself and None.
    """
    n, has_edges = len(rows.start), rows.stop > rows.start
    if 4 * np.count_nonzero(has_edges) < 3 * n:
        has_edges[rows.column] = True
    if 4 * np.count_nonzero(has_edges) >= 3 * n:
        return rows, None
    kept, new_index = np.flatnonzero(has_edges), np.empty(n, np.uint32)
    new_index[kept] = np.arange(len(kept))
    return SparseRows(rows.start[kept], rows.stop[kept], new_index[rows.column], rows.value), kept


def expand_vector(values: FloatArray, kept: IntArray | None, vertex_count: int) -> FloatArray:
    """Return `values`, which belong to the vertices `kept`, with 0 for each other vertex."""
    if kept is None:
        return values
    expanded = np.zeros(vertex_count)
    expanded[kept] = values
    return expanded


def expand_rows(rows: SparseRows, kept: IntArray | None, vertex_count: int) -> SparseRows:
    """Return `rows`, a matrix over the vertices `kept`, with an empty row for each other vertex."""
    if kept is None:
        return rows
    repeats = np.diff(kept, prepend=-1, append=vertex_count - 1)
    start = np.append(rows.start, rows.stop[-1]).repeat(repeats)
    stop = start.copy()
    stop[kept] = rows.stop
    column = kept.astype(np.uint32).take(rows.column, mode="clip")  # gaps hold arbitrary values
    return SparseRows(start, stop, column, rows.value)
