"""Drift events and anomaly scores, as a user meets them."""

import io
import re
import time

import numpy as np
import pandas as pd
import pytest

from tests.support import DAY, HOUR, MINUTE, START, daily_cycle, motecast, on_nine_seeds_of_ten


def kinds(series):
    return [event["kind"] for event in series.drift()["events"]]


def test_a_level_shift_is_told_in_a_sentence_and_passes(series):
    values, first = daily_cycle(800, np.random.default_rng(0)), (int(time.time()) - START) // HOUR - 799
    values[690:] += 31
    series.post(values[:700], first)
    drift, onset = series.drift(), pd.Timestamp(START + (first + 690) * HOUR, unit="s", tz="UTC")
    (event,) = drift["events"]
    assert (event["kind"], pd.Timestamp(event["onset"]), drift["steps_since_change"]) == ("level", onset, 9)
    assert event["size"] == pytest.approx(31, abs=4)
    assert re.match(r"Level rose by (2[7-9]|3[0-5])%", event["text"])
    assert f"% on {onset.day} {onset.month_name()} at {onset:%H:%M}; the forecast" in event["text"]
    assert drift["status"] == "stale"
    series.post(values[700:], first + 700)
    assert series.drift()["status"] == "stable"
    assert series.drift()["events"][0]["text"].endswith("the forecast has caught up")


def test_a_new_seasonal_pattern_is_one_event_of_its_kind(new_series):
    def holds(rng):
        series, hours = new_series(), np.arange(720)
        series.post(daily_cycle(720, rng, noise=1) + 20 * (hours >= 600) * np.cos(2 * np.pi * hours / 24))
        return kinds(series) == ["season"]

    on_nine_seeds_of_ten(holds)


@pytest.mark.parametrize("onset", [200, 1500, 3500])
def test_a_minute_series_is_watched_from_its_first_day(series, onset):
    minutes = np.arange(onset + 1600)
    series.post(30 + 30 * (minutes >= onset) + 2 * np.random.default_rng(0).standard_normal(len(minutes)), step=MINUTE)
    assert [event["size"] for event in series.drift()["events"]] == [pytest.approx(30, abs=4)]


def test_sales_that_grow_with_their_pattern_are_a_change_of_level(series):
    days = np.arange(400)
    usual = np.array([150, 160, 170, 180, 220, 286, 230])[days % 7]
    series.post(usual * np.where(days >= 300, 1.3, 1) + 8 * np.random.default_rng(0).standard_normal(400), step=DAY)
    (event,) = series.drift()["events"]
    assert (event["kind"], event["size"]) == ("level", pytest.approx(0.3 * usual.mean(), abs=6))


def test_inputs_that_move_are_not_conditional_drift(new_series):
    def holds(rng):
        series, temperature = new_series(), rng.standard_normal(700) + 5 * (np.arange(700) >= 650)
        series.post(50 + 3 * temperature + rng.standard_normal(700), temp=temperature)
        return [(event["kind"], event["subject"]) for event in series.drift()["events"]] == [
            ("covariate_shift", "temp")
        ]

    on_nine_seeds_of_ten(holds)


def test_a_promotion_that_stops_working_is_named(new_series):
    def holds(rng):
        series, days = new_series(), np.arange(350)
        promo = np.r_[np.zeros(200, bool), rng.permutation(75) < 15, rng.permutation(75) < 15]
        series.post(50 + promo * np.where(days < 275, 30, 10) + 5 * rng.standard_normal(350), step=DAY, promo=promo)
        falls = [
            event for event in series.drift()["events"] if event["kind"] == "covariate_effect" and event["size"] < 0
        ]
        return len(falls) == 1 and "promo" in falls[0]["text"]

    on_nine_seeds_of_ten(holds)


def test_a_lone_spike_is_an_anomaly_and_no_event(new_series):
    def holds(rng):
        series, values = new_series(), 100 + 2 * rng.standard_normal(600)
        ordinary, spike = series.post(values[:499])["anomaly_score"], series.post([1e9], first=499)["anomaly_score"]
        series.post(values[500:], first=500)
        timeline = series.call("GET", "/timeline", limit=101)
        is_marked = np.array(timeline["anomaly_score"]) > timeline["anomaly_threshold"]
        return ordinary < 0.5 < 0.99 < spike and is_marked[0] and is_marked.sum() == 1 and not kinds(series)

    on_nine_seeds_of_ten(holds)


def test_a_change_of_the_clocks_is_no_event(new_series):
    def holds(rng):
        series, index = (
            new_series(timezone="Europe/Berlin"),
            pd.date_range("2026-02-20", "2026-04-05", freq="h", tz="Europe/Berlin"),
        )
        series.post_at(
            [t.isoformat() for t in index],
            50 + 40 * np.exp(-((index.hour - 9.0) ** 2) / 3) + rng.standard_normal(len(index)),
        )
        return not kinds(series)

    on_nine_seeds_of_ten(holds)


def test_a_counters_reset_is_no_event(new_series):
    series, readings = new_series(kind="counter"), np.random.default_rng(0).poisson(60, 400).cumsum().astype(float)
    readings[301:] -= readings[300] - 20
    readings[300] = np.nan
    series.post(readings, step=MINUTE)
    assert (series.summary()["resets"], kinds(series)) == (1, [])


def test_an_outage_corrected_to_null_takes_its_event_with_it(new_series):
    def holds(rng):
        series = new_series()
        series.post([*rng.poisson(20, 300), *[0] * 10], step=DAY)
        during = kinds(series)
        series.post([None] * 10, first=300, step=DAY)
        return during == ["level"] and not kinds(series)

    on_nine_seeds_of_ten(holds)


def test_the_track_record_is_that_of_the_forecasts_served(series):
    values, bands = daily_cycle(1000, np.random.default_rng(0)), []
    series.post(values[:960])
    for step in range(960, 1000):
        bands.append(series.bands(1)[:, 0])
        series.post([values[step]], first=step)
    timeline = series.call("GET", "/timeline", limit=40)
    assert pytest.approx(np.array(bands), abs=0.8) == np.array([timeline[name] for name in ("low", "median", "high")]).T
    # With independent noise, the best forecast has 1/√2 of seasonal naive's error.
    for record in series.drift()["track_record"].values():
        assert record["coverage"] == pytest.approx(0.8, abs=0.09)
        assert record["skill"] == pytest.approx(1 - 0.5**0.5, abs=0.1)


def test_the_command_puts_the_worst_first(tmp_path):
    rng, hours = np.random.default_rng(0), np.arange(2500)
    table = pd.DataFrame({name: daily_cycle(2500, rng) for name in ("calm", "=old", "fresh")})
    table["=old"] += 40 * (hours >= 700)
    table["fresh"] -= 40 * (hours >= 2480)
    table.set_index(pd.date_range("2025-01-01", periods=2500, freq="h", name="ds")).to_csv(tmp_path / "a.csv")
    assert motecast("drift", tmp_path / "a.csv").stdout.startswith("fresh: drifting; skill +")
    events = pd.read_csv(io.StringIO(motecast("drift", tmp_path / "a.csv", "--csv").stdout))
    assert events.loc[events["kind"] == "level", ["unique_id", "kind", "onset"]].to_numpy().tolist() == [
        ["fresh", "level", "2025-04-14T08:00:00Z"],
        ["'=old", "level", "2025-01-30T04:00:00Z"],
    ]
