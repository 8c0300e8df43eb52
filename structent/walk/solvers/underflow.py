"""Check an iterative solution that has values near the lower bound `MIN_VALUE`."""

import numpy as np
from scipy import sparse

from structent.core.arrays import BoolArray, FloatArray, list_entries
from structent.core.executor import Executor
from structent.walk.solvers.chain import MIN_RELIABLE_VALUE, Chain

#: An upper bound on the share of the total flow that passes through states without a trap.
MAX_UNRELIABLE_FLOW = 1e-130
_MIN_ESCAPE_PROBABILITY = 1e-100
_MAX_ESCAPE_STEPS = 5000


def find_unreliable_states(chain: Chain, x: FloatArray) -> BoolArray:
    """Mark the states that reliable flows under `x` do not connect to the state of largest flow."""
    if x.min() * min(chain.min_rate, 1.0) >= MIN_RELIABLE_VALUE:
        return np.zeros(len(x), bool)
    target, source, rate = list_entries(chain.arrivals)
    reliable = np.minimum(rate * x[source], np.minimum(x[source], x[target])) >= MIN_RELIABLE_VALUE
    links = sparse.coo_array((rate[reliable], (source[reliable], target[reliable])), (len(x),) * 2)
    part = sparse.csgraph.connected_components(links, directed=False)[1]
    return part != part[np.argmax(x * chain.exit_rate)]


def may_contain_trap(chain: Chain, selected: BoolArray, executor: Executor) -> bool:
    """Return False if the walk is shown to leave the `selected` states soon, from each of them.

    Otherwise they may hold any share of the stationary vector, however little flow enters them.
    """
    target, source, rate = list_entries(chain.arrivals)
    inside = selected[source]
    probability = rate[inside] / chain.exit_rate[source[inside]]
    steps = sparse.csr_array((probability, (source[inside], target[inside])), (len(selected),) * 2)
    escaped = (~selected).astype(np.float64)  # the probability of having left by this step
    for _ in range(_MAX_ESCAPE_STEPS):
        if escaped.min() >= _MIN_ESCAPE_PROBABILITY:
            return False
        executor.check_cancelled()
        escaped = steps @ escaped + ~selected
    return True
