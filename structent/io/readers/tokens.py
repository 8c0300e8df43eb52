"""Vectorised scanning of text, for formats whose lines have varying numbers of tokens."""

import re
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from structent.core.arrays import IntArray


class Tokens(NamedTuple):
    """The tokens of a text, in order."""

    values: Any  # an Arrow array of strings
    line: IntArray  # each token's line index, from 0
    position: IntArray  # each token's index within its line


def split_tokens(text: str, delimiter: str | None = None) -> Tokens:
    """Split each line of `text` at `delimiter`, or at white space. Empty tokens are dropped."""
    lines = pc.split_pattern(pa.array([text], pa.large_string()), "\n").flatten()
    if delimiter is None:
        lists = pc.ascii_split_whitespace(lines)
        values = lists.flatten()
    else:
        lists = pc.split_pattern(lines, delimiter)
        values = pc.ascii_trim(lists.flatten(), " ")
    is_filled = pc.binary_length(values).to_numpy() > 0
    line = pc.list_parent_indices(lists).to_numpy()[is_filled]
    counts = np.bincount(line)
    position = np.arange(len(line)) - (np.cumsum(counts) - counts)[line]
    return Tokens(values.filter(is_filled), line, position)


def find_mismatch(data: bytes, pattern: bytes) -> int | None:
    """Return the offset at which `data` stops being repetitions of `pattern`, or None."""
    # Arrow's engine is several times as fast as `re`, but does not report an offset.
    scalar = pa.scalar(data, pa.large_binary())
    if pc.match_substring_regex(scalar, rb"\A(?:%b)*\z" % pattern).as_py():
        return None
    valid_prefix = re.match(rb"(?:%b)*+" % pattern, data)
    return valid_prefix.end() if valid_prefix else 0
