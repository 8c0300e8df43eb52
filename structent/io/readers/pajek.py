"""Reader for Pajek networks, and for Infomap's dialect of the format.

igraph gives all edges the direction of the last section, shifts the weights that follow a list
section, and stops without an error at a line that it does not know.
"""

import re
from collections.abc import Hashable, Iterator, Sequence
from typing import Any, NamedTuple, overload

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from structent.core.arrays import FloatArray, IntArray
from structent.graph.edge_list import (
    EdgeList,
    VertexNames,
    apply_edge_directions,
    build_edge_list,
    check_size,
)
from structent.graph.weights import DEFAULT_WEIGHT, check_weight_exists
from structent.io.readers.attributes import are_unique_labels
from structent.io.readers.numbers import parse_weights
from structent.io.readers.tokens import Tokens, split_tokens

# Whether each kind of edge section is directed. Infomap's two sections do not declare it.
_IS_DIRECTED = {
    "arcs": True,
    "arcslist": True,
    "matrix": True,
    "edges": False,
    "edgeslist": False,
    "links": None,
    "bipartite": None,
}
# In a project file, these sections follow the network.
_PROJECT_SECTIONS = ("partition", "vector", "permutation", "cluster", "hierarchy")
# What may follow the two vertices of an edge that has no weight: a time set or a drawing option.
_NOT_A_WEIGHT = r"^(\[.*|(?i:c|p|w|s|a|ap|l|lp|lr|lphi|lc|la|fos|font|[hak][12]))$"
_VERTEX_LINE = re.compile(r'\s*(\d{1,18})(?:\s+(?:"([^"]*)"|([^\s"]\S*))(?:\s.*)?)?\s*', re.ASCII)
_MAX_STORED_NAMES = 100_000
MAX_SECTIONS = 10_000


class NumberedNames(Sequence[str]):
    """The names "1" to "n", computed on access so that they take no memory."""

    def __init__(self, count: int) -> None:
        self._numbers = range(1, count + 1)

    def __len__(self) -> int:
        return len(self._numbers)

    @overload
    def __getitem__(self, index: int) -> str: ...
    @overload
    def __getitem__(self, index: slice) -> Sequence[str]: ...
    def __getitem__(self, index: int | slice) -> str | Sequence[str]:
        numbers = self._numbers[index]
        return tuple(map(str, numbers)) if isinstance(numbers, range) else str(numbers)

    def __iter__(self) -> Iterator[str]:
        return map(str, self._numbers)

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, NumberedNames | tuple) or len(other) != len(self):
            return False
        return isinstance(other, NumberedNames) or tuple(self) == other

    __hash__ = None  # type: ignore[assignment]


class _Section(NamedTuple):
    """A line that starts with an asterisk, and the lines up to the next such line."""

    keyword: str  # in lower case
    arguments: list[str]
    body: str  # starts with the line break that ends the keyword's line
    line: int  # the number of the keyword's line


class _SectionEdges(NamedTuple):
    """The edges of one section."""

    source: IntArray
    target: IntArray
    weight: FloatArray
    has_weights: bool


def read_pajek(text: str, weight: Hashable | None) -> EdgeList:
    """Read the only network in `text`. Its relations and time intervals form one graph."""
    check_weight_exists(weight, [])
    vertex_section, *sections = _split_sections(text)
    counts = [int(word) for word in vertex_section.arguments[:2] if re.fullmatch("[0-9]+", word)]
    if not counts:
        raise ValueError(f"line {vertex_section.line}: *Vertices lacks the vertex count")
    check_size(counts[0], 0)
    vertices = _read_vertices(vertex_section, counts[0])
    parts = [_read_edges(section, counts, weight is not None) for section in sections]

    no_indices = np.empty(0, np.int64)
    edges = build_edge_list(
        vertices,
        np.concatenate([no_indices, *(part.source for part in parts)]),
        np.concatenate([no_indices, *(part.target for part in parts)]),
        np.concatenate([no_indices, *(part.weight for part in parts)]),
        None,
        DEFAULT_WEIGHT if any(part.has_weights for part in parts) else None,
    )
    # A two-mode matrix, like Infomap's sections, has no direction of its own.
    flags = [
        _IS_DIRECTED[s.keyword] and (s.keyword != "matrix" or len(counts) < 2) for s in sections
    ]
    if None not in flags:
        lengths = np.array([len(part.source) for part in parts], np.int64)
        return apply_edge_directions(edges, np.repeat(np.array(flags, bool), lengths))
    if set(flags) != {None}:
        raise ValueError("*Links and *Bipartite, which declare no direction, stand beside others")
    return edges


def _split_sections(text: str) -> list[_Section]:
    """Return the vertex section and then the edge sections of `text`, without comments."""
    text = "\n" + text
    if "%" in text or "#" in text:
        text = re.sub(r"\n[ \t]*+[%#].*", "\n", text)
    preamble, *pieces = re.split(r"\n[ \t]*+\*(\w*)(.*)", text)
    if preamble.strip():
        line = preamble.count("\n", 0, len(preamble) - len(preamble.lstrip()))
        raise ValueError(f"line {line} precedes the *Vertices line")
    if len(pieces) > 3 * MAX_SECTIONS:
        raise ValueError(f"the file has more than the limit of {MAX_SECTIONS:,} sections")
    sections, line = [], preamble.count("\n") + 1
    for keyword, arguments, body in zip(pieces[0::3], pieces[1::3], pieces[2::3], strict=True):
        sections.append(_Section(keyword.lower(), arguments.split(), body, line))
        line += body.count("\n") + 1
    keywords = [section.keyword for section in sections]
    if keywords.count("network") > 1:
        raise ValueError(f"the file holds {keywords.count('network')} networks, not one")
    stop = next((i for i, keyword in enumerate(keywords) if keyword in _PROJECT_SECTIONS), None)
    sections = [s for s in sections[:stop] if s.keyword != "network" or s.body.strip()]
    if not sections or sections[0].keyword != "vertices":
        raise ValueError("the network does not start with a *Vertices line")
    for section in sections[1:]:
        if section.keyword not in _IS_DIRECTED:
            raise ValueError(f"line {section.line}: *{section.keyword} is not a section of edges")
    return sections


def _read_vertices(section: _Section, vertex_count: int) -> VertexNames:
    """Return the labels if every vertex has a unique one, else the numbers from 1 as text."""
    labels: dict[int, str | None] = {}
    for line_number, line in enumerate(section.body.split("\n"), section.line):
        if not line.strip():
            continue
        match = _VERTEX_LINE.fullmatch(line)
        if not match or not 1 <= int(match[1]) <= vertex_count or int(match[1]) in labels:
            raise ValueError(
                f"line {line_number} must hold a new vertex number from 1 to {vertex_count} and "
                f"a label, not {line[:40]!r}"
            )
        labels[int(match[1])] = match[2] or match[3]
    if len(labels) == vertex_count:
        names = tuple(labels[number] for number in range(1, vertex_count + 1))
        if are_unique_labels(names):
            return names
    numbers = NumberedNames(vertex_count)
    return numbers if vertex_count > _MAX_STORED_NAMES else tuple(numbers)


def _read_edges(section: _Section, counts: list[int], is_weighted: bool) -> _SectionEdges:
    """Parse one edge `section`. `counts` are the numbers on the *Vertices line."""
    body = section.body
    if ":" in body:  # the number of a relation, as in `2: 47 14 1`
        body = re.sub(r"\n[ \t]*+\d++:", "\n", body)
    tokens = split_tokens(body)
    if section.keyword == "matrix":
        return _read_matrix(tokens, section, counts, is_weighted)

    def parse_vertices(indices: IntArray) -> IntArray:
        values = tokens.values.take(indices)
        is_number = pc.and_(pc.ascii_is_decimal(values), pc.less(pc.binary_length(values), 19))
        numbers = pc.if_else(is_number, values, "0").cast(pa.int64()).to_numpy()
        is_valid = (numbers >= 1) & (numbers <= counts[0])
        if not is_valid.all():
            index = indices[is_valid.argmin()]
            raise ValueError(
                f"line {section.line + tokens.line[index]}: {tokens.values[index].as_py()!r} is "
                f"not a vertex number from 1 to {counts[0]}"
            )
        return numbers - 1

    if section.keyword.endswith("list"):
        parse_vertices(np.flatnonzero(tokens.position == 0))
        targets = np.flatnonzero(tokens.position > 0)
        source = parse_vertices(targets - tokens.position[targets])
        return _SectionEdges(source, parse_vertices(targets), np.ones(len(targets)), False)

    source = parse_vertices(np.flatnonzero(tokens.position == 0))
    is_incomplete = np.bincount(tokens.line) == 1
    if is_incomplete.any():
        raise ValueError(f"line {section.line + is_incomplete.argmax()} has no target vertex")
    target = parse_vertices(np.flatnonzero(tokens.position == 1))
    weight = np.ones(len(source))
    indices = np.flatnonzero((tokens.position == 2) & is_weighted)
    is_option = pc.match_substring_regex(tokens.values.take(indices), _NOT_A_WEIGHT)
    indices = indices[~is_option.to_numpy(zero_copy_only=False)]
    edge_indices = np.cumsum(tokens.position == 0)[indices] - 1
    weight[edge_indices] = _parse_weights(tokens, indices, section)
    return _SectionEdges(source, target, weight, len(indices) > 0)


def _read_matrix(
    tokens: Tokens, section: _Section, counts: list[int], is_weighted: bool
) -> _SectionEdges:
    """Parse a *Matrix. In a two-mode network, the first `counts[1]` vertices are rows."""
    first_column = counts[1] if len(counts) > 1 else 0
    row_count, column_count = first_column or counts[0], counts[0] - first_column
    if len(tokens.values) != row_count * column_count:
        raise ValueError(
            f"line {section.line}: *Matrix has {len(tokens.values):,} entries, not "
            f"{row_count:,} by {column_count:,}"
        )
    values = _parse_weights(tokens, np.arange(len(tokens.values)), section)
    indices = np.flatnonzero(values)
    source, column = np.divmod(indices, column_count)
    weight = values[indices] if is_weighted else np.ones(len(indices))
    return _SectionEdges(source, first_column + column, weight, is_weighted)


def _parse_weights(tokens: Tokens, indices: Any, section: _Section) -> FloatArray:
    cells = pa.chunked_array([tokens.values.take(indices)])
    return parse_weights(cells, lambda i: section.line + tokens.line[indices[i]], " ", ".")
