"""Search a collection of graphs, in this process or on joblib's workers."""

import os
import time
from collections.abc import Hashable, Iterable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any, Literal

from structent.api import Adjust, Effort, Method, build_detection_options, build_search_options
from structent.core import validation
from structent.core.errors import ArgumentError, ConvergenceError
from structent.core.executor import Executor
from structent.graph.columns import DEFAULT_WEIGHT
from structent.graph.convert import is_instance_of
from structent.io.sources import coerce_flow
from structent.search.driver import run_searches
from structent.search.options import SearchOptions
from structent.tree.encoding_tree import EncodingTree
from structent.walk.adjust import ADJUSTMENTS
from structent.walk.flow import Flow

type _GraphOptions = tuple[bool | None, Hashable | None, Adjust]  # directed, weight, adjust

_MAX_CHUNK_SIZE = 500  # graphs in one task
# A collection runs in this process for as long as workers would take to start.
_WORKER_STARTUP_SECONDS = 1.0
# It stays there while a graph is searched in less time than it takes to send.
_TRANSFER_SECONDS_PER_GRAPH = 1e-3


def optimize_many(
    graphs: Iterable[Any],
    K: int = 2,
    directed: bool | None = None,
    weight: Hashable | None = DEFAULT_WEIGHT,
    adjust: Adjust = "balance",
    *,
    method: Method = "multilevel",
    effort: Effort = "default",
    seed: int = 0,
    n_communities: int | None = None,
    max_size: int | None = None,
    n_jobs: int | None = None,
) -> list[EncodingTree]:
    """Return the tree that `optimize` gives for each of `graphs`, in order.

    `K` is the trees' height, not a number of communities. `n_jobs` is joblib's number of workers,
    all cores by default; inside `joblib.parallel_config(backend="dask")` they are the Dask
    cluster's. The other arguments are as for `optimize`. An error names the index of its graph.
    """
    options = build_search_options(K, method, effort, seed, n_communities, max_size)
    return _search_collection(graphs, (directed, weight, adjust), options, n_jobs)


def detect_communities_many(
    graphs: Iterable[Any],
    K: int | Literal["auto"] = 2,
    directed: bool | None = None,
    weight: Hashable | None = DEFAULT_WEIGHT,
    adjust: Adjust = "balance",
    *,
    seed: int = 0,
    n_communities: int | None = None,
    max_size: int | None = None,
    n_jobs: int | None = None,
) -> list[EncodingTree]:
    """Return the tree that `detect_communities` gives for each of `graphs`, in order.

    `K` is the trees' height, not a number of communities. `n_jobs` is as for `optimize_many`, and
    the other arguments are as for `detect_communities`.
    """
    options = build_detection_options(K, seed, n_communities, max_size)
    return _search_collection(graphs, (directed, weight, adjust), options, n_jobs)


def resolve_job_count(n_jobs: int | None) -> int:
    """Return `n_jobs`, or else that of `joblib.parallel_config`, or else -1 for all cores."""
    import joblib

    configured = joblib.parallel.get_active_backend()[1]
    return next(count for count in (n_jobs, configured, -1) if count is not None)


def _search_collection(
    graphs: Iterable[Any], graph_options: _GraphOptions, options: SearchOptions, n_jobs: int | None
) -> list[EncodingTree]:
    """Search `graphs` in this process first, and on workers once that takes long enough."""
    import joblib

    _check_collection(graphs)
    validation.check_optional_bool("directed", graph_options[0])
    validation.check_choice("adjust", graph_options[2], ADJUSTMENTS)
    # A reused worker keeps the working directory that it started in.
    graphs = [Path(G).absolute() if isinstance(G, str | os.PathLike) else G for G in graphs]
    n_jobs = resolve_job_count(n_jobs)
    worker_count = joblib.effective_n_jobs(n_jobs)

    trees: list[EncodingTree] = []
    if isinstance(joblib.parallel.get_active_backend()[0], joblib.parallel.BACKENDS["loky"]):
        start_time, chunk_size = time.monotonic(), 1
        while (start := len(trees)) < len(graphs):
            time_limit = _WORKER_STARTUP_SECONDS + start * _TRANSFER_SECONDS_PER_GRAPH
            if worker_count > 1 and time.monotonic() - start_time >= time_limit:
                break
            trees += _search_chunk(
                graphs[start : start + chunk_size], start, graph_options, options
            )
            chunk_size = min(2 * chunk_size, _MAX_CHUNK_SIZE)
    if len(trees) < len(graphs):
        chunk_size = min(1 + (len(graphs) - len(trees)) // (4 * worker_count), _MAX_CHUNK_SIZE)
        tasks = (
            joblib.delayed(_search_chunk)(
                list(map(_copy_tensor_views, graphs[start : start + chunk_size])),
                start,
                graph_options,
                options,
            )
            for start in range(len(trees), len(graphs), chunk_size)
        )
        for chunk in joblib.Parallel(n_jobs, max_nbytes=None)(tasks):
            trees += chunk
    return trees


def _check_collection(graphs: object) -> None:
    """Reject a single graph, whose vertices or column names would be read as paths."""
    is_single = (
        isinstance(graphs, str | bytes)
        or is_instance_of(graphs, "networkx", "Graph")
        or is_instance_of(graphs, "pandas", "DataFrame")
    )
    # PyTorch's datasets iterate through `__getitem__` alone.
    is_dataset = is_instance_of(graphs, "torch.utils.data", "Dataset")
    if is_single or not (isinstance(graphs, Iterable) or is_dataset):
        raise TypeError(f"graphs must be a collection of graphs, not {type(graphs).__name__}")


def _copy_tensor_views(graph: Any) -> Any:
    """Return `graph` with its own tensor storage.

    A pickled tensor includes all the storage that it views, and the graphs of an `InMemoryDataset`
    are views of the whole dataset.
    """
    is_data = is_instance_of(graph, "torch_geometric.data", "Data")
    return graph.clone() if is_data or is_instance_of(graph, "torch", "Tensor") else graph


def _search_chunk(
    graphs: list[Any], first_index: int, graph_options: _GraphOptions, options: SearchOptions
) -> list[EncodingTree]:
    """Search `graphs`, which start at `first_index` in the collection, on one thread."""
    with Executor() as executor:

        def iterate_flows() -> Iterator[Flow]:
            for index, graph in enumerate(graphs, first_index):
                try:
                    yield options.check_flow(coerce_flow(graph, *graph_options, executor))
                except ArgumentError as error:
                    raise ArgumentError(f"graph {index}: ", *error.parts) from None
                except ValueError as error:  # its subclasses have other constructors
                    raise ValueError(f"graph {index}: {error}") from None
                except (TypeError, OSError, ConvergenceError) as error:
                    raise type(error)(f"graph {index}: {error}") from None

        trees = run_searches(iterate_flows(), options, executor)
    # Keeping each flow would hold a second copy of the whole collection in memory.
    return [EncodingTree(replace(tree, flow=None)) for tree in trees]
