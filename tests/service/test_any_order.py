"""Any order, batching and repetition of the same accepted observations gives the same forecast."""

import numpy as np
import pytest

from motecast.service.api.observations import parse_rows
from motecast.service.engine.local import LocalFleet
from motecast.service.series.answers import Forecast
from motecast.service.series.outlook import Question
from tests.support import DAY, HOUR, MINUTE, START, assert_same_forecast, daily_cycle

SETTINGS = [
    {},
    {"timezone": "America/New_York"},
    {"gaps": "zero"},
    {"kind": "counter"},
    {"aggregate": "sum", "gaps": "zero"},
    {"aggregate": "mean"},
    {"aggregate": "last", "kind": "counter"},
]


def draw_rows(rng, settings, length, step):
    steps = np.flatnonzero(rng.random(length) > rng.choice([0, 0.1]))
    if "aggregate" in settings:
        steps = np.repeat(steps, rng.integers(1, 3, len(steps)))
        times = np.unique(step * steps + rng.integers(step, size=len(steps)))
    else:
        jitter = rng.uniform(-0.05, 0.05, len(steps)) * (step < DAY) * rng.integers(2)
        strays = rng.choice(steps, length // 200) + 0.3
        times = np.unique(step * np.r_[steps + jitter, strays]).round(3)
    values = daily_cycle(len(times), rng)
    if settings.get("kind") == "counter":
        values = values.cumsum() % 50_000
    values[rng.random(len(values)) < 0.02] = np.nan
    origin = START - 3400 * step
    return [{"t": origin + t, "y": y} for t, y in zip(times.tolist(), values.tolist(), strict=True)]


def disordered(rng, rows):
    """Requests of any size, with rows up to 1,000 places late, some repeated, and some first sent wrong."""
    lateness = rng.choice([0, 30, 1000], len(rows), p=[0.8, 0.15, 0.05]) * rng.random(len(rows))
    timed = [(i + late, row) for i, (row, late) in enumerate(zip(rows, lateness, strict=True))]
    for i in rng.choice(len(rows), 10):
        timed += [(timed[i][0] - 5 * rng.random(), rows[i] | {"y": 0.5}), (timed[i][0] + 50 * rng.random(), rows[i])]
    sequence, request = [row for _, row in sorted(timed, key=lambda pair: pair[0])], {}
    size = 1
    for row in sequence:
        # Events that share a stamp within one request would be combined.
        if len(request) == size or row["t"] in request:
            yield list(request.values())
            request, size = {}, rng.choice([1, 2, 10, len(rows) // 6])
        request[row["t"]] = row
    yield list(request.values())


def forecast_after(catalogue, settings, requests):
    fleet = LocalFleet(catalogue)
    fleet.change({"s": [lambda draft, _: draft.configured(settings)]})
    for rows in requests:
        (receipt,) = fleet.change({"s": [parse_rows({"observations": rows})[0]]})["s"]
        assert not receipt.rejected
    return fleet.ask({"s": Question(24, Forecast())})["s"]


@pytest.mark.parametrize("length", [150, 3300], ids=["short", "longer than the log"])
@pytest.mark.parametrize("seed", range(len(SETTINGS)))
def test_order_batching_and_repetition_do_not_matter(catalogue, seed, length):
    rng, settings = np.random.default_rng([seed, length]), SETTINGS[seed]
    step = int(rng.choice([MINUTE, HOUR, DAY]))
    settings = settings | ({"freq": f"{step}s"} if "aggregate" in settings else {})
    rows = draw_rows(rng, settings, length, step)
    at_once = forecast_after(catalogue, settings, [rows])
    one_by_one = [rows[:-40], *([row] for row in rows[-40:])]
    assert_same_forecast(forecast_after(catalogue, settings, one_by_one), at_once)
    assert_same_forecast(forecast_after(catalogue, settings, disordered(rng, rows)), at_once)
