"""The time of an update and a forecast with covariates, targets and trained models, and of every other call."""

import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path

import cramjam
import pandas as pd

from bench.feeds import START, Feeds
from bench.load import median_seconds, request, send_all
from bench.report import print_table
from bench.servers import MOTECAST, Process, motecast_server
from motecast.client import Client
from motecast.service.prometheus.remote_write import WriteRequest

HISTORY = 2048
ENCODERS = ("pointwise", "mlp", "lstm", "transformer")


def _run(*arguments: object) -> None:
    subprocess.run([MOTECAST, *map(str, arguments)], check=True, capture_output=True)


def _milliseconds(seconds: float) -> str:
    return f"{seconds * 1e3:,.{1 if seconds < 0.1 else 0}f} ms"


def _frame(points: int, series: int = 1) -> pd.DataFrame:
    parts = (pd.DataFrame(Feeds().rows("", points)).assign(unique_id=f"f{i}") for i in range(series))
    return pd.concat(parts).assign(ds=lambda frame: pd.to_datetime(frame["t"], unit="s"))[["unique_id", "ds", "y"]]


def _models(server: Process) -> Iterator[list[str]]:
    cases = {
        "default": (Feeds(), "default"),
        "default, 8 covariates": (Feeds(covariates=8), "default"),
        "default, 32 targets": (Feeds(targets=32), "default"),
    } | {encoder: (Feeds(), encoder) for encoder in ENCODERS}
    for i, (name, (feed, model)) in enumerate(cases.items()):
        server.client.put(f"/v1/series/m{i}", json={"model": model}).raise_for_status()
        history = send_all(server.port, [feed.post(f"m{i}", HISTORY)]).latency
        update = send_all(server.port, [feed.post(f"m{i}") for _ in range(100)]).latency
        body = {"horizon": 24, "future": dict.fromkeys(feed.rows("", 1)[0].get("x", ()), 0.5)}
        forecast = send_all(server.port, [request(f"/v1/series/m{i}/forecast", body)] * 7).latency
        yield [name, *map(_milliseconds, (history, update, forecast))]


def _scrape(turn: int) -> bytes:
    sample = {"value": 1.5 + turn % 7, "timestamp": 1000 * (START + 15 * turn)}
    series = [{"labels": [{"name": "__name__", "value": f"metric_{i}"}], "samples": [sample]} for i in range(500)]
    body = bytes(cramjam.snappy.compress_raw(WriteRequest(timeseries=series).SerializeToString()))
    return request("/api/v1/write", body, "application/x-protobuf")


def _calls(server: Process, folder: Path) -> Iterator[list[str]]:
    def timed(name: str, requests: list[bytes]) -> list[str]:
        return [name, _milliseconds(send_all(server.port, requests).latency)]

    for name, call in {
        "A total over 7 days": "/forecast?horizon=7d&aggregate=sum",
        "A breach within 7 days": "/breach?horizon=7d&above=125",
        "512 paths of 24 steps": "/forecast?paths=512",
        "Drift": "/drift",
        "The kept history": "/observations",
    }.items():
        yield timed(name, [request(f"/v1/series/m0{call}")] * 15)
    late = ({"observations": [{"t": START + 3600 * 2000, "y": value}]} for value in range(100, 109))
    yield timed("A correction", [request("/v1/series/m0/observations", body) for body in late])
    table = _frame(10_000)[["ds", "y"]].to_csv(index=False).encode()
    yield timed(
        "A CSV body of 10,000 rows", [request(f"/v1/series/c{i}/observations", table, "text/csv") for i in range(5)]
    )
    send_all(server.port, [_scrape(turn) for turn in range(33)])
    yield timed("Remote write, a sample for each of 500 series", [_scrape(turn) for turn in range(33, 60)])
    frame = _frame(1000, series=100)
    with Client(server.url) as client:
        turns = iter(frame.assign(unique_id=frame["unique_id"] + turn) for turn in "abc")
        yield [
            "Client: 100 series of 1,000 rows",
            _milliseconds(median_seconds(lambda: client.observe(next(turns)), 2)),
        ]
        ids = [f"f{i}a" for i in range(100)]
        yield ["Client: their forecasts", _milliseconds(median_seconds(lambda: client.forecast(ids), 5))]
    frame.to_csv(path := folder / "many.csv", index=False)
    for command in ("forecast", "backtest"):
        seconds = median_seconds(lambda command=command: _run(command, path, "--horizon", 24), 1)
        yield [f"`motecast {command}` of the same as a file, start-up included", _milliseconds(seconds)]


def main() -> None:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        _frame(300).to_csv(folder / "train.csv", index=False)
        for encoder in ENCODERS:
            options = ["--encoder", encoder, "--rounds", 1, "--windows", 1, "--output", folder / "models" / encoder]
            _run("train", folder / "train.csv", *options)
        with motecast_server("--data-dir", folder / "data", "--models", folder / "models") as server:
            print_table(
                ["Model", f"A history of {HISTORY:,} points", "An update", "A 24-step forecast"], _models(server)
            )
            print_table(["Call", "Time"], _calls(server, folder))
