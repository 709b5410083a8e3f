"""Whether similar series come from the same file, and what the calls and commands that use an encoder cost.

Arguments choose a part: neighbours, calls or commands.
"""

import os
import re
import subprocess
import tempfile
import time
from collections.abc import Iterator
from itertools import cycle, islice, product
from pathlib import Path

import numpy as np
import pandas as pd
import torch

from bench.feeds import Feeds
from bench.load import request, send_all
from bench.report import print_table
from bench.servers import MOTECAST, Process, motecast_server
from bench.suites import tasks_of
from bench.training import CPU
from motecast.models.contrastive.encoder import ContrastiveEncoder
from motecast.models.contrastive.loading import build_encoder, load_encoder
from motecast.models.representation.embedding import RECENT_STEPS, embeddings, recent_stretch
from motecast.service.store.embedded import embedded_redis

MOST_PER_FILE, LAGS = 8, 48
FLEET, FLEET_HISTORY, UPDATES, ROUNDS = 10_000, 32, 400, 15


def _autocorrelations(values: np.ndarray) -> np.ndarray:
    centred = np.nan_to_num(values - np.nanmean(values))
    return np.array([centred[lag:] @ centred[:-lag] for lag in range(1, LAGS + 1)]) / (centred @ centred)


def _embedded(encoder: ContrastiveEncoder, series: list[np.ndarray]) -> np.ndarray:
    stretches = [recent_stretch(encoder, np.arange(len(each)), each[:, None], RECENT_STEPS) for each in series]
    return embeddings(encoder, stretches)


def _has_own_neighbour(vectors: np.ndarray, files: np.ndarray) -> np.ndarray:
    distances = np.linalg.norm(vectors[:, None] - vectors, axis=2) + np.diag(np.full(len(files), np.inf))
    return files[distances.argmin(1)] == files


def neighbours() -> None:
    """An encoder is given values and no times, so every series has the same calendar."""
    tables = {task.name: task.table.iloc[:, :MOST_PER_FILE] for task in tasks_of("suite") if task.table.shape[1] > 1}
    files = np.array([name for name, table in tables.items() for _ in table])
    columns = [column.to_numpy(float) for table in tables.values() for _, column in table.items()]
    shipped = load_encoder(None, CPU)[0]
    torch.manual_seed(0)
    methods = {
        "Shipped encoder": lambda series: _embedded(shipped, series),
        "Untrained": lambda series: _embedded(build_encoder(shipped.description()).eval(), series),
        f"Autocorrelation, {LAGS} lags": lambda series: np.array(list(map(_autocorrelations, series))),
    }
    shortest = min(map(len, columns))
    stretches = {
        f"The newest {RECENT_STEPS} steps, as served": [each[-RECENT_STEPS:] for each in columns],
        f"The oldest {RECENT_STEPS}": [each[np.isnan(each).argmin() :][:RECENT_STEPS] for each in columns],
        f"The newest {shortest}, so that all are equally long": [each[-shortest:] for each in columns],
    }
    hits = {
        name: [_has_own_neighbour(vectors_of(series), files) for vectors_of in methods.values()]
        for name, series in stretches.items()
    }
    chance = ((files[:, None] == files).sum(1) - 1).mean() / (len(files) - 1)
    rows = ([name, *(f"{share:.0%}" for share in (*np.mean(found, 1), chance))] for name, found in hits.items())
    print_table([f"{len(files)} series of {len(tables)} files", *methods, "Chance"], rows)
    served = next(iter(hits.values()))
    rows = (
        [name, *(f"{own[files == name].sum()}/{table.shape[1]}" for own in served)] for name, table in tables.items()
    )
    print_table(["File, as served", *methods], rows)


def _cpu_seconds(server: Process) -> float:
    return float(re.search(r"^process_cpu_seconds_total (\S+)", server.client.get("/metrics").text, re.M)[1])


def _get(server: Process, path: str, count: int = 1) -> float:
    return send_all(server.port, [request(path)] * count).latency


def _wait_until_quiet(server: Process) -> None:
    used = -1.0
    while (now := _cpu_seconds(server)) > used + 0.03:
        used = now
        time.sleep(3)


def _update_costs(servers: dict[str, Process], feeds: Feeds, ids: list[str]) -> Iterator[list[object]]:
    """In short turns, so that both meet the same machine. Each keeps its own series changing."""
    own = {name: ids[i :: len(servers)] for i, name in enumerate(servers)}
    costs = {name: [] for name in servers}
    for name, server in servers.items():
        send_all(server.port, [feeds.post(each, RECENT_STEPS) for each in own[name]], 16)
    for _, (name, server) in product(range(ROUNDS), servers.items()):
        requests, used = [feeds.post(each) for each in islice(cycle(own[name]), UPDATES)], _cpu_seconds(server)
        costs[name].append((send_all(server.port, requests).latency, (_cpu_seconds(server) - used) / UPDATES))
    for name, measured in costs.items():
        latencies, cpu = 1e3 * np.transpose(measured)
        spread = f"turns from {latencies.min():.2f} to {latencies.max():.2f}"
        yield [
            f"An update, {name} the refresher",
            f"{np.median(latencies):.2f} ms ({spread}); {cpu.mean():.2f} ms of CPU",
        ]


def _calls(on: Process, off: Process) -> Iterator[list[object]]:
    """Two workers on one Redis, of which one refreshes embeddings."""
    feeds, ids = Feeds(), [f"s{i}" for i in range(FLEET)]
    send_all(off.port, [feeds.post(each, FLEET_HISTORY) for each in ids], 16)
    began, used = time.monotonic(), _cpu_seconds(on)
    send_all(on.port, [feeds.post("long", 2048)])
    _wait_until_quiet(on)
    took = f"{time.monotonic() - began:.0f} s, with {_cpu_seconds(on) - used:.1f} s of CPU"
    yield [f"Embedding {FLEET:,} new series of {FLEET_HISTORY} points in the background", took]
    yield ["`embedding`, of a series of 2,048 points", f"{1e3 * _get(on, '/v1/series/long/embedding', 50):.1f} ms"]
    path = "/v1/series/long/similar?k=5"
    yield [f"`similar` among {FLEET:,}: a worker's first, which reads every vector", f"{1e3 * _get(on, path):.1f} ms"]
    yield [f"`similar` among {FLEET:,}", f"{1e3 * _get(on, path, 50):.1f} ms"]
    yield from _update_costs({"without": off, "with": on}, feeds, ids[:: FLEET // 200])
    yield [f"`similar` among {FLEET:,}, just after those updates", f"{1e3 * _get(on, path):.1f} ms"]


def calls() -> None:
    with (
        tempfile.TemporaryDirectory() as folder,
        embedded_redis(Path(folder)) as url,
        motecast_server("--redis-url", url) as on,
        motecast_server("--redis-url", url, "--embeddings", "off") as off,
    ):
        print_table(["Call", "Median"], _calls(on, off))


def _timed(title: str, *arguments: object) -> list[object]:
    began, used = time.monotonic(), sum(os.times()[2:4])
    subprocess.run([MOTECAST, *map(str, arguments)], check=True, capture_output=True)
    return [title, f"{time.monotonic() - began:.1f}", f"{sum(os.times()[2:4]) - used:.1f}"]


def commands() -> None:
    tasks = {task.name: task for task in tasks_of("suite")}
    many, long = tasks["m4_hourly"], tasks["taxi"]
    with tempfile.TemporaryDirectory() as folder:
        labels = Path(folder) / "labels.csv"
        pd.Series(np.arange(20) % 2, many.table.columns[:20]).to_csv(labels)  # only the time matters here
        size, classify = (
            "{1} series of {0:,} rows".format(*many.table.shape),
            ("classify", many.path, "--labels", labels),
        )
        runs = [
            (f"`embed`, {size}", "embed", many.path),
            ("`classify`, the same, 20 of them labelled", *classify),
            ("`classify --fine-tune`, the same", *classify, "--fine-tune"),
            (f"`anomalies`, {len(long.table):,} rows", "anomalies", long.path),
        ]
        print_table(["Command, with its start-up", "Seconds", "CPU seconds"], (_timed(*run) for run in runs))


def main(*chosen: str) -> None:
    parts = {part.__name__: part for part in (neighbours, calls, commands)}
    if set(chosen) - set(parts):
        raise SystemExit(f"The parts are {', '.join(parts)}.")
    for name in chosen or parts:
        parts[name]()
