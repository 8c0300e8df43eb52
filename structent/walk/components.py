"""Strong and weak connectivity."""

from typing import NamedTuple

import numpy as np

from structent.core.arrays import BoolArray, FloatArray, IndexArray, IntArray, SparseRows
from structent.core.executor import Executor
from structent.core.jit import kernel, prefetch
from structent.core.union_find import find_root

_LABELED = np.uint32(0xFFFFFFFF)


class Components(NamedTuple):
    """The strong components of a graph."""

    label: IndexArray  # each vertex's component; edges lead only to equal or lower labels
    order: IndexArray  # the vertices by decreasing label, and by depth-first preorder within one
    sizes: IndexArray  # the number of vertices with each label


class Degrees(NamedTuple):
    """The sum of each row of a matrix, in three parts."""

    loop: FloatArray
    inside: FloatArray  # to other vertices of the same strong component
    across: FloatArray  # to other components


def find_strong_components(rows: SparseRows) -> Components:
    """Find the strong components of the graph whose adjacency matrix is `rows`."""
    n = len(rows.start)
    label, order, sizes, path = (np.empty(n, np.uint32) for _ in range(4))
    components = Components(label, order, sizes)
    count = _run_tarjan(rows, components, np.zeros(n, np.uint32), path, np.empty(n, np.int64))
    return Components(label, order, sizes[:count])


def split_degrees(rows: SparseRows, label: IndexArray, executor: Executor) -> Degrees:
    """Sum each of `rows`, split by the component `label` of the entries' columns."""
    n = len(label)
    degrees = Degrees(np.empty(n), np.empty(n), np.empty(n))
    executor.map_ranges(
        n, len(rows.value), lambda _, lo, hi: _sum_row_parts(lo, hi, rows, label, degrees)
    )
    return degrees


def label_weak_components(rows: SparseRows, components: Components, degrees: Degrees) -> IndexArray:
    """Label each vertex with the lowest strong component label in its weak component.

    `degrees` are those of `rows`, and serve to skip the rows that have no edge across.
    """
    parent = np.arange(len(components.sizes), dtype=np.uint32)
    weak_label = np.empty_like(components.label)
    _merge_components(rows, components.label, degrees.across, parent, weak_label)
    return weak_label


@kernel
def _run_tarjan(
    rows: SparseRows, out: Components, low: IndexArray, path: IndexArray, cursor: IntArray
) -> int:
    """Fill `out` by Tarjan's algorithm, and return the number of components.

    `low` must be zeros. `path` and `cursor` are scratch for the depth-first search. The front of
    `out.order` is Tarjan's stack, and an unfinished vertex's label is its stack height.
    """
    label, order, sizes = out
    count, stack_size, order_start = 0, 0, len(order)
    for root in range(len(order)):
        if low[root]:
            continue
        depth, is_new = 0, True
        path[0] = root
        while depth >= 0:
            u = path[np.uint64(depth)]
            if is_new:
                order[np.uint64(stack_size)] = u
                stack_size += 1
                low[u] = label[u] = stack_size
                e = rows.start[u]
            else:
                e = cursor[np.uint64(depth)]
                if depth > 8:  # a vertex that the search returns to soon
                    ancestor = path[np.uint64(depth - 8)]
                    prefetch(rows.column, cursor[np.uint64(depth - 8)])
                    prefetch(rows.stop, ancestor)
                    prefetch(label, ancestor)
                    prefetch(low, ancestor)
            is_new, lowest, stop = False, low[u], rows.stop[u]
            while e < stop:
                v = rows.column[np.uint64(e)]
                prefetch(rows.start, v)
                if low[v] == 0:
                    is_new = True
                    break
                lowest = min(lowest, low[v])
                e += 1
            low[u] = lowest
            if is_new:
                cursor[np.uint64(depth)] = e
                depth += 1
                path[np.uint64(depth)] = rows.column[np.uint64(e)]
                continue
            if lowest == label[u]:
                sizes[count] = stack_size - lowest + 1
                while stack_size >= lowest:
                    stack_size -= 1
                    order_start -= 1
                    v = order[np.uint64(stack_size)]
                    order[np.uint64(order_start)], label[v], low[v] = v, count, _LABELED
                count += 1
            depth -= 1
    return count


@kernel
def _sum_row_parts(lo: int, hi: int, rows: SparseRows, label: IndexArray, out: Degrees) -> None:
    last = np.uint64(len(rows.column) - 1)
    for u in range(lo, hi):
        loop, inside, across = 0.0, 0.0, 0.0
        for e in range(np.uint64(rows.start[u]), np.uint64(rows.stop[u])):
            prefetch(label, rows.column[min(e + np.uint64(32), last)])
            v = rows.column[e]
            if label[v] != label[u]:
                across += rows.value[e]
            elif v != u:
                inside += rows.value[e]
            else:
                loop = rows.value[e]
        out.loop[u], out.inside[u], out.across[u] = loop, inside, across


@kernel
def _merge_components(
    rows: SparseRows, label: IndexArray, across: FloatArray, parent: IndexArray, out: IndexArray
) -> None:
    """Unite in `parent` the labels at the ends of each edge. Writes each vertex's root to `out`."""
    for u in range(len(label)):
        if across[u] == 0.0:
            continue
        root = find_root(parent, label[u])
        for e in range(np.uint64(rows.start[u]), np.uint64(rows.stop[u])):
            other = label[rows.column[e]]
            if parent[other] != root:
                other = find_root(parent, other)
                parent[max(root, other)] = min(root, other)
                root = min(root, other)
    for u in range(len(label)):
        out[u] = find_root(parent, label[u])


@kernel
def match_sinks(
    rows: SparseRows,
    sources: IntArray,
    label: IndexArray,
    is_unmatched_sink: BoolArray,
    match: IntArray,
    cursor: IntArray,
    path: IndexArray,
) -> None:
    """Write to `match`, for each vertex in `sources`, a sink component that it reaches, or -1.

    The searches share their visited marks, as Eswaran and Tarjan's augmentation requires. `cursor`
    must be filled with -1, and `path` is scratch.
    """
    for i in range(len(sources)):
        match[i], depth, path[0] = -1, 0, sources[i]
        while depth >= 0:
            u = path[depth]
            if cursor[u] < 0:
                cursor[u] = rows.start[u]
                if is_unmatched_sink[label[u]]:
                    is_unmatched_sink[label[u]], match[i] = False, label[u]
                    break
            if cursor[u] == rows.stop[u]:
                depth -= 1
                continue
            v = rows.column[cursor[u]]
            cursor[u] += 1
            if cursor[v] < 0:
                depth += 1
                path[depth] = v
