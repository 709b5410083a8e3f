"""Prometheus metrics, and the middleware that times every request."""

import os
import time
from functools import lru_cache

from prometheus_client import REGISTRY, CollectorRegistry, Counter, Histogram, generate_latest, multiprocess
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from motecast.service.series.delivery import Receipt

_REQUESTS = Counter("motecast_requests", "HTTP requests.", ["method", "route", "status"])
_LATENCY = Histogram(
    "motecast_request_duration_seconds",
    "From a request's first byte to its answer's last.",
    ["method", "route"],
    buckets=(0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 1, 2.5, 10),
)
_OBSERVATIONS = Counter("motecast_observations", "Observations, by what became of them.", ["outcome"])
_OUTCOMES = [_OBSERVATIONS.labels(outcome) for outcome in ("accepted", "duplicate", "corrected", "rejected")]
FORECASTS = Counter("motecast_forecasts", "Forecasts served, each series of a batch counted.")

_METHODS = frozenset(("GET", "HEAD", "POST", "PUT", "DELETE", "OPTIONS", "PATCH"))


def count_observations(receipt: Receipt) -> None:
    counts = (receipt.accepted, receipt.duplicates, receipt.corrected, len(receipt.rejected))
    for counter, count in zip(_OUTCOMES, counts, strict=True):
        if count:
            counter.inc(count)


def exposition() -> bytes:
    if "PROMETHEUS_MULTIPROC_DIR" not in os.environ:
        return generate_latest(REGISTRY)
    registry = CollectorRegistry()
    multiprocess.MultiProcessCollector(registry)
    return generate_latest(registry)


@lru_cache(maxsize=1024)
def _instruments(method: str, route: str, status: int) -> tuple[Counter, Histogram]:
    return _REQUESTS.labels(method, route, status), _LATENCY.labels(method, route)


class Measured:
    """Labels requests by their route's pattern: a raw path would make a label for every series."""

    def __init__(self, app: ASGIApp) -> None:
        self.app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self.app(scope, receive, send)
        started, status = time.perf_counter(), 500

        async def noting_status(message: Message) -> None:
            nonlocal status
            status = message.get("status", status)
            await send(message)

        try:
            return await self.app(scope, receive, noting_status)
        finally:
            method = scope["method"] if scope["method"] in _METHODS else "other"
            requests, latency = _instruments(method, getattr(scope.get("route"), "path", "other"), status)
            requests.inc()
            latency.observe(time.perf_counter() - started)
