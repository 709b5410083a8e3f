"""Kinds of numbers that forecasting tools get wrong."""

import numpy as np
import pytest

from tests.support import DAY, daily_cycle, on_nine_seeds_of_ten, quantiles_of


def test_zeros_are_forecast_as_zeros(series):
    series.post([0] * 200, step=DAY)
    forecast = series.forecast()
    assert forecast["quantiles"]["0.5"] == [0] * 24
    assert max(forecast["mean"]) < 0.05


@pytest.mark.parametrize("step", [DAY, 3600])
def test_rare_counts(new_series, step):
    def holds(rng):
        series = new_series()
        series.post(rng.poisson(0.3, 500), step=step)
        forecast = series.forecast(7, quantiles="0.5,0.95")
        median, high = quantiles_of(forecast)
        return not median.any() and set(high) <= {1, 2} and 0.2 <= min(forecast["mean"]) <= max(forecast["mean"]) <= 0.4

    on_nine_seeds_of_ten(holds)


def test_quantiles_do_not_depend_on_which_others_are_asked_for(series):
    series.post(daily_cycle(300, np.random.default_rng(0)))
    levels = (0.001, 0.01, 0.1, 0.25, 0.4999, 0.5, 0.9, 0.999)
    together = series.bands(48, levels)
    assert (np.diff(together, axis=0) >= 0).all()
    assert np.array_equal(together, [series.bands(48, [level])[0] for level in levels])
    assert np.array_equal(together, series.bands(48, levels[::-1])[::-1])


def test_one_spike_is_scored_and_forgotten(new_series):
    def holds(rng):
        series, values = new_series(), 100 + 2 * rng.standard_normal(505)
        ordinary = series.post(values[:499])["anomaly_score"]
        old_width = np.ptp(series.bands(1))
        score = series.post([1e9], first=499)["anomaly_score"]
        series.post(values[500:], first=500)
        low, median, high = series.bands(48)
        return ordinary < 0.5 < score and np.abs(median - 100).max() < 2 and (high - low).max() < 1.5 * old_width

    on_nine_seeds_of_ten(holds)


def test_a_lasting_move_is_followed(new_series):
    def holds(rng):
        series = new_series()
        series.post(np.r_[np.full(500, 100), np.full(20, 150)] + 2 * rng.standard_normal(520))
        return abs(series.bands(1)[1, 0] - 150) < 3

    on_nine_seeds_of_ten(holds)


@pytest.mark.parametrize("height", [50, 1e5])
def test_a_nightly_spike_is_learnt(new_series, height):
    def holds(rng):
        series, hours = new_series(), np.arange(21 * 24)
        series.post(100 + 2 * rng.standard_normal(len(hours)) + height * (hours % 24 == 3))
        median = series.bands(24)[1] - 100
        return median[3] == pytest.approx(height, rel=0.15) and np.abs(np.delete(median, 3)).max() < 0.06 * height

    on_nine_seeds_of_ten(holds)


def test_updates_update(new_series):
    def holds(rng):
        series, walk = new_series(), rng.standard_normal(500).cumsum()
        series.post(walk - walk[-1] + 100)
        for step, value in enumerate(np.linspace(102, 120, 10), start=500):
            series.post([value], first=step)
        return abs(series.bands(1)[1, 0] - 120) < 3

    on_nine_seeds_of_ten(holds)


def test_sales_are_never_forecast_negative_but_prices_may_be(new_series):
    rng, days = np.random.default_rng(0), np.arange(730)
    sales = (250 + 250 * np.cos(2 * np.pi * days / 365) + 60 * rng.standard_normal(730)).clip(0, 500)
    by_default, counted, prices = new_series(), new_series(kind="count"), new_series()
    for series in (by_default, counted):
        series.post(sales, step=DAY)
    prices.post(sales - 100, step=DAY)
    levels = (0.001, 0.1, 0.5, 0.999)
    assert by_default.bands(350, levels).min() == 0
    assert counted.bands(350, levels).min() == 0
    assert not (counted.bands(350, levels) % 1).any()
    assert prices.bands(350, levels)[1].min() < 0


def test_bounds_hold_and_a_negative_lower_bound_lifts_the_floor(new_series):
    falling = np.linspace(100, 1, 200) + 0.3 * np.random.default_rng(0).random(200)
    falling[3] = 1e9
    bounded, signed = new_series(lower=-5, upper=0.5), new_series(lower=-1000)
    for series in (bounded, signed):
        series.post(falling)
    bands = bounded.bands(48, (0.001, 0.999))
    assert (bands.min(), bands.max()) == (-5, 0.5)
    assert signed.bands(48)[1, -1] == pytest.approx(-23, abs=4)


@pytest.mark.parametrize("size", [1e-200, 1e-95, 1e-9, 1e15, 1e99])
@pytest.mark.parametrize(
    "shape",
    [[1, 2], [3] * 40, [0] * 39 + [1], [1, -1] * 20, [1] + [None] * 30 + [2], [2**-i for i in range(60)]],
    ids=["two", "constant", "one sale", "alternating", "gap", "decay"],
)
def test_any_magnitude_shape_and_length_gives_a_finite_forecast_of_that_size(series, size, shape):
    series.post([value and value * size for value in shape])
    forecast = series.forecast(5)
    assert np.abs([*quantiles_of(forecast), forecast["mean"]]).max() < 20 * (size if size > 1e-100 else 1)
    assert bool(forecast["notes"]) == (np.count_nonzero([value is not None for value in shape]) < 30)
