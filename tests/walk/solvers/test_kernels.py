"""Each solver kernel against a naive version in NumPy."""

import numpy as np
import pytest
from pytest import approx
from scipy import sparse
from scipy.linalg import block_diag

from structent.core.arrays import list_entries, view_rows
from structent.core.executor import Executor
from structent.walk.solvers import (
    anderson,
    coarsening,
    cycle,
    hierarchy,
    iteration,
    stages,
    underflow,
)
from structent.walk.solvers.chain import MIN_VALUE, Chain
from structent.walk.solvers.dense import solve_dense
from structent.walk.solvers.elimination import solve_by_elimination
from structent.walk.solvers.scheduling import build_schedule, run_schedule
from tests import reference
from tests.walk.chains import convert_to_dense, draw_normal


def make_rates(n, degree=4, seed=0):
    """Return the dense rates of an irreducible chain, with the source as row."""
    generator = np.random.default_rng(seed)
    pattern = (generator.random((n, n)) < degree / n) | np.roll(np.eye(n, dtype=bool), 1, 1)
    return pattern * generator.lognormal(size=(n, n)) * (1 - np.eye(n))


def build_chain(rates):
    arrivals = view_rows(sparse.csr_array(rates.T))
    return Chain(arrivals, rates.sum(axis=1), len(arrivals.value), arrivals.value.min())


def solve_naively(rates):
    """Return the stationary vector of `rates`, scaled so that the total flow is 1."""
    return reference.solve_by_gth(rates) / rates.sum(axis=1)


def run_stages(layout, x, threads, overcorrection=0.0, is_symmetric=False):
    """Return `x` after one step over the hierarchy `layout`, without acceleration."""
    schedule = build_schedule(stages.list_step_stages(layout.levels, is_symmetric))
    layout.states.x[: len(x)] = x
    arguments = *layout[:3], overcorrection, anderson.allocate_history(len(x), 1), 0, 0.0
    with Executor(threads) as executor:
        run_schedule(schedule, lambda lead: cycle.run_step(schedule, lead, *arguments), executor)
    return layout.states.x[: len(x)]


def sweep_naively(rates, x, chunk_size, direction=1):
    """Sweep `x` in place. Chunks of one colour do not see each other's new values."""
    chunks = np.split(np.arange(len(x)), range(chunk_size, len(x), chunk_size))
    for color in range(8):
        before = x.copy()
        for chunk in chunks[color::8]:
            local = before.copy()
            for v in chunk[::direction]:
                x[v] = local[v] = local @ rates[:, v] / rates[v].sum()


def cycle_naively(rates, x, groups, overcorrection, is_symmetric, is_finest=True):
    """Apply one V-cycle to `x` in place."""
    if not groups:
        x[:] = solve_naively(rates) * rates.sum()
        return
    if is_finest or is_symmetric:
        sweep_naively(rates, x, len(x))
    membership = np.eye(groups[0].max() + 1)[groups[0]]
    flows = membership.T @ (x[:, None] * rates) @ membership
    np.fill_diagonal(flows, 0)
    factor = np.ones(len(flows))
    cycle_naively(flows, factor, groups[1:], overcorrection, is_symmetric, False)
    change = (factor - 1) / (factor + 1)
    extra = overcorrection * change * (1 - change**2)
    x *= (factor * (1 + extra) / (1 - extra))[groups[0]]
    sweep_naively(rates, x, len(x), -1 if is_symmetric else 1)


def test_gth_elimination_matches_exact_fractions():
    rates, x = make_rates(9) ** 20, np.empty(9)
    P = rates / rates.sum(axis=1, keepdims=True)
    expected = approx(reference.solve_stationary(P), rel=1e-12, abs=0)
    assert reference.solve_by_gth(rates) == expected
    assert solve_dense(P, 9, x)
    assert x / x.sum() == expected


@pytest.mark.parametrize("n", [20, 400])
def test_sparse_elimination_matches_dense_elimination(n):
    rates = make_rates(n, degree=2)
    x = np.exp(solve_by_elimination(build_chain(rates), Executor()))
    assert x / (x @ rates.sum(axis=1)) == approx(solve_naively(rates), rel=1e-8, abs=0)


@pytest.mark.parametrize("threads", [1, 4])
def test_chunked_sweeps_match_a_naive_loop(monkeypatch, threads):
    monkeypatch.setattr(hierarchy, "_MIN_CHUNK_ENTRIES", 32)
    monkeypatch.setattr(stages, "_MIN_STEP_ENTRIES", 0)
    rates, x = make_rates(301), np.exp(draw_normal(301))
    layout = hierarchy.build_hierarchy(build_chain(rates), [], Executor())
    chunk_size, expected = 2 ** layout.levels[0].chunk_shift, x.copy()
    assert chunk_size < 301 / 16
    for _ in range(2):
        sweep_naively(rates, expected, chunk_size)
    assert run_stages(layout, x, threads) == approx(expected, rel=1e-12)


@pytest.mark.parametrize(("overcorrection", "is_symmetric"), [(0.0, True), (0.5, False)])
def test_a_multigrid_cycle_matches_dense_products(monkeypatch, overcorrection, is_symmetric):
    monkeypatch.setattr(hierarchy, "MAX_COARSEST_STATES", 10)
    monkeypatch.setattr(stages, "_MIN_REPEAT_RATIO", np.inf)
    rates, x = make_rates(400), np.exp(draw_normal(400))
    chain, expected = build_chain(rates), x.copy()
    levels = hierarchy.build_coarse_levels(chain, np.ones(400), Executor())
    assert len(levels) > 2
    cycle_naively(rates, expected, [level.group for level in levels], overcorrection, is_symmetric)
    layout = hierarchy.build_hierarchy(chain, levels, Executor())
    assert run_stages(layout, x, 1, overcorrection, is_symmetric) == approx(expected, rel=1e-10)


@pytest.mark.parametrize("degree", [2, 12, 200])
def test_coarsening_matches_a_dense_search(degree):
    n, max_depth = 300, 2 if degree < 5 else 1
    rates, x = make_rates(n, degree), np.exp(draw_normal(n))
    flows, root, depth = x[:, None] * rates, np.arange(n), np.full(n, n)
    for v in reversed(range(n)):
        eligible = flows[:, v] * (depth < max_depth)
        depth[v] = 0
        if eligible.max() >= coarsening.STRENGTH_THRESHOLD * flows[:, v].max():
            root[v], depth[v] = root[eligible.argmax()], depth[eligible.argmax()] + 1
    for v in range(n):
        if (root == root[v]).sum() == 1:
            root[v] = root[flows[:, v].argmax()]

    chain = build_chain(rates)
    level = coarsening.coarsen_chain(chain.arrivals, chain.entry_count, x, Executor(3))
    assert level.group.tolist() == np.unique(root, return_inverse=True)[1].tolist()
    assert np.bincount(level.group).min() >= 2
    membership = np.eye(level.group.max() + 1)[level.group]
    expected = membership.T @ flows.T @ membership
    np.fill_diagonal(expected, 0)
    np.testing.assert_allclose(convert_to_dense(level.flows), expected, rtol=1e-12)
    assert len(list_entries(level.flows)[0]) == np.count_nonzero(expected)


def test_the_balance_check_finds_a_wrong_share_behind_a_weak_link():
    rates = block_diag(make_rates(200), make_rates(200, seed=1))
    rates[0, 200] = rates[200, 0] = 1e-20
    chain, x = build_chain(rates), solve_naively(rates)
    levels = hierarchy.build_coarse_levels(chain, x, Executor())
    while len(levels[-1].flows.start) > 2:
        flows = levels[-1].flows
        ones = np.ones(len(flows.start))
        levels.append(coarsening.coarsen_chain(flows, len(flows.value), ones, Executor()))
    layout = hierarchy.build_hierarchy(chain, levels, Executor())
    solver = iteration._Iteration(layout, iteration.Attempt(True, 3), Executor())
    assert solver.is_balanced(x)
    assert not solver.is_balanced(x * np.repeat([1, 1.000001], 200))


def test_anderson_mixing_matches_least_squares():
    generator, n, length = np.random.default_rng(0), 60, anderson.HISTORY_LENGTH
    history, results, residuals = anderson.allocate_history(n, 2), [], []
    history.start[:] = 1.0
    for step in range(length + 3):
        start = history.start.copy()
        x = start * generator.uniform(0.9, 1.1, n)
        results.append(x.copy())
        residuals.append(2 * (x - start) / (x + start))
        anderson.record_step(0, 25, 0, x, history, step, 0.05)
        anderson.record_step(25, n, 1, x, history, step, 0.05)
        anderson.solve_mixing_weights(history, step)
        anderson.mix_results(0, n, x, history, step)
        R = np.array(residuals[-length:])
        weights = np.linalg.solve(R @ R.T, np.ones(len(R)))
        assert x == approx(weights @ results[-length:] / weights.sum(), rel=1e-6)
        assert history.status == approx([R[-1] @ R[-1], (abs(R[-1]) >= 0.05).sum()], rel=1e-6)


def test_the_perturbation_has_its_stated_deviation_and_is_measured_up_to_scale():
    x, perturbed = np.exp(draw_normal(10_000)), np.empty(10_000)
    iteration._perturb_vector(x, perturbed)
    ratio = perturbed / x
    assert (ratio.min(), ratio.max(), ratio.std()) == approx((0.75, 1.25, 0.144), abs=0.003)
    expected = np.linalg.norm(ratio / ratio.mean() - 1)
    assert iteration._measure_difference(7 * perturbed, x) == approx(expected)


@pytest.mark.parametrize(("outward_rate", "is_trap"), [(1e-30, False), (1e30, True)])
def test_a_trap_is_found_among_underflowed_states(outward_rate, is_trap):
    """On a path, state 0 has the flow, and the others have a drift towards it or away from it."""
    chain = build_chain(np.eye(12, k=1) * outward_rate + np.eye(12, k=-1))
    unreliable = underflow.find_unreliable_states(chain, np.r_[1.0, np.full(11, MIN_VALUE)])
    assert unreliable.tolist() == [False] + 11 * [True]
    assert underflow.may_contain_trap(chain, unreliable, Executor()) == is_trap
