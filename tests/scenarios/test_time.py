"""Time as data really has it."""

import time

import numpy as np
import pandas as pd
import pytest

from motecast.service.series.retention import BLOCK, DETAILED_ROWS, KEPT_STEPS
from tests.support import DAY, HOUR, MINUTE, START, assert_same_forecast, daily_cycle, on_nine_seeds_of_ten

BERLIN = "Europe/Berlin"
VALUES = daily_cycle(3500, np.random.default_rng(0))


def iso(index):
    return [moment.isoformat() for moment in index]


def in_utc(text):
    return pd.Timestamp(text).tz_convert("UTC").strftime("%Y-%m-%dT%H:%MZ")


@pytest.mark.parametrize("stamped", [lambda index: index.tz_convert("UTC"), lambda index: index.tz_localize(None)])
def test_a_local_peak_keeps_its_hour_when_the_clocks_change(new_series, stamped):
    def holds(rng):
        series, index = (
            new_series(timezone=BERLIN),
            pd.date_range("2026-02-01", "2026-03-27 23:00", freq="h", tz=BERLIN),
        )
        series.post_at(
            iso(stamped(index)), 50 + 40 * np.exp(-((index.hour - 9.0) ** 2) / 3) + rng.standard_normal(len(index))
        )
        forecast = series.forecast(71)
        saturday, monday = (forecast["t"][first + np.argmax(forecast["mean"][first : first + 24])] for first in (0, 47))
        return (in_utc(saturday), in_utc(monday)) == ("2026-03-28T08:00Z", "2026-03-30T07:00Z")

    on_nine_seeds_of_ten(holds)


@pytest.mark.parametrize(("day", "steps"), [("2026-03-29", 92), ("2026-10-25", 100)])
@pytest.mark.parametrize("batch", [1000, 7, 1])
def test_short_and_long_days_keep_every_step(new_series, day, steps, batch):
    series, midnight = new_series(timezone=BERLIN), pd.Timestamp(day, tz=BERLIN)
    index = pd.date_range(midnight - pd.Timedelta(hours=10), periods=40 + steps, freq="15min")
    walls, values = iso(index.tz_localize(None)), VALUES[: len(index)]
    series.post_at(walls[:40], values[:40])
    assert sum(t.startswith(day) for t in series.forecast(120)["t"]) == steps
    for first in range(40, len(index), batch):
        for _ in ("sent", "sent again"):
            series.post_at(walls[first : first + batch], values[first : first + batch])
    assert series.post_at(walls[::-1], values[::-1])["duplicates"] == len(index)
    assert (series.history()["t"], series.history()["y"]) == (iso(index), values.tolist())


def test_a_time_that_the_clocks_skip_is_rejected(new_series):
    receipt = new_series(timezone=BERLIN).post_at(["2026-03-29T01:30", "2026-03-29T02:30"], [1, 2])
    assert receipt["accepted"] == 1
    assert "skip this time" in receipt["rejected"][0]["reason"]


def test_an_event_in_the_repeated_hour_is_applied_once(new_series):
    series = new_series(timezone=BERLIN, freq="D", aggregate="sum")
    rows = [{"t": f"2026-10-25T02:{minute}", "y": 5, "event_id": minute} for minute in (50, 10)]
    series.post_rows(rows)
    assert series.post_rows(rows[1:])["duplicates"] == 1


def test_stamps_without_a_zone_move_with_the_series(new_series):
    early, late = new_series(timezone=BERLIN), new_series()
    for series in (early, late):
        series.post_at(iso(pd.date_range("2026-01-01", periods=200, freq="h")), VALUES[:200])
    late.configure(timezone=BERLIN)
    assert_same_forecast(early.forecast(), late.forecast())


def test_epoch_seconds_and_milliseconds_are_one_instant(series):
    receipt = series.post_at([1767225600, 1767225600000, "2026-01-01T01:00:00+01:00", "1767225600"], [1] * 4)
    assert (receipt["accepted"], receipt["duplicates"]) == (1, 3)


@pytest.mark.parametrize("history", [1, 100])
def test_a_point_ten_years_ahead_is_rejected_and_the_next_accepted(series, history):
    hour = (int(time.time()) - START) // HOUR
    series.post(VALUES[:history], first=hour - history)
    assert "too far ahead" in series.post([100], first=hour + 87_600)["rejected"][0]["reason"]
    assert series.post([100], first=hour)["accepted"] == 1
    assert pd.Timestamp(series.forecast(1)["t"][0]).timestamp() == START + (hour + 1) * HOUR


def test_a_point_from_a_wrong_clock_is_remarked_on_and_can_be_removed(series):
    step = (int(time.time()) - START) // 10
    series.post(VALUES[:100], first=step - 100, step=10)
    before = series.forecast()
    assert "far ahead" in series.post([100], first=step + 7200, step=10)["notes"][0]
    assert series.call("DELETE", "/observations", start=START + 10 * (step + 7200))["removed"] == 1
    assert_same_forecast(series.forecast(), before)


def test_a_duplicate_changes_nothing_and_a_correction_stands(new_series):
    series, direct = new_series(), new_series()
    first = series.post([*VALUES[:50], 5])
    again = series.post([5], first=50)
    assert (again["accepted"], again["duplicates"], again["version"]) == (0, 1, first["version"])
    assert series.post([7], first=50)["corrected"] == 1
    direct.post([*VALUES[:50], 7])
    assert series.history()["y"][-1] == 7
    assert_same_forecast(series.forecast(), direct.forecast())


def test_late_points_and_late_history_give_the_forecast_of_order(new_series):
    in_order, late_point, late_history = new_series(), new_series(), new_series()
    in_order.post(VALUES[:100])
    for step in [*range(94), *range(95, 100), 94]:
        late_point.post([VALUES[step]], first=step)
    late_history.post(VALUES[90:100], first=90)
    late_history.post(VALUES[:90])
    assert_same_forecast(late_point.forecast(), in_order.forecast())
    assert_same_forecast(late_history.forecast(), in_order.forecast())


def test_a_point_older_than_the_kept_log_is_reported(series):
    series.post(VALUES)
    receipt = series.post([1, 2], first=(len(VALUES) - KEPT_STEPS) // BLOCK * BLOCK - 1)
    assert (receipt["corrected"], receipt["rejected"][0]["index"]) == (1, 0)
    assert "older than the kept log" in receipt["rejected"][0]["reason"]
    assert series.summary()["kept_rows"] >= KEPT_STEPS


def test_no_row_means_no_sale_only_if_you_say_so(new_series):
    def holds(rng):
        days = np.sort(np.r_[0, rng.choice(np.arange(1, 99), 8, replace=False), 99])
        means = []
        for gaps in ("zero", "missing"):
            series = new_series(gaps=gaps)
            series.post_at(START + DAY * days, [4] * 10)
            means.append(np.mean(series.forecast(14)["mean"]))
        return 0.25 <= means[0] <= 0.6 and means[1] == pytest.approx(4, abs=0.3)

    on_nine_seeds_of_ten(holds)


def test_filling_too_many_zeros_is_refused_quickly(new_series):
    assert "longer freq" in new_series(freq="s", gaps="zero").post(VALUES[:2000], status=413)["detail"]


def test_a_counter_is_forecast_as_a_rate_through_a_reset(new_series):
    series = new_series(kind="counter")
    series.post([100, 160, float("nan"), 20, 80], step=MINUTE)
    low, median, _ = series.bands(5, (0.001, 0.5, 0.9))
    assert series.summary()["resets"] == 1
    assert low.min() >= 0
    assert median == pytest.approx(60, rel=0.05)


@pytest.mark.parametrize(
    ("start", "freq", "name"),
    [
        ("2025-01-01", "250ms", "250ms"),
        ("2025-01-01 00:00:07", "15s", "15s"),
        ("2025-01-01 00:20", "17h", "17h"),
        ("2025-01-01 18:00", "D", "D"),
        ("2025-01-01", "B", "B"),
        ("2025-01-03", "W-FRI", "W"),
        ("2020-01-06", "28D", "4W"),
        ("2020-01-01", "MS", "M"),
        ("2020-01-31", "ME", "M"),
        ("2020-01-15", pd.DateOffset(months=1), "M"),
        ("2010-02-28", "QE-NOV", "Q"),
        ("1900-07-01", "YS-JUL", "Y"),
    ],
)
def test_the_step_and_its_anchor_are_inferred_through_gaps(series, start, freq, name):
    index = pd.date_range(start, periods=54, freq=freq, tz="UTC")
    kept = np.delete(np.arange(40), [3, 17, 18])
    series.post_at(iso(index[kept]), VALUES[kept])
    assert series.summary()["freq"] == name
    assert pd.to_datetime(series.forecast(14)["t"]).tolist() == index[40:].tolist()


def test_local_midnights_keep_their_dates_without_a_zone(series):
    index = pd.date_range("2026-06-01", periods=161, tz=BERLIN)
    series.post_at(iso(index[:-1]), VALUES[:160])
    assert pd.Timestamp(series.forecast(1)["t"][0]) == index[-1]


@pytest.mark.parametrize("jitter", [1, 12])
def test_jittered_stamps_snap_to_the_grid(new_series, jitter):
    exact, jittered, times = new_series(), new_series(), START + MINUTE * np.arange(300)
    exact.post_at(times, VALUES[:300])
    jittered.post_at(times + np.random.default_rng(0).uniform(-jitter, jitter, 300), VALUES[:300])
    assert_same_forecast(jittered.forecast(), exact.forecast())


def test_a_collector_that_runs_slow_keeps_its_round_step(series):
    series.post_at(START + 60.4 * np.arange(len(VALUES)), VALUES)
    assert series.summary()["freq"] == "min"


def test_a_wrong_guess_at_the_step_is_put_right(new_series):
    series, direct = new_series(), new_series()
    series.post(VALUES[:100:2], step=2 * HOUR)
    assert series.summary()["freq"] == "2h"
    assert "replayed" in series.post_at(START + HOUR * np.arange(1, 100, 2), VALUES[1:100:2])["notes"][0]
    direct.post(VALUES[:100])
    assert_same_forecast(series.forecast(), direct.forecast())


def test_strays_are_kept_and_reported_but_do_not_change_the_step(series):
    series.post(VALUES[:3100])
    receipt = series.post_at(START + 3099 * HOUR + MINUTE * np.arange(1, 8), VALUES[:7])
    assert "7 of these rows share a step of h" in receipt["notes"][0]
    assert (series.summary()["freq"], series.history()["y"][-7:]) == ("h", VALUES[:7].tolist())


def test_a_step_longer_than_the_datas_follows_the_calendar(new_series):
    series = new_series(freq="D")
    series.post(VALUES[:240])
    assert series.forecast(1)["t"] == ["2025-01-11T00:00:00Z"]


@pytest.mark.parametrize("aggregate", ["sum", "mean", "last"])
def test_events_give_the_forecast_of_their_steps(new_series, aggregate):
    rng, days = np.random.default_rng(0), 100
    seconds = np.sort(rng.choice(days * DAY, DETAILED_ROWS + 5000, replace=False))
    events = pd.Series(rng.gamma(2, 3, len(seconds)), pd.to_datetime(START + seconds, unit="s", utc=True))
    series, stepped = new_series(freq="D", aggregate=aggregate, timezone=BERLIN), new_series(timezone=BERLIN)
    for part in np.array_split(np.arange(len(events)), 7):
        series.post_at(iso(events.index[part]), events.iloc[part].tolist())
    assert series.summary()["kept_rows"] < DETAILED_ROWS
    # A correction replays the merged steps.
    events.iloc[-3000] = 50.0
    assert series.post_at(iso(events.index[[-3000]]), [50.0])["corrected"] == 1
    assert "step is closed" in series.post_at([START + 5 * DAY + 0.5], [1])["rejected"][0]["reason"]
    assert "already merged" in series.configure(409, freq="h")["detail"]

    by_day = events.tz_convert(BERLIN).resample("D").agg(aggregate)
    stepped.post_at(iso(by_day.index), [*by_day.iloc[:-1], None])  # the newest step is still open
    assert_same_forecast(series.forecast(7), stepped.forecast(7))


def test_events_at_one_stamp_are_combined_within_a_request_and_told_apart_by_id(new_series):
    series = new_series(freq="D", aggregate="sum")
    for expected in ("accepted", "duplicates"):
        assert series.post_at([START] * 3, [1, 2, 2])[expected] == 3
        assert series.post_rows([{"t": START, "y": 10, "event_id": "r-1"}])[expected] == 1
    assert sorted(series.history()["y"]) == [5, 10]
    assert "still open" in series.forecast(status=409)["detail"]
    series.post([1], first=1, step=DAY)
    assert series.bands(1)[1, 0] == pytest.approx(15, rel=0.1)


def test_history_in_pages_fits_before_a_nearly_full_log(new_series):
    paged, direct, values = new_series(), new_series(), daily_cycle(2999 + KEPT_STEPS + BLOCK, np.random.default_rng(0))
    for first, end in ((3000, len(values)), (0, 1000), (1000, 2000), (2000, 3000)):
        assert paged.post(values[first:end], first)["accepted"] == end - first
    direct.post(values)
    assert_same_forecast(paged.forecast(), direct.forecast())


def test_event_history_may_be_cut_within_a_step_after_live_data(new_series):
    series, minutes = new_series(freq="D", aggregate="sum"), 2 * DETAILED_ROWS + 100
    series.post([1440] * 60, first=30, step=DAY)
    for first, count in ((0, minutes // 2), (minutes // 2, minutes // 2)):
        assert series.post([1] * count, first, step=MINUTE)["accepted"] == count


def test_the_history_of_events_can_be_posted_again(client, new_series):
    series = new_series(freq="D", aggregate="sum")
    series.post_rows([{"t": START, "y": 1, "event_id": name} for name in ("a", "b", None)])
    table = client.get(f"{series.url}/observations?format=csv").content
    assert (
        client.post(f"{series.url}/observations", content=table, headers={"content-type": "text/csv"}).json()[
            "duplicates"
        ]
        == 3
    )
