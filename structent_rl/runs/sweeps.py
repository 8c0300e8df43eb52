"""Many runs in parallel, on the local cores or on a Dask cluster."""

from collections.abc import Iterable, Mapping, Sequence
from contextlib import closing
from itertools import product
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import quote

import joblib
import numpy as np
from tqdm.auto import tqdm

from structent.batch import resolve_job_count
from structent.core import validation
from structent.core.atomic_write import open_atomic, write_text
from structent_rl.runs import grids, report
from structent_rl.runs.methods import build_config
from structent_rl.runs.run_directory import PathLike, check_output_path
from structent_rl.runs.worker import Job, stop_workers


class SweepResult(NamedTuple):
    """The outcome of a sweep."""

    table: Any  # `summarise` of the finished runs, or None if there are none
    failed: dict[Path, str]  # the error message of each other run, by run directory


def sweep(
    methods: str | Sequence[str],
    envs: str | Sequence[str],
    out: PathLike,
    *,
    seeds: int | Iterable[int] = 5,
    variants: Mapping[str, Mapping[str, Any]] | None = None,
    preset: str = "laptop",
    n_jobs: int | None = None,
    progress: bool | None = None,
    **settings: Any,
) -> SweepResult:
    """Train methods × environments × variants × seeds, and write summary.csv and curves.png.

    Finished runs are skipped, and interrupted ones resumed. A failed run does not stop the others.

    Args:
        methods, envs: One method name or environment id, or several.
        out: The output directory.
        seeds: The number of seeds, or the seeds themselves.
        variants: Settings by variant name. By default, the method and its flat learner.
        n_jobs: The number of concurrent runs; by default, one per core. Inside
            `joblib.parallel_config(backend="dask")`, the runs are sent to the Dask cluster.
        preset, progress, settings: As for `train`.
    """
    if callable(envs):
        raise TypeError("a sweep takes environment ids: register the function, and pass module:Id")
    env_ids = (envs,) if isinstance(envs, str) else tuple(envs)
    groups = [
        grids.ExperimentGroup(
            method, env_ids, grids.DEFAULT_VARIANTS if variants is None else variants
        )
        for method in ([methods] if isinstance(methods, str) else methods)
    ]
    return run_jobs(plan_jobs(groups, out, seeds, preset, settings), out, n_jobs, progress)


def plan_jobs(
    groups: Iterable[grids.ExperimentGroup],
    out: PathLike,
    seeds: int | Iterable[int],
    preset: str,
    settings: Mapping[str, Any],
) -> list[Job]:
    """List the runs of `groups` in order of seed, and validate their configs. Writes nothing."""
    if "seed" in settings:
        raise ValueError("a sweep takes seeds, not seed")
    if not isinstance(seeds, Iterable):
        seeds = range(validation.check_integer("seeds", seeds, 1))
    jobs = {}
    for seed, group in product(seeds, groups):
        for env, (variant_name, variant) in product(group.envs, group.variants.items()):
            overrides = [settings, variant, {"seed": seed}]
            episodes = (
                0 if "demonstrations" in {*settings, *variant} else group.demonstration_episodes
            )
            if episodes:
                file = Path(out, "demonstrations", f"{_escape_file_name(env)}.npz").absolute()
                overrides.append({"demonstrations": str(file)})
            config = build_config(group.method, env, preset, *overrides)
            arm_name = f"{group.method}-{variant_name}" if variant_name else group.method
            path = Path(
                out, *map(_escape_file_name, (env, arm_name)), f"seed-{config.seed}"
            ).absolute()
            jobs[path] = Job(path, group.method, config, episodes)
    if not jobs:
        raise ValueError("the sweep has no runs")
    return list(jobs.values())


def run_jobs(
    jobs: list[Job], out: PathLike, n_jobs: int | None, progress: bool | None
) -> SweepResult:
    """Run the unfinished `jobs`, and write the summary of all finished ones to `out`."""
    summary_path, curves_path = Path(out, "summary.csv"), Path(out, "curves.png")
    for path in (summary_path, curves_path):
        check_output_path("out", path)
    pending_jobs = [job for job in jobs if not job.is_finished()]
    for job in pending_jobs:
        if job.demonstration_episodes:
            _record_missing_demonstrations(job)
    parallel = joblib.Parallel(
        resolve_job_count(n_jobs), return_as="generator_unordered", batch_size=1, prefer="threads"
    )
    try:
        with closing(parallel(map(joblib.delayed(Job.run), pending_jobs))) as outcomes:
            bar = tqdm(
                outcomes,
                total=len(jobs),
                initial=len(jobs) - len(pending_jobs),
                unit="run",
                disable=None if progress is None else not progress,
            )
            failed = dict(sorted((path, error) for path, error in bar if error))
    finally:
        stop_workers(pending_jobs)  # a KeyboardInterrupt in a notebook does not reach them
    finished_paths = [job.path for job in jobs if job.path not in failed]
    if not finished_paths:
        return SweepResult(None, failed)
    table = report.summarise(finished_paths)
    write_text(summary_path, table.to_csv(index=False, lineterminator="\n"))
    report.plot(finished_paths, curves_path)
    return SweepResult(table, failed)


def _record_missing_demonstrations(job: Job) -> None:
    from structent_rl.envs.robots.scripts import demonstrations  # imports MuJoCo

    path = Path(job.config.model_dump()["demonstrations"])
    if path.exists():
        return
    arrays = demonstrations(
        job.config.env, job.demonstration_episodes, noise=grids.DEMONSTRATION_NOISE
    )
    path.parent.mkdir(parents=True, exist_ok=True)
    with open_atomic(path) as file:
        np.savez(file, allow_pickle=False, **arrays)


def _escape_file_name(text: str) -> str:
    """Encode `text` as a single path component. Different texts give different results."""
    return quote(text, safe="/=,").replace("/", "+").replace("..", "%2E%2E")
