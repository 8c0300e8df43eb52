"""Opening of graph files, and dispatch to the reader of each format.

Readers are imported on first use, since Arrow and `scipy.io` are slow to import.
"""

import gzip
import importlib
import io
import os
import string
import zipfile
import zlib
from collections.abc import Hashable, Iterator
from contextlib import contextmanager
from pathlib import PurePath
from typing import Any, BinaryIO, Literal

from structent.core import validation
from structent.core.errors import Argument, ArgumentError
from structent.core.executor import Executor
from structent.graph.adjacency import apply_direction
from structent.graph.convert import is_table, refer_to_read_graph
from structent.graph.edge_list import EdgeList
from structent.graph.index import find_duplicate
from structent.graph.weights import DEFAULT_WEIGHT
from structent.io.readers import detection
from structent.io.readers.options import ReadOptions as ReadOptions

# The maximum size of a file, before and after decompression.
MAX_BYTES = 4 << 30

type File = str | os.PathLike[str] | BinaryIO

_TABLE_OPTIONS = ("source", "target", "bipartite")
_CELL_OPTIONS = (*_TABLE_OPTIONS, "header", "decimal", "comments")
# The options that apply to each format, besides `weight`, `format` and `encoding`.
_FORMAT_OPTIONS: dict[str, tuple[str, ...]] = {
    "edges": (*_CELL_OPTIONS, "delimiter"),
    "matrix": ("bipartite", "header", "decimal", "delimiter"),
    "xlsx": (*_CELL_OPTIONS, "sheet"),
    "parquet": _TABLE_OPTIONS,
    "arrow": _TABLE_OPTIONS,
    **dict.fromkeys(("json", "sif", "gml", "graphml", "gexf", "pajek", "mtx", "npz"), ()),
}
FORMATS = tuple(_FORMAT_OPTIONS)
# These two say what a table's cells are, and so also apply to a workbook, Parquet or Arrow.
_TABLE_FORMATS = ("edges", "matrix")
_DELIMITERS = " \t" + string.punctuation.replace('"', "")
_BINARY_FORMATS = ("xlsx", "parquet", "arrow", "npz")


def read_graph(
    path: Any,
    directed: bool | None = None,
    weight: Hashable | None = DEFAULT_WEIGHT,
    *,
    source: Hashable | None = None,
    target: Hashable | None = None,
    header: bool | None = None,
    decimal: Literal[".", ","] | None = None,
    format: str | None = None,
    encoding: str | None = None,
    bipartite: bool = False,
    delimiter: str | None = None,
    comments: bool | None = None,
    sheet: str | None = None,
    threads: int | None = None,
) -> EdgeList:
    """Read a graph file, which may be gzipped, or a table. The result serves as any `G`.

    An argument that is None is inferred. Where the input is ambiguous, the error names it.

    Args:
        path: A path, a file open for reading bytes, or a pandas or Arrow table.
        directed, weight, threads: As for `flow`. In a table, `weight` may be a column index.
        source, target: The endpoint columns of a table, by header or by index from 0.
        header: Whether the first row of a table is a header.
        decimal: The decimal mark of the weights, "." or ",".
        format: "edges" or "matrix" for a table; or "xlsx", "parquet", "arrow", "json", "sif",
            "gml", "graphml", "gexf", "pajek", "mtx" or "npz".
        encoding: The text encoding, such as "cp1252" or "utf-16". It is UTF-8 by default.
        bipartite: Whether the sources and the targets of a table are separate name spaces. The
            vertices are then named `left:name` and `right:name`.
        delimiter: The character between columns. A space stands for any run of spaces and tabs.
        comments: Whether a line such as `#oak elm` is a comment (True) or an edge (False).
        sheet: The name of the worksheet to read from a workbook.
    """
    directed = validation.check_optional_bool("directed", directed)
    options = ReadOptions(
        weight,
        source,
        target,
        header,
        decimal,
        format,
        encoding,
        bipartite,
        delimiter,
        comments,
        sheet,
    )
    with Executor(validation.resolve_thread_count(threads)) as executor:
        if is_table(path):
            edges = _convert_table(path, _check_options(options))
        else:
            edges = read_edges(path, options, executor)
        return apply_direction(edges, directed, executor)


def read_edges(file: File, options: ReadOptions, executor: Executor) -> EdgeList:
    """Read the graph in `file`, with the direction that it declares. Errors name the file."""
    options = _check_options(options)
    name = _get_file_name(file)
    executor.check_cancelled(f"reading {name}")
    with _prefix_errors(name):
        data = _load_bytes(file)
        extension = PurePath(name.lower().removesuffix(".gz")).suffix
        return executor.run_interruptible(
            len(data) // 4, lambda: _parse_graph(data, extension, options, executor)
        )


def read_path(path: File, weight: Hashable | None, executor: Executor) -> EdgeList:
    """Read a `path` that was passed as a graph, to a function that lacks the other options."""
    with refer_to_read_graph():
        return read_edges(path, ReadOptions(weight), executor)


def read_table(table: Any, encoding: str | None = None) -> dict[Hashable, list[Any]]:
    """Return the columns of `table` by header, with None for each missing cell.

    `table` is a pandas or Arrow table, or a delimited, xlsx, Parquet or Arrow file in `encoding`.
    Delimited and xlsx cells stay text. A DataFrame's index is the first column, unless it is an
    unnamed RangeIndex.
    """
    from structent.graph.tables import list_named_columns
    from structent.io.readers import arrow, delimited, xlsx

    columns: list[Any]
    with _prefix_errors("the table" if is_table(table) else _get_file_name(table)):
        if is_table(table):
            columns = list_named_columns(table)
        elif (format := detection.detect_binary_format(data := _load_bytes(table))) is None:
            columns = delimited.read_delimited_columns(_decode_text(data, encoding), ReadOptions())
        elif format == "xlsx":
            text = xlsx.convert_sheet_to_csv(data, None)
            columns = delimited.read_delimited_columns(text, ReadOptions(delimiter=","))
        elif format == "npz":
            raise ValueError("the file holds NumPy arrays, not a table")
        else:
            columns = list_named_columns(arrow.load_arrow_table(data, format, MAX_BYTES))
        columns = [(header, cells) for header, cells in columns if header != "" or any(cells)]
        if (duplicate := find_duplicate([header for header, _ in columns])) is not None:
            raise ValueError(f"two columns are named {duplicate!r}")
    return dict(columns)


def _check_options(options: ReadOptions) -> ReadOptions:
    """Validate the values in `options`, and return them normalized."""
    validation.check_choice("format", options.format or "edges", FORMATS)
    validation.check_choice("decimal", options.decimal or ".", [".", ","])
    delimiter = "\t" if options.delimiter == r"\t" else options.delimiter
    if delimiter is not None and not (
        isinstance(delimiter, str) and len(delimiter) == 1 and delimiter in _DELIMITERS
    ):
        raise ArgumentError(
            t"{Argument('delimiter', delimiter)} must be a space, a tab or one punctuation "
            t"character other than a quotation mark"
        )
    return options._replace(
        header=validation.check_optional_bool("header", options.header),
        comments=validation.check_optional_bool("comments", options.comments),
        bipartite=bool(validation.check_optional_bool("bipartite", options.bipartite)),
        delimiter=delimiter,
    )


def _check_options_apply(options: ReadOptions, format: str) -> None:
    """Raise if `options` sets an argument that `format` would ignore."""
    for name, default in ReadOptions._field_defaults.items():
        is_applicable = name in ("weight", "format", "encoding", *_FORMAT_OPTIONS[format])
        if not is_applicable and getattr(options, name) is not default:
            raise ArgumentError(t"{Argument(name)} does not apply to the format {format!r}")


def _parse_graph(data: bytes, extension: str, options: ReadOptions, executor: Executor) -> EdgeList:
    """Detect the format of `data` unless `options` gives it, and call its reader."""
    format, text = options.format, None
    if format is None or format in _TABLE_FORMATS:
        format = detection.detect_binary_format(data) or format
    if options.encoding is not None and format not in _BINARY_FORMATS:
        text = _decode_text(data, options.encoding)
    format = format or detection.detect_xml_format(text or data, extension)
    if text is None and format not in (*_BINARY_FORMATS, "graphml", "gexf"):
        text = _decode_text(data, None)  # XML declares its own encoding
    format = format or detection.detect_text_format(text or "", extension) or "edges"
    _check_options_apply(options, format)

    match format:
        case "edges" | "matrix":
            from structent.io.readers.delimited import read_delimited

            return read_delimited(text or "", options, executor)
        case "xlsx":
            from structent.io.readers import delimited, xlsx

            options = options._replace(delimiter=",", decimal=options.decimal or ".")
            text = xlsx.convert_sheet_to_csv(data, options.sheet)
            return delimited.read_delimited(text, options, executor)
        case "parquet" | "arrow":
            from structent.io.readers.arrow import load_arrow_table

            return _convert_table(load_arrow_table(data, format, MAX_BYTES), options)
    module_name = {"json": "node_link", "mtx": "matrix_market"}.get(format, format)
    module = importlib.import_module(f"structent.io.readers.{module_name}")
    content = data if text is None or format == "npz" else text
    return getattr(module, f"read_{module_name}")(content, options.weight)


def _convert_table(table: Any, options: ReadOptions) -> EdgeList:
    from structent.graph.tables import convert_table

    _check_options_apply(options, "arrow")
    table_format = options.format if options.format in _TABLE_FORMATS else None
    return convert_table(table, options.columns, table_format, options.bipartite)


def _get_file_name(file: File) -> str:
    return str(file if isinstance(file, str | os.PathLike) else getattr(file, "name", "<stream>"))


@contextmanager
def _prefix_errors(name: str) -> Iterator[None]:
    """Start each error message with the file's `name`, and report damaged data as `ValueError`."""
    try:
        yield
    except ArgumentError as error:
        raise ArgumentError(f"{name}: ", *error.parts) from None
    except (EOFError, zlib.error, gzip.BadGzipFile, zipfile.BadZipFile) as error:
        raise ValueError(f"{name}: the compressed data is damaged ({error})") from None
    except ValueError as error:
        raise ValueError(f"{name}: {error}") from None


def _load_bytes(file: File) -> bytes:
    """Return the contents of `file`, decompressed if it is gzipped."""
    if isinstance(file, str | os.PathLike):
        with open(file, "rb") as opened_file:
            _check_byte_count(os.fstat(opened_file.fileno()).st_size)
            return _load_bytes(opened_file)
    if isinstance(file, io.TextIOBase) or not hasattr(file, "read"):
        raise TypeError(
            f'expected a path, a table or a file open in mode "rb", not {type(file).__name__}'
        )
    data = _read_stream(file)
    if data.startswith(b"\x1f\x8b"):
        data = _read_stream(gzip.GzipFile(fileobj=io.BytesIO(data)))
    if data.startswith(b"PK\x03\x04"):
        _check_zip_archive(data)
    return data


def _check_zip_archive(data: bytes) -> None:
    """Raise if the archive `data` exceeds `MAX_BYTES` when unpacked, or cannot be unpacked."""
    try:
        archive = zipfile.ZipFile(io.BytesIO(data))
        _check_byte_count(sum(member.file_size for member in archive.infolist()))
        for member in archive.infolist():
            archive.open(member).close()
    except RuntimeError as error:  # encryption, or an unknown compression method
        raise ValueError(f"the archive cannot be unpacked: {error}") from None


def _read_stream(stream: BinaryIO | gzip.GzipFile) -> bytes:
    buffer = io.BytesIO()
    while chunk := stream.read(1 << 22):
        buffer.write(chunk)
        _check_byte_count(buffer.tell())
    return buffer.getvalue()


def _check_byte_count(byte_count: int) -> None:
    if byte_count > MAX_BYTES:
        raise ValueError(f"the file is larger than the limit of {MAX_BYTES:,} bytes")


def _decode_text(data: bytes, encoding: str | None) -> str:
    """Decode `data` from `encoding` or UTF-8, with universal newlines and no byte order mark."""
    advice = (
        t"pass its encoding, such as {Argument('encoding', 'cp1252')} or "
        t"{Argument('encoding', 'utf-16')}"
    )
    try:
        text = io.TextIOWrapper(io.BytesIO(data), encoding or "utf-8").read()
    except LookupError:
        raise ArgumentError(t"{Argument('encoding', encoding)} is not a text encoding") from None
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise ArgumentError(t"line {line} is not {encoding or 'UTF-8'} text: {advice}") from None
    if "\0" in text:
        raise ArgumentError(t"the file is not {encoding or 'UTF-8'} text: {advice}")
    return text.removeprefix("\ufeff")
