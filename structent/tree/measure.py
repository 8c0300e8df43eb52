"""Compute the volumes and cuts of a tree from a flow."""

from typing import Any

import numpy as np
from scipy import sparse

from structent.core.arrays import FloatArray, IntArray, SparseRows
from structent.core.executor import Executor
from structent.tree.data import TreeData
from structent.tree.kernels import accumulate_lca_flow
from structent.tree.topology import Topology
from structent.walk.flow import Flow


def compute_internal_flow(
    pair_flow: SparseRows,
    entry_count: int,
    loop_flow: FloatArray,
    topology: Topology,
    executor: Executor,
) -> FloatArray:
    """Return the flow on the edges that have both ends in each node's subtree.

    `pair_flow`, `entry_count` and `loop_flow` are as in `Flow`.
    """

    def sum_lca_flow(_: int, start: int, stop: int) -> FloatArray:
        lca_flow = np.zeros(len(topology.parent) - topology.leaf_count)
        accumulate_lca_flow(start, stop, pair_flow, topology.ancestry, lca_flow)
        return lca_flow

    first, *rest = executor.map_ranges(topology.leaf_count, entry_count, sum_lca_flow, max_slices=8)
    return topology.sum_subtrees(loop_flow, sum(rest, first))


def measure_tree(flow: Flow, topology: Topology, executor: Executor) -> TreeData:
    """Return `topology` with the volumes and cuts of `flow`."""
    edge_inflow = _compute_edge_inflow(flow)
    volume = topology.sum_subtrees(flow.stationary)
    # A node's volume is its total inflow: the internal flow plus the cut.
    cut = compute_internal_flow(
        flow.pair_flow, flow.entry_count, flow.loop_flow, topology, executor
    )
    np.maximum(np.subtract(volume, cut, out=cut), 0.0, out=cut)
    cut[-1] = 0.0
    return TreeData(flow.vertices, topology, volume, cut, edge_inflow, flow=flow)


def _compute_edge_inflow(flow: Flow) -> FloatArray:
    """Return each vertex's inflow without the adjustment's jumps. With none, nothing is copied."""
    reentry = flow.reentry
    if not reentry.any():
        return flow.stationary
    inflow = flow.stationary - reentry
    return np.maximum(inflow, 0.0, out=inflow)


def compute_group_flow(flow: Flow, group: IntArray, group_count: int) -> Any:
    """Return the edge flow between groups as a CSR matrix, given each vertex's `group`."""
    edges = flow.to_scipy().tocoo()
    return sparse.coo_array(
        (edges.data, (group[edges.row], group[edges.col])), (group_count, group_count)
    ).tocsr()
