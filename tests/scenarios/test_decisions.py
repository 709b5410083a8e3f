"""The questions that people ask of a forecast."""

import io

import numpy as np
import pandas as pd
import pytest

from tests.support import DAY, MINUTE, Remote, daily_cycle, on_nine_seeds_of_ten, quantiles_of

FIVE_MINUTES, STEPS_A_DAY = 5 * MINUTE, 288


def test_an_outage_corrected_to_null_is_forgotten(new_series):
    def holds(rng):
        series = new_series()
        series.post([*rng.poisson(20, 300), *[0] * 10], step=DAY)
        during = np.mean(series.forecast(7)["mean"])
        assert series.post([None] * 10, first=300, step=DAY)["corrected"] == 10
        return during < 15 and np.abs(np.subtract(series.forecast(7)["mean"], 20)).max() < 2

    on_nine_seeds_of_ten(holds)


def test_a_totals_quantile_is_not_the_sum_of_the_quantiles(new_series):
    def holds(rng):
        series = new_series()
        series.post(100 + 10 * rng.standard_normal(365), step=DAY)
        (total,) = series.bands(7, [0.9], aggregate="sum")[0]
        return abs(total - 734) < 15 and series.bands(7, [0.9]).sum() > total + 40

    on_nine_seeds_of_ten(holds)


def test_a_sawtooth_does_not_fill_the_disk(new_series):
    def holds(rng):
        series, steps = new_series(), np.arange(14 * STEPS_A_DAY)
        series.post(40 + 20 * (steps % 24) / 23 + 0.2 * rng.standard_normal(len(steps)), step=FIVE_MINUTES)
        return series.call("GET", "/breach", above=100, horizon="4d")["probability"] < 0.05

    on_nine_seeds_of_ten(holds)


def test_a_growing_disk_fills_on_time(new_series):
    def holds(rng):
        series, days = new_series(upper=100), np.arange(1 - 14 * STEPS_A_DAY, 1) / STEPS_A_DAY
        series.post(70 + 5 * days + 0.2 * rng.standard_normal(len(days)), step=FIVE_MINUTES)
        breach = series.call("GET", "/breach", above=100, horizon="10d")
        wait = pd.Timestamp(breach["likely_time"]) - pd.Timestamp(series.summary()["newest"])
        return breach["probability"] > 0.95 and wait / pd.Timedelta(days=1) == pytest.approx(6, abs=0.5)

    on_nine_seeds_of_ten(holds)


def test_a_series_ten_minutes_old_is_warming(series):
    series.post([41.0, 47.5, 55.0], step=FIVE_MINUTES)
    breach = series.call("GET", "/breach", above=100, horizon="4d")
    assert breach["drift"]["status"] == "warming"
    assert "only 3 values" in breach["notes"][0]


def test_every_answer_is_read_from_the_same_paths(series):
    series.post(daily_cycle(300, np.random.default_rng(0)))
    forecast = series.forecast(12, paths=512)
    paths, levels = np.array(forecast["paths"]), np.arange(1, 10) / 10
    assert paths.mean(axis=0) == pytest.approx(forecast["mean"])
    assert np.array_equal(np.quantile(paths, levels + 1e-9, axis=0, method="inverted_cdf"), quantiles_of(forecast))
    totals = np.quantile(paths.sum(axis=1), levels + 1e-9, method="inverted_cdf")
    assert series.bands(12, levels, aggregate="sum")[:, 0] == pytest.approx(totals)

    threshold = float(np.median(paths.min(axis=1)))
    breach, crossings = series.call("GET", "/breach", below=threshold, horizon=12), paths <= threshold
    assert breach["probability"] == crossings.any(axis=1).mean()
    assert (
        breach["likely_time"]
        == forecast["t"][int(np.quantile(crossings.argmax(1)[crossings.any(1)], 0.5, method="inverted_cdf"))]
    )
    assert series.call("GET", "/breach", above=1e6)["likely_time"] is None
    assert "threshold" in series.call("GET", "/breach", 422)["detail"]


@pytest.mark.parametrize(
    ("freq", "horizon", "steps"),
    [("h", "2d", 48), ("h", "PT90M", 2), ("B", "2W", 10), ("M", "1Y", 12), ("M", "365d", 12)],
)
def test_a_horizon_may_be_a_duration(new_series, freq, horizon, steps):
    series = new_series(freq=freq)
    series.post([5.0])
    assert len(series.forecast(horizon)["t"]) == steps
    assert "m is minutes" in series.forecast("3m", status=422)["detail"]


def test_forecasts_and_history_come_as_csv_on_request(client):
    series = Remote(client, "=1+1")
    series.post([1.5, None, 3.5])
    table = pd.read_csv(
        io.StringIO(client.get(f"{series.url}/forecast?horizon=2", headers={"accept": "text/csv"}).text)
    )
    assert table["unique_id"].tolist() == ["'=1+1"] * 2
    assert table["0.9"].tolist() == pytest.approx(series.forecast(2)["quantiles"]["0.9"])
    history = client.get(f"{series.url}/observations?format=csv&limit=2").text
    assert history == "unique_id,ds,y\n'=1+1,2025-01-01T01:00:00Z,\n'=1+1,2025-01-01T02:00:00Z,3.5\n"


def test_too_much_in_one_call_is_refused(client, series):
    series.post([1, 2, 3])
    body = {"ids": [series.id, *map(str, range(999))], "horizon": "100d", "aggregate": "sum"}
    assert client.post("/v1/forecasts", json=body).status_code == 413
