"""The cost functions that the search minimizes.

Both have one form, in nats: the sum over tree nodes of

    lca_flow * compute_code_length(volume) + compute_size_cost(vertex_count)

where `lca_flow` is the flow whose lowest common ancestor is the node. The kernels call these
methods, and Numba compiles one specialization per objective class. `root` is the index of the
node's root among the roots of the forest.
"""

import math
from functools import wraps
from typing import Any, NamedTuple, Self

from numba import types
from numba.extending import overload_method

from structent.core.arrays import FloatArray, IndexArray
from structent.core.jit import inline_kernel


@inline_kernel
def approximate_log1p(large: float, small: float) -> float:
    """Return log(1 + small / large) to within 2e-5 for `small <= large`, as 2 artanh(z)."""
    z = small / (2.0 * large + small)
    square = z * z
    return z * (2.0 + square * (2.0 / 3.0 + square * 0.435))


class Entropy(NamedTuple):
    """Structural entropy, less a constant: a step is coded within its lowest common ancestor."""

    padding: int = 0  # Numba cannot call a method of an empty tuple

    def compute_code_length(self, volume: float, root: int) -> float:
        """Return the cost per unit of flow of a node of this `volume`. It increases with it."""
        return math.log(volume)

    def compute_root_code_length(self, volume: float) -> float:
        """Return the cost per unit of flow of a root of this `volume`."""
        return math.log(volume)

    def estimate_growth(self, volume: float, added: float, root: int) -> float:
        """Estimate the code length's increase from `volume` to `volume + added`, `added` <= it."""
        return approximate_log1p(volume, added)

    def compute_size_cost(self, vertex_count: int, root: int) -> float:
        """Return the cost of a node with `vertex_count` vertices, apart from its flow."""
        return 0.0

    def compute_join_cost(self, vertex_count: int, added: int, root: int) -> float:
        """Return the change in size cost when nodes of `vertex_count` and `added` vertices join."""
        return 0.0

    def select_roots(self, roots: IndexArray) -> Self:
        """Return the objective for a forest whose root `i` stands for root `roots[i]`."""
        return self


class DescriptionLength(NamedTuple):
    """The description length of one layer of communities, for fixed model parameters.

    Costs are in units of flow: nats times the flow of one observed edge. The first three fields
    have one entry per root.
    """

    stay_volume: FloatArray  # the root's volume times the odds that a step stays in its community
    size_price: FloatArray  # the cost of a community is -size_price * ln(vertex_count!) ...
    community_price: FloatArray  # ... + community_price
    log_factorial: FloatArray  # ln(i!) for every possible vertex count i

    def compute_code_length(self, volume: float, root: int) -> float:
        """See `Entropy`."""
        return -math.log(1.0 + self.stay_volume[root] / volume)

    def compute_root_code_length(self, volume: float) -> float:
        """See `Entropy`."""
        return 0.0

    def estimate_growth(self, volume: float, added: float, root: int) -> float:
        """See `Entropy`."""
        stay_volume = self.stay_volume[root]
        return approximate_log1p(volume * (volume + added + stay_volume), added * stay_volume)

    def compute_size_cost(self, vertex_count: int, root: int) -> float:
        """See `Entropy`."""
        existence_cost = self.community_price[root] if vertex_count else 0.0
        return existence_cost - self.size_price[root] * self.log_factorial[vertex_count]

    def compute_join_cost(self, vertex_count: int, added: int, root: int) -> float:
        """See `Entropy`."""
        table = self.log_factorial
        log_binomial = table[vertex_count + added] - table[vertex_count] - table[added]
        return -self.community_price[root] - self.size_price[root] * log_binomial

    def select_roots(self, roots: IndexArray) -> Self:
        """See `Entropy`."""
        return self._replace(
            stay_volume=self.stay_volume[roots],
            size_price=self.size_price[roots],
            community_price=self.community_price[roots],
        )


type Objective = Entropy | DescriptionLength
ENTROPY = Entropy()


def _expose_to_kernels(method_name: str) -> None:
    """Let kernels call a method of either objective class."""

    @wraps(getattr(Entropy, method_name))  # Numba reads the signature
    def select_implementation(self: Any, *_: Any) -> Any:
        return getattr(self.instance_class, method_name)

    overload_method(
        types.BaseNamedTuple,
        method_name,
        strict=False,
        jit_options={"forceinline": True, "error_model": "numpy", "_nrt": False},
    )(select_implementation)


for _name in (
    "compute_code_length",
    "compute_root_code_length",
    "estimate_growth",
    "compute_size_cost",
    "compute_join_cost",
):
    _expose_to_kernels(_name)
