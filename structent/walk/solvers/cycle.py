"""The kernels of one iteration step: Gauss-Seidel sweeps, and corrections from coarse chains.

A coarse chain's rates are the current flows between aggregates. Its stationary vector is then the
factor by which each aggregate's states must be multiplied, and is all ones at the solution.
"""

from typing import NamedTuple

import numpy as np

from structent.core.arrays import FloatArray, IndexArray, IntArray
from structent.core.jit import inline_kernel, kernel, prefetch, to_int64
from structent.walk.solvers.anderson import History, mix_results, record_step, solve_mixing_weights
from structent.walk.solvers.chain import MIN_VALUE
from structent.walk.solvers.dense import solve_dense
from structent.walk.solvers.scheduling import FINISHED, Schedule, claim_task, finish_task

# A longer `States.x` does not stay in the processor's caches, so kernels prefetch from it.
_MAX_CACHED_VALUES = 1 << 19

# The operations of `run_step`.
(
    SWEEP,
    SWEEP_BACKWARD,
    SNAPSHOT,
    RESTRICT,
    SUM_EXIT_RATES,
    SOLVE_COARSEST,
    OVERCORRECT,
    PROLONG,
    RECORD_STEP,
    SOLVE_WEIGHTS,
    MIX_RESULTS,
) = range(11)


class States(NamedTuple):
    """The states of all levels, numbered consecutively from the finest."""

    level_offsets: IntArray  # the first state of each level, then the number of states
    # The iterate, then a snapshot of it. A sweep reads a state from the snapshot if another thread
    # may be writing it.
    x: FloatArray
    inverse_exit_rate: FloatArray  # as long as `x`; the second half is scratch
    start: IntArray  # the range of the state's arrivals in its `Entries`
    stop: IntArray
    group: IndexArray  # the state's aggregate, which is a state of the next level
    restriction_start: IntArray  # for a coarse state, its range in the previous level's `Entries`
    restriction_stop: IntArray
    dense: FloatArray  # scratch for the coarsest level's rates


class Entries(NamedTuple):
    """The transitions of the finest level, or of all coarse levels together."""

    column: IndexArray  # an index into `States.x`
    rate: FloatArray
    # The fields of `Restriction`. The finest level's rates are constant, so it uses their copy,
    # which is in the order of use. Coarse levels use `restriction_entry` instead.
    restriction_entry: IndexArray
    restriction_source: IndexArray
    restriction_rate: FloatArray
    restriction_slot: IndexArray


@kernel
def run_step(
    schedule: Schedule,
    is_leader: bool,
    states: States,
    fine: Entries,
    coarse: Entries,
    overcorrection: float,
    history: History,
    step: int,
    tolerance: float,
) -> bool:
    """Run tasks of `schedule` for step number `step`. Returns False if this thread is blocked."""
    stage, task = claim_task(schedule, to_int64(0), is_leader)
    while task >= 0:
        row = schedule.stages[stage]
        operation, lo = row[0], row[1] + task * row[4]
        hi = min(lo + row[3], row[2])
        if operation <= SWEEP_BACKWARD:
            entries = fine if lo < states.level_offsets[1] else coarse
            _sweep_states(lo, hi, operation == SWEEP_BACKWARD, states, entries)
        elif operation == SNAPSHOT:
            _copy_to_snapshot(lo, hi, states.x)
        elif operation == RESTRICT:
            finer = fine if lo < states.level_offsets[2] else coarse
            _restrict_flows(lo, hi, states, finer, coarse)
        elif operation == SUM_EXIT_RATES:
            _sum_exit_rates(lo, hi, states, coarse)
        elif operation == SOLVE_COARSEST:
            _solve_coarsest(lo, hi, states, coarse)
        elif operation == OVERCORRECT:
            _overcorrect_factors(lo, hi, states.x, overcorrection)
        elif operation == PROLONG:
            _prolong_factors(lo, hi, states)
        elif operation == RECORD_STEP:
            record_step(lo, hi, task, states.x, history, step, tolerance)
        elif operation == SOLVE_WEIGHTS:
            solve_mixing_weights(history, step)
        else:
            mix_results(lo, hi, states.x, history, step)
        finish_task(schedule)
        stage, task = claim_task(schedule, stage, is_leader)
    return task == FINISHED


@inline_kernel
def _copy_to_snapshot(lo: int, hi: int, x: FloatArray) -> None:
    offset = np.uint64(len(x) // 2)
    for v in range(np.uint64(lo), np.uint64(hi)):
        x[v + offset] = x[v]


@inline_kernel
def _get_prefetch_limit(x: FloatArray, indices: IndexArray) -> np.uint64:
    """Return the position in `indices` below which to prefetch up to 65 elements ahead."""
    return np.uint64(max(len(indices) - 66, 0) if len(x) > _MAX_CACHED_VALUES else 0)


@inline_kernel
def _sweep_states(lo: int, hi: int, backward: bool, states: States, entries: Entries) -> None:
    """Set each of the states `lo:hi` in turn so that its outflow equals its inflow."""
    x, column, rate, one = states.x, entries.column, entries.rate, np.uint64(1)
    prefetch_limit = _get_prefetch_limit(x, column)
    for i in range(lo, hi):
        v = np.uint64(lo + hi - 1 - i if backward else i)
        e, stop = np.uint64(states.start[v]), np.uint64(states.stop[v])
        even, odd = 0.0, 0.0  # two sums, which the processor computes concurrently
        while e + one < stop:
            if e < prefetch_limit:
                prefetch(x, column[e + np.uint64(64)])
                prefetch(x, column[e + np.uint64(65)])
            even += rate[e] * x[column[e]]
            odd += rate[e + one] * x[column[e + one]]
            e += one + one
        if e < stop:
            even += rate[e] * x[column[e]]
        x[v] = max((even + odd) * states.inverse_exit_rate[v], MIN_VALUE)


@inline_kernel
def _restrict_flows(lo: int, hi: int, states: States, finer: Entries, coarse: Entries) -> None:
    """Set the rates into the coarse states `lo:hi` to the flows of `finer`, and their `x` to 1."""
    x, has_constant_rates = states.x, len(finer.restriction_rate) > 0
    prefetch_limit = _get_prefetch_limit(x, finer.restriction_source)
    for e in range(np.uint64(states.start[lo]), np.uint64(states.stop[hi - 1])):
        coarse.rate[e] = MIN_VALUE
    for g in range(np.uint64(lo), np.uint64(hi)):
        row_start, x[g] = np.uint64(states.start[g]), 1.0
        first, last = states.restriction_start[g], states.restriction_stop[g]
        for i in range(np.uint64(first), np.uint64(last)):
            if i < prefetch_limit:
                prefetch(x, finer.restriction_source[i + np.uint64(64)])
                if not has_constant_rates:
                    prefetch(finer.rate, finer.restriction_entry[i + np.uint64(64)])
            if has_constant_rates:
                rate = finer.restriction_rate[i]
            else:
                rate = finer.rate[finer.restriction_entry[i]]
            flow = rate * x[finer.restriction_source[i]]
            coarse.rate[row_start + finer.restriction_slot[i]] += flow


@inline_kernel
def _sum_exit_rates(lo: int, hi: int, states: States, coarse: Entries) -> None:
    """Compute `inverse_exit_rate` for the coarse level whose states are `lo:hi`."""
    total, offset = states.inverse_exit_rate, np.uint64(len(states.start))
    for g in range(np.uint64(lo), np.uint64(hi)):
        total[g] = total[g + offset] = 0.0
    for e in range(np.uint64(states.start[lo]), np.uint64(states.stop[hi - 1])):
        total[coarse.column[e]] += coarse.rate[e]
    for g in range(np.uint64(lo), np.uint64(hi)):
        total[g] = 1.0 / (total[g] + total[g + offset])


@inline_kernel
def _solve_coarsest(lo: int, hi: int, states: States, coarse: Entries) -> None:
    """Solve the level whose states are `lo:hi` directly, at a scale that keeps its total flow."""
    count, rates, x = hi - lo, states.dense, states.x[lo:hi]
    for j in range(count):
        for i in range(count):
            rates[i, j] = 0.0
        for e in range(states.start[lo + j], states.stop[lo + j]):
            rates[coarse.column[e] - lo, j] = coarse.rate[e]
    solve_dense(rates, count, x)
    old_flow, new_flow = 0.0, 0.0
    for j in range(count):
        old_flow += 1.0 / states.inverse_exit_rate[lo + j]
        new_flow += x[j] / states.inverse_exit_rate[lo + j]
    is_finite = 0.0 < new_flow < np.inf
    for j in range(count):
        x[j] = max(x[j] / new_flow * old_flow, MIN_VALUE) if is_finite else 1.0


@inline_kernel
def _overcorrect_factors(lo: int, hi: int, x: FloatArray, overcorrection: float) -> None:
    """Raise the factors `x[lo:hi]` near 1 to about the power `1 + overcorrection`."""
    for g in range(np.uint64(lo), np.uint64(hi)):
        change = (x[g] - 1.0) / (x[g] + 1.0)
        extra = overcorrection * change * (1.0 - change * change)  # 0 for factors far from 1
        x[g] *= (1.0 + extra) / (1.0 - extra)


@inline_kernel
def _prolong_factors(lo: int, hi: int, states: States) -> None:
    """Multiply the states `lo:hi` by the factors of their aggregates."""
    for v in range(np.uint64(lo), np.uint64(hi)):
        states.x[v] *= states.x[states.group[v]]
