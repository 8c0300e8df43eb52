"""Generated graphs with known groups, and graphs without any, for the recovery benchmark."""

from collections.abc import Callable, Iterator
from typing import Any

import networkit
import networkx as nx
import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from benchmarks.graphs import Case

type WeightSampler = Callable[[np.random.Generator, NDArray[np.bool_]], NDArray[Any]]


def sample_block_model(
    name: str,
    sizes: list[int],
    degree: float,
    mixing: float,
    seed: int,
    directed: bool = False,
    sample_weights: WeightSampler | None = None,
) -> Case:
    """Draw `degree / 2` edges per vertex; the fraction `mixing` of them ignores the groups.

    `sample_weights` gets a generator and, for each edge, whether it lies inside a group.
    """
    rng, group_sizes = np.random.default_rng(seed), np.array(sizes)
    groups = np.repeat(np.arange(len(sizes)), sizes)
    source = rng.integers(len(groups), size=int(len(groups) * degree / 2))
    first_member = (np.cumsum(sizes) - sizes)[groups[source]]
    inside = first_member + rng.integers(group_sizes[groups[source]])
    anywhere = rng.integers(len(groups), size=len(source))
    target = np.where(rng.random(len(source)) < mixing, anywhere, inside)
    return _build_case(name, source, target, groups, directed, rng, sample_weights)


def sample_planted_partition(
    name: str, sizes: list[int], inside: float, outside: float, seed: int, directed: bool = False
) -> Case:
    """Draw each edge independently, with probability `inside` or `outside` a group."""
    rng, groups = np.random.default_rng(seed), np.repeat(np.arange(len(sizes)), sizes)
    probability = np.where(groups[:, None] == groups, inside, outside)
    edges = rng.random(probability.shape) < probability
    source, target = np.nonzero(edges if directed else np.triu(edges))
    return _build_case(name, source, target, groups, directed, rng)


def sample_lfr(
    name: str, degrees: tuple[int, int], sizes: tuple[int, int], mixing: float, seed: int
) -> Case:
    """Draw an LFR graph of 10,000 vertices, with mean and maximum `degrees` and a `sizes` range."""
    networkit.setSeed(seed, False)
    networkit.setNumberOfThreads(1)
    generator = networkit.generators.LFRGenerator(10_000)
    generator.generatePowerlawDegreeSequence(*degrees, -2)
    generator.generatePowerlawCommunitySizeSequence(*sizes, -1)
    generator.setMu(mixing)
    source, target = np.transpose(list(generator.generate().iterEdges()))
    groups = np.array(generator.getPartition().getVector())
    return _build_case(name, source, target, groups, False, np.random.default_rng(seed))


def iterate_planted_cases(seed: int) -> Iterator[Case]:
    """Yield graphs with groups of 5 to 2,000 vertices."""
    uneven = [2000, 800, 300, 100, 50, 50, 20, 20, 10, 10]
    yield sample_planted_partition("400 groups of 5", [5] * 400, 0.95, 6e-4, seed)
    yield sample_planted_partition("40 groups of 50", [50] * 40, 0.2, 3e-3, seed)
    yield sample_block_model("2 groups of 900", [900] * 2, 16, 0.3, seed)
    yield sample_block_model("5 groups of 2,000", [2000] * 5, 10, 0.25, seed)
    yield sample_block_model("groups of 10 to 2,000", uneven, 14, 0.2, seed)
    yield sample_block_model("sparse, degree 5", [200] * 20, 5, 0.1, seed)
    yield sample_planted_partition("directed, groups of 8", [8] * 200, 0.6, 1e-3, seed, True)
    yield sample_block_model("directed, groups of 1,000", [1000] * 3, 12, 0.25, seed, True)
    for name, mixing, sigma, boost in (("noisy", 0.25, 1.5, 1), ("informative", 0.6, 0.5, 5)):
        weights = _make_lognormal_sampler(sigma, boost)
        yield sample_block_model(f"{name} weights", [200] * 10, 16, mixing, seed, False, weights)
    yield sample_lfr("LFR, mixing 0.5", (20, 50), (20, 100), 0.5, seed)
    yield sample_lfr("LFR, groups of 50 to 2,000", (15, 100), (50, 2000), 0.35, seed)


def iterate_unstructured_cases(seed: int) -> Iterator[Case]:
    """Yield graphs that have no communities."""
    yield sample_block_model("random", [2500], 10, 1, seed)
    yield sample_block_model("random, directed", [2500], 10, 1, seed, True)
    weights = _make_lognormal_sampler(2, 1)
    yield sample_block_model("random, noisy weights", [2500], 10, 1, seed, False, weights)
    for name, G in (
        ("regular", nx.random_regular_graph(4, 2500, seed)),
        ("preferential attachment", nx.barabasi_albert_graph(2500, 3, seed)),
    ):
        yield Case(name, nx.to_scipy_sparse_array(G, dtype=float), False)


def _make_lognormal_sampler(sigma: float, inside_factor: float) -> WeightSampler:
    return lambda rng, is_inside: rng.lognormal(np.log(inside_factor) * is_inside, sigma)


def _build_case(
    name: str,
    source: NDArray[Any],
    target: NDArray[Any],
    groups: NDArray[Any],
    directed: bool,
    rng: np.random.Generator,
    sample_weights: WeightSampler | None = None,
) -> Case:
    """Drop loops and duplicates, and shuffle the vertex indices."""
    new_index, shape = rng.permutation(len(groups)), (len(groups),) * 2
    ends = new_index[np.array([source, target])[:, source != target]]
    source, target = np.unique(ends if directed else np.sort(ends, axis=0), axis=1)
    groups = groups[np.argsort(new_index)]
    is_inside = groups[source] == groups[target]
    weight = sample_weights(rng, is_inside) if sample_weights else np.ones(len(source))
    matrix = sparse.csr_array((weight, (source.astype(np.int32), target.astype(np.int32))), shape)
    return Case(name, matrix if directed else matrix + matrix.T, directed, (groups,))
