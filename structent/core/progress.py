"""The status line that a long call shows on a terminal."""

import sys
import threading
import time
from typing import Any

_DELAY_SECONDS = 2.0
_REFRESH_SECONDS = 0.5


def is_stderr_tty() -> bool:
    """Return whether standard error is an open terminal."""
    try:
        return sys.stderr.isatty()
    except AttributeError, ValueError:  # None, or closed
        return False


class ProgressLine:
    """Shows a call's stage and elapsed time, once it has run for `_DELAY_SECONDS`. Thread-safe."""

    def __init__(self) -> None:
        self._start_time = time.monotonic()
        self._refresh_time = self._start_time + _DELAY_SECONDS
        self._stage = ""
        self._bar: Any = None
        self._lock = threading.Lock()

    def update(self, stage: str | None = None) -> None:
        """Set the `stage` text unless it is None, and redraw the line if a refresh is due."""
        if stage is not None:
            self._stage = stage
        now = time.monotonic()
        if now < self._refresh_time:
            return
        with self._lock:
            if now >= self._refresh_time and is_stderr_tty():
                if self._bar is None:
                    self._bar = _create_bar()
                elapsed = now - self._start_time
                self._bar.set_description_str(f"structent: {self._stage} [{elapsed:.0f} s]")
            self._refresh_time = max(self._refresh_time, now + _REFRESH_SECONDS)

    def close(self) -> None:
        """Erase the line. Later updates draw nothing."""
        with self._lock:
            self._refresh_time = float("inf")
            if self._bar is not None:
                self._bar.close()


def _create_bar() -> Any:
    """Return a text-only tqdm bar without tqdm's monitor thread, which would outlive the call."""
    from tqdm import tqdm

    bar_type = type("StatusBar", (tqdm,), {"monitor_interval": 0})
    return bar_type(bar_format="{desc}", leave=False, file=sys.stderr)
