"""Where benchmarks find their data, and how they print."""

import os
from collections.abc import Iterable, Sequence
from pathlib import Path


def shared_folder() -> Path:
    """The benchmark data, its scorer and the speed baseline, which are not part of the project."""
    folder = Path(os.environ.get("MOTECAST_BENCH_DATA") or Path(__file__).parents[2] / "shared")
    if not (folder / "score.py").exists():
        raise SystemExit(f"This benchmark needs the benchmark data, and {folder} has none; set MOTECAST_BENCH_DATA.")
    return folder


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """In Markdown, ready for docs/benchmarks.md."""
    print(f"\n| {' | '.join(header)} |\n|{'---|' * len(header)}", flush=True)
    for row in rows:
        print(f"| {' | '.join(f'{cell:.3f}' if isinstance(cell, float) else str(cell) for cell in row)} |", flush=True)
