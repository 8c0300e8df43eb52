"""The restrictions on a tree, and the one test of whether a move respects them."""

from typing import NamedTuple, Self

import numpy as np

from structent.core.arrays import IndexArray, IntArray
from structent.core.jit import inline_kernel

UNLIMITED = 2**31


class Constraints(NamedTuple):
    """The restrictions on the layer that groups a set of units."""

    community_count: int = 0  # the required number of the root's children; 0 for any
    max_size: int = UNLIMITED  # the most vertices under a node that units attach to
    # One label per unit, or -1; empty if no unit has one. Labelled units never move, so units with
    # equal labels stay together, and units with unequal labels apart.
    fixed_labels: IntArray = np.empty(0, np.int64)

    @property
    def limits_size(self) -> bool:
        """Whether there is a `max_size`."""
        return self.max_size < UNLIMITED

    @property
    def limits_top(self) -> bool:
        """Whether there is a `community_count` or a fixed label."""
        return self.community_count > 0 or len(self.fixed_labels) > 0

    @property
    def is_active(self) -> bool:
        """Whether any tree is excluded."""
        return self.limits_size or self.limits_top

    def remove_size_cap(self) -> Self:
        """Return the constraints on a layer that is not the bottom one."""
        return self._replace(max_size=UNLIMITED)

    def contract_labels(self, group: IndexArray, group_count: int) -> Self:
        """Return the constraints on groups of units. A group inherits its members' label."""
        if not len(self.fixed_labels):
            return self
        labels = np.full(group_count, -1)
        np.maximum.at(labels, group, self.fixed_labels)
        return self._replace(fixed_labels=labels)


UNCONSTRAINED = Constraints()


@inline_kernel
def is_move_allowed(
    constraints: Constraints, unit: int, joined_size: int, changes_count: bool
) -> bool:
    """Test a move of `unit`.

    Args:
        joined_size: The vertex count of the unit's new parent after the move.
        changes_count: Whether the move adds or removes a child of the root.
    """
    is_pinned = len(constraints.fixed_labels) > 0 and constraints.fixed_labels[unit] >= 0
    breaks_count = changes_count and constraints.community_count > 0
    return joined_size <= constraints.max_size and not breaks_count and not is_pinned
