"""Statistics over seeds."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx
from scipy import stats

from structent_rl.runs.statistics import compute_iqm, compute_iqm_interval, find_steps_to_target


@given(st.lists(st.floats(-100, 100), min_size=1, max_size=9))
def test_iqm_equals_the_trimmed_mean_of_four_copies(values):
    expected = stats.trim_mean(np.repeat(values, 4), 0.25)
    assert compute_iqm(np.array(values)) == approx(expected, abs=1e-9)


def test_intervals_cover_the_true_mean_and_shrink_with_more_seeds():
    samples = np.random.default_rng(0).normal(size=(40, 100))
    _, low, high = compute_iqm_interval(samples)
    _, few_seeds_low, few_seeds_high = compute_iqm_interval(samples[:8])
    assert 0.88 <= ((low < 0) & (high > 0)).mean() < 1
    assert (high - low).mean() < 0.7 * (few_seeds_high - few_seeds_low).mean()


def test_interval_of_one_seed_and_of_infinite_values():
    assert compute_iqm_interval(np.array([3.0])) == (3, 3, 3)
    assert compute_iqm_interval(np.array([2, 2, 2, np.inf])) == (2, 2, np.inf)


def test_steps_to_target_is_infinite_if_the_target_is_never_reached():
    assert find_steps_to_target(np.array([5, 10]), np.array([0.5, 0.9]), 0.9) == 10
    assert find_steps_to_target(np.array([5, 10]), np.array([0.5, 0.8]), 0.9) == np.inf
