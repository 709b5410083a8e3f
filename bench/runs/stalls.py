"""The latency of small requests while one worker is busy with a large one."""

import json
import tempfile
import time
from concurrent.futures import Future, ThreadPoolExecutor

import httpx
import numpy as np

from bench.limit_cases import CSV, START, rows, table
from bench.report import print_table
from bench.servers import motecast_server

PAUSE = 0.01  # between small requests


def _latencies(client: httpx.Client, clock, large: Future) -> np.ndarray:
    """Updates and forecasts in turn, in milliseconds, until the large request is answered."""
    found = []
    while not large.done():
        started = time.perf_counter()
        if len(found) % 2:
            response = client.get("/v1/series/live/forecast")
        else:
            row = {"t": START + 60 * next(clock), "y": len(found) % 7}
            response = client.post("/v1/series/live/observations", json={"observations": [row]})
        if response.is_error:
            raise SystemExit(f"A small request was refused: {response.text}")
        found.append(time.perf_counter() - started)
        time.sleep(PAUSE)
    large.result()
    return 1000 * np.array(found)


def main(fleet: str = "10000") -> None:
    ids, clock = [f"fleet.{i}" for i in range(int(fleet))], iter(range(100, 10**6))
    columns = {"id": ids * 3, "t": [START + 60 * i for i in range(3) for _ in ids], "y": [1.5, 2, 4] * len(ids)}
    large = {
        "200,000 JSON rows": ("POST", "/v1/series/json/observations", rows(200_000), None),
        "200,000 CSV rows": ("POST", "/v1/series/csv/observations", table(200_000), CSV),
        "4,096 steps with 512 paths": ("GET", "/v1/series/json/forecast?horizon=4096&paths=512", b"", None),
        "the same as CSV": ("GET", "/v1/series/json/forecast?horizon=4096&paths=512&format=csv", b"", None),
        f"{len(ids):,} new series": ("POST", "/v1/observations", columns, None),
        f"{len(ids):,} forecasts": ("POST", "/v1/forecasts", {"ids": ids}, None),
    }
    with (
        tempfile.TemporaryDirectory() as folder,
        motecast_server("--data-dir", folder, "--embeddings=off") as server,
        ThreadPoolExecutor(1) as beside,
    ):
        server.client.post("/v1/series/live/observations", json=rows(100)).raise_for_status()

        def during(name: str, work) -> list[object]:
            started = time.perf_counter()
            found = _latencies(server.client, clock, beside.submit(work))
            return [name, time.perf_counter() - started, len(found), *np.percentile(found, [50, 90, 100]).round(1)]

        def measured():
            yield during("nothing", lambda: time.sleep(2))
            for name, (method, path, body, headers) in large.items():
                content = json.dumps(body).encode() if isinstance(body, dict) else body
                request = server.client.build_request(method, path, content=content, headers=headers)
                yield during(name, lambda request=request: server.client.send(request).raise_for_status())

        print_table(["During", "Its seconds", "Small requests", "Median ms", "p90 ms", "Slowest ms"], measured())
