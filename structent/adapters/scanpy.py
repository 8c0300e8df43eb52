"""Cluster the cells of an `AnnData`, with the conventions of `scanpy.tl.leiden`."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy import sparse

from structent.cluster.density import DEFAULT_DIMENSION, estimate_dimension
from structent.cluster.pipeline import cluster_neighbor_graph
from structent.core import validation
from structent.core.arrays import BoolArray, FloatArray
from structent.neighbors.precomputed import select_from_matrix

_DEFAULT_KEY = "structent"


def cluster_cells(
    adata: Any,
    key_added: str = _DEFAULT_KEY,
    *,
    n_clusters: int | None = None,
    restrict_to: tuple[str, Sequence[str]] | None = None,
    random_state: int = 0,
    use_weights: bool = True,
    adjacency: Any = None,
    neighbors_key: str | None = None,
    obsp: str | None = None,
    n_jobs: int | None = None,
    copy: bool = False,
) -> Any:
    """Cluster the neighbour graph of `scanpy.pp.neighbors`, as `StructuralEntropyClustering` does.

    Writes the categories "0", "1", ..., from the largest cluster down, to `adata.obs[key_added]`,
    and the parameters to `adata.uns[key_added]["params"]`. Returns the copy if `copy`, else None.

    Args:
        adata: An `AnnData`.
        key_added: The output key. With `restrict_to`, the default becomes "structent_R".
        n_clusters: The exact number of clusters. By default, the graph decides.
        restrict_to: `(obs_key, categories)`, to cluster only the cells in those categories. They
            get labels such as "1-2,0", and the other cells keep their label from `obs_key`.
        random_state: The seed.
        use_weights: Whether to use the weights of the edges.
        adjacency: A square matrix to use as the graph.
        neighbors_key: The `key_added` that was given to `scanpy.pp.neighbors`.
        obsp: The key of the graph in `adata.obsp`.
        n_jobs: The number of threads; all cores for None or -1. The result does not depend on it.
        copy: Whether to write to a copy of `adata`.
    """
    import pandas as pd
    from natsort import natsorted

    seed = validation.check_integer("random_state", random_state, 0)
    count = None if n_clusters is None else validation.check_integer("n_clusters", n_clusters, 1)
    threads = None if n_jobs in (None, -1) else validation.check_integer("n_jobs", n_jobs, 1)
    graph, dimension, points = _select_graph(adata, adjacency, neighbors_key, obsp)
    if restrict_to is not None:
        is_selected = _select_cells(adata, *restrict_to)
        graph = graph[is_selected][:, is_selected]
        points = None if points is None else points[is_selected]
    graph = graph if use_weights else graph.sign()
    labels = cluster_neighbor_graph(graph + graph.T, dimension, points, count, seed, threads)
    size_ranks = np.argsort(np.argsort(-np.bincount(labels), stable=True))
    names = size_ranks[labels].astype(str).astype(object)
    if restrict_to is not None:
        obs_key, categories = restrict_to
        key_added += "_R" if key_added == _DEFAULT_KEY else ""
        selected_names, names = names, np.array(adata.obs[obs_key].map(str), object)
        names[is_selected] = f"{'-'.join(categories)}," + selected_names

    adata = adata.copy() if copy else adata
    adata.obs[key_added] = pd.Categorical(names, natsorted(pd.Series(names).dropna().unique()))
    parameters = {"random_state": seed, "use_weights": use_weights}
    adata.uns[key_added] = {"params": parameters | ({"n_clusters": count} if count else {})}
    return adata if copy else None


def _select_graph(
    adata: Any, adjacency: Any, neighbors_key: str | None, obsp: str | None
) -> tuple[Any, float, FloatArray | None]:
    """Return the selected CSR graph, and the intrinsic dimension and points that are behind it."""
    if sum(argument is not None for argument in (adjacency, neighbors_key, obsp)) > 1:
        raise TypeError("pass only one of adjacency, neighbors_key and obsp")
    dimension, points = DEFAULT_DIMENSION, None
    if obsp is not None:
        adjacency = adata.obsp[obsp]
    elif adjacency is None:
        neighbors_key = "neighbors" if neighbors_key is None else neighbors_key
        metadata = adata.uns.get(neighbors_key, {})
        graph_key = metadata.get("connectivities_key", "connectivities")
        if neighbors_key not in adata.uns or graph_key not in adata.obsp:
            raise ValueError(
                f"adata has no neighbour graph under neighbors_key={neighbors_key!r}: "
                "run scanpy.pp.neighbors first"
            )
        adjacency, points = adata.obsp[graph_key], _get_points(adata, metadata.get("params", {}))
        if (distances := adata.obsp.get(metadata.get("distances_key", "distances"))) is not None:
            neighbors = select_from_matrix(distances, 10, is_distance=True, skip_diagonal=True)
            dimension = estimate_dimension(neighbors.distance)
    graph = sparse.csr_array(adjacency, dtype=np.float64)
    if graph.shape != (adata.n_obs, adata.n_obs):
        raise ValueError(f"adjacency has shape {graph.shape}, but adata has {adata.n_obs} cells")
    return graph, dimension, points


def _get_points(adata: Any, parameters: dict[str, Any]) -> FloatArray | None:
    """Return the representation that `scanpy.pp.neighbors` recorded in `parameters`, if dense."""
    key = parameters.get("use_rep", "X_pca" if "X_pca" in adata.obsm else "X")
    points = adata.X if key == "X" else adata.obsm.get(key)
    if not isinstance(points, np.ndarray):
        return None
    return np.asarray(points if key == "X" else points[:, : parameters.get("n_pcs") or None], float)


def _select_cells(adata: Any, obs_key: str, categories: Sequence[str]) -> BoolArray:
    """Return whether each cell's value in `adata.obs[obs_key]` is one of `categories`."""
    if isinstance(categories, str) or not categories:
        raise ValueError(f"restrict_to needs a list of categories, not {categories!r}")
    column = adata.obs[obs_key]
    for category in categories:
        if not isinstance(category, str):
            raise ValueError(f"restrict_to needs strings: pass '{category}', not {category!r}")
        if not (column == category).any():
            raise ValueError(f"{category!r} is not a category of adata.obs[{obs_key!r}]")
    return column.isin(categories).to_numpy()
