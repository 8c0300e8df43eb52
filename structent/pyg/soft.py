"""The structural entropy of soft assignments."""

from itertools import pairwise
from typing import Any

import torch
from torch import Tensor
from torch_geometric.data import Batch, Data
from torch_geometric.utils import scatter, to_dense_batch

from structent.api import flow
from structent.pyg.pooling import get_graph_indices
from structent.pyg.transforms import AddFlow, with_flow

_PROBABILITY_TOLERANCE = 0.01  # the rounding error of a sum of half-precision probabilities


def soft_entropy(G: Any, assignment: Tensor, *above: Tensor, **graph_options: Any) -> Tensor:
    """Return the entropy in bits, differentiable in the assignments: a scalar, or one per graph.

    With one-hot assignments it is `structent.entropy` under the tree that they describe.

    Args:
        G: A `Data`, a `Batch`, or any other graph. Apply `AddFlow` to solve its flow only once.
        assignment: [vertices, communities]; each row sums to 1.
        above: For each further level, [communities, groups] or [graphs, communities, groups];
            each row sums to 1.
        graph_options: Those of `structent.flow`, for a graph that has no flow attached.
    """
    data, device = _coerce_flow_data(G, graph_options), assignment.device
    result_dtype = torch.promote_types(assignment.dtype, torch.float32)
    # `scatter` adds sequentially, so a float32 sum loses the terms of a large graph.
    (sources, targets), edge_flow = data.flow_index.to(device), data.flow_weight.to(device).double()
    stationary, loop_flow = data.flow_volume.to(device).double().T
    graph_indices, graph_count = get_graph_indices(data)
    graph_indices = graph_indices.to(device)

    def sum_by_graph(values: Tensor, indices: Tensor = graph_indices) -> Tensor:
        return scatter(values, indices, 0, graph_count, "sum")

    def compute_log2(volume: Tensor) -> Tensor:
        return torch.log2(volume.clamp_min(torch.finfo(result_dtype).tiny))

    totals = sum_by_graph(stationary)
    if ((totals > 0) & ((totals - 1).abs() > _PROBABILITY_TOLERANCE)).any():
        raise ValueError("the vertices changed after the flow was attached: attach it last")
    membership, above = assignment.double(), tuple(matrix.double() for matrix in above)
    _check_assignments(membership, above, len(stationary), graph_count)

    def measure_level(membership: Tensor) -> tuple[Tensor, Tensor]:
        """Return the internal flow and the log2 volume [graphs, communities]."""
        internal = edge_flow[:, None] * membership[sources] * membership[targets]
        volume = sum_by_graph(stationary[:, None] * membership)
        return sum_by_graph(internal, graph_indices[sources]), compute_log2(volume)

    # A flat tree encodes each step from the root. Flow inside a node saves the bits that select
    # that node among its siblings.
    entropy = sum_by_graph((loop_flow - stationary) * compute_log2(stationary))
    internal_flow, log_volume = measure_level(membership)
    entropy = entropy + (internal_flow * log_volume).sum(dim=1)
    for matrix in above:
        matrices, child_flow = matrix.expand(graph_count, -1, -1), internal_flow
        membership = _multiply_by_graph(membership, matrices, graph_indices)
        internal_flow, log_volume = measure_level(membership)
        parent_flow = internal_flow - torch.einsum("gc,gcd->gd", child_flow, matrices)
        entropy = entropy + (parent_flow * log_volume).sum(dim=1)
    return (entropy if isinstance(G, Batch) else entropy[0]).to(result_dtype)


def _check_assignments(
    assignment: Tensor, above: tuple[Tensor, ...], vertex_count: int, graph_count: int
) -> None:
    """Require matching shapes, and a probability distribution in every row of every level."""
    if assignment.dim() != 2 or len(assignment) != vertex_count:
        raise ValueError(
            f"assignment must have shape [{vertex_count}, communities], "
            f"not {list(assignment.shape)}"
        )
    for index, (lower, upper) in enumerate(pairwise((assignment, *above))):
        count = lower.shape[-1]
        if upper.shape[:-1] not in ((count,), (1, count), (graph_count, count)):
            raise ValueError(
                f"above[{index}] must have shape [{count}, groups] or "
                f"[{graph_count}, {count}, groups], not {list(upper.shape)}"
            )
    for index, matrix in enumerate((assignment, *above), -1):
        is_negative = (matrix < -_PROBABILITY_TOLERANCE).any()
        if is_negative or ((matrix.sum(dim=-1) - 1).abs() > _PROBABILITY_TOLERANCE).any():
            name = "assignment" if index < 0 else f"above[{index}]"
            raise ValueError(f"each row of {name} must be probabilities: apply softmax(dim=-1)")


def _multiply_by_graph(rows: Tensor, matrices: Tensor, graph_indices: Tensor) -> Tensor:
    """Multiply each of `rows` [vertices, c] by its graph's entry of `matrices` [graphs, c, d]."""
    if len(matrices) == 1:
        return rows @ matrices[0]
    dense, mask = to_dense_batch(rows, graph_indices, batch_size=len(matrices))
    return (dense @ matrices)[mask]


def _coerce_flow_data(G: Any, graph_options: dict[str, Any]) -> Data:
    """Return `G` as a `Data` or `Batch` with its flow attached."""
    if isinstance(G, Data) and "flow_index" in G:
        if graph_options:
            raise ValueError(f"G has a flow attached: pass {', '.join(graph_options)} to AddFlow")
        return G
    if isinstance(G, Batch):
        return Batch.from_data_list(list(map(AddFlow(**graph_options), G.to_data_list())))
    graph_flow = flow(G, **graph_options)
    return with_flow(Data(num_nodes=len(graph_flow.vertices)), graph_flow)
