"""Validate the command's output paths, and write to them."""

import errno
import os
import stat
import sys
from argparse import Namespace
from collections.abc import Callable
from pathlib import Path
from typing import IO, Any

import numpy as np

import structent as se
from structent.cli.inputs import STANDARD_STREAM
from structent.core.atomic_write import resolve_descriptor, write_text
from structent.core.extras import import_optional
from structent.core.validation import check_integer
from structent.io.writers.bed import BinLayout
from structent.io.writers.table import Columns, format_csv, write_csv
from structent.tree import tables

IMAGE_SUFFIXES = (".png", ".svg", ".pdf")
_SUFFIXES = (".json", ".tree", ".csv", ".html", ".nwk", ".bed", *IMAGE_SUFFIXES)
# The options that name a file to read. `--init` is not one: a run may update its own start.
_INPUT_OPTIONS = ("file", "graph", "tree", "nodes", "fixed")


def _build_membership_columns(tree: se.EncodingTree) -> Columns:
    """Return one row per vertex and top community in which the vertex has membership."""
    flow = tree.data.flow
    assert flow is not None
    membership = se.compute_membership(flow, tree).tocoo()
    order = np.lexsort((-membership.data, membership.row))
    return {
        "vertex": [flow.vertices[row] for row in membership.row[order].tolist()],
        "community": tree.data.get_level_ids(1, membership.shape[1]).by_label[
            membership.col[order]
        ],
        "membership": membership.data[order],
    }


TABLES: dict[str, Callable[[se.EncodingTree], Columns]] = {
    "vertices": lambda tree: tables.build_vertex_columns(tree.data),
    "communities": lambda tree: tables.build_community_columns(tree.data, None),
    "intervals": lambda tree: tables.build_interval_columns(tree.data, None),
    "membership": _build_membership_columns,
}


def check_report_options(options: Namespace) -> None:
    """Validate the options of the "output" groups, before any work is done."""
    check_output_paths(options, options.out)
    suffixes = {Path(path).suffix.lower() for path in options.out}
    if getattr(options, "json", False) + sum(map(_is_standard_output, options.out)) > 1:
        raise ValueError("--json and -o cannot share standard output, nor can two -o options")
    if options.table and ".csv" not in suffixes and STANDARD_STREAM not in options.out:
        raise ValueError("--table needs -o with a .csv file, or -o -")
    if ".bed" in suffixes:
        if options.chromosome is None or options.bin_size is None:
            raise ValueError("a .bed output needs --chromosome and --bin-size")
        BinLayout(options.chromosome, options.bin_size, options.offset).check_values()
    needs_intervals = ".bed" in suffixes or options.table == "intervals"
    if needs_intervals and options.command != "show" and not getattr(options, "ordered", False):
        raise ValueError("intervals need the command `optimize --ordered`")


def check_output_paths(options: Namespace, paths: list[str]) -> None:
    """Refuse output `paths` that would fail or would overwrite an input."""
    for name in ("depth", "most"):
        if getattr(options, name, None) is not None:
            check_integer(name, getattr(options, name), 1)
    input_paths = [getattr(options, name, None) for name in _INPUT_OPTIONS]
    input_paths += getattr(options, "files", [])
    if [*input_paths, getattr(options, "init", None)].count(STANDARD_STREAM) > 1:
        raise ValueError("only one input can be standard input")
    input_ids = {_identify_file(path, sys.stdin) for path in input_paths if path} - {None}
    for path in (*paths, STANDARD_STREAM):
        if _identify_file(path, sys.stdout) in input_ids:
            name = "standard output" if path == STANDARD_STREAM else path
            raise ValueError(f"{name} is an input, and would be overwritten")
    for file in map(Path, paths):
        if file.is_dir() or not file.parent.is_dir():
            raise ValueError(f"{file}: cannot write a file there")
        if file.suffix and file.suffix.lower() not in _SUFFIXES:
            raise ValueError(f"{file}: an output's name must end in one of {', '.join(_SUFFIXES)}")
        if file.suffix.lower() in IMAGE_SUFFIXES:
            import_optional("matplotlib", "plot", "plotting").use("agg")


def _identify_file(path: str, stream: IO[Any] | None) -> tuple[int, int] | None:
    """Return the device and inode of `path`, or of `stream` for "-", if it is a regular file."""
    try:
        if path != STANDARD_STREAM:
            status = os.stat(path)
        elif stream is not None:
            status = os.fstat(stream.fileno())
        else:
            return None
    except OSError:
        return None
    return (status.st_dev, status.st_ino) if stat.S_ISREG(status.st_mode) else None


def _is_standard_output(path: str) -> bool:
    """Return whether `path` is "-" or a name of standard output, such as `/dev/stdout`."""
    return path == STANDARD_STREAM or resolve_descriptor(path) == 1


def should_print_summary(paths: list[str]) -> bool:
    """Return whether to print the summary after writing to `paths`.

    It is omitted if standard output is one of `paths`, or is closed while files are written.
    """
    return not paths or (sys.stdout is not None and not any(map(_is_standard_output, paths)))


def print_text(text: str) -> None:
    """Print `text`, with escapes for the characters that standard output cannot encode."""
    stream = _get_standard_output()
    encoding = stream.encoding or "utf-8"
    print(text.encode(encoding, "backslashreplace").decode(encoding), file=stream, flush=True)


def write_table(path: str, columns: Columns) -> None:
    """Write `columns` as UTF-8 CSV to `path`, or to standard output if it is "-"."""
    if path != STANDARD_STREAM:
        write_csv(path, columns)
        return
    stream = _get_standard_output().buffer
    stream.write(format_csv(columns).encode(errors="backslashreplace"))
    stream.flush()


def _get_standard_output() -> Any:
    if sys.stdout is None:
        raise OSError(errno.EBADF, "standard output is closed")
    return sys.stdout


def write_tree(tree: se.EncodingTree, path: str, options: Namespace) -> None:
    """Write `tree` to `path`, in the format of its suffix."""
    suffix = Path(path).suffix.lower()
    if path == STANDARD_STREAM or suffix == ".csv":
        write_table(path, TABLES[options.table or "vertices"](tree))
    elif suffix == ".html":
        is_unnamed = options.file == STANDARD_STREAM
        tree.to_html(path, "Encoding tree" if is_unnamed else Path(options.file).name)
    elif suffix == ".nwk":
        write_text(path, tree.to_newick() + "\n")
    elif suffix == ".bed":
        tree.to_bed(path, options.chromosome, options.bin_size, options.offset)
    elif suffix in IMAGE_SUFFIXES:
        se.plot.save_figure(se.plot.icicle(tree).figure, path)
    else:
        tree.save(path)
