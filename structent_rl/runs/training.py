"""The training loop: train, resume and evaluate a run."""

import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

import torch
from tqdm.auto import tqdm

from structent.core import validation
from structent.plot import save_figure
from structent_rl.common.config import RunConfig
from structent_rl.common.learner import EnvFactory, Frames, Learner, MetricTracker, NonFiniteError
from structent_rl.runs import checkpoint, global_rng
from structent_rl.runs.animation import save_gif
from structent_rl.runs.env_factory import create_label, resolve_factory
from structent_rl.runs.methods import build_config, get_learner_class
from structent_rl.runs.run_directory import MetricRows, PathLike, RunDirectory, check_output_path


def train(
    method: str,
    env: str | EnvFactory,
    out: PathLike,
    *,
    preset: str = "laptop",
    progress: bool | None = None,
    **settings: Any,
) -> dict[str, float]:
    """Train a new run, and return the last row of its metrics.

    Args:
        method: "sisa", "sisl" or "sird".
        env: An environment id, or a function that takes `env_kwargs` and returns a new
            environment on each call. `resume` and `evaluate` need that function again.
        out: The run directory, which must be new or empty.
        preset: "laptop" or "paper".
        progress: Whether to show a progress bar. By default, only on a terminal.
        settings: Fields of the method's config, such as `steps`, `seed`, `n_envs` or `flat`.
    """
    if isinstance(env, str):
        config = build_config(method, env, preset, settings)
        return start_run(method, config, RunDirectory(out), progress)
    config = build_config(method, "<factory>", preset, settings)
    with global_rng.use_seed(config.seed):
        config = config.model_copy(update={"env": create_label(env, config.env_kwargs)})
    return start_run(method, config, RunDirectory(out), progress, env)


def start_run(
    method: str,
    config: RunConfig,
    directory: RunDirectory,
    progress: bool | None,
    env_factory: EnvFactory | None = None,
) -> dict[str, float]:
    """Train with a validated `config`. Nothing is written until the learner has been built."""
    directory.require_empty()
    tracker = MetricTracker()
    with build_learner(method, config, tracker, env_factory) as learner:
        learner.initialize_run()
        with directory.acquire_lock():
            directory.require_empty()  # another process may have started in the meantime
            directory.write_config(method, config)
            return _train_to_completion(learner, config, tracker, directory, [], progress)


def resume(
    run: PathLike, *, env: EnvFactory | None = None, progress: bool | None = None
) -> dict[str, float]:
    """Continue an interrupted run from its checkpoint, and return the last row of its metrics.

    Args:
        run: The run directory.
        env: The function that `train` was given, if it was not given an id.
        progress: As for `train`.
    """
    directory, tracker = RunDirectory(run), MetricTracker()
    method, config = directory.read_config()
    factory = _check_env_argument(config, env)
    with directory.acquire_lock(), build_learner(method, config, tracker, factory) as learner:
        rows: MetricRows = []
        if directory.checkpoint_path.exists():
            rows = _restore_checkpoint(learner, directory)
        else:
            learner.initialize_run()
        return _train_to_completion(learner, config, tracker, directory, rows, progress)


def evaluate(
    run: PathLike,
    episodes: int | None = None,
    seed: int = 0,
    gif: PathLike | None = None,
    figures: PathLike | None = None,
    *,
    env: EnvFactory | None = None,
) -> dict[str, float]:
    """Run greedy episodes with a run's checkpoint, and return their mean "return" and "length".

    Args:
        run: The run directory.
        episodes: The number of episodes. By default, the run's `eval_episodes`.
        seed: Determines the episodes' seeds.
        gif: A file for an animation of the first episode.
        figures: A directory for plots of the discovered states, skills or roles.
        env: The function that `train` was given, if it was not given an id.
    """
    validation.check_integer("seed", seed, 0)
    if episodes is not None:
        episodes = validation.check_integer("episodes", episodes, 1)
    inputs = [RunDirectory(run)]
    for name, path in (("gif", gif), ("figures", figures)):
        if path is not None:
            check_output_path(name, path, inputs)
    with open_learner(run, env) as (learner, config):
        episodes = episodes or config.eval_episodes
        scores = {**learner.evaluate(episodes, seed), "episodes": episodes, "steps": learner.steps}
        if gif is not None:
            frames: Frames = []
            learner.evaluate(1, seed, frames)
            save_gif(frames, gif)
        if figures is not None:
            Path(figures).mkdir(parents=True, exist_ok=True)
            for name, figure in learner.create_figures().items():
                figure_path = Path(figures, f"{name}.png")
                check_output_path("figures", figure_path, inputs)
                save_figure(figure, figure_path)
    return scores


@contextmanager
def open_learner(
    run: PathLike, env: EnvFactory | None = None
) -> Iterator[tuple[Learner, RunConfig]]:
    """Yield the learner in the checkpoint of `run`, on the CPU if CUDA is unavailable."""
    directory = RunDirectory(run)
    method, config = directory.read_config()
    directory.require_checkpoint()
    if not torch.cuda.is_available():
        config = config.model_copy(update={"device": "cpu"})
    with build_learner(
        method, config, MetricTracker(), _check_env_argument(config, env)
    ) as learner:
        _restore_checkpoint(learner, directory)
        yield learner, config


@contextmanager
def build_learner(
    method: str, config: RunConfig, tracker: MetricTracker, env_factory: EnvFactory | None = None
) -> Iterator[Learner]:
    """Yield a new learner. The global generators and PyTorch's settings are restored on exit."""
    has_cuda = torch.cuda.is_available()
    if config.device == "cuda" and not has_cuda:
        raise ValueError('device="cuda", but PyTorch finds no CUDA device')
    device = "cuda" if has_cuda and config.device != "cpu" else "cpu"
    learner_class = get_learner_class(method)
    with (
        global_rng.use_seed(config.seed),
        _configure_torch(config.threads),
        closing(learner_class(config, device, tracker, env_factory)) as learner,
    ):
        yield learner


def get_evaluation_seed(run_seed: int, evaluation_number: int) -> int:
    """Return the seed of a run's evaluation, counted from 1. Each has different episodes."""
    return (run_seed + 1) * 100_000 + evaluation_number


def _check_env_argument(config: RunConfig, env: EnvFactory | None) -> EnvFactory | None:
    with global_rng.use_seed(config.seed):  # the check creates environments
        return resolve_factory(config, env)


@contextmanager
def _configure_torch(thread_count: int) -> Iterator[None]:
    distribution = torch.distributions.Distribution
    previous_thread_count, was_validating = torch.get_num_threads(), distribution._validate_args
    torch.set_num_threads(thread_count)
    distribution.set_default_validate_args(False)  # slow, and the tracker detects divergence
    try:
        yield
    finally:
        torch.set_num_threads(previous_thread_count)
        distribution.set_default_validate_args(was_validating)


def _restore_checkpoint(learner: Learner, directory: RunDirectory) -> MetricRows:
    """Restore `learner` and the global generators, and return the checkpoint's metrics."""
    contents = directory.read_checkpoint()
    with directory.report_config_mismatch():
        learner.set_state(contents["learner"])
        global_rng.set_state(contents["random"])
        return contents["metrics"]


def _train_to_completion(
    learner: Learner,
    config: RunConfig,
    tracker: MetricTracker,
    directory: RunDirectory,
    rows: MetricRows,
    progress: bool | None,
) -> dict[str, float]:
    """Train, evaluate and checkpoint until `config.steps`. Appends the metrics to `rows`."""
    disable_bar = None if progress is None else not progress
    bar = tqdm(total=config.steps, initial=learner.steps, unit="step", disable=disable_bar)
    tracker.report_progress = lambda steps: bar.update(min(steps, config.steps) - bar.n)
    checkpoint_time, checkpoint_steps = time.monotonic(), learner.steps
    with bar, directory.open_tensorboard(rows) as log_row:
        while learner.steps < config.steps:
            try:
                row = _train_and_evaluate(
                    learner, config, tracker, rows[-1]["seconds"] if rows else 0
                )
                state = learner.get_state()
                if not checkpoint.is_finite(state):
                    raise NonFiniteError("a weight is not finite")
            except NonFiniteError as error:
                outcome = (
                    f"the checkpoint of step {checkpoint_steps} is kept"
                    if checkpoint_steps
                    else "no checkpoint was saved"
                )
                raise NonFiniteError(f"training diverged ({error}); {outcome}") from None
            tracker.report_progress(learner.steps)
            rows.append(row)
            log_row(row)
            is_due = time.monotonic() - checkpoint_time >= config.checkpoint_seconds
            if is_due or not checkpoint_steps or learner.steps >= config.steps:
                contents = {
                    "learner": state,
                    "policy": learner.export_policy(),
                    "random": global_rng.get_state(),
                    "metrics": rows,
                }
                checkpoint.save(directory.checkpoint_path, contents)
                checkpoint_time, checkpoint_steps = time.monotonic(), learner.steps
            directory.write_metrics(rows)
            bar.set_postfix({name: row[name] for name in ("return", "success") if name in row})
    directory.write_metrics(rows)  # a run may have been killed just after its final checkpoint
    return rows[-1]


def _train_and_evaluate(
    learner: Learner, config: RunConfig, tracker: MetricTracker, previous_seconds: float
) -> dict[str, float]:
    """Train until the next evaluation is due, evaluate, and return the row of metrics."""
    evaluation_number = learner.steps * config.evaluations // config.steps + 1
    start_time = time.perf_counter()
    learner.train_until(-(-evaluation_number * config.steps // config.evaluations))
    seconds = previous_seconds + time.perf_counter() - start_time
    training_metrics = tracker.pop_means()
    with global_rng.use_seed(config.seed):
        seed = get_evaluation_seed(config.seed, evaluation_number)
        scores = learner.evaluate(config.eval_episodes, seed)
    return {"steps": learner.steps, **scores, "seconds": round(seconds, 3), **training_metrics}
