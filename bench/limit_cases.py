"""Requests just inside and far outside each stated limit, and a way to try one under a cap on memory."""

import json
import re
import resource
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

import cramjam
import httpx

from bench.servers import Process

MIB = 2**20
START = 1_500_000_000
CSV, WRITE = {"content-type": "text/csv"}, {"content-encoding": "snappy"}
ONE, MANY = "/v1/series/limits.{}/observations", "/v1/observations"
PLAIN, WIDE = "/v1/series/limits.plain", "/v1/series/limits.wide"  # which `prepare` makes


class Case(NamedTuple):
    name: str
    call: str
    body: Callable[[], object] = bytes
    status: int = 200
    says: str = ""
    headers: dict[str, str] | None = None
    is_slow: bool = False


class Trial(NamedTuple):
    response: httpx.Response
    seconds: float
    added_mib: float  # to the server's resident memory, at its peak


def rows(count: int, targets: int = 0, covariates: int = 0) -> dict[str, object]:
    def row(i: int) -> dict[str, object]:
        y = {f"y{k}": (i * (k + 3)) % 11 + 0.5 for k in range(targets)} or i % 24 + i % 7 / 8
        x = {"x": {f"x{k}": (i + k) % 5 for k in range(covariates)}} if covariates else {}
        return {"t": START + 60 * i, "y": y} | x

    return {"observations": [row(i) for i in range(count)]}


def table(count: int, columns: int = 1, name: str = "y") -> bytes:
    header = ",".join(["ds", *(f"{name}{k or ''}" for k in range(columns))])
    return "\n".join([header, *(f"{START + 60 * i}" + f",{i % 24}.5" * columns for i in range(count))]).encode()


def _nested(depth: int) -> bytes:
    """A good row, and one whose value reaches `depth` levels."""
    return b'{"observations": [{"t": 1500000000, "y": 1}, ' + b"[" * (depth - 2) + b"]" * (depth - 2) + b"]}"


def _padded(size: int) -> bytes:
    return json.dumps(rows(1)).encode().ljust(size)


def _filled(cell: bytes, count: int) -> bytes:
    return b'{"observations": [{"t": 1500000000, "y": 1}, [' + cell * count + b"0]]}"


def _endless() -> Iterator[bytes]:
    return (b" " * MIB for _ in range(256))


def _snappy(content: bytes) -> bytes:
    return bytes(cramjam.snappy.compress_raw(content))


def _unknown_field(size: int) -> bytes:
    """Protobuf of this size, which a receiver skips: field 15, a length of four bytes, and zeros."""
    length = bytes((size - 5) >> shift & 127 | 128 * (shift < 21) for shift in (0, 7, 14, 21))
    return b"\x7a" + length + bytes(size - 5)


def _forecasts(ids: int, horizon: int = 1) -> dict[str, object]:
    return {"ids": ["limits.plain", *(f"limits.none.{i}" for i in range(ids - 1))], "horizon": horizon}


def _levels(count: int) -> dict[str, object]:
    return {"quantiles": [(i + 1) / (count + 1) for i in range(count)]}


def _post(name: str) -> str:
    return f"POST {ONE.format(name)}"


_REFUSED, _REMOTE, _BATCH = _post("refused"), "POST /api/v1/write", "POST /v1/forecasts"

INSIDE = [
    Case("a body of 32 MiB", _post("body"), lambda: _padded(32 * MIB)),
    Case("32 MiB unpacked", _REMOTE, lambda: _snappy(_unknown_field(32 * MIB)), 204, headers=WRITE),
    Case("60 KiB of headers", f"GET {PLAIN}", headers={"x-filler": "a" * 60 * 1024}),
    Case("200 levels", _post("nested"), lambda: _nested(200)),
    Case("4,000,000 values", _post("values"), lambda: _filled(b"0.5,", 3_999_990), is_slow=True),
    Case("1,000,000 lists", _post("lists"), lambda: _filled(b"[],", 999_990), is_slow=True),
    Case("brackets and commas in text", _post("text"), lambda: _filled(b'"\\\\\\"' + b"[{," * 5000 + b'\\\\",', 900)),
    Case("200,000 JSON rows", _post("json"), lambda: rows(200_000), is_slow=True),
    Case("200,000 CSV rows", _post("csv"), lambda: table(200_000), headers=CSV, is_slow=True),
    Case("5,000 columns", f"POST {MANY}", lambda: table(2, 4999, "limits.column."), headers=CSV, is_slow=True),
    Case("an id of 512 characters", _post("i" * 505), lambda: rows(1)),
    Case("32 targets and 32 covariates", _post("both"), lambda: rows(20, 32, 32)),
    Case("4,096 steps of 512 paths", f"GET {PLAIN}/forecast?horizon=4096&paths=512"),
    Case("1,024 steps of 32 targets", f"GET {WIDE}/forecast?horizon=1024", is_slow=True),
    Case("5,000,000 numbers", f"GET {WIDE}/forecast?horizon=299&paths=512&format=csv", is_slow=True),
    Case("99 quantiles", f"POST {PLAIN}/forecast", lambda: _levels(99)),
    Case("10,000 ids of 55 steps", _BATCH, lambda: _forecasts(10_000, 55), is_slow=True),
    Case("an alert of 4,096 steps", f"PUT {PLAIN}", lambda: {"alert_horizon": "4096min"}),
]

OUTSIDE = [
    Case("a body of 256 MiB", _REFUSED, _endless, 413, "32 MiB", {"content-length": str(256 * MIB)}),
    Case("a body of 32 MiB and a byte", _REFUSED, lambda: _padded(32 * MIB + 1), 413, "32 MiB"),
    Case("256 MiB of unstated length", _REFUSED, _endless, 413, "32 MiB"),
    Case(
        "gzip", _REFUSED, lambda: bytes(cramjam.gzip.compress(b"{}")), 415, "compressed", {"content-encoding": "gzip"}
    ),
    Case("256 MiB unpacked", _REMOTE, lambda: _snappy(bytes(256 * MIB)), 413, "unpacked", WRITE),
    Case("16,000,000 empty series, packed", _REMOTE, lambda: _snappy(b"\x0a\x00" * 16_000_000), 413, "fields", WRITE),
    Case("202 levels", _REFUSED, lambda: _nested(202), 400, "200 levels"),
    Case("500,000 levels", _REFUSED, lambda: _nested(500_000), 400, "200 levels"),
    Case("8,000,000 values", _REFUSED, lambda: _filled(b"0.5,", 8_000_000), 413, "4,000,000"),
    Case("7,000,000 lists", _REFUSED, lambda: _filled(b"[[{}]],", 2_333_333), 413, "1,000,000"),
    Case("900,000 JSON rows", _REFUSED, lambda: b'{"observations": [%s{}]}' % (b"{}," * 900_000), 413, "200,000"),
    Case("8,000,000 CSV rows", _REFUSED, lambda: b"t,y\n" + b"1,1\n" * 8_000_000, 413, "200,000", CSV),
    Case("15,000,000 CSV cells", _REFUSED, lambda: (b"1," * 99 + b"1\n") * 150_000, 413, "4,000,000", CSV),
    Case("1,000,000 columns", _REFUSED, lambda: (b"1;" * 1_000_000 + b"1\n") * 2, 413, "5,000", CSV),
    Case("an id of 50,000 characters", _post("i" * 50_000), lambda: rows(1), 422, "512"),
    Case("a column id of 30 MiB", f"POST {MANY}", lambda: {"id": ["i" * 30 * MIB], "t": [1], "y": [1]}, 422, "512"),
    Case("100,000 targets", _REFUSED, lambda: rows(1, 100_000), 422, "limit is 32"),
    Case("100,000 covariates", _REFUSED, lambda: rows(1, 0, 100_000), 422, "limit is 32"),
    Case("1,000 CSV targets", f"{_REFUSED}?multivariate=true", lambda: table(3, 1000), 422, "32 targets", CSV),
    Case(
        "a future of 100,000 covariates",
        f"POST {PLAIN}/forecast",
        lambda: {"future": {f"x{k}": [[]] for k in range(100_000)}},
        422,
        "limit is 32",
    ),
    Case("a future of 900,000 lists", f"PUT {PLAIN}/future", lambda: {"future": {"x": [[]] * 900_000}}, 422, "future"),
    Case("a billion steps", f"GET {PLAIN}/forecast?horizon=1000000000", status=422, says="4096"),
    Case("99 years of minutes", f"GET {PLAIN}/forecast?horizon=99Y", status=422, says="4096"),
    Case("a million paths", f"GET {PLAIN}/forecast?paths=1000000", status=422, says="512"),
    Case("4,096 steps of 32 targets", f"GET {WIDE}/forecast?horizon=4096", status=413, says="32,768"),
    Case("17,000,000 numbers", f"GET {WIDE}/forecast?horizon=1024&paths=512", status=413, says="ask for less"),
    Case("100,000 quantiles", f"POST {PLAIN}/forecast", lambda: _levels(100_000), 422, "99"),
    Case("500,000 ids", _BATCH, lambda: _forecasts(500_000), 422, "10000"),
    Case("10,000 ids of 4,096 steps", _BATCH, lambda: _forecasts(10_000, 4096), 413, "ask for less"),
    Case("an alert of a year of minutes", f"PUT {PLAIN}", lambda: {"alert_horizon": "1Y"}, 422, "alert_horizon"),
    Case("an alert of 4,096 steps of 32 targets", f"PUT {WIDE}", lambda: {"alert_horizon": 4096}, 422, "32,768"),
]


def prepare(server: Process) -> None:
    server.client.post(f"{PLAIN}/observations", json=rows(100)).raise_for_status()
    server.client.post(f"{WIDE}/observations", json=rows(20, 32)).raise_for_status()


def _memory_mib(server: Process, field: str) -> float:
    found = re.search(rf"{field}:\s*(\d+) kB", Path(f"/proc/{server.process.pid}/status").read_text())
    return int(found[1]) / 1024


def attempt(server: Process, case: Case, cap_mib: int) -> Trial:
    """A server with one worker gets `cap_mib` more to allocate; beyond that its allocations fail."""
    body, pid = case.body(), server.process.pid
    content = json.dumps(body).encode() if isinstance(body, dict) else body
    Path(f"/proc/{pid}/clear_refs").write_text("5")  # forgets the peak
    before, usual = _memory_mib(server, "VmRSS"), resource.prlimit(pid, resource.RLIMIT_DATA)
    resource.prlimit(pid, resource.RLIMIT_DATA, (int(_memory_mib(server, "VmData") + cap_mib) * MIB, usual[1]))
    started = time.perf_counter()
    try:
        response = server.client.request(*case.call.split(), content=content, headers=case.headers)
    finally:
        resource.prlimit(pid, resource.RLIMIT_DATA, usual)
    return Trial(response, time.perf_counter() - started, _memory_mib(server, "VmHWM") - before)
