"""Updates and forecasts over HTTP, side by side with a service that has no model, and with Chronos."""

import sys
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path

import numpy as np
import torch
from chronos import BaseChronosPipeline

from bench.feeds import Feeds
from bench.load import median_seconds, request, send_all
from bench.report import print_table, shared_folder
from bench.servers import Process, free_port, motecast_server
from motecast.service.store.embedded import embedded_redis

SERIES, HISTORY, HORIZON = 1000, 2048, 24
IDS = [f"s{i}" for i in range(SERIES)]


def _baseline(stack: ExitStack, folder: Path) -> Process:
    port, url = free_port(), stack.enter_context(embedded_redis(folder))
    command = [
        sys.executable,
        "-B",
        "-m",
        "uvicorn",
        "--app-dir",
        str(shared_folder()),
        "ceiling:app",
        "--no-access-log",
    ]
    return stack.enter_context(Process([*command, "--port", str(port)], port, "/docs", {"REDIS_URL": url}))


def _updates(ours: int, baseline: int, feeds: Feeds) -> Iterator[list[str]]:
    def side_by_side(rounds: int, connections: int) -> np.ndarray:
        """The median rate and latency of each server, over turns that they take alternately."""
        turns = ([feeds.post(series_id) for series_id in IDS * rounds] for _ in range(5))
        return np.median([[send_all(port, turn, connections) for port in (ours, baseline)] for turn in turns], axis=0)

    def rate_row(work: str, rate: float) -> list[str]:
        return [
            work,
            f"{rate:,.0f} a second",
            f"{baseline_rate:,.0f} a second",
            f"{rate / baseline_rate:.1f} × its rate",
        ]

    rate, baseline_rate = side_by_side(3, 64)[:, 0]
    yield rate_row("One observation a request, 64 connections", rate)
    latency, other = side_by_side(1, 1)[:, 1]
    yield [
        "The same, one connection",
        f"{latency * 1e3:.2f} ms",
        f"{other * 1e3:.2f} ms",
        f"{latency / other:.1f} × its latency",
    ]
    batch = send_all(ours, [feeds.post_batch(IDS) for _ in range(9)])
    yield rate_row(f"`POST /v1/observations`, a point for each of {SERIES:,} series", SERIES / batch.latency)
    history = send_all(ours, [feeds.post(f"long{i}", 10_000) for i in range(7)])
    yield rate_row("History, 10,000 points in one request", 10_000 / history.latency)


def _chronos_seconds(name: str, batch: int) -> float:
    """A forecast in process, on one thread like the service's worker or on all, whichever is faster."""
    pipeline, feeds, times = BaseChronosPipeline.from_pretrained(f"amazon/{name}"), Feeds(), []
    contexts = [torch.tensor(feeds.values(3600 * np.arange(HISTORY)), dtype=torch.float32) for _ in range(batch)]
    for threads in (2, 1):
        torch.set_num_threads(threads)
        times.append(median_seconds(lambda: pipeline.predict_quantiles(contexts, HORIZON), 15 if batch == 1 else 2))
    return min(times) / batch


def _forecasts(port: int) -> Iterator[list[str]]:
    def row(work: str, seconds: float, peer: str, batch: int) -> list[str]:
        other = _chronos_seconds(peer, batch)
        return [work, f"{seconds * 1e3:.2f} ms", f"{peer} {other * 1e3:.1f} ms", f"{other / seconds:.1f} × faster"]

    lone = send_all(port, [request(f"/v1/series/{series_id}/forecast?horizon={HORIZON}") for series_id in IDS]).latency
    for peer in ("chronos-bolt-tiny", "chronos-bolt-small", "chronos-2"):
        yield row(f"A lone {HORIZON}-step forecast", lone, peer, 1)
    batch = send_all(port, [request("/v1/forecasts", {"ids": IDS, "horizon": HORIZON})] * 5).latency / SERIES
    yield row(f"`POST /v1/forecasts`, {SERIES:,} series, each", batch, "chronos-bolt-tiny", 64)


def main() -> None:
    with ExitStack() as stack:
        folder, feeds = Path(stack.enter_context(tempfile.TemporaryDirectory())), Feeds()
        ours = stack.enter_context(motecast_server("--data-dir", folder / "ours"))
        baseline = _baseline(stack, folder / "baseline")
        send_all(ours.port, [feeds.post(series_id, HISTORY) for series_id in IDS], 4)
        print_table(["Updates", "Motecast", "Baseline", "Ratio"], _updates(ours.port, baseline.port, feeds))
        print_table(["Forecasts", "Motecast, over HTTP", "Peer, in process", "Ratio"], _forecasts(ours.port))
