"""Communities with stable ids over the snapshots of a changing graph."""

import math
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence, ValuesView
from functools import partial
from numbers import Real
from typing import Any, Literal, NamedTuple

from structent import api
from structent.core import validation
from structent.core.errors import Argument, ArgumentError
from structent.core.executor import Executor
from structent.core.extras import import_optional
from structent.graph.columns import DEFAULT_WEIGHT
from structent.graph.index import VertexIndex
from structent.tracking.coupling import (
    add_anchors,
    assign_anchors,
    remove_anchors,
    symmetrize_flow,
    symmetrize_weights,
)
from structent.tracking.events import Event, list_events
from structent.tree.annotation import annotate_tree
from structent.tree.encoding_tree import EncodingTree
from structent.tree.measure import measure_tree
from structent.walk.flow import Flow

Objective = Literal["entropy", "description-length"]


class CommunityHistory(NamedTuple):
    """The result of `track_communities`."""

    trees: list[EncodingTree]  # one per snapshot, in order
    events: Any  # a pandas DataFrame with the fields of `Event` as columns


def track_communities(
    graphs: Any,
    K: int = 2,
    directed: bool | None = None,
    weight: Hashable | None = DEFAULT_WEIGHT,
    adjust: api.Adjust = "balance",
    *,
    coupling: float = 0.3,
    objective: Objective = "entropy",
    seed: int = 0,
    threads: int | None = None,
) -> CommunityHistory:
    """Find a tree for each snapshot, in which a continuing community keeps its id.

    Vertices are matched by name, and may come and go. `tree.get_community_ids()` gives the ids.
    A tree depends only on its own snapshot and the earlier ones.

    Args:
        graphs: The snapshots in time order, each as for `flow`: a list, an iterator, a mapping, or
            a pandas `groupby` of an edge table. The keys name the snapshots in the event table.
        K, directed, weight, adjust, seed, threads: As for `optimize`.
        coupling: The weight that ties each vertex to its previous community, as a fraction of the
            mean weighted degree. A larger value keeps more ids and fits each snapshot less well.
            At 0 the previous tree is only the start of the search.
        objective: "entropy" searches as `optimize` does, and "description-length" as
            `detect_communities` does.

    Returns:
        The trees, and a table of the births, splits, merges and deaths at each depth.

    >>> before = map(tuple, ["ab", "bc", "ca", "cd", "de", "ef", "fd"])
    >>> after = map(tuple, ["de", "ef", "fd", "xy", "yz", "zx"])
    >>> trees, events = track_communities({"May": before, "June": after}, directed=False)
    >>> trees[1].get_community_ids()
    array([1, 1, 1, 2, 2, 2])
    >>> events
      snapshot  depth  event  community  related_community  vertex_count
    0      May      1  birth          0               <NA>             3
    1      May      1  birth          1               <NA>             3
    2     June      1  birth          2               <NA>             3
    3     June      1  death          0               <NA>             3
    """
    pandas = import_optional("pandas", "tables", "track_communities")
    _check_coupling(coupling)
    searches: dict[str, Any] = {
        "entropy": api.optimize,
        "description-length": api.detect_communities,
    }
    validation.check_choice("objective", objective, searches)
    search = partial(searches[objective], K=K, seed=seed, threads=threads)

    snapshots, trees = [], list[EncodingTree]()
    for snapshot, graph in _enumerate_snapshots(graphs):
        try:
            flow = api.flow(graph, directed, weight, adjust, threads=threads)
        except (TypeError, ValueError) as error:
            error.add_note(f"in snapshot {snapshot!r} of graphs")
            raise
        if trees:
            trees.append(_continue_tree(trees[-1], flow, search, coupling, threads))
        else:
            trees.append(search(flow))
        snapshots.append(snapshot)

    events = list_events(snapshots, [tree.data for tree in trees])
    table = pandas.DataFrame(events, columns=Event._fields)
    return CommunityHistory(trees, table.astype({"related_community": "Int64"}))


def _continue_tree(
    previous: EncodingTree,
    flow: Flow,
    search: Callable[..., EncodingTree],
    coupling: float,
    threads: int | None,
) -> EncodingTree:
    """Return the tree of the snapshot `flow`, with the ids of the `previous` snapshot's tree."""
    previous_index = VertexIndex(previous.vertices).find_indices(flow.vertices)
    has_shared_vertices = (previous_index >= 0).any()
    data = search(flow, init=previous if has_shared_vertices else None).data
    if coupling and has_shared_vertices and flow.entry_count:
        is_detected = data.description_length_saved is not None
        levels = assign_anchors(previous.data.topology, previous_index, data)
        with Executor(validation.resolve_thread_count(threads)) as executor:
            matrix = symmetrize_weights(flow, executor) if is_detected else symmetrize_flow(flow)
            matrix, init = add_anchors(matrix, levels, coupling)
            coupled = search(matrix, init=init.parent).data.topology
            topology = remove_anchors(coupled, len(flow.vertices), keep_unary=is_detected)
            data = measure_tree(flow, topology, executor)
    return EncodingTree(annotate_tree(data, previous))


def _check_coupling(coupling: object) -> None:
    if isinstance(coupling, bool) or not isinstance(coupling, Real):
        raise TypeError(f"coupling must be a number, not {coupling!r}")
    if not 0 <= float(coupling) < math.inf:
        raise ArgumentError(t"{Argument('coupling')} must be finite and at least 0, not {coupling}")


def _enumerate_snapshots(graphs: Any) -> Iterable[tuple[Hashable, Any]]:
    """Return the name and the graph of each snapshot."""
    if isinstance(graphs, Mapping):
        return graphs.items()
    if hasattr(graphs, "ngroups"):  # a pandas GroupBy
        return iter(graphs)
    if isinstance(graphs, Sequence | Iterator | ValuesView) and not isinstance(graphs, str):
        return enumerate(graphs)
    raise TypeError(
        f"graphs must be a list or a dict with one graph per snapshot, not {type(graphs).__name__}"
    )
