"""The sequences of `run_step` operations that make up a step or a check."""

from collections.abc import Sequence
from itertools import pairwise

from structent.walk.solvers import cycle
from structent.walk.solvers.hierarchy import COLOR_COUNT, LevelLayout
from structent.walk.solvers.scheduling import Stage

# A step without coarse levels has 2 to 16 sweeps, so that it visits about this many entries and
# outweighs the cost of its call.
_MIN_STEP_ENTRIES = 1 << 16
# A coarse level is cycled twice if it has this many times fewer entries than its budget.
_MIN_REPEAT_RATIO = 3.5


def list_step_stages(levels: Sequence[LevelLayout], is_symmetric: bool) -> list[Stage]:
    """Return the stages of one step: forward sweeps over one level, or a cycle over several.

    In a cycle that `is_symmetric`, each level is swept forward before its correction and backward
    after it. The other kind is faster, but can oscillate on a chain of nearly periodic parts: it
    only sweeps forward, and on coarse levels only after the correction.
    """
    if len(levels) > 1:
        return _list_cycle_stages(levels, is_symmetric, levels[0].entry_count)
    sweep_count = min(max(_MIN_STEP_ENTRIES // levels[0].entry_count, 2), 16)
    return sweep_count * _list_sweep_stages(levels[0])


def list_acceleration_stages(level: LevelLayout) -> list[Stage]:
    """Return the stages of Anderson acceleration on the finest `level`."""
    return [
        _make_vector_stage(cycle.RECORD_STEP, level),
        _make_serial_stage(cycle.SOLVE_WEIGHTS, level),
        _make_vector_stage(cycle.MIX_RESULTS, level),
    ]


def list_balance_stages(levels: Sequence[LevelLayout]) -> list[Stage]:
    """Return stages that restrict the flows to all `levels`, and then sweep each level once.

    If every state and every aggregate is in balance, the finest vector stays as it is and the
    coarse ones are all 1.
    """
    restrictions = [stage for pair in pairwise(levels) for stage in _list_restriction_stages(*pair)]
    swept = (level for level in levels if level.hi - level.lo > 1)
    return restrictions + [stage for level in swept for stage in _list_sweep_stages(level)]


def _make_vector_stage(operation: int, level: LevelLayout) -> Stage:
    """Return a stage that applies an elementwise `operation` to `level`."""
    count = level.hi - level.lo
    size = max(4096, count // 128) if count > 16384 else count
    return Stage(operation, level.lo, level.hi, size, size)


def _make_serial_stage(operation: int, level: LevelLayout) -> Stage:
    """Return a stage that applies `operation` to `level` as one task."""
    return Stage(operation, level.lo, level.hi, level.hi - level.lo, level.hi - level.lo)


def _list_sweep_stages(level: LevelLayout, backward: bool = False) -> list[Stage]:
    """Return the stages of one Gauss-Seidel sweep over `level`."""
    operation, size = cycle.SWEEP_BACKWARD if backward else cycle.SWEEP, 1 << level.chunk_shift
    if size >= level.hi - level.lo:
        return [_make_serial_stage(operation, level)]
    stride = COLOR_COUNT * size
    firsts = range(level.lo, level.lo + stride, size)[:: -1 if backward else 1]
    colors = (Stage(operation, first, level.hi, size, stride) for first in firsts)
    return [_make_vector_stage(cycle.SNAPSHOT, level), *colors]


def _list_restriction_stages(fine: LevelLayout, coarse: LevelLayout) -> list[Stage]:
    """Return the stages that compute the rates of `coarse`, one task for each chunk of `fine`."""
    chunk_count = ((fine.hi - fine.lo - 1) >> fine.chunk_shift) + 1
    size = (coarse.hi - coarse.lo - 1) // chunk_count + 1
    return [
        Stage(cycle.RESTRICT, coarse.lo, coarse.hi, size, size),
        _make_serial_stage(cycle.SUM_EXIT_RATES, coarse),
    ]


def _list_cycle_stages(
    levels: Sequence[LevelLayout], is_symmetric: bool, entry_budget: float
) -> list[Stage]:
    """Return the stages of one multigrid cycle from the first of `levels` down.

    The next level is cycled twice if it is small enough for `entry_budget`, which keeps the work of
    all levels proportional to that of the finest.
    """
    level, *coarser = levels
    if not coarser:
        return [_make_serial_stage(cycle.SOLVE_COARSEST, level)]
    is_small = coarser[0].entry_count < entry_budget / _MIN_REPEAT_RATIO
    repeats = 2 if is_small and len(coarser) > 1 else 1
    return [
        *(_list_sweep_stages(level) if is_symmetric or level.lo == 0 else ()),
        *_list_restriction_stages(level, coarser[0]),
        *repeats * _list_cycle_stages(coarser, is_symmetric, entry_budget / (1.1 * repeats)),
        _make_vector_stage(cycle.OVERCORRECT, coarser[0]),
        _make_vector_stage(cycle.PROLONG, level),
        *_list_sweep_stages(level, backward=is_symmetric),
    ]
