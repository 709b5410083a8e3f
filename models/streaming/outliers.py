"""The gate that keeps wild values out of the sketch.

A value far beyond anything seen is held back, as if it were missing, so one bad reading leaves no trace.
Each value held back widens the gate, so a lasting move or a spike that recurs soon gets through.
"""

import numpy as np

from motecast.models.arrays import Floats, Record, Records
from motecast.models.kernels import kernel
from motecast.models.narrow import Narrows
from motecast.models.ranks import median, ranked
from motecast.models.streaming.geometry import MAIN_SLOT
from motecast.models.streaming.sketch import OPENING, SCALE_LEVEL, SLOW_ERROR, absorb, start

USUAL_ERRORS_ALLOWED = 24.0
WIDENING = 10.0


@kernel
def _allowance_without_noise(level: float) -> float:
    """A series that has never moved has only its level for a unit, and at zero not even that."""
    return 10 * abs(level) if level else np.inf


@kernel
def _allowance_of(sketch: Record) -> float:
    """How far from the recent level a value may lie and still be believed at once."""
    if sketch.count < 4:
        return np.inf
    error = sketch.level_error[SCALE_LEVEL, SLOW_ERROR]
    usual = USUAL_ERRORS_ALLOWED * error * (1 + 100 / sketch.count**2)
    return float(max(usual if error else _allowance_without_noise(sketch.level[0]), sketch.reach))


@kernel
def _departure_of(sketch: Record, value: float) -> float:
    return float(min(abs(value - sketch.level[0]), abs(value - sketch.level[SCALE_LEVEL])))


@kernel
def is_wild(sketch: Record, value: float) -> bool:
    return _departure_of(sketch, value) > _allowance_of(sketch)


@kernel
def opening_bounds(values: Floats) -> tuple[float, float]:
    """The median of the first values, and how far from it they may lie, judged by all but the two furthest."""
    middle, departures = median(values, OPENING), np.empty(OPENING)
    for i in range(OPENING):
        departures[i] = abs(values[i] - middle)
    spread = ranked(departures, OPENING, OPENING - 3)
    return middle, 2 * USUAL_ERRORS_ALLOWED * spread if spread else _allowance_without_noise(middle)


@kernel
def has_wild_opening(values: Floats) -> bool:
    middle, allowance = opening_bounds(values)
    return bool(max(values.max() - middle, middle - values.min()) > allowance)


@kernel
def _review_opening(sketches: Records, tables: Narrows, geometry: Record, work: Record) -> None:
    """The first values had nothing to be judged against. If any now looks wild, start again without it."""
    if not has_wild_opening(sketches[0].opening_value):
        return
    values, times = sketches[0].opening_value.copy(), sketches[0].opening_time.copy()
    middle, allowance = opening_bounds(values)
    start(sketches, tables, geometry, sketches[0].signed)
    for i in range(OPENING):
        value = values[i] if abs(values[i] - middle) <= allowance else middle
        absorb(sketches[0], tables, geometry, times[i, 0], times[i, 1], value, work)
    sketches[0].reach = WIDENING * allowance


@kernel
def offer(
    sketches: Records, tables: Narrows, geometry: Record, step: int, clock: int, value: float, work: Record
) -> bool:
    """Absorb `value` into `sketches[0]` unless it is wild. Returns whether it was absorbed."""
    sketch = sketches[0]
    departure, allowance = _departure_of(sketch, value), _allowance_of(sketch)
    if departure > allowance:
        sketch.reach = min(2 * departure, WIDENING * allowance)
        sketch.held_value = value
        sketch.held_count += 1
        return False
    # A flat stretch says nothing about how far the series moves when it does.
    if sketch.count and value != sketch.level[0]:
        memory = max(700, 7 * geometry.period[MAIN_SLOT])
        sketch.reach = max(sketch.reach * (1 - 1 / memory), 3 * departure)
    sketch.held_count = 0.0
    seen = int(sketch.count)
    absorb(sketch, tables, geometry, step, clock, value, work)
    if seen < OPENING:
        sketch.opening_value[seen] = value
        sketch.opening_time[seen, 0], sketch.opening_time[seen, 1] = step, clock
        if seen == OPENING - 1:
            _review_opening(sketches, tables, geometry, work)
    return True
