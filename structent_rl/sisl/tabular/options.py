"""Options that lead from a community into an adjacent one, at every depth of a hierarchy."""

from typing import NamedTuple

import numpy as np

from structent.core.arrays import IntArray
from structent.core.jit import kernel
from structent_rl.sisl.tabular.model import TERMINAL

# A community with more exit states gets no options. This bounds the cost of a backup.
MAX_EXITS = 32


class OptionTable(NamedTuple):
    """The option policies, for the states that were known when they were planned.

    An option is a community together with one exit state, which lies in an adjacent community.
    Its policy follows a shortest path inside the community. The communities of one depth are
    disjoint, so their options share columns.
    """

    actions: np.ndarray  # (states, columns); -1 where the column has no option for the state
    durations: np.ndarray  # (states, columns): the steps to the exit state
    exit_states: np.ndarray  # (states, columns)
    column_depths: IntArray  # the row of the partitions that each column belongs to
    explored_depths: IntArray  # per state: its coarsest community without a frontier, or -1
    option_count: int


def plan_options(
    successors: IntArray, partitions: IntArray, is_frontier: np.ndarray
) -> OptionTable:
    """Plan the options of every community in `partitions`.

    Args:
        successors: (states, actions): the most frequent successor, or `TERMINAL` if none is known.
        partitions: (depths, states): nested community labels, coarsest first.
        is_frontier: Per state, whether it has an action that is still to be explored.
    """
    state_count = len(successors)
    sources, actions = np.nonzero(successors != TERMINAL)
    targets = successors[sources, actions]
    order = np.argsort(targets, kind="stable")
    in_edges = np.stack([sources, actions], axis=1)[order]
    in_offsets = np.searchsorted(targets[order], np.arange(state_count + 1))

    exits = [_list_exits(labels, sources, targets) for labels in partitions]
    column_counts = [int(rows[:, 2].max(initial=-1)) + 1 for rows in exits]
    shape = state_count, sum(column_counts)
    table = OptionTable(
        actions=np.full(shape, -1, np.int32),
        durations=np.zeros(shape, np.int32),
        exit_states=np.zeros(shape, np.int32),
        column_depths=np.repeat(np.arange(len(partitions)), column_counts),
        explored_depths=np.full(state_count, -1),
        option_count=sum(map(len, exits)),
    )
    queue = np.empty(state_count + 1, np.int64)
    for depth in reversed(range(len(partitions))):
        labels, first_column = partitions[depth], sum(column_counts[:depth])
        _search_backward(in_offsets, in_edges, labels, exits[depth], first_column, table, queue)
        has_options = np.isin(labels, exits[depth][:, 0])
        table.explored_depths[has_options & ~np.isin(labels, labels[is_frontier])] = depth
    return table


def _list_exits(labels: IntArray, sources: IntArray, targets: IntArray) -> IntArray:
    """Return one row per option: its community, its exit state, and its rank in the community."""
    is_crossing = labels[sources] != labels[targets]
    keys = np.unique(labels[sources[is_crossing]] * len(labels) + targets[is_crossing])
    communities, exit_states = np.divmod(keys, len(labels))
    ranks = np.arange(len(keys)) - np.searchsorted(communities, communities)
    is_kept = np.bincount(communities)[communities] <= MAX_EXITS
    return np.stack([communities, exit_states, ranks], axis=1)[is_kept]


@kernel
def _search_backward(
    in_offsets: IntArray,
    in_edges: IntArray,
    labels: IntArray,
    exits: IntArray,
    first_column: int,
    table: OptionTable,
    queue: IntArray,
) -> None:
    """Fill `table` by a breadth-first search from each exit state into its option's community."""
    for option in range(len(exits)):
        community, exit_state = exits[option, 0], exits[option, 1]
        column = first_column + exits[option, 2]
        queue[0], head, tail = exit_state, 0, 1
        while head < tail:
            target = queue[head]
            duration = table.durations[target, column] + 1 if head else 1
            head += 1
            for edge in range(in_offsets[target], in_offsets[target + 1]):
                source = in_edges[edge, 0]
                if labels[source] == community and table.actions[source, column] < 0:
                    table.actions[source, column] = in_edges[edge, 1]
                    table.durations[source, column] = duration
                    table.exit_states[source, column] = exit_state
                    queue[tail] = source
                    tail += 1
