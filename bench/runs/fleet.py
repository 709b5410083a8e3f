"""The fleet call and a scrape among many series (10,000, or the number given), and what the index costs an update."""

import tempfile
import time
import timeit
from pathlib import Path

import numpy as np
import torch
from redis import Redis

from bench.report import print_table
from bench.servers import motecast_server
from motecast.service.api.observations import parse_rows
from motecast.service.catalogue import Catalogue
from motecast.service.engine.entries import is_due
from motecast.service.engine.local import LocalFleet
from motecast.service.engine.running import now
from motecast.service.series.rows import NO_ROWS
from motecast.service.series.updating import Commit
from motecast.service.store.ranking import RANKING_KEYS

STEPS, HOUR, AT_ONCE = 48, 3600, 500


def _microseconds_to_decide(times: list[int]) -> float:
    local, versions = LocalFleet(Catalogue(torch.device("cpu"))), []
    for part in (times[:-1], times[-1:]):
        local.change({"a": [parse_rows({"observations": [{"t": t, "y": t % 7} for t in part]})[0]]})
        versions.append(local.kept["a"][0])
    commit = Commit(*versions, NO_ROWS, None)
    return min(timeit.repeat(lambda: is_due(commit, now()), number=1000, repeat=5)) * 1000


def main(count: str = "10000") -> None:
    rng, times = np.random.default_rng(0), (int(time.time()) // HOUR * HOUR - HOUR * np.arange(STEPS)[::-1]).tolist()
    with (
        tempfile.TemporaryDirectory() as folder,
        motecast_server("--data-dir", folder, environment={"MOTECAST_EMBEDDINGS": "off"}) as server,
    ):
        for start in range(0, int(count), AT_ONCE):
            ids = [f"series-{i}" for i in range(start, start + AT_ONCE) for _ in times]
            body = {"id": ids, "t": times * AT_ONCE, "y": rng.standard_normal(len(ids)).tolist()}
            server.client.post("/v1/observations", json=body).raise_for_status()

        def row(path: str, repeats: int = 9, note: str = "") -> list[object]:
            seconds = [server.client.get(path).raise_for_status().elapsed.total_seconds() for _ in range(repeats)]
            return [path + note, round(1000 * np.median(seconds))]

        rows = [row("/v1/drift"), row("/v1/drift?search=S-99"), row("/metrics", 1, ", all changed"), row("/metrics")]
        with Redis(unix_socket_path=str(Path(folder) / "redis.sock")) as redis:
            redis.delete(*RANKING_KEYS)
        print_table(["Call", "Milliseconds"], [*rows, row("/v1/drift", 1, ", rebuilding the index")])
    print(f"\nDeciding that an update skips the index takes {_microseconds_to_decide(times):.1f} µs.")
