"""A lean HTTP load generator: on two cores, an ordinary client would take more time than the server."""

import asyncio
import re
import statistics
import time
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import orjson
import uvloop

_LENGTH = re.compile(rb"content-length: (\d+)")


class Timing(NamedTuple):
    rate: float  # requests a second
    latency: float  # the median, in seconds


def request(path: str, body: object = None, content_type: str = "application/json") -> bytes:
    """A GET, or with a body a POST."""
    if body is None:
        return f"GET {path} HTTP/1.1\r\nhost: localhost\r\n\r\n".encode()
    content = body if isinstance(body, bytes) else orjson.dumps(body, option=orjson.OPT_SERIALIZE_NUMPY)
    head = f"POST {path} HTTP/1.1\r\nhost: localhost\r\ncontent-type: {content_type}\r\ncontent-length: {len(content)}"
    return f"{head}\r\n\r\n".encode() + content


async def _connection(port: int, requests: Iterator[bytes], latencies: list[float]) -> None:
    reader, writer = await asyncio.open_connection("127.0.0.1", port)
    for content in requests:
        started = time.perf_counter()
        writer.write(content)
        head = await reader.readuntil(b"\r\n\r\n")
        body = await reader.readexactly(int(length[1]) if (length := _LENGTH.search(head)) else 0)
        latencies.append(time.perf_counter() - started)
        if not head.startswith(b"HTTP/1.1 2") or b'"reason"' in body[:300] or b'"errors":{"' in body:
            raise RuntimeError(f"a timed request failed: {head[:30]} {body[:300]}")
    writer.close()


def send_all(port: int, requests: Sequence[bytes], connections: int = 1) -> Timing:
    """Send every request once, each connection taking the next as soon as it has its answer."""
    latencies, queue = [], iter(requests)

    async def run() -> float:
        started = time.perf_counter()
        await asyncio.gather(*(_connection(port, queue, latencies) for _ in range(connections)))
        return time.perf_counter() - started

    return Timing(len(requests) / uvloop.run(run()), statistics.median(latencies))


def median_seconds(work: Callable[[], object], repeats: int) -> float:
    """After one call to warm up."""
    times = []
    for _ in range(repeats + 1):
        started = time.perf_counter()
        work()
        times.append(time.perf_counter() - started)
    return statistics.median(times[1:])
