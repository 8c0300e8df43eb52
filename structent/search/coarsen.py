"""Kernels that contract a graph or extract a subgraph."""

import numpy as np

from structent.core.arrays import FloatArray, IndexArray, IntArray, SparseRows
from structent.core.jit import inline_kernel, kernel, prefetch, prefetch_row, to_int64

# From this many units on, an array with one number per unit exceeds a core's private cache.
UNCACHED_UNIT_COUNT = 1 << 19


@inline_kernel
def _prefetch_members(rows: SparseRows, members: IndexArray, i: int, group: IndexArray) -> None:
    """Prefetch the rows of the members that follow `members[i]`."""
    if i + 8 < len(members):
        prefetch(rows.start, members[i + 8])
        prefetch(rows.stop, members[i + 8])
        prefetch_row(rows, members[i + 4])
        if len(group) > UNCACHED_UNIT_COUNT:
            u = members[i + 1]
            for entry in range(np.uint64(rows.start[u]), np.uint64(rows.stop[u])):
                prefetch(group, rows.column[entry])


@kernel
def contract_rows(
    start: int,
    stop: int,
    rows: SparseRows,
    group: IndexArray,
    member_offsets: IntArray,
    members: IndexArray,
    output_offset: int,
    output: SparseRows,
    flow_within: FloatArray,
    flow_to_group: FloatArray,
    adjacent_groups: IndexArray,
) -> int:
    """Write rows `start:stop` of the contracted graph from `output_offset` on, and `flow_within`.

    `flow_to_group` and `adjacent_groups` are scratch; the first is zero before and after.
    Returns the number of entries written.
    """
    cursor = output_offset
    for g in range(start, stop):
        adjacent_count = 0
        for i in range(member_offsets[g], member_offsets[g + 1]):
            _prefetch_members(rows, members, i, group)
            u = members[i]
            for entry in range(np.uint64(rows.start[u]), np.uint64(rows.stop[u])):
                other = group[rows.column[entry]]
                adjacent_groups[np.uint64(adjacent_count)] = other
                adjacent_count += flow_to_group[other] == 0.0
                flow_to_group[other] += rows.value[entry]
        flow_within[g] = flow_to_group[g] / 2.0
        output.start[g] = cursor
        for i in range(adjacent_count):
            other = adjacent_groups[i]
            if other != g:
                output.column[cursor], output.value[cursor] = other, flow_to_group[other]
                cursor += 1
            flow_to_group[other] = 0.0
        output.stop[g] = cursor
    return cursor - output_offset


@kernel
def extract_rows(
    members: IndexArray,
    first_index: int,
    rows: SparseRows,
    group: IndexArray,
    sorted_index: IndexArray,
    output: SparseRows,
) -> int:
    """Copy the entries of `members` that stay inside a group, and return their number.

    Unit `v` becomes column `sorted_index[v] - first_index`. `output` needs one spare entry.
    """
    cursor = np.uint64(0)
    for i in range(len(members)):
        _prefetch_members(rows, members, i, group)
        u, output.start[i] = members[i], cursor
        for entry in range(np.uint64(rows.start[u]), np.uint64(rows.stop[u])):
            v = rows.column[entry]
            output.column[cursor] = sorted_index[v] - first_index
            output.value[cursor] = rows.value[entry]
            cursor += np.uint64(group[v] == group[u])
        output.stop[i] = cursor
    return to_int64(cursor)


@kernel
def restrict_rows(
    start: int, stop: int, rows: SparseRows, group: IndexArray, output: SparseRows
) -> int:
    """Copy the entries of rows `start:stop` that stay inside a group, and return their number."""
    cursor = rows.start[start]
    for u in range(start, stop):
        output.start[u] = cursor
        for entry in range(np.uint64(rows.start[u]), np.uint64(rows.stop[u])):
            v = rows.column[entry]
            output.column[np.uint64(cursor)], output.value[np.uint64(cursor)] = v, rows.value[entry]
            cursor += group[v] == group[u]
        output.stop[u] = cursor
    return cursor - rows.start[start]
