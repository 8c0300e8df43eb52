"""The usual names of an edge table's columns, and of edge attributes."""

import re
from collections.abc import Hashable, Sequence
from typing import NamedTuple

# Words that mark the source and the target, alone or within a header such as `source_airport`.
_ROLE_PAIRS = (
    ("source", "target"),
    ("source", "destination"),
    ("src", "dst"),
    ("src", "dest"),
    ("src", "tgt"),
    ("src", "trg"),
    ("from", "to"),
    ("origin", "destination"),
    ("origin", "dest"),
    ("sender", "receiver"),
    ("sender", "recipient"),
    ("citing", "cited"),
    ("follower", "followee"),
    ("parent", "child"),
    ("start", "end"),
)
_USUAL_PAIRS = (
    *_ROLE_PAIRS,
    ("sourceid", "targetid"),
    ("sourcenode", "targetnode"),
    ("fromid", "toid"),
    ("fromnode", "tonode"),
    ("fromnodeid", "tonodeid"),
    ("nodea", "nodeb"),
    ("node1", "node2"),
    ("vertex1", "vertex2"),
    ("id1", "id2"),
    ("v1", "v2"),
    ("u", "v"),
)
_ORDINAL_PAIRS = (("1", "2"), ("a", "b"))
_VERTEX_WORDS = {"id", "name", "node", "vertex"}

# A column with one of these names is the weight, whatever other columns there are.
EXPLICIT_WEIGHT_NAMES = ("weight", "weights", "w")
WEIGHT_NAMES = (*EXPLICIT_WEIGHT_NAMES, "count", "value", "strength", "frequency", "freq", "size")

_ID_WORDS = {"id", "key", "index", "idx", "uuid", "suid", "ekey", "eid", "edgeid", "rowid"}
_DATE_WORDS = {"date", "datetime", "timestamp"}
_TIME_NAMES = {"time", "t", "ts", "epoch", "year", "month", "week", "day", "start", "end"}


class EndpointPair(NamedTuple):
    """The indices of two columns that may be the source and the target."""

    source: int
    target: int
    is_usual: bool  # False if inferred from one differing word, as in `gene_a` and `gene_b`


def normalize_header(header: Hashable) -> str:
    """Return `header` in lower case, with only its letters and digits."""
    return "".join(filter(str.isalnum, str(header).lower()))


def split_words(header: Hashable) -> tuple[str, ...]:
    """Split `header` into lower-case words at punctuation, digits and changes of case."""
    words = re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[^\W\d_A-Z]+|\d+", str(header))
    return tuple(word.lower() for word in words)


def normalize_weight_name(header: Hashable) -> str:
    """Normalize `header` for comparison with `WEIGHT_NAMES`, which may have the prefix `edge`."""
    return normalize_header(header).removeprefix("edge")


def is_weight_name(header: Hashable) -> bool:
    """Return whether `header` is a usual name for weights."""
    return normalize_weight_name(header) in WEIGHT_NAMES


def is_index_name(header: Hashable) -> bool:
    """Return whether `header` is what pandas or R writes above an unnamed row index."""
    return re.fullmatch(r"|Unnamed: \d+|__index_level_\d+__", str(header)) is not None


def is_id_or_time_name(header: Hashable) -> bool:
    """Return whether `header` names an id or a time. `travel_time` and `days` do not."""
    words = split_words(header)
    return (
        is_index_name(header)
        or not _ID_WORDS.isdisjoint(words[:1] + words[-1:])
        or not _DATE_WORDS.isdisjoint(words)
        or normalize_header(header) in _TIME_NAMES
    )


def is_numbered(headers: Sequence[Hashable]) -> bool:
    """Return whether `headers` are 0, 1, 2 and so on, as integers or as text."""
    return all(str(header) == str(index) for index, header in enumerate(headers))


def find_endpoint_pairs(headers: Sequence[Hashable], ordinals: bool = True) -> list[EndpointPair]:
    """Return each pair of `headers` that names a source and a target.

    Besides the usual pairs, two headers qualify if they differ in one word, as `IdSource` and
    `IdTarget` do, and either come first or contain a word such as `id`. If `ordinals`, the
    differing words may also be `1` and `2`, or `a` and `b`.
    """
    index_of = {normalize_header(header): index for index, header in enumerate(headers)}
    is_usual = {
        (index_of[source], index_of[target]): True
        for source, target in _USUAL_PAIRS
        if source in index_of and target in index_of
    }
    index_of_words = {split_words(header): index for index, header in enumerate(headers)}
    leading = get_leading_columns(headers)
    for words, source in index_of_words.items():
        for source_word, target_word in _ROLE_PAIRS + _ORDINAL_PAIRS * ordinals:
            if source_word in words and len(words) > 1:
                target_words = tuple(target_word if word == source_word else word for word in words)
                target = index_of_words.get(target_words)
                if target is not None and (
                    {source, target} == leading or not _VERTEX_WORDS.isdisjoint(words)
                ):
                    is_usual.setdefault((source, target), False)
    return [EndpointPair(*pair, usual) for pair, usual in is_usual.items()]


def get_leading_columns(headers: Sequence[Hashable]) -> set[int]:
    """Return the indices of the first two columns that are not a row index."""
    return set([index for index, header in enumerate(headers) if not is_index_name(header)][:2])
