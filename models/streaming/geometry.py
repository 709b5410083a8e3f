"""How a series' cycles are laid out: three slots (short, main and long), and the lags that the network attends to."""

from collections.abc import Sequence
from functools import lru_cache

import numpy as np

from motecast.models.arrays import Records

SLOTS = 3
SHORT_SLOT, MAIN_SLOT, LONG_SLOT = range(SLOTS)
MAIN_LAGS, LAGS = 28, 32  # the main cycle's laps come first, then some of the long one's

# A cell of a profile: two running means of its phase, and the usual miss there.
FAST_MEAN, SLOW_MEAN, USUAL_MISS = range(3)
CELL_WIDTH = 3

_FEWEST_KEPT, _MOST_KEPT = 1008, 10_080
_MOST_CELLS = (240, 1440, 672)  # a longer cycle shares a cell between neighbouring steps
_CELLS_TO_FIND = 40

GEOMETRY = np.dtype(
    [
        ("period", "i8", SLOTS),  # in steps; 0 if the slot is unused
        ("cells", "i8", SLOTS),
        ("first_cell", "i8", SLOTS),  # where a slot's profile starts in the tables
        ("kept", "i8"),  # values in the history, with which the tables start
        ("size", "i8"),  # of the tables
        ("searches", "i8"),  # whether a cycle found in the data may take the short slot
        ("lags", "i8", LAGS),  # in steps; 0 if unused
        ("repeat", "i8"),  # steps after which the main lags mean the same again: a week, where days are divided
        ("lap_level", "i8"),  # the running level whose memory is about a lap
    ]
)


def _lags_of(main: int, long: int, kept: int) -> list[int]:
    laps = [lap * long for lap in range(1, 7) if lap * long > MAIN_LAGS * main]
    if long > MAIN_LAGS * main:  # a year of whole weeks is a day short of the date
        laps.insert(1, long + 1)
    lags = [lap * main for lap in range(1, MAIN_LAGS + 1)] + laps + [0] * LAGS
    return [lag if lag <= kept else 0 for lag in lags[:LAGS]]


@lru_cache(maxsize=256)
def geometry_of(cycles: Sequence[int], searches: bool) -> Records:
    """For up to three cycles, in steps. It is an array of one record."""
    periods = [*[0] * (len(cycles) < SLOTS), *sorted(cycles), 0, 0][:SLOTS]
    _, main, long = periods
    kept = min(max(MAIN_LAGS * main, 6 * long, _FEWEST_KEPT), _MOST_KEPT)
    cells = np.minimum(periods, _MOST_CELLS)
    cells[SHORT_SLOT] = max(cells[SHORT_SLOT], _CELLS_TO_FIND * searches)
    *starts, size = kept + CELL_WIDTH * np.r_[0, cells.cumsum()]
    repeat = long if long == 7 * main else main
    lap_level = min(max(round(np.log2(max(main, 1) / 1.5)), 3), 9)
    return np.array(
        [(periods, cells, starts, kept, size, searches, _lags_of(main, long, kept), repeat or 1, lap_level)], GEOMETRY
    )
