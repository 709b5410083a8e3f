"""`motecast import` of a long CSV into a server, at one and ten million rows.

Arguments give other sizes, in rows.
"""

import subprocess
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow
import pyarrow.csv

from bench.feeds import START, Feeds
from bench.report import print_table
from bench.servers import MOTECAST, motecast_server

POINTS = 10_000  # a series


def _write(path: Path, rows: int) -> None:
    times = START + 3600 * np.arange(POINTS)
    columns = {
        "unique_id": pd.Categorical(np.repeat(np.arange(rows // POINTS), POINTS)).rename_categories(lambda i: f"s{i}"),
        "ds": np.tile(times, rows // POINTS).view("M8[s]"),
        "y": Feeds().values(np.tile(times, rows // POINTS)),
    }
    pyarrow.csv.write_csv(pyarrow.table(columns), path, pyarrow.csv.WriteOptions(quoting_style="none"))


def _peak_megabytes(process_id: int) -> float:
    status = dict(line.split(":") for line in Path(f"/proc/{process_id}/status").read_text().splitlines())
    return int(status["VmHWM"].split()[0]) / 1024


def _row(rows: int) -> list[str]:
    with tempfile.TemporaryDirectory() as folder, motecast_server("--data-dir", folder) as server:
        _write(path := Path(folder) / "long.csv", rows)
        started, peak = time.perf_counter(), 0.0
        with subprocess.Popen(
            [MOTECAST, "import", path, "--url", server.url], stdout=subprocess.PIPE, text=True
        ) as command:
            while command.poll() is None:
                with suppress(KeyError):  # it has just ended
                    peak = _peak_megabytes(command.pid)
                time.sleep(0.1)
            seconds, report = time.perf_counter() - started, command.stdout.read()
        if f"{rows:,} accepted" not in report:
            raise SystemExit(f"the import failed: {report}")
        memory = (f"{megabytes:,.0f} MB" for megabytes in (peak, _peak_megabytes(server.process.pid)))
        return [f"{rows:,}", f"{seconds:.1f} s", f"{seconds / rows * 1e6:.1f} µs", *memory]


def main(*sizes: str) -> None:
    header = ["Rows", "Time", "A row", "The command's peak memory", "The server's"]
    print_table(header, (_row(int(size)) for size in sizes or (1_000_000, 10_000_000)))
