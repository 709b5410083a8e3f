"""The newest values of a series by the local clock, in a ring at the start of its tables.

Values are stored narrow, as departures from an anchor that is 0 unless the series lies far from it.
"""

import numpy as np

from motecast.models.arrays import Record
from motecast.models.kernels import kernel
from motecast.models.narrow import MISSING, Narrows, narrow, widen

HISTORY = np.dtype(
    [
        ("anchor", "f8"),
        ("newest", "i8"),  # the latest clock so far, which is not the last one just after clocks go back
        ("head", "i4"),  # its place in the ring
        ("span", "i4"),  # clocks that the ring covers, the missing included
    ]
)


@kernel
def departure_at(history: Record, tables: Narrows, kept: int, clock: int) -> float:
    """The value at a clock less the anchor, or NaN if it is not held."""
    back = history.newest - clock
    if not 0 <= back < history.span:
        return np.nan
    at = history.head - back
    return widen(tables[np.uint64(at + kept if at < 0 else at)])


@kernel
def remember(history: Record, tables: Narrows, kept: int, clock: int, value: float) -> None:
    ahead = clock - history.newest if history.span else 1
    for _ in range(min(ahead, kept)):
        history.head = (history.head + 1) % kept
        tables[history.head] = MISSING
    if ahead > 0:
        history.newest, history.span = clock, min(history.span + ahead, kept)
    if -ahead < history.span:
        tables[(history.head + min(ahead, 0)) % kept] = narrow(value - history.anchor)


@kernel
def anchor_for(history: Record, centre: float, scale: float) -> float:
    """The present anchor, unless the series has moved so far from it that precision would suffer."""
    if abs(centre) < 64 * scale:
        return 0.0
    return float(history.anchor) if abs(centre - history.anchor) < 256 * scale else centre


@kernel
def shift(stored: Narrows, by: float, start: int, stop: int, stride: int) -> None:
    for i in range(start, stop, stride):
        stored[i] = narrow(widen(stored[i]) + by)
