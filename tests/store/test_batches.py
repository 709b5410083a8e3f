"""Series that are planned, stored and forecast together come out as each does alone."""

import numpy as np
import pytest

from motecast.models.forecaster import Observations
from motecast.service.api.managing import configuring
from motecast.service.api.observations import parse_columns
from motecast.service.engine.local import LocalFleet
from motecast.service.series.appending import plan_appends
from motecast.service.series.cards import track_record_of
from motecast.service.series.retention import BLOCK, KEPT_STEPS
from tests.store.workers import NEXT_DAY, VALUES, as_json, delivery_of, hours, synchronous, workers
from tests.support import HOUR, START, assert_same_forecast

HISTORY = 40
SETTINGS = [
    {},
    {"kind": "count", "upper": 100},
    {"freq": "h", "aggregate": "sum"},
    {"freq": "h", "kind": "counter"},
    {"timezone": "Asia/Kolkata"},
    {"holidays": "US"},
]


def rows_of(number, steps):
    """Each series has its own values and its own second of the hour, and some have a category."""
    rows = [{"t": START + HOUR * step + 37 * number, "y": 50 * step + VALUES[step + number]} for step in steps]
    for step, row in zip(steps, rows, strict=True) if number % 7 == 3 else ():
        row["x"] = {"shift": "ab"[(step + number) % 2]}
    return rows


def history_of(number):
    return [configuring(SETTINGS[number % len(SETTINGS)]), delivery_of(rows_of(number, range(HISTORY)))]


@synchronous
async def test_a_mixed_batch_gives_what_each_whole_history_gives(redis, catalogue):
    news = {f"s{i}": rows_of(i, range(HISTORY, HISTORY + 1 + i % 3)) for i in range(90)}
    news["s6"] += rows_of(6, [HISTORY - 2])  # late, and a duplicate
    news["s12"][0]["x"] = {"new": 1}
    flat = [row | {"id": key} for key, rows in news.items() for row in rows]
    deliveries, _ = parse_columns({field: [row.get(field) for row in flat] for field in ("id", "t", "y", "x")})
    async with workers(redis.url, catalogue, 2) as (engine, other):
        await engine.change_many([(f"s{i}", change) for i in range(len(news)) for change in history_of(i)])
        receipts = await engine.change_many(list(deliveries.items()))
        answers = await other.ask_many(list(news), NEXT_DAY)
    assert [receipt.accepted for receipt in receipts] == [1 + i % 3 for i in range(len(news))]
    for i, (key, rows) in enumerate(news.items()):
        alone = LocalFleet(catalogue)
        *_, receipt = alone.change({key: [*history_of(i), delivery_of(rows)]})[key]
        assert_same_forecast(as_json(answers[i]), as_json(alone.ask({key: NEXT_DAY})[key]))
        if key != "s6":
            assert receipts[i].anomaly_score == pytest.approx(receipt.anomaly_score, abs=1e-3)


def test_one_odd_row_sends_only_its_own_series_to_the_log(catalogue):
    fleet, wall = LocalFleet(catalogue), np.datetime64("2025-10-26T02:00")  # the clocks pass this hour twice

    def at(hours):
        return delivery_of([{"t": str(wall + np.timedelta64(hour, "h")), "y": hour % 5} for hour in hours])

    ends = {"a": -9, "repeated": 0, "b": -7, "c": -5, "late": -5}
    zone = configuring({"timezone": "Europe/Berlin"})
    fleet.change({key: [zone, at(range(end - HISTORY, end))] for key, end in ends.items()})
    changes = {key: [at([end - 3 * (key == "late")])] for key, end in ends.items()}
    known = {key: series for key, (series, _) in fleet.kept.items()}
    assert set(plan_appends(known, changes, catalogue, 2**62)) == {"a", "b", "c"}


def test_a_snapshot_costs_the_track_record_nothing(catalogue):
    fleet, count = LocalFleet(catalogue), KEPT_STEPS + 2 * BLOCK
    fleet.change({"s": [hours(count)]})
    series, log = fleet.kept["s"]
    model, steps = catalogue.get("default"), series.tally.newest_step + np.arange(1 - count, 1)
    whole = Observations(steps, steps, np.array(VALUES[:count])[:, None], np.empty((count, 0)))
    (direct,) = model.update([model.start(series.definition.shape)], [whole])
    expected = track_record_of(series._replace(progress=series.progress._replace(state=direct.state)))
    assert log.snapshot
    assert expected["ahead"]["count"] > 100
    assert track_record_of(series)["ahead"] == pytest.approx(expected["ahead"], abs=0.011)
