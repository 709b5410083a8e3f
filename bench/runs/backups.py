"""The time and memory of `motecast backup` and `restore`, for 5,000 hourly series with full logs (or the number given).

The series are copies of 20, which costs the same, since each is compressed by itself.
"""

import os
import tempfile
import time
from pathlib import Path

import numpy as np

from bench.redises import redis_cluster, redis_server
from bench.report import print_table
from bench.servers import MOTECAST, motecast_server
from motecast.service.backup.commands import back_up
from motecast.service.backup.frames import FrameWriter
from motecast.service.backup.records import Saved, frame_of, records_in

DISTINCT, STEPS = 20, 3300


def _originals(folder: Path) -> list[Saved]:
    rng, steps = np.random.default_rng(0), np.arange(STEPS)
    with motecast_server("--data-dir", folder / "data") as server:
        for n in range(DISTINCT):
            values = 100 + 20 * np.sin(2 * np.pi * steps / 24) + 3 * rng.standard_normal(STEPS)
            columns = {"id": [str(n)] * STEPS, "t": (1_735_689_600 + 3600 * steps).tolist(), "y": values.tolist()}
            server.client.post("/v1/observations", json=columns).raise_for_status()
    back_up(folder / "data", folder / "originals", overwrite=False)
    with (folder / "originals").open("rb") as file:
        return [record for record in records_in(file, "originals") if isinstance(record, Saved)]


def _write_copies(originals: list[Saved], count: int, path: Path) -> None:
    with path.open("wb") as file:
        frames = FrameWriter(file)
        for n in range(count):
            original = originals[n % DISTINCT]
            frames.write(frame_of(original._replace(series=original.series._replace(id=f"series-{n}"))))
        frames.finish()


def _measured(*arguments: object) -> list[str]:
    """Seconds, and the peak of resident memory. That is read while it runs, since rusage counts the parent's too."""
    started, peak = time.monotonic(), 0
    child = os.posix_spawn(MOTECAST, [MOTECAST, *map(str, arguments)], os.environ)
    while not (ended := os.waitpid(child, os.WNOHANG))[0]:
        for line in Path(f"/proc/{child}/status").read_text().splitlines():
            peak = int(line.split()[1]) if line.startswith("VmHWM") else peak
        time.sleep(0.05)
    if ended[1]:
        raise SystemExit(f"motecast {arguments[0]} failed")
    return [f"{time.monotonic() - started:.1f}", f"{peak / 1024:.0f}"]


def main(count: str = "5000") -> None:
    rows = []
    with tempfile.TemporaryDirectory() as name:
        source, copy = Path(name, "source"), Path(name, "copy")
        originals = _originals(Path(name))
        for size, kind, start in (
            (int(count) // 10, "one Redis", redis_server),
            (int(count), "one Redis", redis_server),
            (int(count), "cluster of three", redis_cluster),
        ):
            _write_copies(originals, size, source)
            with start() as redis:
                restored = _measured("restore", source, "--redis-url", redis.url)
                saved = _measured("backup", copy, "--overwrite", "--redis-url", redis.url)
            rows.append([f"{size:,}", kind, f"{copy.stat().st_size / 1e6:.0f}", *saved, *restored])
    print_table(["Series", "Store", "File, MB", "Backup, s", "its memory, MiB", "Restore, s", "its memory, MiB"], rows)
