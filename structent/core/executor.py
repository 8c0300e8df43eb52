"""The threads of one call: parallel loops, cancellation and progress.

Kernels release the GIL, so plain Python threads run them in parallel. Each call owns its threads
and ends them, which makes concurrent calls and forked workers safe.
"""

import itertools
import threading
import weakref
from collections.abc import Callable, Sequence
from concurrent.futures import CancelledError, Future, wait
from queue import SimpleQueue
from typing import Any, Self

from structent.core.progress import ProgressLine

# The minimum number of matrix entries in a slice, so that its work outweighs its dispatch.
MIN_SLICE_ENTRIES = 1 << 14
# A thread gets several slices, for load balancing, only if each has this many entries.
_BALANCED_SLICE_ENTRIES = 1 << 16
# The maximum for a slice, which bounds the delay before a cancelled job stops.
_MAX_SLICE_ENTRIES = 1 << 22
# From this many entries on, one kernel call can noticeably delay the response to Ctrl-C.
_LONG_JOB_ENTRIES = 1 << 22


class Executor:
    """Runs one call's work on up to `threads` threads. Use it as a context manager.

    A task may start a parallel loop of its own on the same executor.
    """

    def __init__(self, threads: int = 1) -> None:
        self.threads = threads
        self._pool: _ThreadPool | None = None
        if threads > 1:
            self._pool = _ThreadPool()
            weakref.finalize(self, self._pool.close)
        self._cancelled = False
        self._progress = ProgressLine()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, error_type: object, *_: object) -> None:
        self._cancelled = True
        self._progress.close()
        if self._pool is not None:
            self._pool.close(join=error_type is None)

    def make_serial(self) -> Executor:
        """Return a one-thread executor that shares this one's cancellation and progress line."""
        executor = Executor()
        executor.check_cancelled = self.check_cancelled  # type: ignore[method-assign]
        return executor

    def run_interruptible[T](self, size: int, job: Callable[[], T]) -> T:
        """Return `job()`, which processes `size` entries, and respond to Ctrl-C meanwhile.

        Python handles signals only between kernel calls, so a long job runs on another thread
        while this one waits. After Ctrl-C the job ends at its next `check_cancelled`.
        """
        if size < _LONG_JOB_ENTRIES:
            return job()
        future: Future[T] = Future()

        def run_job() -> None:
            try:
                future.set_result(job())
            except BaseException as error:
                future.set_exception(error)

        threading.Thread(target=run_job, name="structent", daemon=True).start()
        while not wait([future], timeout=0.2).done:
            self.check_cancelled()
        return future.result()

    def check_cancelled(self, stage: str | None = None) -> None:
        """Raise `CancelledError` if the call has ended; else report `stage` as its progress."""
        if self._cancelled:
            raise CancelledError
        self._progress.update(stage)

    def map_ranges[T](
        self,
        count: int,
        size: int,
        task: Callable[[int, int, int], T],
        max_slices: int | None = None,
    ) -> list[T]:
        """Call `task(thread, lo, hi)` on slices of `range(count)`, and return the results in order.

        `size` is the number of matrix entries in the whole range. `thread` is below `threads`, and
        differs between concurrent calls of `task`. If the result depends on the slice boundaries,
        pass `max_slices`: the boundaries are then the same for any thread count.
        """
        if max_slices is None:
            per_thread = min(size // (_BALANCED_SLICE_ENTRIES * self.threads), 4)
            max_slices = self.threads * max(per_thread, 1) if self.threads > 1 else 1
            max_slices = max(max_slices, size // _MAX_SLICE_ENTRIES)
        slices = min(size // MIN_SLICE_ENTRIES, max_slices, count)
        if slices <= 1:
            self.check_cancelled()
            return [task(0, 0, count)]
        return self._run_tasks(
            slices, lambda thread, i: task(thread, count * i // slices, count * (i + 1) // slices)
        )

    def map[Item, T](self, task: Callable[[Item], T], items: Sequence[Item]) -> list[T]:
        """Call `task` on each of `items`, and return the results in order."""
        return self._run_tasks(len(items), lambda _, i: task(items[i]))

    def _run_tasks[T](self, count: int, task: Callable[[int, int], T]) -> list[T]:
        """Return `task(thread, i)` for each `i` in `range(count)`. The caller is thread 0."""

        def run_task(thread: int, index: int) -> T:
            self.check_cancelled()
            return task(thread, index)

        if self._pool is None or count <= 1:
            return [run_task(0, index) for index in range(count)]
        loop = _ParallelLoop(run_task, count)
        self._pool.submit(loop, min(self.threads, count) - 1)
        loop.run_tasks(0)
        return loop.wait_for_results()


class _ParallelLoop:
    """The calls `task(thread, i)` for `i` in `range(count)`, which threads claim in order.

    The loop is complete when its tasks are, so it never waits for a worker that claimed none.
    """

    def __init__(self, task: Callable[[int, int], Any], count: int) -> None:
        self._task: Callable[[int, int], Any] | None = task
        self._count = count
        self._results: list[Any] = [None] * count
        self._errors: dict[int, BaseException] = {}
        self._claimed, self._finished = itertools.count(), itertools.count(1)
        self._complete = threading.Lock()
        self._complete.acquire()

    def run_tasks(self, thread: int) -> None:
        """Run unclaimed tasks as thread number `thread`. After an error, skip the later ones."""
        while (index := next(self._claimed)) < self._count:
            try:
                if self._task is not None and all(index < failed for failed in list(self._errors)):
                    self._results[index] = self._task(thread, index)
            except BaseException as error:
                self._errors[index] = error
                if thread == 0 and not isinstance(error, Exception):
                    raise  # Ctrl-C does not wait for the other threads
            if next(self._finished) == self._count:
                self._complete.release()

    def wait_for_results(self) -> list[Any]:
        """Return the results in order, or raise the error of the first task that failed."""
        self._complete.acquire()
        # An idle worker may still refer to this loop, which must not keep large arrays alive.
        results, self._results, self._task = self._results, [], None
        if self._errors:
            raise self._errors[min(self._errors)]
        return results


class _ThreadPool:
    """Worker threads that start on demand.

    A `ThreadPoolExecutor` needs a future and several lock operations for each worker in each loop.
    """

    def __init__(self) -> None:
        self._queue: SimpleQueue[tuple[_ParallelLoop, int] | None] = SimpleQueue()
        self._workers: list[threading.Thread] = []
        self._lock = threading.Lock()

    def submit(self, loop: _ParallelLoop, worker_count: int) -> None:
        """Ask `worker_count` workers to run the tasks of `loop`."""
        for thread in range(1, worker_count + 1):
            self._queue.put((loop, thread))
        with self._lock:
            while len(self._workers) < worker_count:
                worker = threading.Thread(target=self._run_worker, name="structent", daemon=True)
                worker.start()
                self._workers.append(worker)

    def close(self, join: bool = False) -> None:
        """End the workers after their current loops. With `join`, wait for that."""
        self._queue.put(None)
        for worker in self._workers if join else ():
            worker.join()

    def _run_worker(self) -> None:
        while (request := self._queue.get()) is not None:
            loop, thread = request
            loop.run_tasks(thread)
        self._queue.put(None)  # for the next worker
