"""The kernel that chooses which units a pass visits, and in which order."""

import numpy as np

from structent.core.arrays import FloatArray, IndexArray, IntArray, SparseRows
from structent.core.jit import hash_uint64, inline_kernel, kernel, to_int64


@inline_kernel
def _choose_bucket(unit: int, seed: int, run_bits: int, bucket_count: int) -> np.uint64:
    random_bits = hash_uint64(seed + (to_int64(unit) >> run_bits)) >> np.uint64(32)
    return (random_bits * np.uint64(bucket_count)) >> np.uint64(32)


@kernel
def fill_queue(
    slack: FloatArray,
    rows: SparseRows,
    seed: int,
    run_bits: int,
    bucket_offsets: IntArray,
    active_units: IndexArray,
    queue: IndexArray,
) -> tuple[int, int]:
    """Queue the units that have edges and negative `slack`. Return their unit and entry counts.

    Each run of `2**run_bits` consecutive units gets a random one of `len(bucket_offsets)` buckets,
    and the queue is sorted by bucket. That reads memory far more sequentially than a shuffle does.
    `bucket_offsets` and `active_units` are scratch.
    """
    unit_count, entry_count, bucket_count = 0, 0, len(bucket_offsets)
    for u in range(len(slack)):
        degree = (rows.stop[u] - rows.start[u]) * (slack[u] < 0.0)
        active_units[np.uint64(unit_count)] = u
        unit_count += degree > 0
        entry_count += degree
    for bucket in range(bucket_count):
        bucket_offsets[bucket] = 0
    for i in range(unit_count):
        bucket_offsets[_choose_bucket(active_units[i], seed, run_bits, bucket_count)] += 1
    offset = 0
    for bucket in range(bucket_count):
        bucket_offsets[bucket], offset = offset, offset + bucket_offsets[bucket]
    for i in range(unit_count):
        chosen = _choose_bucket(active_units[i], seed, run_bits, bucket_count)
        queue[bucket_offsets[chosen]] = active_units[i]
        bucket_offsets[chosen] += 1
    return unit_count, entry_count
