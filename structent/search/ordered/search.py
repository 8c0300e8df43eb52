"""The dynamic program: one cost table for each subtree height, then a traceback from the root."""

from itertools import pairwise

import numpy as np
from scipy.ndimage import maximum_filter1d

from structent.core.arrays import FloatArray
from structent.core.errors import Argument, ArgumentError
from structent.core.executor import Executor
from structent.search.ordered import kernels
from structent.search.ordered.kernels import ChildTables
from structent.tree.topology import Topology
from structent.walk.flow import Flow

# The limit on vertex count × max_length. Each level holds one float64 table of that size.
MAX_TABLE_ENTRIES = 120_000_000
# The limit on the child terms that one level above the bottom may have to evaluate.
MAX_LEVEL_OPERATIONS = 2 * 10**12
# The operations in one kernel call, which bound the delay after Ctrl-C.
_OPERATIONS_PER_CALL = 2 * 10**8


def search_ordered(
    flow: Flow, height: int, max_length: int | None, max_size: int | None, executor: Executor
) -> tuple[Topology, dict[int, float]]:
    """Find the tree of least entropy in which every community is an interval of the vertex order.

    Args:
        flow: The walk. Its vertex order defines the intervals.
        height: The maximum height of the tree.
        max_length: The maximum vertex count of a community at any level, or None.
        max_size: The maximum vertex count of a bottom community, or None.
        executor: The threads to use.

    Returns:
        The topology, and the optimal cost at each height from 1, in nats relative to the flat
        tree. The heights end early where no taller tree is better.
    """
    volume, vertex_count = flow.stationary, len(flow.vertices)
    max_length = min(max_length or vertex_count, vertex_count)
    max_size = min(max_size or max_length, max_length)
    if height == 1 or max_size <= 1 or not flow.entry_count:
        return Topology(np.array([vertex_count] * vertex_count + [-1]), vertex_count), {1: 0.0}
    if height == 2:
        max_length = max_size
    _check_problem_size(vertex_count, max_length, height)

    levels = [ChildTables(*np.zeros((2, vertex_count, max_length + 1)))]
    kernels.fill_internal_flow(flow.pair_flow, levels[0].internal_flow)
    kernels.fill_bottom_costs(volume, max_size, levels[0])
    while len(levels) < height - 1:
        executor.check_cancelled(f"height {len(levels) + 2} of {height}")
        parents = _build_parent_tables(volume, levels[-1], executor)
        if np.allclose(parents.cost, levels[-1].cost, rtol=1e-13, atol=0):
            break
        levels.append(parents)

    costs = {1: 0.0}
    for tree_height, children in enumerate(levels, 2):
        costs[tree_height] = _partition_interval(volume, 0, vertex_count, children)[1]
    return _trace_topology(volume, levels, max_size), costs


def _check_problem_size(vertex_count: int, max_length: int, height: int) -> None:
    """Refuse a problem past the limits, and name a `max_length` that is within them."""
    length_limit = MAX_TABLE_ENTRIES // vertex_count
    if height > 2:
        length_limit = min(length_limit, int((6 * MAX_LEVEL_OPERATIONS / vertex_count) ** (1 / 3)))
    if max_length > length_limit:
        raise ArgumentError(
            f"an ordered search of {vertex_count:,} vertices at height {height} is limited to "
            f"communities of {length_limit:,} vertices: pass ",
            Argument("max_length", length_limit),
            " or less",
        )


def _build_parent_tables(
    volume: FloatArray, children: ChildTables, executor: Executor
) -> ChildTables:
    """Return the tables for subtrees that are one level taller than `children`."""
    vertex_count, max_length = len(volume), children.cost.shape[1] - 1
    # The volume of each longest interval by its last vertex, then the maximum over those that
    # contain each vertex.
    window_volume = np.convolve(volume, np.ones(max_length))
    max_parent_volume = maximum_filter1d(window_volume, max_length, origin=-(max_length // 2))
    length_bound, parent_cost = np.empty(vertex_count, np.int64), np.zeros_like(children.cost)

    def find_length_bounds(starts: tuple[int, int]) -> None:
        scratch = np.empty(max_length + 1)
        kernels.find_child_length_bounds(
            *starts, children, max_parent_volume, scratch, length_bound
        )

    def fill_costs(starts: tuple[int, int]) -> None:
        scratch = np.zeros((max_length + 2, kernels.LANE_COUNT))
        kernels.fill_parent_costs(*starts, volume, children, length_bound, scratch, parent_cost)

    executor.map(find_length_bounds, _split_starts(vertex_count, max_length**2))
    executor.map(fill_costs, _split_starts(vertex_count, max_length**2 * length_bound.mean()))
    return children._replace(cost=parent_cost)


def _split_starts(vertex_count: int, operations_per_start: float) -> list[tuple[int, int]]:
    """Split the interval starts into ranges of about `_OPERATIONS_PER_CALL` operations."""
    step = max(int(_OPERATIONS_PER_CALL / operations_per_start), 1)
    return list(pairwise([*range(0, vertex_count, step), vertex_count]))


def _partition_interval(
    volume: FloatArray, start: int, stop: int, children: ChildTables
) -> tuple[list[int], float]:
    """Return the boundaries of the best children of `start:stop`, and the sum of their terms."""
    last_length = np.empty(stop - start + 1, np.int64)
    cost = kernels.partition_interval(
        start, volume[start:stop], children, np.empty(len(last_length)), last_length
    )
    boundaries = [stop]
    while boundaries[-1] > start:
        boundaries.append(boundaries[-1] - int(last_length[boundaries[-1] - start]))
    return boundaries[::-1], cost


def _trace_topology(volume: FloatArray, levels: list[ChildTables], max_size: int) -> Topology:
    """Partition the root's interval, then each child's, with the tables of the level below."""
    root = vertex_count = len(volume)
    parent = [-1] * (vertex_count + 1)
    stack = [(root, 0, vertex_count, len(levels))]
    while stack:
        node, start, stop, level_count = stack.pop()
        if not level_count:
            parent[start:stop] = [node] * (stop - start)
            continue
        boundaries = _partition_interval(volume, start, stop, levels[level_count - 1])[0]
        if len(boundaries) == 2:
            stack.append((node, start, stop, level_count - 1))
            continue
        if node != root and len(boundaries) - 1 == stop - start > max_size:
            # No child lowers the entropy, but without one this node would exceed max_size as a
            # bottom community. Pairing two vertices never raises the entropy.
            del boundaries[1]
        for child_start, child_stop in pairwise(boundaries):
            if child_stop - child_start == 1:
                parent[child_start] = node
            else:
                stack.append((len(parent), child_start, child_stop, level_count - 1))
                parent.append(node)
    return Topology(np.array(parent), vertex_count)
