"""The direct solver for small chains."""

import numpy as np

from structent.core.arrays import FloatArray
from structent.core.jit import kernel


@kernel
def solve_dense(rates: FloatArray, n: int, x: FloatArray) -> bool:
    """Find the stationary `x` of `n` states by GTH elimination (Grassmann, Taksar and Heyman).

    `rates[i, j]` is the rate from state i to j. It is overwritten, and its diagonal is ignored.
    `x[n - 1]` is 1. Returns False if another entry of `x` is too near underflow or overflow.
    """
    for k in range(n - 1):
        exit_rate = 0.0
        for j in range(k + 1, n):
            exit_rate += rates[k, j]
        for i in range(k + 1, n):
            if rates[i, k] > 0.0:
                rates[i, k] /= exit_rate
                multiplier = rates[i, k]
                for j in range(np.uint64(k + 1), np.uint64(n)):
                    rates[i, j] += multiplier * rates[k, j]
    x[n - 1], in_range = 1.0, True
    for k in range(n - 2, -1, -1):
        x[k] = 0.0
        for i in range(k + 1, n):
            x[k] += x[i] * rates[i, k]
        in_range &= 1e-140 < x[k] < 1e140
    return in_range
