"""Measuring and printing, for every benchmark."""

import ctypes
import gc
import re
import statistics
import time
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any, NamedTuple


class Run(NamedTuple):
    """What a call returned, its median time, and how far it raised the process's memory."""

    result: Any
    seconds: float
    megabytes: float


def measure_call(
    call: Callable[..., Any], repeats: int = 3, prepare: Callable[[], Any] | None = None
) -> Run:
    """Time a call. `prepare` makes its argument for each repeat, untimed. Needs Linux."""
    times, peak = [], 0.0
    for repeat in range(repeats):
        arguments = [prepare()] if prepare else []
        if repeat == 0:
            gc.collect()
            ctypes.CDLL(None).malloc_trim(0)
            Path("/proc/self/clear_refs").write_text("5")
            peak = -_read_megabytes("VmRSS")
        start_time = time.perf_counter()
        result = call(*arguments)
        times.append(time.perf_counter() - start_time)
        if repeat == 0:
            peak += _read_megabytes("VmHWM")
        if times[-1] > 4:  # one repeat is precise enough
            break
    return Run(result, statistics.median(times), peak)


def _read_megabytes(field: str) -> float:
    return int(re.search(rf"{field}:\s*(\d+)", Path("/proc/self/status").read_text())[1]) * 1024e-6


def print_header(*names: str) -> None:
    """Start a Markdown table."""
    print()
    print_row(names)
    print_row(["---"] * len(names))


def print_row(cells: Iterable[Any]) -> None:
    """Print a row of a Markdown table."""
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)
