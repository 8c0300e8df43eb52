"""The files of one run."""

import csv
import io
import json
import os
import platform
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from importlib import metadata
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

import structent
from structent.core.atomic_write import write_text
from structent_rl.common.config import RunConfig
from structent_rl.common.learner import State
from structent_rl.runs import migrations
from structent_rl.runs.methods import get_config_class

PathLike = str | os.PathLike[str]
MetricRows = list[dict[str, float]]

_TEMPORARY_FILE_PATTERN = ".structent-*.tmp"  # of `open_atomic`
_RECORDED_PACKAGES = (
    *("numpy", "numba", "torch", "torch-geometric", "stable-baselines3", "gymnasium", "mujoco"),
    *("dm_control", "gymnasium-robotics", "minigrid", "pettingzoo", "jaxmarl", "jax"),
)


class RunDirectory:
    """Reads and writes a run's config, metrics and checkpoint under `path`."""

    def __init__(self, path: PathLike) -> None:
        self.path = Path(path)
        self.config_path = self.path / "config.json"
        self.metrics_path = self.path / "metrics.csv"
        self.checkpoint_path = self.path / "checkpoint.npz"
        self.tensorboard_path = self.path / "tensorboard"
        self.lock_path = self.path / ".lock"

    def require_empty(self) -> None:
        """Raise `FileExistsError` if the directory holds more than a lock and temporary files."""
        if self.config_path.exists():
            raise FileExistsError(
                f"{self.path} holds a run: resume it, or choose another directory"
            )
        if self.path.exists() and any(
            file != self.lock_path and not file.match(_TEMPORARY_FILE_PATTERN)
            for file in self.path.iterdir()
        ):
            raise FileExistsError(f"{self.path} is not empty: choose a new directory for the run")

    def require_checkpoint(self) -> None:
        """Raise `FileNotFoundError` if the run stopped before its first checkpoint."""
        if not self.checkpoint_path.exists():
            raise FileNotFoundError(f"{self.path} has no checkpoint yet: resume it first")

    def owns_path(self, path: Path) -> bool:
        """Return whether `path` resolves to one of the run's files, or into its TensorBoard log."""
        target = Path(str(path.resolve()).casefold())  # the file system may ignore case
        return self.config_path.is_file() and any(
            target.is_relative_to(str(own_path.resolve()).casefold())
            for own_path in (
                *(self.config_path, self.metrics_path, self.checkpoint_path),
                *(self.tensorboard_path, self.lock_path),
            )
        )

    @contextmanager
    def acquire_lock(self) -> Iterator[None]:
        """Exclude other processes, and delete the temporary files of a killed one."""
        self.path.mkdir(parents=True, exist_ok=True)
        try:
            file_lock = FileLock(self.lock_path).acquire(blocking=False)
        except Timeout:
            raise FileExistsError(f"another process is training in {self.path}") from None
        with file_lock:
            for temporary_file in self.path.glob(_TEMPORARY_FILE_PATTERN):
                temporary_file.unlink()
            yield

    def write_config(self, method: str, config: RunConfig) -> None:
        """Write config.json with every setting, so that new defaults cannot change the run."""
        versions = {"python": platform.python_version(), "structent": structent.__version__}
        for package in _RECORDED_PACKAGES:
            with suppress(metadata.PackageNotFoundError):
                versions[package] = metadata.version(package)
        record = {
            "format": migrations.FORMAT_VERSION,
            "method": method,
            "config": config.model_dump(mode="json"),
            "versions": versions,
        }
        write_text(self.config_path, json.dumps(record, indent=2) + "\n")

    def read_config(self) -> tuple[str, RunConfig]:
        """Return the run's method and its config, migrated to the current format."""
        if not self.config_path.is_file():
            raise FileNotFoundError(f"config.json not found in run_directory={str(self.path)!r}")
        try:
            record = json.loads(self.config_path.read_bytes())
            method, version = record["method"], record["format"]
            migrations.check_version(version)
            settings = migrations.migrate_settings(method, dict(record["config"]), version)
            return method, get_config_class(method).from_settings(settings)
        except (ValueError, KeyError, TypeError, RecursionError) as error:
            raise ValueError(f"{self.config_path} cannot be read: {error}") from None

    def read_checkpoint(self) -> State:
        """Return the checkpoint, migrated to the current format."""
        from structent_rl.runs import checkpoint  # imports PyTorch

        version, contents = checkpoint.load(self.checkpoint_path)
        with self.report_config_mismatch():
            return migrations.migrate_checkpoint(*self.read_config(), contents, version)

    def read_policy_state(self) -> State | None:
        """Return the checkpoint's exported policy alone, or None for a version 1 checkpoint."""
        from structent_rl.runs import checkpoint  # imports PyTorch

        self.require_checkpoint()
        return checkpoint.load(self.checkpoint_path, keys={"policy"})[1].get("policy")

    @contextmanager
    def report_config_mismatch(self) -> Iterator[None]:
        """Convert a missing key or a wrong tensor shape in the checkpoint to a `ValueError`."""
        try:
            yield
        except (KeyError, RuntimeError) as error:
            raise ValueError(
                f"{self.checkpoint_path} does not match config.json: {error}"
            ) from error

    def write_metrics(self, rows: MetricRows) -> None:
        """Replace metrics.csv with `rows`, one per evaluation."""
        text = io.StringIO()
        columns = list(dict.fromkeys(name for row in rows for name in row))
        writer = csv.DictWriter(text, columns, lineterminator="\n")
        writer.writeheader()
        writer.writerows(rows)
        write_text(self.metrics_path, text.getvalue())

    def read_metrics(self) -> Any:
        """Return metrics.csv as a pandas DataFrame, with the current column names."""
        import pandas as pd

        if not self.metrics_path.is_file():
            raise FileNotFoundError(f"metrics.csv not found in run_directory={str(self.path)!r}")
        table = pd.read_csv(self.metrics_path)
        if not {"steps", "return", "seconds"} <= set(table) or table.empty:
            raise ValueError(
                f"{self.metrics_path} needs rows with steps, return and seconds: "
                "resume the run to restore it"
            )
        return table.rename(columns=migrations.get_renamed_metrics(self.read_config()[0]))

    @contextmanager
    def open_tensorboard(self, rows: MetricRows) -> Iterator[Callable[[dict[str, float]], None]]:
        """Rewrite the TensorBoard log from `rows`, and yield a function that appends one row."""
        from torch.utils.tensorboard import SummaryWriter

        def append_row(row: dict[str, float]) -> None:
            for name, value in row.items():
                writer.add_scalar(name, value, row["steps"])
            writer.flush()

        for old_log in self.tensorboard_path.glob("events.out.tfevents.*.structent"):
            old_log.unlink()  # it may have rows that are newer than the checkpoint
        writer: Any = SummaryWriter(str(self.tensorboard_path), filename_suffix=".structent")
        with writer:
            for row in rows:
                append_row(row)
            yield append_row


def check_output_path(name: str, path: PathLike, inputs: Iterable[RunDirectory] = ()) -> None:
    """Raise `ValueError` if writing `path`, the argument `name`, would replace a run's own file.

    The runs checked are the `inputs` being read, and any run that contains `path`.
    """
    output = Path(path)
    containing_runs = map(RunDirectory, (*output.absolute().parents, *output.resolve().parents))
    for directory in (*inputs, *containing_runs):
        if directory.owns_path(output):
            raise ValueError(
                f"{name}={str(path)!r} would replace a file of the run in {directory.path}: "
                "choose another path"
            )
