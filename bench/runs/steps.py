"""The cost of each way in and out, at steps from a minute to a month, with stamps as ISO text."""

import tempfile
from collections.abc import Iterator

import numpy as np
import pandas as pd

from bench.load import median_seconds, request, send_all
from bench.report import print_table
from bench.servers import Process, motecast_server
from motecast.client import Client

SERIES, HISTORY, ROUNDS = 100, 600, 10
CASES = {
    "1 minute": ("min", "UTC", 0),
    "hourly": ("h", "UTC", 0),
    "hourly, each at its own second": ("h", "UTC", 7),
    "hourly, Berlin": ("h", "Europe/Berlin", 0),
    "daily, Berlin": ("D", "Europe/Berlin", 0),
    "business days": ("B", "UTC", 0),
    "monthly": ("MS", "UTC", 0),
}


def _frame(prefix: str, freq: str, zone: str, seconds_apart: int) -> pd.DataFrame:
    """Up to now, in order of time."""
    times = pd.date_range(end=pd.Timestamp.now(zone).normalize(), periods=HISTORY + ROUNDS + 1, freq=freq)
    series, steps = np.tile(np.arange(SERIES), len(times)), np.repeat(np.arange(len(times)), SERIES)
    values = 100 + 20 * np.sin(steps / 2) + np.random.default_rng(0).standard_normal(len(steps))
    stamps = times[steps] + pd.to_timedelta(series * seconds_apart, unit="s")
    return pd.DataFrame({"unique_id": [f"{prefix}-{i}" for i in series], "ds": stamps, "y": values.round(3)})


def _seconds(server: Process, client: Client, frame: pd.DataFrame) -> Iterator[float]:
    def each(requests: list[bytes], count: int = 1) -> float:
        return send_all(server.port, requests).latency / count

    history, ids = frame[: SERIES * HISTORY], frame["unique_id"][:SERIES].tolist()
    halves = iter(part for _, part in history.groupby(np.arange(len(history)) % 2))
    yield median_seconds(lambda: client.observe(next(halves)), 1) / (len(history) / 2)
    table = history[history["unique_id"] == ids[0]][["ds", "y"]].to_csv(index=False).encode()
    yield each([request(f"/v1/series/csv-{name}/observations", table, "text/csv") for name in ids[:5]], HISTORY)
    rows = [(name, t.isoformat(), y) for name, t, y in frame[len(history) :].itertuples(index=False)]
    *rounds, last = (rows[start : start + SERIES] for start in range(0, len(rows), SERIES))
    bodies = (dict(zip(("id", "t", "y"), zip(*part, strict=True), strict=True)) for part in rounds)
    yield each([request("/v1/observations", body) for body in bodies], SERIES)
    lone = {name: {"observations": [{"t": t, "y": y}]} for name, t, y in last}
    yield each([request(f"/v1/series/{name}/observations", body) for name, body in lone.items()])
    yield each([request("/v1/forecasts", {"ids": ids})] * 3, SERIES)
    yield each([request(f"/v1/series/{name}/forecast") for name in ids])


def main() -> None:
    header = ["Step", "Client, a row", "CSV, a row", "Updates, each", "A lone one", "Forecasts, each", "A lone one"]
    with (
        tempfile.TemporaryDirectory() as folder,
        motecast_server("--data-dir", folder) as server,
        Client(server.url) as client,
    ):
        rows = (
            [name, *(f"{seconds * 1e6:,.0f} µs" for seconds in _seconds(server, client, _frame(f"s{i}", *case)))]
            for i, (name, case) in enumerate(CASES.items())
        )
        print_table(header, rows)
