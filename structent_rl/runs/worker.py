"""The execution of one run of a sweep in a subprocess.

Each run has its own process, because it seeds the global random generators and may crash. The
parent keeps the worker's stdin open, and the worker exits at end of file. No worker therefore
outlives its sweep, even one that received SIGKILL.
"""

import json
import os
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from structent_rl.common.config import RunConfig
from structent_rl.runs.methods import get_config_class
from structent_rl.runs.run_directory import RunDirectory

_SHUTDOWN_TIMEOUT = 5  # seconds that a worker gets to close its environments
_running_workers: dict[Path, subprocess.Popen[bytes]] = {}


class Job(NamedTuple):
    """One run of a sweep.

    If `demonstration_episodes` is not 0, the sweep first records that many scripted episodes in
    the file that the config's `demonstrations` names.
    """

    path: Path
    method: str
    config: RunConfig
    demonstration_episodes: int = 0

    def is_finished(self) -> bool:
        """Return whether `path` holds a complete run with this method and config."""
        directory = RunDirectory(self.path)
        try:
            return (
                directory.read_config() == (self.method, self.config)
                and directory.read_metrics()["steps"].iloc[-1] >= self.config.steps
            )
        except OSError, ValueError:  # `run` repairs the directory, or reports the cause
            return False

    def run(self) -> tuple[Path, str]:
        """Start or resume the run in a subprocess. Returns `path`, and an error message or ""."""
        request = json.dumps([str(self.path), self.method, self.config.model_dump(mode="json")])
        variables = {
            "PYTHONPATH": os.pathsep.join(sys.path),
            "OMP_NUM_THREADS": str(self.config.threads),
        }
        with subprocess.Popen(
            [sys.executable, "-P", "-m", __name__],
            env=os.environ | variables,
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.PIPE,
        ) as process:
            assert process.stdin is not None
            assert process.stderr is not None
            _running_workers[self.path] = process
            try:
                with suppress(BrokenPipeError):  # the exit status reports a failed start
                    process.stdin.write(f"{request}\n".encode())
                    process.stdin.flush()
                error_output = process.stderr.read().decode(errors="replace")
                exit_status = process.wait()
            finally:
                stop_workers([self])
        if exit_status < 0:
            return self.path, f"the worker process was terminated by signal {-exit_status}"
        last_line = error_output.strip().rpartition("\n")[2] or f"exit status {exit_status}"
        return self.path, last_line if exit_status else ""


def stop_workers(jobs: Iterable[Job]) -> None:
    """Stop the workers that this process started for `jobs`, and wait until they have exited."""
    processes = [process for job in jobs if (process := _running_workers.pop(job.path, None))]
    for process in processes:
        assert process.stdin is not None
        with suppress(BrokenPipeError):
            process.stdin.close()
    for process in processes:
        process.wait()


def _exit_when_stdin_closes(descriptor: int) -> None:
    os.read(descriptor, 1)
    os.kill(os.getpid(), signal.SIGTERM)
    time.sleep(_SHUTDOWN_TIMEOUT)
    os._exit(1)


def main() -> None:
    """Run the job that the first line of stdin describes."""
    path, method, settings = json.loads(sys.stdin.buffer.readline())
    # An exception releases the lock and closes the environments, which may own processes.
    signal.signal(signal.SIGTERM, lambda *_: sys.exit("the worker process received SIGTERM"))
    threading.Thread(target=_exit_when_stdin_closes, args=[sys.stdin.fileno()], daemon=True).start()

    from structent_rl.runs import training  # the sweep's own process does not need PyTorch

    directory, config = RunDirectory(path), get_config_class(method).from_settings(settings)
    try:
        if not directory.config_path.exists():
            training.start_run(method, config, directory, progress=False)
        elif directory.read_config() == (method, config):
            training.resume(path, progress=False)
        else:
            sys.exit("the directory holds a run with different settings")
    except Exception as error:
        sys.exit(" ".join(f"{type(error).__name__}: {error}".split()))


if __name__ == "__main__":
    main()
