"""The description length of one layer of communities.

A step of the walk stays in its community with probability r, and otherwise jumps anywhere under
its root; either way it lands on a vertex in proportion to volume. Each root is an independent
problem with its own r. `docs/search.md` derives the formulas.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import gammaln

from structent.core.arrays import FloatArray, sum_by_group
from structent.search.layers import Layer, Layers
from structent.search.objectives import DescriptionLength
from structent.search.units import UnitGraph, count_vertices

_BISECTION_STEPS = 16
# The search needs odds above 0, or no move would gain.
_MIN_STAY_PROBABILITY = 1e-4


class Model(NamedTuple):
    """The quantities that no partition changes. All but `log_factorial` have an entry per root."""

    volume: FloatArray
    vertex_count: FloatArray
    observation_flow: FloatArray  # the flow that counts as one independent observation
    log_factorial: FloatArray


class Fit(NamedTuple):
    """A partition's fitted parameters and score, with an entry per root."""

    stay_probability: FloatArray
    community_count: FloatArray
    saved_nats: FloatArray  # against one community


def build_model(units: UnitGraph, roots: Layer, observation_flow: FloatArray) -> Model:
    """Return the model of `units` under `roots`. No flow may pass between roots."""
    vertex_count = count_vertices(units, roots.assignment, len(roots.volume)).astype(np.float64)
    log_factorial = gammaln(np.arange(1, 2 * vertex_count.max() + 2))
    return Model(roots.volume, vertex_count, observation_flow, log_factorial)


def fit_partition(model: Model, units: UnitGraph, layers: Layers) -> Fit:
    """Fit r by maximum likelihood to `layers`, which are communities and roots, and score them."""
    communities, roots = layers
    root, root_count = roots.assignment, len(model.volume)
    inner_flow = communities.lca_flow
    cut_flow = np.maximum(model.volume - sum_by_group(root, inner_flow, root_count), 0.0)
    excess = model.volume[root] / communities.volume - 1

    # The log-likelihood is concave in r, so bisect on its derivative.
    stay = np.full(root_count, 0.5)
    for step in range(2, _BISECTION_STEPS + 2):
        slope = sum_by_group(root, inner_flow * excess / (1 + stay[root] * excess), root_count)
        stay += np.where(slope * (1 - stay) > cut_flow, 0.5**step, -(0.5**step))
    log_likelihood = sum_by_group(root, inner_flow * np.log1p(stay[root] * excess), root_count)
    log_likelihood += cut_flow * np.log1p(-stay)

    sizes = count_vertices(units, communities.assignment, len(root))
    count = np.bincount(root, minlength=root_count).astype(np.float64)
    n = model.vertex_count
    partition_nats = (
        gammaln(n + 1)
        - sum_by_group(root, model.log_factorial[sizes], root_count)
        - gammaln(count + 1)
        + (gammaln(n) - gammaln(count) - gammaln(n - count + 1))
    )
    saved_nats = log_likelihood / model.observation_flow - partition_nats
    return Fit(stay, count, np.where(count > 1, saved_nats, 0.0))


def build_objective(
    model: Model, fit: Fit, partition_weight: float | FloatArray
) -> DescriptionLength:
    """Return the objective near `fit`, with the partition's cost scaled by `partition_weight`.

    The terms that depend on the number of communities are linearized at `fit.community_count`.
    """
    stay, count = np.maximum(fit.stay_probability, _MIN_STAY_PROBABILITY), fit.community_count
    nats_per_community = np.log(np.maximum(model.vertex_count - count, 1) / (count * (count + 1)))
    size_price = partition_weight * model.observation_flow
    return DescriptionLength(
        model.volume * stay / (1 - stay),
        size_price,
        size_price * nats_per_community,
        model.log_factorial,
    )
