"""Redis' memory for 100,000 hourly series with full logs, then one worker's memory and latency in a 15-minute soak.

Takes the number of series, the minutes, and how many series are distinct. It needs 7 GB of memory and 2 GB of disk.
"""

import os
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from itertools import cycle, islice
from pathlib import Path

import numpy as np
from redis import Redis

from bench.fleets import Fleet, bytes_of, post
from bench.redises import redis_server
from bench.report import print_table
from bench.servers import Process, motecast_server
from motecast.service.similarity.index import KEYS

BATCH = 100
WARMING_UPDATES = 16_000  # more series than a worker's cache holds
WARMING_SECONDS = 60  # of the soak's own load, before anything is measured


def _build(fleet: Fleet, server: Process, redis: Redis, url: str, distinct: int) -> None:
    empty = redis.info("memory")["used_memory"]
    fleet.post_originals(server.client)
    while sum(max(redis.hlen(key) - 1, 0) for key in KEYS) < distinct:
        time.sleep(0.5)
    fleet.copy_originals(url)
    memory, count = redis.info("memory"), len(fleet.ids)
    rows = [["used_memory, with everything", (memory["used_memory"] - empty) // count]]
    rows += [["Redis' resident memory", memory["used_memory_rss"] // count]]
    for name, ids in (("posted", fleet.ids[:distinct]), ("copied", fleet.ids[distinct : 2 * distinct])):
        sizes = [bytes_of(redis, each) for each in ids]
        rows += [[f"own keys of a {name} series: {how.__name__}", round(how(sizes))] for how in (np.mean, max)]
    print_table([f"{count:,} series, {memory['mem_allocator']}", "Bytes a series"], rows)


def _calls(fleet: Fleet, server: Process) -> dict[str, tuple[float, Callable[[], object]]]:
    """Each kind of call, with the seconds between two. Updates go round the whole fleet."""
    rng = np.random.default_rng(0)
    turns = cycle(rng.permutation(len(fleet.ids)).tolist())

    def get(path: str) -> Callable[[], object]:
        return lambda: server.client.get(path.format(fleet.ids[rng.integers(len(fleet.ids))])).raise_for_status()

    return {
        "one update": (0.08, lambda: post(server.client, fleet.next_rows([next(turns)]))),
        "one forecast": (0.2, get("/v1/series/{}/forecast?horizon=24")),
        f"{BATCH} updates": (1, lambda: post(server.client, fleet.next_rows(list(islice(turns, BATCH))))),
        "/metrics": (15, get("/metrics")),
        "/v1/drift": (29, get("/v1/drift")),
        "similar series": (31, get("/v1/series/{}/similar")),
    }


def _usage(pid: int) -> tuple[float, float]:
    """Resident MiB, and processor seconds so far."""
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    ticks = int(fields[11]) + int(fields[12])
    return int(fields[21]) * os.sysconf("SC_PAGE_SIZE") / 2**20, ticks / os.sysconf("SC_CLK_TCK")


def _soak(fleet: Fleet, server: Process, redis: Redis, minutes: int) -> None:
    calls, latencies = _calls(fleet, server), defaultdict(list)
    for _ in range(min(WARMING_UPDATES, len(fleet.ids)) // BATCH):
        calls[f"{BATCH} updates"][1]()
    started = time.monotonic() + WARMING_SECONDS

    def repeat(name: str) -> None:
        """Latency counts from when a call was due, so that a stall counts against every call that it delays."""
        interval, call = calls[name]
        for due in started + np.arange(-WARMING_SECONDS, 60 * minutes, interval):
            time.sleep(max(due - time.monotonic(), 0))
            call()
            if due >= started:
                latencies[name].append(1000 * (time.monotonic() - due))

    def by_minute() -> Iterator[list[object]]:
        before = _usage(server.process.pid)[1]
        for minute in range(minutes + 1):
            time.sleep(max(started + 60 * minute - time.monotonic(), 0))
            resident, used = _usage(server.process.pid)
            stored = redis.info("memory")["used_memory"] // len(fleet.ids)
            yield [minute, f"{resident:.1f}", f"{(used - before) / 60:.0%}", stored]
            before = used

    with ThreadPoolExecutor(len(calls)) as pool:
        repeating = pool.map(repeat, calls)
        print_table(["Minute", "Worker's RSS, MiB", "Its share of a core", "Redis' bytes a series"], by_minute())
        list(repeating)
    rows = (
        [name, len(each), *(f"{ms:.0f}" for ms in np.percentile(each, [50, 99, 100]))]
        for name, each in latencies.items()
    )
    print_table(["Call", "Count", "Median ms", "p99 ms", "Slowest ms"], rows)


def main(count: str = "100000", minutes: str = "15", distinct: str = "256") -> None:
    fleet = Fleet(int(count), int(distinct))
    with (
        redis_server(appendfsync="everysec", auto_aof_rewrite_percentage=0) as redis,
        motecast_server("--redis-url", redis.url) as server,
    ):
        _build(fleet, server, redis.client, redis.url, int(distinct))
        _soak(fleet, server, redis.client, int(minutes))
