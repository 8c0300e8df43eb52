"""Run a sequence of parallel stages inside one kernel call for each thread.

A multigrid cycle has hundreds of stages, most of them shorter than one dispatch from Python. So
threads claim tasks through atomic counters. A task is claimed only when all earlier stages have
finished, and no thread waits for a thread that has claimed nothing, so any number of threads can
take part. The tasks of one stage must be independent; the result then does not depend on it.
"""

import time
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numba
import numpy as np
from numba.extending import intrinsic

from structent.core.arrays import IntArray
from structent.core.executor import Executor
from structent.core.jit import JIT_DISABLED, inline_kernel

#: Results of `claim_task` that are no task index.
FINISHED, BLOCKED = -1, -2
# Indices in `Schedule.counters`, on different cache lines.
_CLAIMED_COUNT, _FINISHED_COUNT = 0, 16
# After this many polls, about 0.1 ms, a blocked thread yields its core.
_MAX_POLLS = 50_000


class Stage(NamedTuple):
    """An `operation` on `i:min(i + size, hi)`, as one task for each `i` in `lo:hi:stride`."""

    operation: int
    lo: int
    hi: int
    size: int
    stride: int

    @property
    def task_count(self) -> int:
        """The number of tasks."""
        return len(range(self.lo, self.hi, self.stride))


class Schedule(NamedTuple):
    """Stages in order, with their tasks numbered consecutively."""

    stages: IntArray  # one `Stage` in each row
    task_offsets: IntArray  # the number of each stage's first task, then the task count
    counters: IntArray
    max_threads: int  # the largest number of tasks in one stage


def build_schedule(stages: Sequence[Stage]) -> Schedule:
    """Return the schedule of `stages`."""
    task_counts = [stage.task_count for stage in stages]
    offsets = np.cumsum([0, *task_counts], dtype=np.int64)
    counters = np.zeros(2 * _FINISHED_COUNT, np.int64)
    return Schedule(np.array(stages, np.int64), offsets, counters, max(task_counts))


def run_schedule(schedule: Schedule, run_tasks: Callable[[bool], bool], executor: Executor) -> None:
    """Run `schedule` on the threads of `executor`.

    `run_tasks(is_leader)` calls a kernel that runs tasks until `claim_task` gives none. It returns
    True if the schedule is finished.
    """

    def run_thread(index: int) -> None:
        while not run_tasks(index == 0):
            executor.check_cancelled()
            time.sleep(0)

    schedule.counters.fill(0)
    thread_count = 1 if JIT_DISABLED else min(executor.threads, schedule.max_threads)
    executor.map(run_thread, range(thread_count))


@inline_kernel
def claim_task(schedule: Schedule, stage: int, is_leader: bool) -> tuple[int, int]:
    """Claim the next task, in `stage` or later. Returns its stage and its index in that stage.

    The index is `FINISHED` if no task is left, or `BLOCKED` if none became ready. Only the leader
    takes stages of one task, so that their data stays in one core's cache.
    """
    offsets, counters = schedule.task_offsets, schedule.counters
    for _ in range(_MAX_POLLS):
        task = _load_atomic(counters, _CLAIMED_COUNT)
        if task == offsets[-1]:
            return stage, FINISHED
        while offsets[stage + 1] <= task:
            stage += 1
        if (
            (is_leader or offsets[stage + 1] - offsets[stage] > 1)
            and _load_atomic(counters, _FINISHED_COUNT) >= offsets[stage]
            and _increment_if_equal(counters, _CLAIMED_COUNT, task)
        ):
            return stage, task - offsets[stage]
    return stage, BLOCKED


@inline_kernel
def finish_task(schedule: Schedule) -> None:
    """Publish the results of the task that this thread claimed."""
    finished = False
    while not finished:
        count = _load_atomic(schedule.counters, _FINISHED_COUNT)
        finished = _increment_if_equal(schedule.counters, _FINISHED_COUNT, count)


def _get_element_pointer(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    data = context.make_array(signature.args[0])(context, builder, args[0]).data
    return builder.gep(data, [args[1]])


def _define_load(_typing_context: Any, array: Any, _index: Any) -> Any:
    def emit_code(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        pointer = _get_element_pointer(context, builder, signature, args)
        return builder.load_atomic(pointer, "acquire", 8)

    return numba.int64(array, numba.int64), emit_code


def _define_increment(_typing_context: Any, array: Any, _index: Any, _expected: Any) -> Any:
    def emit_code(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        pointer = _get_element_pointer(context, builder, signature, args)
        incremented = builder.add(args[2], args[2].type(1))
        outcome = builder.cmpxchg(pointer, args[2], incremented, "acq_rel", "acquire")
        return builder.extract_value(outcome, 1)

    return numba.boolean(array, numba.int64, numba.int64), emit_code


def _increment_uncompiled(array: IntArray, index: int, expected: int) -> bool:
    array[index] = expected + 1  # only one thread runs without the JIT
    return True


# `_load_atomic(array, index)`, and the compare-and-swap `_increment_if_equal(array, index, old)`.
_load_atomic: Any = np.take if JIT_DISABLED else intrinsic(_define_load)
_increment_if_equal: Any = _increment_uncompiled if JIT_DISABLED else intrinsic(_define_increment)
