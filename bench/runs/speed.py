"""The speed targets: updates and forecasts side by side with a service that has no model, River and Chronos.

Histories differ in length, so each turn has its share of the work that comes only now and then: advancing a
snapshot, and a forecast for the track record. A figure is the mean of a turn, and the median of several turns.
An argument gives another number of series.
"""

import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np

from bench.feeds import Feeds
from bench.load import request, send_all
from bench.models import HOURLY, default_model
from bench.report import print_table
from bench.rivals import baseline_server, chronos_seconds, hourly_values, river_seconds
from bench.servers import motecast_server
from motecast.models.drift.monitored import Monitored
from motecast.models.forecaster import Batch, Observations, Shape
from motecast.service.series.retention import BLOCK

HISTORY, HORIZON, TURNS = 2048, 24, 5


class Row(NamedTuple):
    work: str
    ours: float  # seconds for each observation or forecast
    other_name: str
    other: float
    must: float
    goal: float
    is_cost: bool = False  # the ratio is of times and must be small, rather than of rates

    def cells(self) -> list[str]:
        ratio, sign = (self.ours / self.other, "≤") if self.is_cost else (self.other / self.ours, "≥")
        is_met, is_at_goal = (ratio <= bound if self.is_cost else ratio >= bound for bound in (self.must, self.goal))
        return [
            self.work,
            f"{self.ours * 1e6:,.1f} µs",
            f"{self.other_name} {self.other * 1e6:,.1f} µs",
            f"{ratio:.2f} × {'the time' if self.is_cost else 'the rate'}",
            f"{sign} {self.must:g} ×",
            f"{sign} {self.goal:g} ×",
            "goal met" if is_at_goal else "must met" if is_met else "NOT MET",
        ]


def _in_turns(*sides: Callable[[], float]) -> list[float]:
    """Alternately, so that a slow spell of the machine falls on every side."""
    return np.median([[side() for side in sides] for _ in range(TURNS)], axis=0).tolist()


def _seconds_each(port: int, requests: list[bytes], connections: int = 1) -> float:
    return 1 / send_all(port, requests, connections).rate


def _fill(port: int, feeds: Feeds, ids: list[str]) -> None:
    send_all(port, [feeds.post(each, HISTORY + i * BLOCK // len(ids)) for i, each in enumerate(ids)], 4)


def _updates(ours: int, baseline: int, ids: list[str], feeds: Feeds) -> Iterator[Row]:
    def singles(port: int, feed: Feeds, rounds: int, connections: int) -> Callable[[], float]:
        return lambda: _seconds_each(port, [feed.post(each) for each in ids * rounds], connections)

    def batches() -> float:
        return _seconds_each(ours, [feeds.post_batch(ids) for _ in range(5)]) / len(ids)

    def history() -> float:
        return _seconds_each(ours, [feeds.post(f"long{len(feeds.sent)}", 10_000) for _ in range(2)]) / 10_000

    many, other, batch, long = _in_turns(
        singles(ours, feeds, 3, 64), singles(baseline, Feeds(), 3, 64), batches, history
    )
    lone, other_lone = _in_turns(singles(ours, feeds, 1, 1), singles(baseline, Feeds(), 1, 1))
    yield Row(f"One observation a request, 64 connections, {len(ids):,} series", many, "baseline", other, 1.2, 2)
    yield Row("The same, one connection", lone, "baseline", other_lone, 2.5, 1.5, is_cost=True)
    yield Row(f"`POST /v1/observations`, one point for each of {len(ids):,} series", batch, "baseline", other, 4, 10)
    yield Row("History, 10,000 points in one request", long, "baseline", other, 15, 50)


def _model_seconds(series: int) -> float:
    """One point for each series in one call, in place, with the drift monitor."""
    model, shape, values = Monitored(default_model()), Shape(HOURLY), hourly_values(HISTORY + 2 * BLOCK + series)

    def at(steps: np.ndarray) -> Observations:
        return Observations(steps, steps, values[steps, None], np.empty((len(steps), 0)))

    states = [model.update([model.start(shape)], [at(np.arange(HISTORY))])[0].state]
    for step in range(HISTORY, HISTORY + BLOCK - 1):
        states.append(model.update(states[-1:], [at(np.array([step]))])[0].state)
    ages, times = np.arange(series) % BLOCK, []
    buffers = np.array([states[age].buffer for age in ages])
    for turn in range(10 * TURNS):
        batch = Batch.of(buffers, np.ones(series, np.int64), at(HISTORY + ages + turn))
        started = time.perf_counter()
        model.advance(shape, batch)
        times.append(time.perf_counter() - started)
        buffers = batch.buffers
    return float(np.median(np.reshape(times, (TURNS, -1)).mean(axis=1))) / series


def _forecasts(port: int, ids: list[str]) -> Iterator[Row]:
    lone, batch, other_lone, other_batch = _in_turns(
        lambda: _seconds_each(port, [request(f"/v1/series/{each}/forecast?horizon={HORIZON}") for each in ids]),
        lambda: _seconds_each(port, [request("/v1/forecasts", {"ids": ids, "horizon": HORIZON})] * 2) / len(ids),
        lambda: chronos_seconds(HISTORY, HORIZON, 1),
        lambda: chronos_seconds(HISTORY, HORIZON, 64),
    )
    yield Row(f"A {HORIZON}-step forecast over HTTP, not cached", lone, "chronos-bolt-tiny", other_lone, 10, 20)
    yield Row(f"`POST /v1/forecasts`, {len(ids):,} series", batch, "chronos-bolt-tiny, batched", other_batch, 30, 80)


def _minutes(port: int, ids: list[str], feeds: Feeds) -> Row:
    """At 64 connections, where the size of the state shows most, with as many series on each side."""
    hourly_ids, minute_feeds = ids[:: -(-len(ids) // BLOCK)], Feeds(60)
    _fill(port, minute_feeds, minute_ids := [f"minutes-{each}" for each in hourly_ids])
    minutes, hourly = _in_turns(
        lambda: _seconds_each(port, [minute_feeds.post(each) for each in minute_ids * 12], 64),
        lambda: _seconds_each(port, [feeds.post(each) for each in hourly_ids * 12], 64),
    )
    return Row("One observation at a 1-minute step", minutes, "hourly", hourly, 1.5, 1.1, is_cost=True)


def _rows(series: int) -> Iterator[Row]:
    ids, feeds = [f"s{i}" for i in range(series)], Feeds()
    model = Row("Model update alone, batched", _model_seconds(series), "River", river_seconds(HISTORY), 3, 0.5, True)
    with (
        tempfile.TemporaryDirectory() as folder,
        motecast_server("--data-dir", Path(folder, "ours")) as ours,
        baseline_server(Path(folder, "baseline")) as baseline,
    ):
        _fill(ours.port, feeds, ids)
        yield from _updates(ours.port, baseline.port, ids, feeds)
        yield model
        yield from _forecasts(ours.port, ids)
        yield _minutes(ours.port, ids, feeds)


def main(series: str = "1000") -> None:
    header = ["Work", "Motecast", "The other side", "Ratio", "Must", "Goal", "Result"]
    print_table(header, (row.cells() for row in _rows(int(series))))
