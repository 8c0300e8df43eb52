"""Parallel loops, threads, forks, signals and the progress line."""

import itertools
import multiprocessing
import os
import signal
import sys
import threading
from concurrent.futures import CancelledError, ThreadPoolExecutor

import networkx as nx
import pytest

import structent as se
from structent.core import executor as executor_module
from structent.core import progress
from structent.core.executor import Executor
from tests.strategies import make_planted_graph

posix_only = pytest.mark.skipif(os.name != "posix", reason="needs fork or signals")


@pytest.fixture(scope="module")
def large_graph():
    """A graph that is large enough for every parallel path."""
    return make_planted_graph(600, 100, 12)[0]


@pytest.mark.parametrize("threads", [1, 2, 16])
def test_slices_cover_the_range_in_order(threads):
    with Executor(threads) as executor:
        slices = executor.map_ranges(1000, 10**7, lambda _, lo, hi: range(lo, hi))
        fixed = executor.map_ranges(1000, 10**7, lambda _, lo, hi: lo, max_slices=4)
    assert [index for part in slices for index in part] == list(range(1000))
    assert fixed == [0, 250, 500, 750]


def test_concurrent_tasks_have_distinct_thread_numbers_and_their_threads_end():
    barrier = threading.Barrier(4, timeout=60)

    def wait_for_others(thread, *_):
        barrier.wait()
        return thread, threading.current_thread()

    with Executor(4) as executor:
        numbers, threads = zip(*executor.map_ranges(4, 10**7, wait_for_others), strict=True)
    assert sorted(numbers) == [0, 1, 2, 3]
    assert [thread for thread in threads if thread.is_alive()] == [threading.current_thread()]


def test_loops_can_nest():
    with Executor(3) as executor:
        table = executor.map(lambda i: executor.map(lambda j: i * j, range(20)), range(20))
    assert table == [[i * j for j in range(20)] for i in range(20)]


def test_the_error_of_the_first_failing_task_is_raised():
    later_task_failed = threading.Event()

    def fail_task(index):
        if index == 0:
            later_task_failed.wait(60)
        later_task_failed.set()
        raise ValueError(index)

    with Executor(2) as executor, pytest.raises(ValueError, match=r"^0$"):
        executor.map(fail_task, range(10))


def test_the_thread_count_does_not_change_the_tree(large_graph):
    for graph in (large_graph, nx.cycle_graph(6)):
        expected = se.optimize(graph, 3, threads=1)
        assert se.optimize(graph, 3, threads=2) == se.optimize(graph, 3, threads=4) == expected


def test_concurrent_calls_match_serial_ones():
    graphs = [make_planted_graph(20, 30, 5, seed)[0] for seed in range(8)]
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(se.optimize, graphs)) == list(map(se.optimize, graphs))


def optimize_on_two_threads(graph):
    return se.optimize(graph, threads=2)


@posix_only
def test_a_fork_after_threads_works(large_graph):
    expected = optimize_on_two_threads(large_graph)
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert pool.apply_async(optimize_on_two_threads, [large_graph]).get(120) == expected


def test_progress_is_shown_only_on_a_terminal_and_then_erased(monkeypatch, capsys):
    monkeypatch.setattr(progress.time, "monotonic", itertools.count().__next__)
    se.optimize(nx.karate_club_graph(), 3)
    assert capsys.readouterr().err == ""
    monkeypatch.setattr(progress, "is_stderr_tty", lambda: True)
    se.optimize(nx.karate_club_graph(), 3)
    output = capsys.readouterr().err
    assert "structent: height 3 of 3" in output
    assert output.endswith(" \r")


def test_a_closed_or_missing_stderr_is_no_terminal(monkeypatch):
    with open(os.devnull, "w") as closed_file:
        pass
    for stream in (closed_file, None):
        monkeypatch.setattr(sys, "stderr", stream)
        assert not progress.is_stderr_tty()


@posix_only
@pytest.mark.parametrize("method", ["multilevel", "merge-combine"])
def test_ctrl_c_ends_a_long_run_and_its_threads(large_graph, monkeypatch, method):
    """The signal comes from inside the run, so the test does not depend on its speed."""
    monkeypatch.setattr(executor_module, "_LONG_JOB_ENTRIES", 0)
    check_cancelled, stopped = Executor.check_cancelled, threading.Event()
    original_graph = large_graph.copy()

    def interrupt_at_height_two(self, stage=None):
        try:
            check_cancelled(self, stage)
        except CancelledError:
            stopped.set()
            raise
        if stage and stage.startswith("height 2"):
            signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)

    monkeypatch.setattr(Executor, "check_cancelled", interrupt_at_height_two)
    with pytest.raises(KeyboardInterrupt):
        se.optimize(large_graph, 9, method=method, effort="best", threads=1)
    assert stopped.wait(60)
    assert (large_graph != original_graph).nnz == 0
