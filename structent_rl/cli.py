"""The `structent-rl` command. Handlers import lazily, so that usage errors precede PyTorch."""

import argparse
import json
import math
import sys
from collections.abc import Callable, Iterable, Sequence
from contextlib import ExitStack, redirect_stdout
from pathlib import Path
from typing import Any, NamedTuple

import structent
import structent_rl as rl
from structent.core import validation
from structent.core.extras import import_optional

_DEFAULT_SEED_COUNT = 5


class _CommandResult(NamedTuple):
    output: str  # for stdout
    errors: Sequence[object] = ()  # for stderr; any makes the exit status 1


def main(arguments: Sequence[str] | None = None) -> int:
    """Run the command. Returns 0, 1 on failure, or 130 after Ctrl-C; a usage error exits with 2."""
    options = _build_parser().parse_args(arguments)
    try:
        rl.require_extra()
        with redirect_stdout(sys.stderr):  # some environments print on import
            result = options.handler(options)
    except KeyboardInterrupt:
        return 130
    except OSError as error:
        message = f"{error.filename}: {error.strerror}" if error.filename else str(error)
        result = _CommandResult("", [message])
    except (ValueError, ImportError, ArithmeticError, MemoryError) as error:
        result = _CommandResult("", [error])
    if result.output:
        print(result.output)
    for failure in result.errors:
        print(f"structent-rl: {failure}", file=sys.stderr)
    return 1 if result.errors else 0


def _run_train(options: argparse.Namespace) -> _CommandResult:
    from structent_rl.runs.methods import build_config
    from structent_rl.runs.run_directory import RunDirectory

    config = build_config(options.method, options.env, options.preset, _collect_settings(options))
    directory = RunDirectory(options.out)
    directory.require_empty()

    from structent_rl.runs.training import start_run

    return _format_scores(start_run(options.method, config, directory, None), options.json)


def _run_resume(options: argparse.Namespace) -> _CommandResult:
    _check_run_directory(options.run_directory)
    return _format_scores(rl.resume(options.run_directory), options.json)


def _run_evaluate(options: argparse.Namespace) -> _CommandResult:
    _check_run_directory(options.run_directory)
    scores = rl.evaluate(
        options.run_directory, options.episodes, options.seed, options.gif, options.figures
    )
    return _format_scores(scores, options.json)


def _run_plot(options: argparse.Namespace) -> _CommandResult:
    table = rl.summarise(options.directories, options.target)
    rl.plot(options.directories, options.out, options.metric)
    return _CommandResult(f"{_format_table(table)}\nwrote {options.out}")


def _run_sweep(options: argparse.Namespace) -> _CommandResult:
    import joblib

    from structent_rl.runs import grids, sweeps

    if options.grid and (options.methods or options.env or options.variant):
        raise ValueError("--grid cannot be combined with methods, --env or --variant")
    if not options.grid and not (options.methods and options.env):
        raise ValueError("name the methods and --env, or --grid paper")
    variants = _parse_variants(options.variant) or grids.DEFAULT_VARIANTS
    groups = [
        grids.ExperimentGroup(method, tuple(options.env), variants) for method in options.methods
    ]
    seed_count = grids.PAPER_SEEDS if options.grid else _DEFAULT_SEED_COUNT
    if options.seeds is not None:
        seed_count = validation.check_integer("--seeds", options.seeds, 1)
    jobs = sweeps.plan_jobs(
        grids.PAPER if options.grid else groups,
        options.out,
        range(options.first_seed, options.first_seed + seed_count),
        options.preset or options.grid or "laptop",
        _collect_settings(options),
    )
    if options.list:
        return _CommandResult("\n".join(str(job.path) for job in jobs))
    with ExitStack() as stack:
        if options.dask:
            distributed = import_optional("distributed", "dask", "--dask")
            stack.enter_context(distributed.Client(options.dask))
            stack.enter_context(joblib.parallel_config(backend="dask"))
        table, failed = sweeps.run_jobs(jobs, options.out, options.jobs, None)
    errors = [f"{path}: {message}" for path, message in failed.items()]
    return _CommandResult("" if table is None else _format_table(table), errors)


def _run_settings(options: argparse.Namespace) -> _CommandResult:
    from structent_rl.runs.methods import build_config

    config = build_config(options.method, options.env, options.preset)
    fields = type(config).model_fields
    entries = (
        f"{name}={json.dumps(value)}\n    {fields[name].description}"
        for name, value in config.model_dump(mode="json").items()
    )
    return _CommandResult("\n".join(entries))


def _check_run_directory(path: str) -> None:
    from structent_rl.runs.run_directory import RunDirectory

    RunDirectory(path).read_config()


def _collect_settings(options: argparse.Namespace) -> dict[str, Any]:
    """Return the settings from --set, overridden by those that have an option of their own."""
    values = {name: getattr(options, name, None) for name in ("algo", "steps", "seed", "flat")}
    explicit = {name: value for name, value in values.items() if value is not None}
    return _parse_assignments(options.set) | explicit


def _parse_variants(arguments: Iterable[list[str]]) -> dict[str, dict[str, Any]]:
    """Parse the `arguments` of each --variant: a name, then assignments."""
    variants = {}
    for name, *assignments in arguments:
        if "=" in name and not assignments:
            raise ValueError(f"a variant begins with its name: --variant NAME {name}")
        if name in variants:
            raise ValueError(f"two variants are named {name!r}")
        variants[name] = _parse_assignments(assignments)
    return variants


def _parse_assignments(assignments: Iterable[str]) -> dict[str, Any]:
    """Parse FIELD=VALUE and env_kwargs.NAME=VALUE. A value that is not JSON is a string."""
    from structent_rl.common.config import merge_settings

    layers = []
    for assignment in assignments:
        name, separator, text = assignment.partition("=")
        if not separator:
            raise ValueError(f"a setting is written FIELD=VALUE, not {assignment!r}")
        try:
            value = json.loads(text.lower() if text in ("True", "False") else text)
        except ValueError, RecursionError:
            value = text
        if name.startswith("env_kwargs."):
            name, value = "env_kwargs", {name.removeprefix("env_kwargs."): value}
        layers.append({name: value})
    return merge_settings(*layers)


def _format_scores(scores: dict[str, float], as_json: bool) -> _CommandResult:
    lines = (f"{name}: {round(value, 4)}" for name, value in scores.items())
    return _CommandResult(json.dumps(scores) if as_json else "\n".join(lines))


def _format_table(table: Any) -> str:
    formatters = {"steps_to_90": lambda steps: "never" if math.isinf(steps) else f"{steps:.0f}"}
    return table.to_string(
        index=False, na_rep="", float_format="{:.4g}".format, formatters=formatters
    )


def _add_training_options(add: Callable[..., Any], default_preset: str | None) -> None:
    add("--out", required=True, type=Path, metavar="DIR", help="the output directory")
    add("--preset", default=default_preset, help="laptop (the default) or paper")
    add("--algo", help="dqn, sac or ppo; for sird, qmix or qplex")
    add("--steps", type=int, help="the training budget in environment steps")
    add(
        "--set",
        action="extend",
        nargs="+",
        default=[],
        metavar="FIELD=VALUE",
        help="other settings, which the settings command lists",
    )


def _build_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser("structent-rl", description=rl.__doc__, suggest_on_error=True)
    parser.add_argument("--version", action="version", version=structent.__version__)
    commands = parser.add_subparsers(required=True, metavar="command")

    def add_command(name: str, handler: Any, summary: str, prints_scores: bool = False) -> Any:
        """Add a subcommand, and return its `add_argument`."""
        command = commands.add_parser(name, help=summary, description=summary, allow_abbrev=False)
        command.set_defaults(handler=handler)
        if prints_scores:
            command.add_argument("--json", action="store_true", help="print one JSON object")
        return command.add_argument

    add = add_command("train", _run_train, "train one run in a new directory", prints_scores=True)
    add("method", choices=rl.METHODS)
    add("--env", required=True, metavar="ID", help="such as CartPole-v1, module:Id or smax/2s3z")
    _add_training_options(add, "laptop")
    add("--seed", type=int)
    add("--flat", action="store_const", const=True, help="the same learner without the method")

    add = add_command("resume", _run_resume, "finish an interrupted run", prints_scores=True)
    add("run_directory", metavar="DIR")

    add = add_command("evaluate", _run_evaluate, "score a run's greedy policy", prints_scores=True)
    add("run_directory", metavar="DIR")
    add("--episodes", type=int, help="by default, the run's eval_episodes")
    add("--seed", type=int, default=0)
    add("--gif", metavar="FILE", help="save an animation of the first episode")
    add("--figures", metavar="DIR", help="plot the discovered states, skills or roles")

    add = add_command("plot", _run_plot, "plot and summarise the runs in or below directories")
    add("directories", nargs="+", metavar="DIR")
    add("--out", default="curves.png", metavar="FILE")
    add("--metric", default="return", help="a column of metrics.csv")
    add("--target", type=float, metavar="RETURN", help="the return that steps_to_90 measures")

    add = add_command("sweep", _run_sweep, "train methods × environments × variants × seeds")
    add("methods", nargs="*", metavar="METHOD")
    add("--env", action="extend", nargs="+", metavar="ID")
    _add_training_options(add, None)
    add(
        "--variant",
        action="append",
        nargs="+",
        default=[],
        metavar=("NAME", "FIELD=VALUE"),
        help="replaces the default variants: the method and its flat learner",
    )
    add("--grid", choices=["paper"], help="the experiments of the SIDM and SISA papers")
    add("--seeds", type=int, metavar="N", help="the number of seeds: 5, or 10 with --grid")
    add("--first-seed", type=int, default=0, metavar="S")
    add("--jobs", type=int, metavar="N", help="concurrent runs; by default, one per core")
    add("--dask", metavar="ADDRESS", help="a Dask scheduler whose workers all mount --out")
    add("--list", action="store_true", help="print the run directories, and train nothing")

    add = add_command("settings", _run_settings, "list a method's settings and their values")
    add("method", choices=rl.METHODS)
    add("--env", default="", metavar="ID")
    add("--preset", default="laptop")
    return parser
