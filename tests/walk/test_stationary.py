"""The stationary distribution of chains that mix slowly or span a wide range."""

import numpy as np
import pytest
from pytest import approx

import structent as se
from tests import reference
from tests.walk.chains import (
    SLOW_CHAINS,
    make_irregular_groups,
    make_multiscale_ring,
    make_weakly_coupled_groups,
)


@pytest.mark.parametrize("name", SLOW_CHAINS)
def test_slow_chain_matches_its_closed_form(name):
    W, pi = SLOW_CHAINS[name]()
    np.testing.assert_allclose(se.flow(W).stationary, pi, rtol=1e-6, atol=1e-200)


@pytest.mark.parametrize("first_seed", [0, 20, 40])
def test_nearly_decomposable_chains_match_gth_elimination(first_seed):
    for seed in range(first_seed, first_seed + 20):
        W = make_weakly_coupled_groups(seed)
        assert np.abs(se.flow(W).stationary - reference.solve_by_gth(W)).sum() < 1e-8, seed


@pytest.mark.parametrize("seed", [24, 26, 49])
def test_weak_links_at_many_scales_match_gth_elimination(seed):
    W = make_multiscale_ring(seed)
    assert se.flow(W).stationary == approx(reference.solve_by_gth(W), rel=1e-6, abs=0)


@pytest.mark.parametrize("seed", [13, 41, 70, 86, 130, 161])
def test_irregular_groups_match_gth_elimination_in_every_entry(seed):
    """On these, cycles can oscillate, or converge to a wrong vector."""
    W = make_irregular_groups(seed)
    assert se.flow(W).stationary == approx(reference.solve_by_gth(W), rel=1e-6, abs=0)
