"""Summary tables and learning curves. Runs that differ only in their seed form one arm."""

import json
import math
import os
import textwrap
from collections import defaultdict
from collections.abc import Iterable
from itertools import groupby
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from structent.core.arrays import FloatArray
from structent.plot import save_figure
from structent_rl.runs.run_directory import PathLike, RunDirectory, check_output_path
from structent_rl.runs.statistics import (
    compute_iqm,
    compute_iqm_interval,
    compute_return_threshold,
    find_steps_to_target,
)

_SETTINGS_IGNORED_IN_ARMS = {"seed", "checkpoint_seconds", "device", "threads"}
_LEGEND_WIDTH = 44  # characters


class Arm(NamedTuple):
    """The runs of one configuration, with one DataFrame of metrics per seed in `tables`."""

    env: str
    name: str
    tables: list[Any]

    def get_curves(self, metric: str) -> tuple[FloatArray, FloatArray]:
        """Return the mean steps, and `metric` as (runs, evaluations), cut to the shortest run."""
        evaluation_count = min(map(len, self.tables))
        steps, values = (
            np.array([table[column][:evaluation_count] for table in self.tables], float)
            for column in ("steps", metric)
        )
        return steps.mean(axis=0), values

    def has_metric(self, metric: str) -> bool:
        """Return whether every run recorded `metric`."""
        return all(metric in table for table in self.tables)


def load_arms(runs: PathLike | Iterable[PathLike]) -> list[Arm]:
    """Read the runs in or below the directories `runs`, sorted by environment and arm name."""
    groups: dict[tuple[str, str], dict[str, list[Any]]] = defaultdict(lambda: defaultdict(list))
    for directory in _find_run_directories(runs):
        method, config = directory.read_config()
        settings = config.model_dump(mode="json", exclude=_SETTINGS_IGNORED_IN_ARMS)
        settings |= {
            f"env_kwargs.{key}": value for key, value in settings.pop("env_kwargs").items()
        }
        groups[config.env, method][json.dumps(settings, sort_keys=True)].append(
            directory.read_metrics()
        )
    arms = []
    for (env, method), tables_by_settings in groups.items():
        names = _name_arms(method, list(map(json.loads, tables_by_settings)))
        arms += [
            Arm(env, name, tables)
            for name, tables in zip(names, tables_by_settings.values(), strict=True)
        ]
    return sorted(arms, key=lambda arm: (arm.env, arm.name))


def summarise(runs: PathLike | Iterable[PathLike], target: float | None = None) -> Any:
    """Return a DataFrame with one row per arm of the runs in or below the directories `runs`.

    Scores are the last evaluation's interquartile mean over seeds, with a 95% bootstrap interval.
    `steps_to_90` is the step count at which that mean first reached `target_return`, or infinity.

    Args:
        runs: One directory, or several.
        target: The `target_return` of all arms. By default it is, for each environment, 10%
            below the best arm's final return.
    """
    if target is not None and not math.isfinite(target):
        raise ValueError(f"target must be finite, not {target}")
    rows = []
    for _, group in groupby(load_arms(runs), lambda arm: arm.env):
        arms = list(group)
        thresholds = (
            compute_return_threshold(compute_iqm(arm.get_curves("return")[1])) for arm in arms
        )
        target_return = max(thresholds) if target is None else target
        rows += [_summarise_arm(arm, target_return) for arm in arms]
    return pd.DataFrame(rows)


def plot(
    runs: PathLike | Iterable[PathLike], out: PathLike | None = None, metric: str = "return"
) -> Figure:
    """Plot each arm's interquartile mean and 95% interval, in one panel per environment.

    Args:
        runs: One directory, or several, in or below which the runs are.
        out: An image file to write.
        metric: A column of metrics.csv.
    """
    directories = _find_run_directories(runs)
    if out is not None:
        check_output_path("out", out, directories)
    all_arms = load_arms(directory.path for directory in directories)
    arms = [arm for arm in all_arms if arm.has_metric(metric)]
    if not arms:
        raise ValueError(
            f"no run recorded {metric!r}; there are {', '.join(all_arms[0].tables[0])}"
        )
    envs = list(dict.fromkeys(arm.env for arm in arms))
    column_count = 2 if len(envs) == 4 else min(len(envs), 3)
    row_count = math.ceil(len(envs) / column_count)
    figure = Figure((4.6 * column_count, 3.3 * row_count), layout="constrained")
    arm_names = sorted({arm.name for arm in arms}, key=lambda name: (len(name), name))
    for panel_number, env in enumerate(envs, 1):
        ax = figure.add_subplot(row_count, column_count, panel_number, xlabel="environment steps")
        for arm in (arm for arm in arms if arm.env == env):
            steps, values = arm.get_curves(metric)
            iqm, low, high = compute_iqm_interval(values)
            color = f"C{arm_names.index(arm.name)}"
            label = textwrap.fill(f"{arm.name} (n={len(values)})", _LEGEND_WIDTH)
            ax.plot(steps, iqm, ".-", markersize=4, label=label, color=color)
            ax.fill_between(steps, low, high, alpha=0.15, linewidth=0, color=color)
        ax.ticklabel_format(axis="x", scilimits=(0, 4))
        ax.grid(alpha=0.3)
        for text in (ax.set_title(env), ax.set_ylabel(metric), *ax.legend(fontsize=8).get_texts()):
            text.set_parse_math(False)
    if out is not None:
        save_figure(figure, out)
    return figure


def _summarise_arm(arm: Arm, target_return: float) -> dict[str, Any]:
    steps, returns = arm.get_curves("return")
    row = {"env": arm.env, "arm": arm.name, "seeds": len(returns), "steps": round(steps[-1])}
    for metric in filter(arm.has_metric, ("return", "success")):
        iqm, low, high = map(float, compute_iqm_interval(arm.get_curves(metric)[1][:, -1]))
        row |= {metric: iqm, f"{metric}_low": low, f"{metric}_high": high}
    return row | {
        "target_return": target_return,
        "steps_to_90": find_steps_to_target(steps.round(), compute_iqm(returns), target_return),
        "seconds": float(np.median(arm.get_curves("seconds")[1][:, -1])),
    }


def _name_arms(method: str, arm_settings: list[dict[str, Any]]) -> list[str]:
    """Name each arm by `method` and by its settings that differ from the most common value."""
    fields = dict.fromkeys(field for settings in arm_settings for field in settings)
    del fields["flat"]
    most_common = {}
    for field in fields:
        values = [settings.get(field) for settings in arm_settings]
        most_common[field] = max(values, key=values.count)
    return [
        " ".join(
            [f"{method} flat" if settings["flat"] else method]
            + [
                f"{field}={settings.get(field)}"
                for field, value in most_common.items()
                if settings.get(field) != value
            ]
        )
        for settings in arm_settings
    ]


def _find_run_directories(runs: PathLike | Iterable[PathLike]) -> list[RunDirectory]:
    """Return each run with metrics in or below `runs` once."""
    directories: dict[Path, RunDirectory] = {}
    for path in map(Path, [runs] if isinstance(runs, str | os.PathLike) else runs):
        candidates = (RunDirectory(file.parent) for file in sorted(path.rglob("metrics.csv")))
        found = [directory for directory in candidates if directory.config_path.exists()]
        if not found:
            raise FileNotFoundError(f"there is no run with metrics in {path}")
        directories |= {directory.path.resolve(): directory for directory in found}
    if not directories:
        raise ValueError("runs is empty")
    return list(directories.values())
