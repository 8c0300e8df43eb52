"""An irreducible continuous-time Markov chain, as the solvers take it.

Its stationary vector `x` satisfies `x[v] * exit_rate[v] == Σ rate(u → v) * x[u]` for each state.
Every solver forms only sums of non-negative terms, so small entries keep their relative accuracy.
"""

from typing import NamedTuple

from structent.core.arrays import FloatArray, SparseRows

# The lower bound of iterates and flows, on a scale where the total flow is about 1.
MIN_VALUE = 1e-280
# From here up, a value is unaffected by that bound.
MIN_RELIABLE_VALUE = MIN_VALUE * 1e30


class Chain(NamedTuple):
    """The transition rates between distinct states."""

    arrivals: SparseRows  # row `v` holds the rate from each other state to `v`
    exit_rate: FloatArray  # the column sums of `arrivals`
    entry_count: int
    min_rate: float  # the smallest value in `arrivals`
