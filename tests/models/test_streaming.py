"""The shipped model against processes whose right forecast is known."""

import numpy as np
import pytest
from scipy.signal import lfilter
from scipy.stats import norm

from bench.cycles import CYCLES, undeclared_over_declared
from bench.models import HOURLY, default_model, model_loss, rolling_paths, true_loss
from bench.processes import draw_process
from motecast.models.folders import SHIPPED, WEIGHTS_FILE, read_model
from motecast.models.summary import summarise
from tests.support import on_nine_seeds_of_ten

NORMAL_WIDTH = 2.563  # of an 80% interval, in standard deviations


@pytest.fixture
def bands(model):
    def low_median_high(values, horizon, cycles=HOURLY):
        paths = rolling_paths(model, values, [len(values)], horizon, cycles)
        return summarise(paths[0, 0], (0.1, 0.5, 0.9)).quantiles

    return low_median_high


def test_the_weights_are_small_and_say_how_they_were_made():
    assert (SHIPPED / "default" / WEIGHTS_FILE).stat().st_size < 2_000_000
    assert "--seed" in read_model(SHIPPED / "default").description["command"]


@pytest.mark.parametrize(("process", "bound"), [("flip", 1.08), ("dynamic", 1.12), ("sin", 1.08), ("var", 1.15)])
def test_chi_follows_drifting_dynamics(model, process, bound):
    draws, static = [draw_process(process, seed) for seed in range(3)], default_model(adapts=False)
    adapted, held = (
        np.mean([model_loss(m, draw, 1, 2) / true_loss(draw, 1, 2) for draw in draws]) for m in (model, static)
    )
    assert adapted < bound
    assert adapted < held - 0.03


@pytest.mark.parametrize("cycles", [(), (17,), (7, 364), (60, 1440, 10080)])
def test_plain_autoregression_is_near_the_true_model_with_any_cycles(model, cycles):
    values = lfilter([1], [1, -0.7], np.random.default_rng(0).standard_normal(1500))
    starts = np.arange(1000, 1500, 2)
    medians = summarise(rolling_paths(model, values, starts, 1, cycles), [0.5]).quantiles.ravel()
    assert np.abs(values[starts] - medians).mean() < 1.05 * np.abs(values[starts] - 0.7 * values[starts - 1]).mean()


@pytest.mark.parametrize("period", [2, 17, 37, 2000])
def test_a_declared_cycle_is_learnt(bands, period):
    length, horizon = max(6 * period, 300), min(period, 500)
    truth = 10 * np.cos(2 * np.pi * np.arange(length + horizon) / period)
    _, median, _ = bands(truth[:length] + 0.5 * np.random.default_rng(0).standard_normal(length), horizon, (period,))
    assert np.abs(median - truth[length:]).mean() < 1


@pytest.mark.parametrize(("offset", "unit"), [(1e6, 1), (1e12, 1), (-1e9, 1), (0, 1e-30), (0, 1e90)])
def test_neither_offset_nor_unit_matters(bands, offset, unit):
    low, median, high = bands(offset + unit * np.random.default_rng(0).standard_normal(1000), 24)
    assert np.abs(median - offset).max() < 0.4 * unit
    assert (high - low) / unit == pytest.approx(NORMAL_WIDTH, rel=0.2)


@pytest.mark.parametrize("place", [0, 1, 7, 100])
def test_a_wild_value_leaves_no_trace_wherever_it_falls(bands, place):
    values = 100 + 2 * np.random.default_rng(0).standard_normal(150)
    low, _, high = bands(values, 24)
    values[place] = 1e9
    spoilt_low, spoilt_median, spoilt_high = bands(values, 24)
    assert np.abs(spoilt_median - 100).max() < 2
    assert (spoilt_high - spoilt_low < 1.3 * (high - low)).all()


@pytest.mark.parametrize("horizon", [64, 640, 4096])
def test_a_random_walks_interval_holds_at_long_horizons(bands, horizon):
    coverages = []
    for seed in range(12):
        values = np.random.default_rng(seed).standard_normal(2000).cumsum() - 1
        low, _, high = bands(values, horizon)[:, -1]
        coverages.append(np.diff(norm.cdf([low, high], values[-1], horizon**0.5)))
    assert 0.72 < np.mean(coverages) < 0.93


def test_a_steady_trend_does_not_fade(bands):
    def holds(rng):
        _, median, _ = bands(0.05 * np.arange(1000) + rng.standard_normal(1000), 640)
        return median[-1] - 50 == pytest.approx(0.05 * 640, rel=0.12)

    on_nine_seeds_of_ten(holds)


def test_exponential_growth_is_followed(bands):
    def holds(rng):
        _, median, _ = bands(np.exp(0.02 * np.arange(200) + 0.02 * rng.standard_normal(200)), 50, (7, 364))
        return median[-1] == pytest.approx(np.exp(0.02 * 249), rel=0.1)

    on_nine_seeds_of_ten(holds)


def test_gaps_keep_the_phase_and_widen_the_interval(bands):
    rng, truth = np.random.default_rng(0), 10 * np.sin(2 * np.pi * np.arange(1024) / 24)
    values = np.where(rng.random(1000) < 0.4, np.nan, truth[:1000] + rng.standard_normal(1000))
    values[700:831] = np.nan
    assert np.abs(bands(values, 24)[1] - truth[1000:]).mean() < 0.7

    walk = rng.standard_normal(500).cumsum()
    fresh, after_gap = bands(walk, 1), bands(np.r_[walk, np.full(99, np.nan)], 1)
    assert np.ptp(after_gap) / np.ptp(fresh) == pytest.approx(10, rel=0.5)


@pytest.mark.parametrize("keep", [0.0, 0.8, 1.0])
def test_paths_are_correlated_as_the_process_is(model, keep):
    values = lfilter([1], [1, -keep], np.random.default_rng(1).standard_normal(2000))
    totals = rolling_paths(model, values, range(1500, 2000, 25), 12)[:, 0].sum(1).numpy()
    true_deviation = np.linalg.norm(np.cumsum(keep ** np.arange(12)))
    assert totals.std(1).mean() == pytest.approx(true_deviation, rel=0.25)


def test_a_long_cycle_survives_a_featureless_stretch(bands):
    minutes = np.arange(6 * 1440 + 600)
    values = 10 + 50 * (minutes % 1440 >= 700) + np.random.default_rng(0).standard_normal(len(minutes))
    _, median, _ = bands(values, 300, (60, 1440, 10080))
    assert median[[50, 200]] == pytest.approx([10, 60], abs=3)


@pytest.mark.parametrize("name", CYCLES)
def test_an_undeclared_cycle_is_found(model, name):
    assert undeclared_over_declared(model, name, 500, 0.1, draws=2) < 1.2


def test_a_cycle_of_no_whole_number_of_steps_is_found_beside_the_daily_one(bands):
    time = np.arange(1548)
    truth = 10 * np.sin(2 * np.pi * time / 29.5) + 5 * np.sin(2 * np.pi * time / 24)
    _, median, _ = bands(truth[:1500] + 0.5 * np.random.default_rng(0).standard_normal(1500), 48)
    assert np.abs(median - truth[1500:]).mean() < 2.5  # the daily cycle alone would miss by 6.4


def test_a_cycle_that_stops_is_dropped(bands):
    values = np.random.default_rng(0).standard_normal(2000) + 10 * np.sin(np.arange(2000) / 3) * (np.arange(2000) < 700)
    low, median, high = bands(values, 24)
    assert np.abs(median).max() < 0.5
    assert high - low == pytest.approx(NORMAL_WIDTH, rel=0.25)


def test_a_lasting_shift_is_soon_believed(bands):
    def holds(rng):
        values = 50 + 5 * np.sin(2 * np.pi * np.arange(532) / 24) - 8 * (np.arange(532) >= 500)
        _, median, _ = bands(values[:520] + rng.standard_normal(520), 12)
        return np.abs(median - values[520:]).mean() < 1.5

    on_nine_seeds_of_ten(holds)


def test_a_short_trending_series_is_not_swamped_by_chis_doubt(bands):
    low, median, high = bands(100 + 10 * np.arange(20) + np.random.default_rng(0).standard_normal(20), 6, ())
    assert median[-1] == pytest.approx(350, abs=8)
    assert high[-1] - low[-1] < 40
