"""What a series did at each phase of its cycles.

A series has three slots for cycles: short, main and long. Each slot has a table with one cell per phase,
and an observation touches one cell of each. A long cycle shares a cell between neighbouring steps, so the
tables are bounded whatever the step.
"""

from collections.abc import Sequence
from functools import lru_cache

import numpy as np

from motecast.models.arrays import Floats, Integers
from motecast.models.kernels import kernel

SLOTS = 3
MAIN_SLOT = 1
MAX_DEPTH = 28

# A slot's geometry: the cycle's length in steps (0 if unused), its cells, the laps that a cell
# remembers, and where its table starts.
PERIOD, CELLS, DEPTH, OFFSET = range(4)

# A cell: the lap last written, the laps seen, two running means, the usual miss, then each lap, newest first.
LAP, COUNT, FAST_MEAN, SLOW_MEAN, USUAL_MISS, PAST = range(6)

# The views of a cycle: different guesses, from earlier laps, at the value of one phase.
VIEWS = 7
LAST, FAST, SLOW, SMOOTH, MEDIAN, LIKE_LATELY, LIKE_USUALLY = range(VIEWS)


@lru_cache(maxsize=256)
def geometry_of(cycles: Sequence[int]) -> tuple[Integers, int]:
    """Lay out the tables for up to three cycles, in steps. Returns the geometry and the floats it needs."""
    geometry, size = np.zeros((SLOTS, 4), np.int64), 0
    for slot, period in enumerate(sorted(cycles), start=0 if len(cycles) == SLOTS else MAIN_SLOT):
        if slot == MAIN_SLOT:
            cells = min(period, 1440)
            # Whole weeks of days, so that a lag keeps its weekday when it wraps round the depth.
            depth = MAX_DEPTH if cells <= 96 else 14 if cells <= 288 else 7
        else:
            cells, depth = min(period, 672), 5
        geometry[slot] = period, cells, depth, size
        size += cells * (PAST + depth)
    return geometry, size


@kernel
def position_of(slot: Integers, clock: int) -> int:
    """Count the cells from clock zero to `clock`, through all laps."""
    lap, phase = divmod(clock, slot[PERIOD])
    return int(lap * slot[CELLS] + phase * slot[CELLS] // slot[PERIOD])


@kernel
def cell_at(slot: Integers, position: int) -> int:
    """Where a position's cell starts in the tables."""
    return int(slot[OFFSET] + position % slot[CELLS] * (PAST + slot[DEPTH]))


@kernel
def laps_held(tables: Floats, slot: Integers, cell: int) -> int:
    return int(min(tables[cell + COUNT], slot[DEPTH]))


@kernel
def lag_of(tables: Floats, slot: Integers, position: int) -> int:
    """How many laps lie between a position and its cell's newest value, less one, wrapped to the depth."""
    laps = position // slot[CELLS] - int(tables[cell_at(slot, position) + LAP])
    return int(max(laps - 1, 0) % slot[DEPTH])


@kernel
def write_cell(tables: Floats, slot: Integers, position: int, value: float, miss: float) -> None:
    cell, lap = cell_at(slot, position), position // slot[CELLS]
    count = tables[cell + COUNT]
    # Laps that were skipped take the running mean, so that the older ones keep their lags.
    shift = int(min(max(lap - tables[cell + LAP], 0), slot[DEPTH])) if count else 1
    for back in range(slot[DEPTH] - 1, 0, -1):
        older = tables[cell + PAST + back - shift] if back >= shift else tables[cell + FAST_MEAN]
        tables[cell + PAST + back] = older
    tables[cell + PAST] = value
    tables[cell + LAP] = lap
    tables[cell + COUNT] = count + min(shift, 1)
    tables[cell + FAST_MEAN] += max(0.4, 1 / (count + 1)) * (value - tables[cell + FAST_MEAN])
    tables[cell + SLOW_MEAN] += max(0.1, 1 / (count + 1)) * (value - tables[cell + SLOW_MEAN])
    tables[cell + USUAL_MISS] += max(0.2, 1 / max(count, 1)) * (miss - tables[cell + USUAL_MISS])


@kernel
def _smoothed_mean(tables: Floats, slot: Integers, position: int, centre: float) -> float:
    reach = max(1, slot[CELLS] // 48)
    stride = max(1, reach // 6)
    total = weights = 0.0
    for away in range(-(reach // stride) * stride, reach + 1, stride):
        cell = cell_at(slot, position + away)
        if tables[cell + COUNT]:
            weight = reach + 1 - abs(away)
            total += weight * (tables[cell + SLOW_MEAN] - centre)
            weights += weight
    return centre + total / weights


@kernel
def _median(tables: Floats, start: int, count: int) -> float:
    """The median of a handful of values, by rank and so without a copy."""
    total = 0.0
    for i in range(start, start + count):
        rank = 0
        for j in range(start, start + count):
            rank += tables[j] < tables[i] or (tables[j] == tables[i] and j < i)
        total += tables[i] * (int(rank == (count - 1) // 2) + int(rank == count // 2))
    return total / 2


@kernel
def read_views(tables: Floats, slot: Integers, position: int, likeness: Floats, views: Floats) -> int:
    """Fill `views` for a position, unless its cell is empty. Returns the number of laps they rest on.

    `likeness[lag]` holds two weights: how well the lap that far back has matched lately, and usually.
    """
    cell = cell_at(slot, position)
    laps = laps_held(tables, slot, cell)
    if laps == 0:
        return 0
    newest = tables[cell + PAST]
    views[LAST], views[FAST], views[SLOW] = newest, tables[cell + FAST_MEAN], tables[cell + SLOW_MEAN]
    views[SMOOTH] = _smoothed_mean(tables, slot, position, newest)
    views[MEDIAN] = _median(tables, cell + PAST, min(laps, 5))
    lag = lag_of(tables, slot, position)
    lately = usually = lately_weight = usually_weight = 0.0
    for back in range(laps):
        departure = tables[cell + PAST + back] - newest
        lately += likeness[lag, 0] * departure
        usually += likeness[lag, 1] * departure
        lately_weight += likeness[lag, 0]
        usually_weight += likeness[lag, 1]
        lag = lag + 1 if lag + 1 < slot[DEPTH] else 0
    views[LIKE_LATELY] = newest + lately / lately_weight
    views[LIKE_USUALLY] = newest + usually / usually_weight
    return laps
