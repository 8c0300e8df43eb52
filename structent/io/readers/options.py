"""The arguments that control how a graph file is read."""

from collections.abc import Hashable
from typing import NamedTuple

from structent.graph.columns import ColumnSelection
from structent.graph.weights import DEFAULT_WEIGHT


class ReadOptions(NamedTuple):
    """The arguments of `read_graph` with the same names."""

    weight: Hashable | None = DEFAULT_WEIGHT
    source: Hashable | None = None
    target: Hashable | None = None
    header: bool | None = None
    decimal: str | None = None
    format: str | None = None
    encoding: str | None = None
    bipartite: bool = False
    delimiter: str | None = None
    comments: bool | None = None
    sheet: str | None = None

    @property
    def columns(self) -> ColumnSelection:
        """The requested weight, source and target columns."""
        return ColumnSelection(self.weight, self.source, self.target)
