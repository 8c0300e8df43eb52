"""The counting sort that prepares the contraction of a matrix's rows into groups."""

from structent.core.arrays import IndexArray, IntArray, SparseRows
from structent.core.jit import kernel


@kernel
def sort_rows_by_group(
    group: IndexArray,
    rows: SparseRows,
    member_offsets: IntArray,
    entry_offsets: IntArray,
    members: IndexArray,
) -> None:
    """Write the rows whose `group` is `g` to `members[member_offsets[g]:member_offsets[g + 1]]`.

    `entry_offsets[g]` becomes the number of entries of `rows` in earlier groups. Both offset arrays
    must be zeros, two longer than the number of groups.
    """
    for v in range(len(group)):
        member_offsets[group[v] + 2] += 1
        entry_offsets[group[v] + 1] += rows.stop[v] - rows.start[v]
    for g in range(1, len(member_offsets)):
        member_offsets[g] += member_offsets[g - 1]
        entry_offsets[g] += entry_offsets[g - 1]
    for v in range(len(group)):
        members[member_offsets[group[v] + 1]] = v
        member_offsets[group[v] + 1] += 1
