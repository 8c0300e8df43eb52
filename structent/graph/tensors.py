"""Conversion of PyTorch tensors and PyTorch Geometric `Data`, without importing either library."""

from collections.abc import Hashable
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from structent.core.errors import Argument, ArgumentError
from structent.graph.edge_list import NO_WEIGHT, EdgeList, build_edge_list, check_vertex_indices
from structent.graph.headers import normalize_weight_name
from structent.graph.validation import check_square
from structent.graph.weights import (
    DEFAULT_WEIGHT,
    check_weight_exists,
    choose_weight_name,
    sample_values,
)


def convert_tensor(matrix: Any) -> Any:
    """Convert a dense or sparse PyTorch `matrix` to a SciPy COO matrix."""
    check_square(tuple(matrix.shape))
    indices, values = _list_entries(matrix)
    return sparse.coo_array((values, tuple(indices)), tuple(matrix.shape))


def convert_pyg_data(data: Any, weight: Hashable | None) -> EdgeList:
    """Convert the `edge_index` of `data`, or else its transposed adjacency matrix `adj_t`."""
    attributes = {name: data[name] for name in data.keys()}  # noqa: SIM118
    if data.edge_index is not None:
        indices = _convert_to_numpy(data.edge_index)
        if indices.ndim != 2 or len(indices) != 2 or indices.dtype.kind not in "iu":
            raise ValueError(
                f"edge_index must be two rows of integers, not {indices.dtype} {indices.shape}"
            )
    elif "adj_t" in attributes:
        indices, values = _list_entries(data.adj_t)
        indices = indices[::-1]
        # `ToSparseTensor` moves the weights into the matrix, or fills it with ones.
        if values is not None and (values != 1).any():
            attributes[DEFAULT_WEIGHT] = values
            attributes.pop("edge_weight", None)
    else:
        raise ValueError("the Data object has no edge_index and no adj_t")
    vertex_count, edge_count = data.num_nodes, indices.shape[1]

    name = _choose_weight_attribute(attributes, weight, vertex_count, edge_count)
    weights = None if name is None else _convert_to_numpy(attributes[name])
    if weights is not None and weights.size != edge_count:
        raise ArgumentError(
            t"{name} must hold one number for each of {edge_count:,} edges, but has shape "
            t"{weights.shape}; {NO_WEIGHT} ignores it"
        )
    weights = None if weights is None else weights.ravel()
    return build_edge_list(range(vertex_count), indices[0], indices[1], weights, True, name)


def _choose_weight_attribute(
    attributes: dict[Any, Any], weight: Hashable | None, vertex_count: int, edge_count: int
) -> Hashable | None:
    """Return the key of the weights in a `Data` object's `attributes`, or None."""
    if weight != DEFAULT_WEIGHT:
        check_weight_exists(weight, sorted(attributes))
        return weight
    for key in ("edge_weight", DEFAULT_WEIGHT):
        if key in attributes:
            return key
    edge_level = [
        key
        for key, value in sorted(attributes.items())
        if getattr(value, "shape", None) in ((edge_count,), (edge_count, 1))
    ]
    name = choose_weight_name(
        edge_level,
        weight,
        lambda key: sample_values(_convert_to_numpy(attributes[key]).ravel().tolist()),
        is_graph_object=True,
    )
    if name is not None:
        may_describe_vertices = vertex_count == edge_count and not str(name).startswith("edge")
        if not may_describe_vertices or normalize_weight_name(name) == DEFAULT_WEIGHT:
            return name
    elif "edge_attr" in edge_level:
        values = _convert_to_numpy(attributes["edge_attr"])
        name = "edge_attr" if values.dtype.kind == "f" and (values != 1).any() else None
    if name is not None:
        raise ArgumentError(
            t"{name} has one number for each edge and may hold the weights: pass "
            t"{Argument('weight', name)}, or {NO_WEIGHT} for an unweighted graph"
        )
    return None


def _list_entries(matrix: Any) -> tuple[NDArray[Any], NDArray[Any] | None]:
    """Return the indices, of shape (2, entries), and the values of a PyTorch `matrix`."""
    if hasattr(matrix, "coo"):  # a torch_sparse.SparseTensor, whose values are optional
        *coordinates, values = matrix.coo()
        indices = np.stack([_convert_to_numpy(coordinate) for coordinate in coordinates])
        return indices, None if values is None else _convert_to_numpy(values)
    entries = matrix.to_sparse_coo()
    # PyTorch does not validate indices, and coalescing would wrap an invalid one into range.
    check_vertex_indices(_convert_to_numpy(entries._indices()), matrix.shape[0])
    entries = entries.coalesce()
    return _convert_to_numpy(entries.indices()), _convert_to_numpy(entries.values())


def _convert_to_numpy(values: Any) -> NDArray[Any]:
    """Convert a tensor, array or list. Floats become float64, since NumPy lacks bfloat16."""
    if not hasattr(values, "detach"):
        return np.asarray(values)
    return (values.double() if values.is_floating_point() else values).detach().cpu().numpy()
