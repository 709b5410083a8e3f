"""What a series did at each phase of a cycle: its earlier laps, from the history, and running means, from a profile.

A profile has one cell for each phase, and an observation touches one cell. Everything here is less the anchor.
"""

import numpy as np

from motecast.models.arrays import Floats, Record
from motecast.models.kernels import kernel
from motecast.models.narrow import Narrows, narrow, widen
from motecast.models.ranks import median
from motecast.models.streaming.geometry import CELL_WIDTH, FAST_MEAN, MAIN_LAGS, SLOW_MEAN, USUAL_MISS
from motecast.models.streaming.history import departure_at

# The views of a cycle: different guesses, from earlier laps, at the value of one phase.
VIEWS = 6
SLOW, MEDIAN, MEAN, LAST, FAST, SMOOTH = range(VIEWS)
STEADY_VIEWS = 3  # the first ones
MEDIAN_LAPS = 5


@kernel
def period_of(cycle: Record) -> float:
    return float(cycle.length / cycle.laps)


@kernel
def phase_of(cycle: Record, clock: int) -> int:
    """The cell that a clock falls in."""
    return int(clock % cycle.length * cycle.laps % cycle.length * cycle.cells // cycle.length)


@kernel
def cell_at(cycle: Record, phase: int) -> int:
    """Where a cell starts in the tables. The phase may lie up to a lap outside the profile."""
    within = phase + cycle.cells if phase < 0 else phase - cycle.cells if phase >= cycle.cells else phase
    return int(cycle.first_cell + CELL_WIDTH * within)


@kernel
def write_cell(cycle: Record, tables: Narrows, phase: int, value: float, miss: float) -> None:
    cell, laps = cell_at(cycle, phase), np.floor((cycle.count - 1) / period_of(cycle))
    rates = (max(0.4, 1 / (laps + 1)), max(0.1, 1 / (laps + 1)), max(0.2, 1 / max(laps, 1.0)))
    for column, rate in enumerate(rates):
        old, new = widen(tables[cell + column]), miss if column == USUAL_MISS else value
        tables[cell + column] = narrow(new if np.isnan(old) else old + rate * (new - old))


@kernel
def newest_lap(cycle: Record, history: Record, clock: int) -> int:
    """How many laps before a clock the history first reaches."""
    return int(max(-((history.newest - clock) * cycle.laps // cycle.length), 1))


@kernel
def _gather_laps(cycle: Record, history: Record, tables: Narrows, kept: int, clock: int, laps: Floats) -> int:
    """Fill `laps` with the values of a phase, newest first. Returns how many there are."""
    period, first, count = period_of(cycle), newest_lap(cycle, history, clock), 0
    for lap in range(first, first + min(MAIN_LAGS, int(history.span / period) + 1)):
        laps[count] = departure_at(history, tables, kept, clock - int(lap * period + 0.5))
        count += not np.isnan(laps[count])
    return count


@kernel
def _smoothed_mean(cycle: Record, tables: Narrows, phase: int) -> float:
    reach = max(1, cycle.cells // 48)
    stride = max(1, reach // 6)
    total = weights = 0.0
    for away in range(-(reach // stride) * stride, reach + 1, stride):
        mean = widen(tables[cell_at(cycle, phase + away) + SLOW_MEAN])
        if not np.isnan(mean):
            total += (reach + 1 - abs(away)) * mean
            weights += reach + 1 - abs(away)
    return total / weights


@kernel
def read_views(cycle: Record, history: Record, tables: Narrows, kept: int, clock: int, work: Record) -> int:
    """Fill `work.views` and `work.laps` for a clock. Returns the number of laps, or 0 if its cell is empty."""
    phase, views, laps = phase_of(cycle, clock), work.views, work.laps
    cell = cell_at(cycle, phase)
    views[FAST], views[SLOW] = widen(tables[cell + FAST_MEAN]), widen(tables[cell + SLOW_MEAN])
    if np.isnan(views[SLOW]):
        return 0
    count = _gather_laps(cycle, history, tables, kept, clock, laps)
    if not count:  # the cycle is longer than the history
        laps[0], count = views[FAST], 1
    total = 0.0
    for lap in range(count):
        total += laps[lap]
    views[LAST], views[MEAN], views[MEDIAN] = laps[0], total / count, median(laps, min(count, MEDIAN_LAPS))
    views[SMOOTH] = _smoothed_mean(cycle, tables, phase)
    return count
