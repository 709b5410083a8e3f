"""The discrepancy against its oracles, and the weights that it implies."""

import numpy as np
import pytest
from scipy.signal import lfilter

from bench.training import example_of, train
from motecast.models.drift.reweighting import discrepancy, effective_length, moments_of, onto_simplex, reweight
from motecast.models.training.dynaconf import Recipe
from tests.support import motecast, on_nine_seeds_of_ten


def autoregression(coefficient, length, rng):
    return lfilter([1], [1, -coefficient], rng.standard_normal(length))


def flipping(before, after, rng):
    return np.concatenate([autoregression(0.7, before, rng), autoregression(-0.7, after, rng)])


def pairs_of(values):
    return np.column_stack([values[:-1], values[1:]])


def test_equal_weightings_have_no_discrepancy():
    assert discrepancy(np.zeros((3, 3))) == 0


def test_the_hard_case_puts_the_leftover_norm_on_the_top_eigenvector():
    difference = np.array([[1.0, 0, 0], [0, -1, 1], [0, 1, 0]])
    assert discrepancy(difference) == pytest.approx(3)
    difference[-1, -1] = 10  # now the maximum of 1.5 decides, and not the minimum of -3
    assert discrepancy(difference) == pytest.approx(11.5)


@pytest.mark.parametrize("radius", [0.3, 1.0, 4.0])
def test_the_discrepancy_matches_a_grid_search(radius):
    lengths, angles = (each.ravel() for each in np.meshgrid(np.linspace(0, radius, 100), np.linspace(0, 6.284, 600)))
    ends = np.column_stack([lengths * np.cos(angles), lengths * np.sin(angles), -np.ones(len(angles))])
    for half in np.random.default_rng(0).standard_normal((30, 3, 3)):
        difference = half + half.T
        searched = np.abs((ends @ difference * ends).sum(1)).max()
        assert discrepancy(difference, radius) == pytest.approx(searched, rel=1e-3)


def test_a_maximum_inside_the_ball_is_found():
    assert discrepancy(np.array([[-1.0, 0.5], [0.5, 5]])) == pytest.approx(5.25)


@pytest.mark.parametrize("radius", [1.0, 2.0])
def test_opposite_autoregressions_differ_by_eight_thirds_of_the_radius(radius):
    rng, uniform = np.random.default_rng(0), np.full(400_000, 1 / 400_000)
    one, other = (moments_of(pairs_of(autoregression(each, 400_001, rng)), uniform) for each in (0.5, -0.5))
    assert discrepancy(one - other, radius) == pytest.approx(8 * radius / 3, rel=0.02)


def test_projection_finds_the_nearest_point_of_the_simplex():
    assert onto_simplex(np.array([0.2, 0.3, 0.5])) == pytest.approx([0.2, 0.3, 0.5])
    assert onto_simplex(np.array([1.0, -3, 0.6])) == pytest.approx([0.7, 0, 0.3])


def test_the_weights_leave_an_old_regime_behind():
    def holds(rng):
        weights = reweight(pairs_of(flipping(1800, 200, rng))).weights
        return weights.min() >= 0 and weights.sum() == pytest.approx(1) and weights[-200:].sum() > 0.75

    on_nine_seeds_of_ten(holds)


def test_a_steady_series_keeps_far_more_history_than_a_changed_one():
    rng = np.random.default_rng(0)
    steady, changed = (
        np.median([effective_length(reweight(pairs_of(flipping(*parts, rng))).weights) for _ in range(15)])
        for parts in ((2000, 0), (1900, 100))
    )
    assert steady > 3 * changed


def test_the_weights_do_not_depend_on_units():
    rows = pairs_of(flipping(500, 100, np.random.default_rng(0)))
    assert reweight(rows * 1e6).weights == pytest.approx(reweight(rows).weights)


@pytest.mark.parametrize("rows", [np.ones((1, 2)), np.zeros((50, 3)), np.ones((500, 2))])
def test_rows_that_say_nothing_are_weighted_alike(rows):
    assert effective_length(reweight(rows).weights) == pytest.approx(len(rows))


def test_the_static_model_learns_the_new_regime_only_when_reweighted():
    examples = [example_of(flipping(900, 450, np.random.default_rng(0)))]
    plain, reweighted = (
        train(examples, Recipe("pointwise", window=1, rounds=1, reweight=each)).static.description["training"]
        for each in (False, True)
    )
    assert reweighted["validation_crps"] < 0.8 * plain["validation_crps"]
    assert reweighted["effective_share"] < 0.4


def test_the_command_says_what_the_history_is_worth(tmp_path):
    values = flipping(300, 300, np.random.default_rng(0))
    lines = (f"{1_700_000_000 + 3600 * i},{'' if i % 50 == 7 else value}" for i, value in enumerate(values))
    (tmp_path / "flip.csv").write_text("\n".join(["t,y", *lines]))
    options = ("--encoder", "pointwise", "--rounds", 1, "--windows", 2, "--reweight", "--output", tmp_path / "model")
    assert "The reweighted history is worth" in motecast("train", tmp_path / "flip.csv", *options).stderr
    assert "effective_share" in (tmp_path / "model" / "model.json").read_text()
