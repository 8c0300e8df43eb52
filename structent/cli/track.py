"""The `track` subcommand: communities over a series of graph files."""

from argparse import Namespace
from collections import Counter
from pathlib import Path

import numpy as np

from structent.cli import inputs, outputs
from structent.io.writers.table import Columns
from structent.io.writers.text import format_name, format_summary
from structent.tracking import CommunityHistory, track_communities
from structent.tracking.events import Event


def run_track(options: Namespace) -> None:
    """Find a tree for each file, with stable ids, and report the history."""
    for path in options.out:
        if path != inputs.STANDARD_STREAM and Path(path).suffix.lower() != ".csv":
            raise ValueError(f"{path}: the output of track must be a .csv file, or -")
    outputs.check_report_options(options)
    flows = (inputs.read_flow(inputs.open_input(path), options)[0] for path in options.files)
    names = ("K", "coupling", "objective", "seed", "threads")
    arguments = {name: getattr(options, name) for name in names}
    history = track_communities(
        flows, **{name: value for name, value in arguments.items() if value is not None}
    )
    build_columns = _build_event_columns if options.table == "events" else _build_vertex_columns
    for path in options.out:
        outputs.write_table(path, build_columns(history, options.files))
    if outputs.should_print_summary(options.out):
        outputs.print_text(_format_history(history, options.files))


def _build_vertex_columns(history: CommunityHistory, paths: list[str]) -> Columns:
    """Return one row per snapshot and vertex, with its community id at every depth."""
    trees = history.trees
    depths = max((tree.data.topology.community_depths for tree in trees), key=len)
    return {
        "snapshot": [path for path, tree in zip(paths, trees, strict=True) for _ in tree.vertices],
        "vertex": [vertex for tree in trees for vertex in tree.vertices],
        **{
            f"level_{depth}": np.concatenate([tree.get_community_ids(depth) for tree in trees])
            for depth in depths
        },
    }


def _build_event_columns(history: CommunityHistory, paths: list[str]) -> Columns:
    """Return the events, with each snapshot's index replaced by its path."""
    columns = {name: history.events[name].to_numpy(object, na_value=None) for name in Event._fields}
    return columns | {"snapshot": [paths[index] for index in columns["snapshot"]]}


def _format_history(history: CommunityHistory, paths: list[str]) -> str:
    """Return each snapshot's summary, and its counts of events at the top level."""
    top_events = history.events[history.events["depth"] == 1]
    counts = Counter(zip(top_events["snapshot"], top_events["event"], strict=True))
    lines = []
    for index, (path, tree) in enumerate(zip(paths, history.trees, strict=True)):
        events = (
            f"{kind}s {counts[index, kind]:,}" for kind in ("birth", "split", "merge", "death")
        )
        lines.append(f"{format_name(path, 200)}: {format_summary(tree.data.statistics)}")
        lines.append(f"    top communities: {', '.join(events)}")
    return "\n".join(lines)
