"""Solve a chain by eliminating states exactly, many at a time.

Rates are held as logarithms, because along a path with a drift they leave the range of floats.
"""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from structent.core.arrays import (
    BoolArray,
    FloatArray,
    IntArray,
    concatenate_ranges,
    list_entries,
    sum_by_group,
    view_rows,
)
from structent.core.errors import ConvergenceError
from structent.core.executor import Executor
from structent.walk.solvers.chain import MIN_VALUE, Chain
from structent.walk.solvers.dense import solve_dense
from structent.walk.solvers.iteration import FINAL_ATTEMPTS, MULTIGRID_ATTEMPTS, solve_iteratively
from structent.walk.solvers.underflow import (
    MAX_UNRELIABLE_FLOW,
    find_unreliable_states,
    may_contain_trap,
)

# In a chain with at most this many states, any state may be eliminated, whatever its fill-in.
_SMALL_STATE_COUNT = 200
# In a larger one, the first phase eliminates only states that add at most this many transitions.
_CHEAP_FILL_IN = 3
# A reduced chain on which multigrid fails is solved as a dense matrix up to this size.
_MAX_DENSE_STATES = 2000


class _LogChain(NamedTuple):
    """Transitions between `size` distinct states, sorted by source and then by target."""

    size: int
    source: IntArray
    target: IntArray
    log_rate: FloatArray


class _Elimination(NamedTuple):
    """The data for back substitution of one round's states."""

    eliminated: BoolArray
    arrivals: _LogChain  # the transitions to them, each divided by its target's exit rate


def solve_by_elimination(chain: Chain, executor: Executor) -> FloatArray:
    """Return the logarithm of the stationary vector of `chain`, up to an additive constant.

    States with little fill-in are eliminated, and the rest are solved by multigrid. If that fails,
    they are eliminated too, which is affordable for a chain that is small, or long and narrow.
    """
    target, source, rate = list_entries(chain.arrivals)
    reduced = _build_log_chain(len(chain.exit_rate), source, target, np.log(rate))
    generator = np.random.default_rng(0)
    rounds: list[_Elimination] = []
    while reduced.size > 1:
        executor.check_cancelled()
        selected = _select_states(reduced, _count_fill_in(reduced), _CHEAP_FILL_IN, generator)
        min_progress = 1 + reduced.size * len(rounds) // 4000
        if reduced.size > _SMALL_STATE_COUNT and selected.sum() < min_progress:
            break
        reduced, elimination = _eliminate_states(reduced, selected)
        rounds.append(elimination)
    log_x = _solve_reduced_chain(reduced, executor) if reduced.size > 1 else np.zeros(1)

    max_transitions = 3 * len(rate) + 1_000_000  # in one round
    budget = 20 * max_transitions  # in all rounds together
    while log_x is None:
        executor.check_cancelled()
        fill_in = _count_fill_in(reduced)
        selected = _select_states(reduced, fill_in, float(np.median(fill_in)), generator)
        transition_count = len(reduced.source) + int(fill_in[selected].sum())
        budget -= transition_count
        if budget < 0 or transition_count > max_transitions:
            raise ConvergenceError(
                "the walk mixes too slowly for its stationary distribution to be found: "
                'pass adjust="teleport" or directed=False'
            )
        reduced, elimination = _eliminate_states(reduced, selected)
        rounds.append(elimination)
        log_x = np.zeros(1) if reduced.size == 1 else None
    for elimination in reversed(rounds):
        log_x = _substitute_back(log_x, elimination)
    return log_x


def _solve_reduced_chain(chain: _LogChain, executor: Executor) -> FloatArray | None:
    """Return the logarithm of the stationary vector, or None if it is not found.

    The unknowns are the flows through the states, whose range is far smaller.
    """
    log_exit_rate = _sum_logs_by_group(chain.source, chain.log_rate, chain.size)
    rate = np.maximum(np.exp(chain.log_rate - log_exit_rate[chain.source]), MIN_VALUE)
    arrivals = view_rows(sparse.coo_array((rate, (chain.target, chain.source))).tocsr())
    exit_rate = sum_by_group(chain.source, rate, chain.size)
    flow = (arrivals.stop - arrivals.start).astype(np.float64)
    normalized = Chain(arrivals, exit_rate, len(rate), float(rate.min()))
    if not solve_iteratively(normalized, flow, MULTIGRID_ATTEMPTS + FINAL_ATTEMPTS, executor):
        if chain.size > _MAX_DENSE_STATES:
            return None
        rates = np.zeros((chain.size, chain.size))
        rates[chain.source, chain.target] = rate
        if not solve_dense(rates, chain.size, flow):
            return None
        flow /= flow.sum()
    log_x, unreliable = np.log(flow) - log_exit_rate, find_unreliable_states(normalized, flow)
    if unreliable.any():  # their share must be negligible, whatever their true flows
        log_bound = np.log(MAX_UNRELIABLE_FLOW) - log_exit_rate[unreliable].min()
        is_negligible = log_bound < log_x[~unreliable].max() - 50.0
        if not is_negligible or may_contain_trap(normalized, unreliable, executor):
            return None
    return log_x


def _sum_logs_by_group(group: IntArray, logs: FloatArray, count: int) -> FloatArray:
    """Return the logarithm of the sum of `exp(logs)` for each `group` index in `range(count)`."""
    largest = np.full(count, -np.inf)
    np.maximum.at(largest, group, logs)
    scaled_sum = np.bincount(group, np.exp(logs - largest[group]), count)
    return largest + np.log(np.maximum(scaled_sum, 1.0))


def _build_log_chain(
    size: int, source: IntArray, target: IntArray, log_rate: FloatArray
) -> _LogChain:
    """Sort the transitions, and sum the rates of parallel ones."""
    key = source * size + target
    order = np.argsort(key, kind="stable")
    first = np.flatnonzero(np.diff(key[order], prepend=-1))
    merged = np.logaddexp.reduceat(log_rate[order], first)
    return _LogChain(size, source[order[first]], target[order[first]], merged)


def _count_fill_in(chain: _LogChain) -> IntArray:
    """Return, for each state, an upper bound on the transitions that its elimination adds."""
    out_degree = np.bincount(chain.source, minlength=chain.size)
    in_degree = np.bincount(chain.target, minlength=chain.size)
    return out_degree * in_degree - out_degree - in_degree


def _select_states(
    chain: _LogChain, fill_in: IntArray, max_fill_in: float, generator: np.random.Generator
) -> BoolArray:
    """Select an independent set of states whose `fill_in` is at most `max_fill_in`."""
    selected = (fill_in <= max_fill_in) | (chain.size <= _SMALL_STATE_COUNT)
    rank = generator.permutation(chain.size) + chain.size * fill_in
    conflict = selected[chain.source] & selected[chain.target]
    u, v = chain.source[conflict], chain.target[conflict]
    selected[np.where(rank[u] > rank[v], u, v)] = False
    return selected


def _eliminate_states(chain: _LogChain, eliminated: BoolArray) -> tuple[_LogChain, _Elimination]:
    """Return the censored chain on the states that are not `eliminated`, an independent set."""
    size, source, target, log_rate = chain
    leaves, enters = eliminated[source], eliminated[target]
    log_exit_rate = _sum_logs_by_group(source[leaves], log_rate[leaves], size)
    arrivals = _LogChain(
        size, source[enters], target[enters], log_rate[enters] - log_exit_rate[target[enters]]
    )

    # Each arrival at an eliminated state is joined with each transition that leaves it.
    degree = np.bincount(source, minlength=size)
    fan_out = degree[arrivals.target]
    second = concatenate_ranges((np.cumsum(degree) - degree)[arrivals.target], fan_out)
    kept = ~(leaves | enters)
    source = np.concatenate([source[kept], arrivals.source.repeat(fan_out)])
    target = np.concatenate([target[kept], target[second]])
    log_rate = np.concatenate(
        [log_rate[kept], arrivals.log_rate.repeat(fan_out) + log_rate[second]]
    )
    index, distinct = np.cumsum(~eliminated) - 1, source != target
    reduced = _build_log_chain(
        int(index[-1]) + 1, index[source[distinct]], index[target[distinct]], log_rate[distinct]
    )
    return reduced, _Elimination(eliminated, arrivals)


def _substitute_back(log_x: FloatArray, elimination: _Elimination) -> FloatArray:
    """Extend the reduced chain's solution `log_x` to the states of `elimination`."""
    eliminated, (size, source, target, log_rate) = elimination
    extended = np.empty(size)
    extended[~eliminated] = log_x
    log_inflow = _sum_logs_by_group(target, extended[source] + log_rate, size)
    extended[eliminated] = log_inflow[eliminated]
    return extended
