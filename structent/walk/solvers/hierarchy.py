"""Lay out a chain and its coarse levels for `run_step`.

A large level is swept in chunks of consecutive states. Chunk `c` has colour `c % COLOR_COUNT`, the
colours take turns, and the chunks of one colour run in parallel. They read each other's states from
a snapshot. The chunks depend only on the chain, so the result is the same on any number of threads.
"""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from structent.core.arrays import FloatArray, IndexArray, SparseRows
from structent.core.executor import Executor
from structent.core.jit import kernel, to_int64
from structent.walk.solvers.chain import Chain
from structent.walk.solvers.coarsening import CoarseLevel, coarsen_chain
from structent.walk.solvers.cycle import Entries, States

MAX_COARSEST_STATES = 48
COLOR_COUNT = 8
_MIN_CHUNK_ENTRIES = 1 << 13
# Long chunks stream better from memory. This many still balance the load of 16 threads.
_MAX_CHUNKS = 512


class LevelLayout(NamedTuple):
    """A level's states `lo:hi`, in chunks of `2**chunk_shift`."""

    lo: int
    hi: int
    entry_count: int
    chunk_shift: int


class Hierarchy(NamedTuple):
    """The arrays that `run_step` works on, and the layout of each level, finest first."""

    states: States
    fine: Entries
    coarse: Entries
    levels: list[LevelLayout]


def build_coarse_levels(chain: Chain, x: FloatArray, executor: Executor) -> list[CoarseLevel]:
    """Coarsen `chain` along its flows under `x`, until a level can be solved directly."""
    levels = [coarsen_chain(chain.arrivals, chain.entry_count, x, executor)]
    while len((flows := levels[-1].flows).start) > MAX_COARSEST_STATES:
        levels.append(coarsen_chain(flows, len(flows.value), np.ones(len(flows.start)), executor))
    return levels


def build_hierarchy(chain: Chain, levels: Sequence[CoarseLevel], executor: Executor) -> Hierarchy:
    """Lay out `chain` and its coarse `levels`, of which there may be none."""
    matrices = [chain.arrivals, *(level.flows for level in levels)]
    entry_counts = [chain.entry_count, *(len(level.flows.value) for level in levels)]
    offsets = np.cumsum([0, *(len(rows.start) for rows in matrices)], dtype=np.int64)
    bounds = pairwise(offsets.tolist())
    layouts = [_plan_chunks(*pair, size) for pair, size in zip(bounds, entry_counts, strict=True)]
    state_count, fine_count = layouts[-1].hi, layouts[0].hi
    columns = [
        _number_columns(rows, layout, state_count, executor)
        for rows, layout in zip(matrices, layouts, strict=True)
    ]

    # The finest level's entries are not copied, so its offsets and those of level 1 are both 0.
    entry_offsets = [0, *np.cumsum([0, *entry_counts[1:]]).tolist()]
    restrictions = [level.restriction for level in levels]
    range_offsets = [0, 0, *np.cumsum([0, *(len(r.entry) for r in restrictions[1:])]).tolist()]
    unused = [np.empty(fine_count if levels else 0, np.int64)]
    states = States(
        offsets,
        np.empty(2 * state_count),
        np.empty(2 * state_count),
        _concatenate_shifted([rows.start for rows in matrices], entry_offsets, np.int64),
        _concatenate_shifted([rows.stop for rows in matrices], entry_offsets, np.int64),
        _concatenate_shifted([level.group for level in levels], offsets[1:].tolist(), np.uint32),
        _concatenate_shifted(unused + [r.start for r in restrictions], range_offsets, np.int64),
        _concatenate_shifted(unused + [r.stop for r in restrictions], range_offsets, np.int64),
        np.empty((MAX_COARSEST_STATES, MAX_COARSEST_STATES)),
    )
    np.divide(1.0, chain.exit_rate, out=states.inverse_exit_rate[:fine_count])
    empty = np.empty(0, np.uint32)
    fine = Entries(columns[0], chain.arrivals.value, empty, empty, np.empty(0), empty)
    if levels:
        fine = Entries(fine.column, fine.rate, empty, *restrictions[0][3:])
    coarse = Entries(
        np.concatenate([empty, *columns[1:]]),
        np.empty(sum(entry_counts[1:])),
        _concatenate_shifted([r.entry for r in restrictions[1:]], entry_offsets[1:], np.uint32),
        _concatenate_shifted([r.source for r in restrictions[1:]], offsets[1:].tolist(), np.uint32),
        np.empty(0),
        np.concatenate([empty, *(r.slot for r in restrictions[1:])]),
    )
    return Hierarchy(states, fine, coarse, layouts)


def _concatenate_shifted(
    arrays: Sequence[NDArray[Any]], shifts: Sequence[int], dtype: type
) -> NDArray[Any]:
    """Concatenate `arrays`, with the corresponding one of `shifts` added to each."""
    if len(arrays) == 1 and not shifts[0]:
        return arrays[0]
    out: NDArray[Any] = np.empty(sum(map(len, arrays)), dtype)
    end = 0
    for array, shift in zip(arrays, shifts, strict=False):
        np.add(array, shift, out=out[end : end + len(array)])
        end += len(array)
    return out


def _plan_chunks(lo: int, hi: int, entry_count: int) -> LevelLayout:
    """Choose the chunk size. A level with too few chunks to run in parallel becomes one chunk."""
    count = hi - lo
    shift = max(
        _MIN_CHUNK_ENTRIES * count // max(entry_count, 1), count // _MAX_CHUNKS
    ).bit_length()
    if count >> shift < 2 * COLOR_COUNT or count <= MAX_COARSEST_STATES:
        shift = count.bit_length()
    return LevelLayout(lo, hi, entry_count, shift)


def _number_columns(
    rows: SparseRows, layout: LevelLayout, state_count: int, executor: Executor
) -> IndexArray:
    """Return the columns of `rows` as indices into `States.x`."""
    out, shift = np.empty_like(rows.column), layout.chunk_shift
    executor.map_ranges(
        ((len(rows.start) - 1) >> shift) + 1,
        layout.entry_count // 4,
        lambda _, lo, hi: _number_chunk_columns(lo, hi, shift, rows, layout.lo, state_count, out),
    )
    return out


@kernel
def _number_chunk_columns(
    lo: int, hi: int, shift: int, rows: SparseRows, offset: int, state_count: int, out: IndexArray
) -> None:
    """Add `offset` to the columns of chunks `lo:hi`, and `state_count` to read the snapshot."""
    for chunk in range(lo, hi):
        last_row = min((chunk + 1) << shift, len(rows.start)) - 1
        for e in range(np.uint64(rows.start[chunk << shift]), np.uint64(rows.stop[last_row])):
            column = to_int64(rows.column[e])
            difference = (column >> shift) ^ chunk
            is_concurrent = (difference != 0) & (difference & (COLOR_COUNT - 1) == 0)
            out[e] = column + offset + (state_count if is_concurrent else 0)
