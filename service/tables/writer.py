"""Forecasts and history as CSV."""

import csv
import unicodedata
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import IO, Any

import numpy as np

Line = Sequence[object]


def _tidied(text: str) -> str:
    """Without stray spaces, and with accents in one form, so that labels which look alike are equal."""
    return unicodedata.normalize("NFC", text.strip())


def _needs_guard(text: str) -> bool:
    bare = text.lstrip("'")
    return bare.startswith(("=", "+", "-", "@")) or bare != _tidied(bare)


def as_text(text: str) -> str:
    """A spreadsheet would run a cell that starts like a formula; a leading apostrophe keeps it text.

    Text that reading would tidy, or that already looks guarded, gets one too, so that `from_text` gives it back.
    """
    return f"'{text}" if _needs_guard(text) else text


def from_text(cell: str) -> str:
    return cell[1:] if cell.startswith("'") and _needs_guard(cell) else _tidied(cell)


def forecast_lines(
    answers: Iterable[tuple[str, Mapping[str, Any]]], show_time: Callable[[str], str] = str
) -> Iterator[Line]:
    """A header, then a line for each series and step. A named target is a series of its own, `id/target`."""
    has_header = False
    for series_id, answer in answers:
        parts = {f"{series_id}/{name}": part for name, part in answer.get("targets", {}).items()} or {series_id: answer}
        cutoff, times = show_time(answer["cutoff"]), [show_time(time) for time in answer["t"]]
        for name, part in parts.items():
            paths = part.get("paths", ())
            if not has_header:
                yield (
                    "unique_id",
                    "cutoff",
                    "ds",
                    "mean",
                    *part["quantiles"],
                    *(f"path_{i + 1}" for i in range(len(paths))),
                )
                has_header = True
            numbers = np.column_stack([part["mean"], *part["quantiles"].values(), *paths]).tolist()
            label = as_text(name)
            yield from ((label, cutoff, time, *row) for time, row in zip(times, numbers, strict=True))


def history_lines(series_id: str, history: Mapping[str, Any]) -> Iterator[Line]:
    columns = [
        *(history["y"] if isinstance(history["y"], dict) else {"y": history["y"]}).items(),
        *history["x"].items(),
    ]
    columns += [("event_id", history["event_id"])] if "event_id" in history else []
    yield ("unique_id", "ds", *(as_text(name) for name, _ in columns))
    for time, *cells in zip(history["t"], *(cells for _, cells in columns), strict=True):
        yield (
            as_text(series_id),
            time,
            *(as_text(cell) if isinstance(cell, str) else cell for cell in cells),
        )


def write_csv(lines: Iterable[Line], file: IO[str]) -> None:
    csv.writer(file, lineterminator="\n").writerows(lines)
