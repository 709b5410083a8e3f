"""Whether an update's cost depends on the history or the step, and a forecast's is linear in the horizon."""

import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from redis import Redis

from bench.feeds import Feeds
from bench.load import request, send_all
from bench.report import print_table
from bench.servers import motecast_server
from motecast.service.store.embedded import embedded_redis
from motecast.service.store.store import keys_of

CASES = {
    "hourly, 10,000 points": (3600, 10_000),
    "hourly, 100,000 points": (3600, 100_000),
    "5 minutes, 10,000 points": (300, 10_000),
    "1 minute, 100,000 points": (60, 100_000),
    "1 second, 100,000 points": (1, 100_000),
}
UPDATES = 512  # a turn; it spans one advance of the snapshot


def _updates(port: int, redis: Redis) -> Iterator[list[str]]:
    feeds = {f"s{i}": Feeds(step) for i, (step, _) in enumerate(CASES.values())}
    for (series_id, feed), (_, points) in zip(feeds.items(), CASES.values(), strict=True):
        feed.sent[series_id] = -points
        send_all(port, [feed.post(series_id, points)])
    turns = {series_id: [] for series_id in feeds}
    for _ in range(5):
        for series_id, feed in feeds.items():
            before = redis.info("persistence")["aof_current_size"]
            rate = send_all(port, [feed.post(series_id) for _ in range(UPDATES)]).rate
            turns[series_id].append((1e3 / rate, (redis.info("persistence")["aof_current_size"] - before) / UPDATES))
    for name, (series_id, measured) in zip(CASES, turns.items(), strict=True):
        milliseconds, written = np.median(measured, axis=0)
        stored = sum(redis.memory_usage(key, samples=0) or 0 for key in keys_of(series_id))
        yield [name, f"{milliseconds:.2f} ms", f"{written / 1e3:.1f} KB", f"{stored / 1e3:.0f} KB"]


def _forecasts(port: int) -> Iterator[list[str]]:
    for horizon in (24, 256, 1024, 4096):
        seconds = send_all(port, [request(f"/v1/series/s0/forecast?horizon={horizon}")] * 30).latency
        yield [f"{horizon:,}", f"{seconds * 1e3:.1f} ms", f"{seconds / horizon * 1e6:.0f} µs"]


def main() -> None:
    with (
        tempfile.TemporaryDirectory() as folder,
        embedded_redis(Path(folder)) as url,
        motecast_server("--redis-url", url) as server,
        Redis.from_url(url) as redis,
    ):
        print_table(["Series", "An update", "Written by it", "Redis memory"], _updates(server.port, redis))
        print_table(["Horizon", "A forecast", "A step"], _forecasts(server.port))
