"""The graph of flows between the units that one layer groups.

A unit is a vertex, a subtree, or a group of siblings.
"""

from typing import NamedTuple

import numpy as np

from structent.core.arrays import (
    FloatArray,
    IndexArray,
    IntArray,
    SparseRows,
    allocate_rows,
    sum_by_group,
)
from structent.core.executor import Executor
from structent.core.grouping import sort_rows_by_group
from structent.search.coarsen import contract_rows, extract_rows, restrict_rows
from structent.search.constraints import UNCONSTRAINED, Constraints
from structent.walk.flow import Flow

# The volume of an isolated vertex, so that every volume has a logarithm.
MIN_VOLUME = 1e-300


class UnitGraph(NamedTuple):
    """Units and the flows between them. The arrays have one entry per unit."""

    rows: SparseRows  # the flow between two units, both directions summed; no diagonal
    entry_count: int
    volume: FloatArray
    internal_flow: FloatArray  # flow inside a unit whose lowest common ancestor is its parent
    vertex_count: IndexArray
    constraints: Constraints = UNCONSTRAINED


class Membership(NamedTuple):
    """Units sorted by group. The offsets have one entry per group, and a last one for the end."""

    members: IndexArray
    member_offsets: IntArray
    entry_offsets: IntArray  # of each group's matrix entries, if the rows were sorted likewise


def make_units(
    rows: SparseRows, entry_count: int, volume: FloatArray, constraints: Constraints = UNCONSTRAINED
) -> UnitGraph:
    """Make each of `rows` a unit of one vertex, with the given `volume`."""
    internal_flow, vertex_count = np.zeros(len(volume)), np.ones(len(volume), np.uint32)
    volume = np.maximum(volume, MIN_VOLUME)
    return UnitGraph(rows, entry_count, volume, internal_flow, vertex_count, constraints)


def make_vertex_units(flow: Flow) -> UnitGraph:
    """Make each vertex of `flow` one unit."""
    return make_units(flow.pair_flow, flow.entry_count, flow.stationary)


def sort_by_group(units: UnitGraph, group: IndexArray, group_count: int) -> Membership:
    """Sort the units by `group`, stably."""
    member_offsets, entry_offsets = np.zeros((2, group_count + 2), np.int64)
    members = np.empty(len(group), np.uint32)
    sort_rows_by_group(group, units.rows, member_offsets, entry_offsets, members)
    return Membership(members, member_offsets[:-1], entry_offsets[:-1])


def count_vertices(units: UnitGraph, group: IndexArray, group_count: int) -> IndexArray:
    """Return the number of vertices in each group of units."""
    return np.bincount(group, units.vertex_count, group_count).astype(np.uint32)


def contract_units(
    units: UnitGraph, group: IndexArray, volume: FloatArray, executor: Executor
) -> UnitGraph:
    """Make each group one unit. `group` has an entry per unit, and `volume` one per group."""
    group_count = len(volume)
    members, member_offsets, entry_offsets = sort_by_group(units, group, group_count)
    rows, flow_within = allocate_rows(group_count, units.entry_count), np.empty(group_count)
    scratch: dict[int, tuple[FloatArray, IndexArray]] = {}

    def contract_range(thread: int, start: int, stop: int) -> int:
        if thread not in scratch:
            scratch[thread] = np.zeros(group_count), np.empty(group_count + 1, np.uint32)
        return contract_rows(
            start,
            stop,
            units.rows,
            group,
            member_offsets,
            members,
            entry_offsets[start],
            rows,
            flow_within,
            *scratch[thread],
        )

    return UnitGraph(
        rows,
        sum(executor.map_ranges(group_count, units.entry_count, contract_range)),
        volume,
        flow_within + sum_by_group(group, units.internal_flow, group_count),
        count_vertices(units, group, group_count),
        units.constraints.contract_labels(group, group_count),
    )


def extract_subgraph(
    rows: SparseRows, members: IndexArray, group: IndexArray
) -> tuple[SparseRows, int]:
    """Return the rows of `members`, renumbered, with the entries inside a group; and their count.

    `members` must include every unit with entries of each group that it touches.
    """
    new_index = np.zeros(len(group), np.uint32)
    new_index[members] = np.arange(len(members))
    capacity = int((rows.stop[members] - rows.start[members]).sum())
    subgraph = allocate_rows(len(members), capacity + 1)
    return subgraph, extract_rows(members, 0, rows, group, new_index, subgraph)


def restrict_to_groups(units: UnitGraph, group: IndexArray, executor: Executor) -> UnitGraph:
    """Remove the flow between units of different groups."""
    rows = allocate_rows(len(group), len(units.rows.column))
    entry_counts = executor.map_ranges(
        len(group),
        units.entry_count,
        lambda _, start, stop: restrict_rows(start, stop, units.rows, group, rows),
    )
    return units._replace(rows=rows, entry_count=sum(entry_counts))
