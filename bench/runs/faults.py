"""Observations from 16 retrying clients to two replicas, while processes are killed and connections are cut.

Every acknowledged observation must be stored once, and every forecast must equal that of a quiet run.
Arguments: `standalone` or `cluster` (default: both), then the number of observations (default: 100000).
"""

import os
import random
import signal
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from itertools import cycle
from typing import NamedTuple

import httpx
import numpy as np
from redis import RedisError

from bench.feeds import START, Feeds
from bench.proxy import Proxy, proxy_to
from bench.redises import RedisServer, redis_cluster, redis_server
from bench.report import print_table
from bench.servers import Process, motecast_server
from motecast.service.series.retention import KEPT_STEPS

CLIENTS = 16
ROWS_A_REQUEST = (1, 1, 1, 2, 5, 20)
# Series of events would show a double in their sums. All clients write the hot one, so its rows arrive out of order.
SETTINGS = {"plain": {}, "sum": {"freq": "1h", "aggregate": "sum"}, "mean": {"freq": "1h", "aggregate": "mean"}}
HOT = "sum-hot"
_PATIENCE_SECONDS = 600


class Result(NamedTuple):
    acknowledged: int
    faults: Counter
    resent: int  # requests
    found_stored: int  # rows that a resent request found already there
    lost: int
    doubled: int
    worst_gap: float  # between a forecast and the quiet run's, in widths of the 80% interval
    seconds: float


def histories(observations: int, series: int) -> dict[str, list[dict]]:
    ids = [HOT, *(f"{kind}-{i}" for i, kind in zip(range(1, series), cycle(SETTINGS)))]
    feeds, made = Feeds(), {}
    for series_id, share in zip(ids, np.array_split(np.arange(observations), series), strict=True):
        if series_id.startswith("plain"):
            made[series_id] = feeds.rows(series_id, len(share))
        else:  # four events a step, in pairs that share a stamp
            times = START + np.arange(len(share)) // 2 * 1800
            pairs = zip(times.tolist(), feeds.values(times).tolist(), strict=True)
            made[series_id] = [{"t": t, "y": y, "event_id": str(i)} for i, (t, y) in enumerate(pairs)]
    return made


def _requests_by_client(rows_by_id: dict[str, list[dict]]) -> list[list[tuple[str, list[dict]]]]:
    rng, timed = random.Random(0), [[] for _ in range(CLIENTS)]
    for number, (series_id, rows) in enumerate(rows_by_id.items()):
        start = 0
        while part := rows[start : start + rng.choice(ROWS_A_REQUEST)]:
            timed[rng.randrange(CLIENTS) if series_id == HOT else number % CLIENTS].append((start, series_id, part))
            start += len(part)
    return [[request[1:] for request in sorted(each, key=lambda request: request[:2])] for each in timed]


def _call(client: httpx.Client, urls: list[str], method: str, path: str, body: object = None) -> tuple[dict, int]:
    """The answer, and how many tries failed before it. Only a 503 or a broken connection may fail one."""
    deadline, failures = time.monotonic() + _PATIENCE_SECONDS, 0
    while time.monotonic() < deadline:
        with suppress(httpx.TransportError):
            response = client.request(method, random.choice(urls) + path, json=body)
            if response.status_code != 503:
                return response.raise_for_status().json(), failures
        failures += 1
        time.sleep(min(0.02 * failures, 0.3))
    raise RuntimeError(f"{path} was not answered in {_PATIENCE_SECONDS} s")


class Saboteur:
    """Causes each kind of fault in turn, and starts again what it has killed, as a supervisor would."""

    def __init__(self, replicas: list[Process], nodes: list[RedisServer], proxies: list[Proxy]) -> None:
        self.replicas, self.nodes, self.proxies, self.done = replicas, nodes, proxies, Counter()
        self._nodes, self._replicas, self._restart = cycle(nodes), cycle(replicas), None
        self.faults: list[Callable[[], None]] = [self.cuts, self.redis_kills, self.lost_replies, self.worker_kills]

    def cause(self, fault: Callable[[], None]) -> None:
        fault()
        self.done[fault.__name__] += 1

    def cuts(self) -> None:
        for node in self.nodes:
            with suppress(RedisError):
                node.client.client_kill_filter(_type="normal")
        for proxy in self.proxies:
            proxy.cut()

    def lost_replies(self) -> None:
        """The hard case: a write is applied, and its sender never hears of it."""
        for proxy in self.proxies:
            proxy.swallows_replies = True
        time.sleep(0.3)
        for proxy in self.proxies:
            proxy.cut()
            proxy.swallows_replies = False

    def redis_kills(self) -> None:
        node = next(self._nodes)
        node.kill()
        node.start()

    def worker_kills(self) -> None:
        self.settle()
        replica = next(self._replicas)
        os.killpg(replica.process.pid, signal.SIGKILL)
        replica.process.wait()
        self._restart = threading.Thread(target=replica.start)
        self._restart.start()

    def settle(self) -> None:
        if self._restart:
            self._restart.join()


def _feed(rows_by_id: dict[str, list[dict]], urls: list[str], saboteur: Saboteur, rounds: int) -> Counter:
    """Faults are spaced by progress and not by the clock, so a fast machine meets as many as a slow one."""
    tallies, total = [Counter(rows=0) for _ in range(CLIENTS)], sum(map(len, rows_by_id.values()))
    faults = saboteur.faults * rounds
    spacing, caused = total / (len(faults) + 1), 0

    def send(requests: list[tuple[str, list[dict]]], tally: Counter) -> None:
        with httpx.Client(timeout=60, trust_env=False) as client:
            for series_id, rows in requests:
                while caused < len(faults) and sum(each["rows"] for each in tallies) > (caused + 1.9) * spacing:
                    time.sleep(0.02)
                receipt, failures = _call(
                    client, urls, "POST", f"/v1/series/{series_id}/observations", {"observations": rows}
                )
                if receipt["accepted"] + receipt["duplicates"] != len(rows):
                    raise RuntimeError(f"{series_id} did not take its rows: {receipt}")
                tally.update(rows=len(rows), resent=failures, duplicates=receipt["duplicates"])

    with ThreadPoolExecutor(CLIENTS) as pool:
        sending = [pool.submit(send, *each) for each in zip(_requests_by_client(rows_by_id), tallies, strict=True)]
        try:
            while caused < len(faults) and not any(each.done() and each.exception() for each in sending):
                if sum(each["rows"] for each in tallies) >= (caused + 1) * spacing:
                    saboteur.cause(faults[caused])
                    caused += 1
                time.sleep(0.01)
        finally:
            caused = len(faults)
            saboteur.settle()
        for each in sending:
            each.result()
    return sum(tallies, Counter())


def _rows_in(history: dict) -> Counter:
    times = np.array([t.removesuffix("Z") for t in history["t"]], "M8[s]").astype(int).tolist()
    return Counter(zip(times, history["y"], history.get("event_id", [None] * len(times)), strict=True))


def _gap_between(one: dict, other: dict) -> float:
    if one["t"] != other["t"]:
        return np.inf
    first, second = (np.array([each["mean"], *each["quantiles"].values()]) for each in (one, other))
    return float((np.abs(first - second) / np.subtract(other["quantiles"]["0.9"], other["quantiles"]["0.1"])).max())


def run(kind: str, observations: int, series: int, rounds: int = 10) -> Result:
    rows_by_id = histories(observations, series)
    with ExitStack() as stack:
        if kind == "cluster":
            cluster = stack.enter_context(redis_cluster())
            url, nodes, proxies = cluster.url, cluster.nodes, []
        else:
            nodes = [stack.enter_context(redis_server())]
            proxies = [stack.enter_context(proxy_to(nodes[0].port))]
            url = f"redis://127.0.0.1:{proxies[0].port}"
        replicas = [motecast_server("--redis-url", url, "--embeddings", "off") for _ in range(2)]
        with ThreadPoolExecutor() as pool:
            list(pool.map(stack.enter_context, replicas))
        fronts = [stack.enter_context(proxy_to(replica.port)) for replica in replicas]
        urls = [f"http://127.0.0.1:{front.port}" for front in fronts]
        client = stack.enter_context(httpx.Client(timeout=60, trust_env=False))

        def call(method: str, path: str, body: object = None) -> dict:
            return _call(client, urls, method, f"/v1/series/{path}", body)[0]

        for series_id in rows_by_id:
            for name in (series_id, f"quiet-{series_id}"):
                call("PUT", name, SETTINGS[series_id.partition("-")[0]])
        saboteur, started = Saboteur(replicas, nodes, proxies + fronts), time.monotonic()
        tally, seconds = _feed(rows_by_id, urls, saboteur, rounds), time.monotonic() - started

        lost = doubled = gap = 0
        for series_id, rows in rows_by_id.items():
            sent = Counter((row["t"], row["y"], row.get("event_id")) for row in rows)
            stored = _rows_in(call("GET", f"{series_id}/observations"))
            lost, doubled = lost + (sent - stored).total(), doubled + (stored - sent).total()
            call("POST", f"quiet-{series_id}/observations", {"observations": rows})
            forecasts = (call("GET", f"{name}/forecast?horizon=24") for name in (series_id, f"quiet-{series_id}"))
            gap = max(gap, _gap_between(*forecasts))
    return Result(tally["rows"], saboteur.done, tally["resent"], tally["duplicates"], lost, doubled, gap, seconds)


def _rows(kinds: list[str], observations: int, results: list[Result]) -> Iterator[list[object]]:
    for kind in kinds:
        # No more rows a series than its log keeps, so that every one can be looked for.
        results.append(result := run(kind, observations, max(observations // KEPT_STEPS + 1, 4)))
        faults = (result.faults[name] for name in ("worker_kills", "redis_kills", "cuts", "lost_replies"))
        counts = (result.acknowledged, *faults, result.resent, result.found_stored, result.lost, result.doubled)
        yield [kind, *(f"{count:,}" for count in counts), f"{result.worst_gap:.4%}", f"{result.seconds:.0f} s"]


def main(kind: str = "", observations: str = "100000") -> None:
    header = ["Redis", "Acknowledged", "Workers killed", "Redis killed", "Cuts", "Spells of lost replies"]
    header += ["Requests resent", "Rows found stored", "Lost", "Doubled", "Worst gap, of the 80% interval", "Time"]
    print_table(header, _rows([kind] if kind else ["standalone", "cluster"], int(observations), results := []))
    if any(result.lost or result.doubled or not result.worst_gap <= 0.01 for result in results):
        raise SystemExit("Observations were lost or doubled, or a forecast differs from the quiet run's.")
