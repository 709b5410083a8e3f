"""What the speed of the service is measured against: a service with no model, River and Chronos."""

import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import torch

from bench.feeds import Feeds
from bench.load import median_seconds
from bench.peers import pipeline_of
from bench.report import shared_folder
from bench.servers import Process, free_port
from motecast.service.store.embedded import embedded_redis


def hourly_values(count: int) -> np.ndarray:
    return Feeds().values(3600 * np.arange(count))


@contextmanager
def baseline_server(folder: Path) -> Iterator[Process]:
    """On a Redis with the same settings as Motecast's own."""
    port, application = free_port(), ["--app-dir", str(shared_folder()), "ceiling:app"]
    command = [sys.executable, "-B", "-m", "uvicorn", *application, "--no-access-log", "--port", str(port)]
    with embedded_redis(folder) as url, Process(command, port, "/docs", {"REDIS_URL": url}) as server:
        yield server


def river_seconds(history: int) -> float:
    """One update of SNARIMAX(2,0,1)(1,0,0)24."""
    from river.time_series import SNARIMAX

    model, times = SNARIMAX(p=2, d=0, q=1, m=24, sp=1), []
    for values in hourly_values(6 * history).reshape(6, -1).tolist():
        started = time.perf_counter()
        for value in values:
            model.learn_one(value)
        times.append((time.perf_counter() - started) / history)
    return float(np.median(times[1:]))


def chronos_seconds(history: int, horizon: int, batch: int) -> float:
    """A forecast by chronos-bolt-tiny, on one thread like the service's worker or on two, whichever is faster."""
    pipeline, times = pipeline_of("chronos-bolt-tiny"), []
    contexts = list(torch.tensor(hourly_values(batch * history), dtype=torch.float32).view(batch, -1))
    for threads in (2, 1):
        torch.set_num_threads(threads)
        times.append(median_seconds(lambda: pipeline.predict_quantiles(contexts, horizon), 15 if batch == 1 else 1))
    return min(times) / batch
