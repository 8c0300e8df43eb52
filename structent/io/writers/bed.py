"""Intervals of genomic bins in BED format."""

import re
from typing import NamedTuple

import numpy as np

from structent.core.arrays import IntArray
from structent.core.errors import Argument, ArgumentError
from structent.core.validation import check_integer
from structent.graph.edge_list import VertexNames
from structent.io.writers.table import Columns

_CHROMOSOME = re.compile(r"\w[!-~]*", re.ASCII)
_BIN_NUMBER = re.compile(r"\d{1,15}", re.ASCII)


class BinLayout(NamedTuple):
    """Where the bins lie on the genome. `bin_size` and `offset` are in base pairs."""

    chromosome: str
    bin_size: int
    offset: int

    def check_values(self) -> None:
        """Raise an error for a value that would not give a valid BED file."""
        if not isinstance(self.chromosome, str) or not _CHROMOSOME.fullmatch(self.chromosome):
            raise ArgumentError(
                t"{Argument('chromosome')} must be a name such as 'chr1', not {self.chromosome!r}"
            )
        check_integer("bin_size", self.bin_size, 1)
        check_integer("offset", self.offset, 0)


def format_bed(intervals: Columns, vertices: VertexNames, layout: BinLayout) -> str:
    """Return one BED4 line per row of `intervals`, sorted by start, with outer intervals first."""
    layout.check_values()
    bin_start = layout.offset + _compute_bin_starts(vertices, layout.bin_size)
    start = bin_start[np.asarray(intervals["start"])]
    end = bin_start[np.asarray(intervals["stop"]) - 1] + layout.bin_size
    level, community = intervals["level"], intervals["community"]
    return "".join(
        f"{layout.chromosome}\t{start[row]}\t{end[row]}\tlevel_{level[row]}:{community[row]}\n"
        for row in np.argsort(start, kind="stable").tolist()
    )


def _compute_bin_starts(vertices: VertexNames, bin_size: int) -> IntArray:
    """Return each bin's start in base pairs.

    Increasing integer names are coordinates if all are multiples of `bin_size`, and otherwise bin
    numbers, which may have gaps. With any other names, the bins are consecutive from 0.
    """
    texts = list(map(str, vertices))
    if all(map(_BIN_NUMBER.fullmatch, texts)):
        numbers = np.array(list(map(int, texts)), np.int64)
        if (np.diff(numbers) > 0).all():
            return numbers * bin_size if (numbers % bin_size).any() else numbers
    return np.arange(len(vertices)) * bin_size
