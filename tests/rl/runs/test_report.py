"""Summary tables and learning curves."""

from math import inf

import pytest
from pytest import approx

import structent_rl as rl
from tests.rl.helpers import write_fake_run


@pytest.fixture
def runs(tmp_path):
    for seed, final_return in enumerate([0, 9, 11, 100]):
        write_fake_run(tmp_path / f"a/{seed}", [1, 9.5, final_return], seed=seed)
    write_fake_run(tmp_path / "b", [-50, -11.5, -10], flat=True)
    write_fake_run(tmp_path / "c", [9, 2], K=3)
    return tmp_path


def test_runs_that_differ_only_in_seed_form_one_arm(runs):
    table = rl.summarise([runs, runs / "b"]).set_index("arm")
    assert table[["seeds", "steps", "return"]].T.to_dict("list") == {
        "sisl": [4, 30, 10],
        "sisl K=3": [1, 20, 2],
        "sisl flat": [1, 30, -10],
    }


def test_arms_of_one_environment_share_the_target(runs):
    write_fake_run(runs / "d", [-120, -109, -100], env="other")
    table = rl.summarise(runs)
    assert table["target_return"].tolist() == [9, 9, 9, -110]
    assert table["steps_to_90"].tolist() == [20, 10, inf, 20]
    assert rl.summarise(runs, target=-11)["steps_to_90"].tolist() == [10, 10, 30, inf]


def test_plot_draws_each_arms_curve_and_interval(runs):
    (ax,) = rl.plot(runs, runs / "curves.svg").axes
    assert ax.lines[0].get_ydata() == approx([1, 9.5, 10])
    assert len(ax.collections) == 3
    with pytest.raises(ValueError, match="no run recorded 'missing'"):
        rl.plot(runs, metric="missing")
