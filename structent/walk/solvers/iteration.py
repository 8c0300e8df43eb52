"""Solve a chain by iteration, and verify the solution.

A small residual does not bound the error: if a set of states exchanges little flow with the rest,
a wrong share of the total in that set changes too slowly to show. So each solution is verified by
perturbing it at random, which changes every set's share, and iterating until it returns.
"""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from structent.core.arrays import FloatArray
from structent.core.executor import Executor
from structent.core.jit import hash_uint64, kernel, vector_kernel
from structent.walk.solvers import cycle
from structent.walk.solvers.anderson import HISTORY_LENGTH, allocate_history
from structent.walk.solvers.chain import MIN_RELIABLE_VALUE, MIN_VALUE, Chain
from structent.walk.solvers.hierarchy import (
    Hierarchy,
    build_coarse_levels,
    build_hierarchy,
)
from structent.walk.solvers.scheduling import Schedule, build_schedule, run_schedule
from structent.walk.solvers.stages import (
    list_acceleration_stages,
    list_balance_stages,
    list_step_stages,
)

# An iteration has converged when a step changes no entry by more than this share of its value.
TOLERANCE = 1e-10
# The largest accepted relative difference between a state's or aggregate's inflow and outflow.
_MAX_IMBALANCE = 1e-8
# After the perturbation, the Euclidean norm of the relative differences from the solution must fall
# below a limit. A set whose share cannot return contributes a normal variate of deviation 0.14 or
# more to that norm, whatever its size, so it is missed with a probability of 6 × the limit at most.
# The limit grows with the number of states, up to a maximum. That is higher with coarse levels,
# which are built to correct exactly such sets.
_LIMIT_PER_STATE = 1e-7
_MAX_SWEEP_LIMIT = 1e-4
_MAX_MULTIGRID_LIMIT = 3e-3


class Attempt(NamedTuple):
    """The settings of one try at solving a chain."""

    # Aggregates follow the current flows, so each attempt builds its own.
    uses_coarse_levels: bool
    # The number of steps within which the residual must fall to a third.
    max_stalled_steps: int
    # An aggregate is scaled as a whole, which corrects only about half of a smooth error.
    overcorrection: float = 0.0
    # Whether cycles are of the slower, more robust kind of `list_step_stages`.
    is_symmetric: bool = True


SWEEP_ATTEMPTS = (Attempt(False, 3),)
MULTIGRID_ATTEMPTS = (
    Attempt(True, 3, 0.5, is_symmetric=False),
    Attempt(True, 5, 0.5),
    Attempt(True, 8),
    Attempt(True, 15),
)
FINAL_ATTEMPTS = (Attempt(True, 100),)


def solve_iteratively(
    chain: Chain, x: FloatArray, attempts: Sequence[Attempt], executor: Executor
) -> bool:
    """Improve the positive vector `x` in place, until one of `attempts` solves `chain`.

    Returns whether one did. The caller must still check `x` for underflow.
    """
    for attempt in attempts:
        total_flow = np.einsum("i,i", x, chain.exit_rate)  # `@` would use BLAS threads
        if not 0.0 < total_flow < math.inf:
            return False
        np.maximum(x / total_flow, MIN_VALUE, out=x)
        levels = build_coarse_levels(chain, x, executor) if attempt.uses_coarse_levels else []
        iteration = _Iteration(build_hierarchy(chain, levels, executor), attempt, executor)
        converged = iteration.find_solution(x) and (not levels or iteration.is_balanced(x))
        if converged and iteration.verify_solution(x):
            return True
    return False


class _Iteration:
    """Anderson-accelerated steps over one `hierarchy`, with the settings of `attempt`."""

    def __init__(self, hierarchy: Hierarchy, attempt: Attempt, executor: Executor) -> None:
        self._hierarchy, self._attempt, self._executor = hierarchy, attempt, executor
        finest = hierarchy.levels[0]
        acceleration = list_acceleration_stages(finest)
        stages = list_step_stages(hierarchy.levels, attempt.is_symmetric) + acceleration
        self._schedule = build_schedule(stages)
        self._history = allocate_history(finest.hi, acceleration[0].task_count)
        self._x = hierarchy.states.x[: finest.hi]
        self._step_count = 0

    def find_solution(self, x: FloatArray) -> bool:
        """Iterate from `x`, write the last result to it, and return whether that converged."""
        converged = any(norm == 0.0 for norm in self._run_steps(x))
        x[:] = self._get_result()
        return converged

    def is_balanced(self, x: FloatArray) -> bool:
        """Return whether inflow equals outflow under `x` for each state and each aggregate.

        A cycle can also converge to a vector at which its sweeps and corrections cancel.
        """
        states, levels = self._hierarchy.states, self._hierarchy.levels
        self._x[:] = x
        self._run_stages(build_schedule(list_balance_stages(levels)))
        self._x /= x
        is_reliable = np.empty(levels[-1].hi, bool)
        is_reliable[: len(x)] = x >= MIN_RELIABLE_VALUE
        coarse = slice(len(x), levels[-1].hi)
        is_reliable[coarse] = states.inverse_exit_rate[coarse] < 1.0 / MIN_RELIABLE_VALUE
        return bool((abs(states.x[: levels[-1].hi] - 1.0) < _MAX_IMBALANCE).all(where=is_reliable))

    def verify_solution(self, x: FloatArray) -> bool:
        """Return whether the iteration returns to `x`, up to a factor, from a perturbed copy."""
        _perturb_vector(x, self._x)
        max_limit = _MAX_MULTIGRID_LIMIT if self._attempt.uses_coarse_levels else _MAX_SWEEP_LIMIT
        limit = min(_LIMIT_PER_STATE * len(x), max_limit)
        return any(
            norm < 8 * limit and _measure_difference(self._x, x) < limit
            for norm in self._run_steps(self._x)
        )

    def _get_result(self) -> FloatArray:
        """Return the latest step's result, before acceleration."""
        return self._history.results[(self._step_count - 1) % HISTORY_LENGTH]

    def _run_stages(self, schedule: Schedule) -> None:
        states, fine, coarse, _ = self._hierarchy
        arguments = states, fine, coarse, self._attempt.overcorrection, self._history

        def run_tasks(is_leader: bool) -> bool:
            return cycle.run_step(schedule, is_leader, *arguments, self._step_count, TOLERANCE)

        run_schedule(schedule, run_tasks, self._executor)

    def _run_steps(self, start: FloatArray) -> Iterator[float]:
        """Step from `start`, and yield each residual's norm, until that stalls or converges.

        The last value is 0 if no entry changed by more than `TOLERANCE`.
        """
        self._x[:] = self._history.start[:] = start
        self._step_count, target_norm, deadline = 0, math.inf, self._attempt.max_stalled_steps
        while self._step_count <= deadline:
            self._run_stages(self._schedule)
            squared_norm, unconverged_count = self._history.status.tolist()
            norm = math.sqrt(squared_norm)
            if norm < target_norm:
                target_norm, deadline = norm / 3, self._step_count + self._attempt.max_stalled_steps
            self._step_count += 1
            yield norm if unconverged_count else 0.0
            if not unconverged_count:
                return


@kernel
def _perturb_vector(x: FloatArray, out: FloatArray) -> None:
    """Write `x` times fixed pseudorandom factors between 0.75 and 1.25 to `out`."""
    for v in range(len(x)):
        out[v] = x[v] * (0.75 + np.float64(hash_uint64(v + 1) >> np.uint64(33)) * 2.0**-32)


@vector_kernel
def _measure_difference(a: FloatArray, b: FloatArray) -> float:
    """Return the norm of `a / b / mean(a / b) - 1`, over the entries reliable in either."""
    total, count, squares = 0.0, 0, 0.0
    for v in range(len(a)):
        is_reliable = (a[v] >= MIN_RELIABLE_VALUE) | (b[v] >= MIN_RELIABLE_VALUE)
        total += a[v] / b[v] * is_reliable
        count += is_reliable
    for v in range(len(a)):
        is_reliable = (a[v] >= MIN_RELIABLE_VALUE) | (b[v] >= MIN_RELIABLE_VALUE)
        squares += (a[v] / b[v] * (count / total) - 1.0) ** 2 * is_reliable
    return math.sqrt(squares)
