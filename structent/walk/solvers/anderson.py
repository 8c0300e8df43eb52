"""Kernels for Anderson acceleration of a fixed-point iteration on a positive vector."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from structent.core.arrays import FloatArray
from structent.core.jit import inline_kernel, vector_kernel
from structent.walk.solvers.chain import MIN_RELIABLE_VALUE

HISTORY_LENGTH = 8


class History(NamedTuple):
    """The latest steps of an iteration. Step `i` is in row `i % HISTORY_LENGTH`."""

    start: FloatArray  # the vector that the current step started from
    results: FloatArray  # the vector that each step produced
    residuals: NDArray[np.float32]  # the relative change that each step made
    products: FloatArray  # the inner products of the residuals
    # For each chunk of states: its share of the latest residual's products, then the number of
    # its states that changed by more than the tolerance.
    chunk_sums: FloatArray
    system: FloatArray  # scratch for `solve_mixing_weights`; its last column holds the weights
    status: FloatArray  # the latest residual's squared norm, and its count of unconverged states


def allocate_history(state_count: int, chunk_count: int) -> History:
    """Allocate the history of `state_count` states, processed in `chunk_count` chunks."""
    return History(
        np.empty(state_count),
        np.empty((HISTORY_LENGTH, state_count)),
        np.empty((HISTORY_LENGTH, state_count), np.float32),
        np.empty((HISTORY_LENGTH, HISTORY_LENGTH)),
        np.empty((chunk_count, HISTORY_LENGTH + 1)),
        np.empty((HISTORY_LENGTH, HISTORY_LENGTH + 1)),
        np.empty(2),
    )


@vector_kernel
def record_step(
    lo: int, hi: int, chunk: int, x: FloatArray, history: History, step: int, tolerance: float
) -> None:
    """Record `x[lo:hi]`, which is chunk number `chunk`, as the result of step number `step`."""
    row, unconverged = step % HISTORY_LENGTH, 0
    current, start = x[lo:hi], history.start[lo:hi]
    result, residual = history.results[row][lo:hi], history.residuals[row][lo:hi]
    for v in range(len(current)):
        value = current[v]
        change = 2.0 * (value - start[v]) / (value + start[v])
        result[v], residual[v] = value, change
        unconverged += (not abs(change) < tolerance) & (not value < MIN_RELIABLE_VALUE)
    history.chunk_sums[chunk, HISTORY_LENGTH] = unconverged
    for i in range(min(step + 1, HISTORY_LENGTH)):
        product, other = 0.0, history.residuals[i][lo:hi]
        for v in range(len(residual)):
            product += np.float64(residual[v]) * np.float64(other[v])
        history.chunk_sums[chunk, i] = product


@inline_kernel
def solve_mixing_weights(history: History, step: int) -> None:
    """Find the weights, with sum 1, that minimise the mixed residual after step number `step`."""
    row, count, last = step % HISTORY_LENGTH, min(step + 1, HISTORY_LENGTH), HISTORY_LENGTH
    sums, system = history.chunk_sums, history.system
    for i in range(count):
        product = 0.0
        for chunk in range(len(sums)):
            product += sums[chunk, i]
        history.products[row, i] = history.products[i, row] = product
    history.status[0], history.status[1] = history.products[row, row], 0.0
    for chunk in range(len(sums)):
        history.status[1] += sums[chunk, last]

    for i in range(count):
        for j in range(count):
            system[i, j] = history.products[i, j] * (1.0 + 1e-10 * (i == j))
        system[i, last] = 1.0
    for k in range(count):  # Gauss-Jordan elimination
        for i in range(count):
            multiplier = system[i, k] / system[k, k] * (i != k)
            for j in range(k, last + 1):
                system[i, j] -= multiplier * system[k, j]
    total = 0.0
    for i in range(count):
        system[i, last] /= system[i, i]
        total += system[i, last]
    for i in range(count):
        system[i, last] /= total


@inline_kernel
def mix_results(lo: int, hi: int, x: FloatArray, history: History, step: int) -> None:
    """Set `x[lo:hi]` to the weighted sum of the results, where that is within a factor 4 of it."""
    current, mixed = x[lo:hi], history.start[lo:hi]
    for v in range(len(mixed)):
        mixed[v] = 0.0
    for i in range(min(step + 1, HISTORY_LENGTH)):
        weight, result = history.system[i, HISTORY_LENGTH], history.results[i][lo:hi]
        for v in range(len(mixed)):
            mixed[v] += weight * result[v]
    for v in range(len(mixed)):
        plain, value = current[v], mixed[v]
        current[v] = mixed[v] = value if (0.25 * plain < value) & (value < 4.0 * plain) else plain
