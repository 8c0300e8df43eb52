"""Vertices without neighbors, which the searches need not see."""

import numpy as np

from structent.core.arrays import IndexArray, SparseRows
from structent.search.options import SearchOptions
from structent.search.units import extract_subgraph
from structent.tree.topology import Topology

# Removing isolated vertices copies the graph, which pays from this fraction of them on.
_MIN_ISOLATED_FRACTION = 0.5


def drop_isolated(rows: SparseRows, options: SearchOptions) -> tuple[SparseRows, IndexArray | None]:
    """Return `rows` without its empty rows and the indices of the others, or `rows` and None."""
    is_active = rows.stop > rows.start
    has_few = np.count_nonzero(is_active) > (1 - _MIN_ISOLATED_FRACTION) * len(is_active)
    if has_few or options.initial is not None or options.constraints.limits_top:
        return rows, None
    # One stays, or a community of all other vertices would collapse into the root.
    is_active[is_active.argmin()] = True
    active = np.flatnonzero(is_active).astype(np.uint32)
    return extract_subgraph(rows, active, np.zeros(len(is_active), np.uint32))[0], active


def restore_isolated(topology: Topology, active: IndexArray | None, vertex_count: int) -> Topology:
    """Extend a tree over the `active` vertices by attaching all others to its root."""
    if active is None:
        return topology
    shifted = topology.parent[:-1] + (vertex_count - len(active))
    root = vertex_count + len(shifted) - len(active)
    parent = np.full(root + 1, root)
    parent[active], parent[vertex_count:-1] = shifted[: len(active)], shifted[len(active) :]
    parent[-1] = -1
    return Topology(parent, vertex_count, topology.has_unary_nodes)


def build_trivial_topology(vertex_count: int, options: SearchOptions) -> Topology:
    """Return the flattest tree that satisfies the constraints, for when no edge can matter."""
    count, max_size, fixed_labels = constraints = options.constraints
    labels = np.arange(vertex_count)
    if not constraints.limits_top:
        return Topology(np.append(np.full(vertex_count, vertex_count), -1), vertex_count)
    if len(fixed_labels):
        labels = np.where(
            fixed_labels < 0, fixed_labels.max() + np.cumsum(fixed_labels < 0), fixed_labels
        )
    if count:  # the surplus fills the communities' remaining capacity, from the last one down
        is_surplus = labels >= count
        limit = max_size if options.height == 2 else vertex_count
        capacity = np.cumsum(min(limit, vertex_count) - np.bincount(labels[~is_surplus])[::-1])
        labels[is_surplus] = count - 1 - capacity.searchsorted(np.arange(is_surplus.sum()), "right")
    if not constraints.limits_size or np.bincount(labels).max() <= max_size:
        return Topology.from_labels(labels)
    order = np.argsort(labels, kind="stable")
    rank = np.empty_like(order)
    rank[order] = np.arange(vertex_count) - labels[order].searchsorted(labels[order])
    keys = labels * vertex_count + rank // max_size
    return Topology.from_levels([labels, np.unique(keys, return_inverse=True)[1]])
