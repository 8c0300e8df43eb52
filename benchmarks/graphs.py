"""Generated graphs, and real ones from a directory. Vertex numbers are always shuffled."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import sparse, spatial

import structent as se
from structent.core.executor import Executor
from structent.graph.adjacency import build_adjacency, view_as_csr
from structent.graph.edge_list import build_edge_list

_CHUNK_SIZE = 5_000_000


class Case(NamedTuple):
    """A graph as a CSR matrix, and its known groups at each level, coarsest first."""

    name: str
    matrix: Any
    directed: bool
    groups: tuple[NDArray[Any], ...] = ()

    @property
    def edges(self) -> int:
        """The number of distinct edges."""
        return self.matrix.nnz if self.directed else sparse.triu(self.matrix).nnz


def generate_planted(edges: int, directed: bool, seed: int = 0) -> Case:
    """Groups within groups, with heavy-tailed degrees and group sizes, at 10 edges a vertex.

    Of a vertex's draws, 60% stay in its fine group, 25% in its coarse one, and 15% go anywhere.
    """
    rng, n = np.random.default_rng(seed), edges // 10
    sizes = np.minimum(20 * (1 + rng.pareto(1.5, n // 20 + 1)), 1000).astype(int)
    fine = np.repeat(np.arange(len(sizes)), sizes)[:n]
    coarse = fine // max(2, int(np.sqrt(fine[-1]) / 2))
    activity = np.minimum(1 + rng.pareto(2, n), 100)
    cumulative_activity = np.concatenate([[0], np.cumsum(activity)])
    levels = [fine, coarse, np.zeros(n, int)]
    lo, hi = (
        np.array([cumulative_activity[level.searchsorted(level, side)] for level in levels])
        for side in ("left", "right")
    )
    # Repeated draws collapse, so there are a few more draws than edges.
    draws = rng.multinomial(int(edges * (1.1 if directed else 1.18)), activity / activity.sum())
    source = np.repeat(np.arange(n, dtype=np.int32), draws)
    target = np.empty_like(source)
    for offset in range(0, len(source), _CHUNK_SIZE):
        u = source[offset : offset + _CHUNK_SIZE]
        level = rng.choice(3, len(u), p=[0.6, 0.25, 0.15])
        target[offset : offset + _CHUNK_SIZE] = cumulative_activity[1:-1].searchsorted(
            rng.uniform(lo[level, u], hi[level, u])
        )
    return _build_case("planted", n, source, target, directed, (coarse, fine), rng)


def generate_dag(edges: int, seed: int = 0) -> Case:
    """Citations: the planted graph, with each edge leading from a later vertex to an earlier."""
    base = generate_planted(edges, False, seed)
    return Case("dag", sparse.tril(base.matrix, format="csr"), True, base.groups)


def generate_lattice(edges: int, directed: bool, seed: int = 0) -> Case:
    """A square grid. A directed one has both directions, with random weights."""
    rng, side = np.random.default_rng(seed), int(np.sqrt(edges / (4 if directed else 2))) + 2
    cell = np.arange(side * side).reshape(side, side)
    source = np.concatenate([cell[1:].ravel(), cell[:, 1:].ravel()])
    target = np.concatenate([cell[:-1].ravel(), cell[:, :-1].ravel()])
    case = _build_case("lattice", side * side, source, target, False, (), rng)
    if directed:
        case.matrix.data[:] = rng.uniform(0.5, 1.5, case.matrix.nnz)
    return case._replace(directed=directed)


def generate_knn(edges: int, directed: bool, seed: int = 0) -> Case:
    """Each point's 10 nearest neighbours, in overlapping blobs of 200 points in 4 dimensions."""
    rng, n = np.random.default_rng(seed), int(edges / (10 if directed else 6.4))
    blob = np.arange(n) // 200
    points = rng.uniform(0, 7 * (n / 200) ** 0.25, (blob[-1] + 1, 4))[blob] + rng.normal(
        size=(n, 4)
    )
    nearest = spatial.KDTree(points).query(points, 11)[1][:, 1:]
    return _build_case(
        "knn", n, np.repeat(np.arange(n), 10), nearest.ravel(), directed, (blob,), rng
    )


def generate_hubs(edges: int, seed: int = 0) -> Case:
    """Half of the edges at one vertex, and the rest at a few hundred others."""
    rng, n = np.random.default_rng(seed), edges // 2
    target = np.concatenate([np.zeros(n, int), np.minimum(rng.pareto(0.7, n), 500).astype(int) + 1])
    return _build_case("hubs", n, np.tile(np.arange(n), 2), target, False, (), rng)


def _build_case(
    name: str,
    n: int,
    source: NDArray[Any],
    target: NDArray[Any],
    directed: bool,
    groups: tuple[NDArray[Any], ...],
    rng: np.random.Generator,
) -> Case:
    new_index, is_not_loop = rng.permutation(n).astype(np.int32), source != target
    ends = new_index[source[is_not_loop]], new_index[target[is_not_loop]]
    matrix = sparse.coo_array((np.ones(len(ends[0]), bool), ends), (n, n)).tocsr()
    matrix = matrix if directed else matrix + matrix.T
    return Case(
        name, matrix.astype(float), directed, tuple(g[np.argsort(new_index)] for g in groups)
    )


def load_directory(directory: Path) -> Iterator[Case]:
    """Yield a directory's graphs, smallest file first.

    They are files that `read_graph` takes, or `.npz` files with the arrays `src`, `dst`, `weight`,
    `n`, `directed` and perhaps `labels`.
    """
    files = [
        f for f in directory.iterdir() if f.is_file() and f.suffix != ".md" and not f.stem.isupper()
    ]
    for path in sorted(files, key=lambda file: file.stat().st_size):
        arrays = np.load(path) if path.suffix == ".npz" else {}
        if "src" in arrays:
            ends, directed = (arrays["src"], arrays["dst"]), bool(arrays["directed"])
            edges = build_edge_list(range(int(arrays["n"])), *ends, arrays["weight"], directed)
        else:
            edges = se.read_graph(path, directed=True)
        matrix = view_as_csr(build_adjacency(edges, None, Executor()).rows)
        groups = (arrays["labels"],) if "labels" in arrays else ()
        yield Case(path.stem, matrix, bool(edges.directed), groups)
