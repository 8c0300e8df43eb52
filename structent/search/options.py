"""The validated arguments of a search."""

from typing import NamedTuple

import numpy as np

from structent.core.errors import Argument, ArgumentError
from structent.search.constraints import UNCONSTRAINED, Constraints
from structent.tree.topology import Topology
from structent.walk.flow import Flow

# No optimizer builds a taller tree, whatever K is.
MAX_HEIGHT = 64
METHODS = ("multilevel", "merge-combine", "stretch-compress")


class EffortSettings(NamedTuple):
    """The multilevel search's budget at each height. Work is counted in matrix entries visited."""

    tolerance: float  # a pass that gains fewer nats is the last
    start_count: int  # independent trees, if the budget allows
    work_budget: int
    full_budget_entries: int  # beyond this size, the budget falls with the square of the size
    work_per_start: int  # the work that one start should get, per entry of the graph
    max_trials: int  # perturbation trials per tree
    max_greedy_entries: int  # up to this size, the paper's methods provide starting trees too
    tries_all_positions: bool = False  # whether each position of a new layer is fully optimized


EFFORTS = {
    "fast": EffortSettings(6e-2, 1, 0, 1, 1, 0, 0),
    "default": EffortSettings(2e-4, 2, 16_000_000, 200_000, 200, 10, 10_000),
    "best": EffortSettings(1e-4, 4, 4_000_000_000, 2**62, 6000, 150, 1_000_000, True),
}


class SearchOptions(NamedTuple):
    """The arguments of `optimize` or `detect_communities`, apart from those of the graph."""

    height: int
    method: str  # one of METHODS, or "ordered" or "detect"
    effort: str
    seed: int
    constraints: Constraints = UNCONSTRAINED
    max_length: int | None = None
    initial: Topology | None = None
    is_initial_optimized: bool = False  # whether a search produced `initial`

    def check_flow(self, flow: Flow) -> Flow:
        """Return `flow`, or raise if no tree over its vertices satisfies the constraints."""
        count, max_size, fixed_labels = self.constraints
        vertex_count, height = len(flow.vertices), Argument("K", self.height)
        count_argument, cap = Argument("n_communities", count), Argument("max_size", max_size)
        label_sizes = np.bincount(fixed_labels[fixed_labels >= 0], minlength=0)
        label_count, largest = len(label_sizes), int(label_sizes.max(initial=0))
        if count > vertex_count or (self.height == 1 and 0 < count < vertex_count):
            raise ArgumentError(
                t"{count_argument} is impossible with {vertex_count} vertices and {height}"
            )
        free_count = vertex_count - int(label_sizes.sum())
        if count and not label_count <= count <= label_count + free_count:
            raise ArgumentError(
                t"{count_argument} is impossible: {Argument('fixed')} has {label_count} labels, "
                t"and {free_count} vertices have none"
            )
        if self.height == 1 and largest > 1:
            raise ArgumentError(t"{Argument('fixed')} needs communities, which {height} excludes")
        if self.height == 2 or max_size == 1:  # the top communities are the bottom ones
            if 0 < count * max_size < vertex_count:
                raise ArgumentError(
                    t"{count_argument} and {cap} hold fewer than the {vertex_count} vertices"
                )
            if largest > max_size:
                raise ArgumentError(
                    t"{cap} is impossible: {Argument('fixed')} gives {largest} vertices one label"
                )
        return flow
