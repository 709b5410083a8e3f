"""How the present compares with each earlier lap, and the laps' values at a step ahead: what the network attends to."""

import numpy as np

from motecast.models.arrays import Floats, Record
from motecast.models.bounds import clipped
from motecast.models.kernels import kernel
from motecast.models.narrow import Narrows, widen
from motecast.models.streaming import profiles
from motecast.models.streaming.cycles import bounded, share_of
from motecast.models.streaming.frame import CENTRE, LARGEST_FEATURE, SCALE
from motecast.models.streaming.geometry import LAGS, LONG_SLOT, MAIN_LAGS, MAIN_SLOT, SLOW_MEAN
from motecast.models.streaming.history import departure_at

# Running statistics of observation − the value a lag earlier, in the sketch's unit, and how many there were.
STATISTICS = 6
QUICK_BIAS, LAP_BIAS, QUICK_ERROR, LAP_ERROR, USUAL_ERROR, SEEN = range(STATISTICS)

# What the network reads of each lag at the origin: what a lap's value must be shifted or scaled by to fit the
# present, its usual error, and clues to its worth.
SHIFTS, RATIOS, CLUES = 3, 2, 6
ORIGIN_ROWS = SHIFTS + RATIOS + 1 + CLUES

# And at each step ahead.
AHEAD_ROWS = 4
VALUE, ODDNESS, STANDING, ABSENCE = range(AHEAD_ROWS)
ABSENT = -40.0  # added to an attention score

_QUICK_LEVEL, _QUICK_RATE = 2, 1 / 4


@kernel
def _gather(sketch: Record, tables: Narrows, geometry: Record, clock: int, value: float, misses: Floats) -> None:
    for j in range(LAGS):
        earlier = departure_at(sketch.history, tables, geometry.kept, clock - geometry.lags[j])
        misses[j] = value - sketch.history.anchor - earlier if geometry.lags[j] else np.nan


@kernel
def absorb_into_lags(
    sketch: Record, tables: Narrows, geometry: Record, clock: int, value: float, factor: float, work: Record
) -> None:
    """`factor` restates the statistics in the sketch's new unit."""
    lag, misses = sketch.lag, work.laps
    lap_rate, usual_rate = 0.5**geometry.lap_level, min(1 / (7 * geometry.period[MAIN_SLOT]), 1 / 64)
    _gather(sketch, tables, geometry, clock, value, misses)
    for row in range(SEEN):
        for j in range(LAGS):
            lag[row, j] = bounded(factor * lag[row, j])
    for j in range(LAGS):
        is_known = 0.0 if np.isnan(misses[j]) else 1.0
        miss = bounded(misses[j] / sketch.unit) if is_known else 0.0
        lag[SEEN, j] = min(lag[SEEN, j] + is_known, 1 / usual_rate)
        usual = is_known / max(lag[SEEN, j], 1.0)
        quick, late = max(_QUICK_RATE * is_known, usual), max(lap_rate * is_known, usual)
        lag[USUAL_ERROR, j] += usual * ((abs(miss) + 2 * abs(miss - lag[LAP_BIAS, j])) / 3 - lag[USUAL_ERROR, j])
        lag[QUICK_ERROR, j] += quick * (abs(miss) - lag[QUICK_ERROR, j])
        lag[LAP_ERROR, j] += late * (abs(miss) - lag[LAP_ERROR, j])
        lag[QUICK_BIAS, j] += quick * (miss - lag[QUICK_BIAS, j])
        lag[LAP_BIAS, j] += late * (miss - lag[LAP_BIAS, j])


@kernel
def _clipped(feature: float) -> float:
    return clipped(feature, LARGEST_FEATURE)


@kernel
def read_lags(sketch: Record, tables: Narrows, geometry: Record, frame: Floats, origin: Record, work: Record) -> None:
    lag, rows, newest, gain = sketch.lag, origin.lags, work.laps, sketch.unit / frame[SCALE]
    count = quick = late = usual = 0.0
    for j in range(LAGS):
        count += lag[SEEN, j] > 0
        quick, late, usual = quick + lag[QUICK_ERROR, j], late + lag[LAP_ERROR, j], usual + lag[USUAL_ERROR, j]
    if not count:
        return
    quick, late, usual = quick / count + 1e-6, late / count + 1e-6, usual / count + 1e-6
    _gather(sketch, tables, geometry, sketch.clock, sketch.level[0], newest)
    is_positive, clues = 1 - sketch.been_negative, SHIFTS + RATIOS + 1
    quick_level, lap_level = sketch.level[_QUICK_LEVEL], sketch.level[geometry.lap_level]
    for j in range(LAGS):
        is_seen = min(lag[SEEN, j], 1.0)
        rows[0, j] = 0.0 if np.isnan(newest[j]) else _clipped(newest[j] / frame[SCALE])
        rows[1, j], rows[2, j] = _clipped(gain * lag[QUICK_BIAS, j]), _clipped(gain * lag[LAP_BIAS, j])
        rows[3, j] = is_positive * share_of(lag[QUICK_BIAS, j] * sketch.unit, quick_level, sketch.cushion)
        rows[4, j] = is_positive * share_of(lag[LAP_BIAS, j] * sketch.unit, lap_level, sketch.cushion)
        rows[5, j] = _clipped(gain * (lag[USUAL_ERROR, j] + (1 - is_seen) * usual))
        rows[clues, j] = 2 * lag[QUICK_BIAS, j] / (abs(lag[QUICK_BIAS, j]) + usual)
        rows[clues + 1, j] = 3 * lag[LAP_BIAS, j] / (abs(lag[LAP_BIAS, j]) + usual)
        rows[clues + 2, j] = 3 * is_seen * (lag[QUICK_ERROR, j] - quick) / (lag[QUICK_ERROR, j] + quick)
        rows[clues + 3, j] = 4 * is_seen * (lag[LAP_ERROR, j] - late) / (lag[LAP_ERROR, j] + late)
        rows[clues + 4, j] = 8 * is_seen * (lag[USUAL_ERROR, j] - usual) / (lag[USUAL_ERROR, j] + usual)
        rows[clues + 5, j] = 8 / (4 + lag[SEEN, j])


@kernel
def _usual_at(sketch: Record, tables: Narrows, geometry: Record, clock: int) -> float:
    """The weekly profile's value, or failing that the main one's."""
    cycle = sketch.cycle[LONG_SLOT]
    if geometry.repeat != cycle.length or cycle.age < 1:
        cycle = sketch.cycle[MAIN_SLOT]
    return widen(tables[profiles.cell_at(cycle, profiles.phase_of(cycle, clock)) + SLOW_MEAN])


@kernel
def read_laps(sketch: Record, tables: Narrows, geometry: Record, frame: Floats, clock: int, ahead: Record) -> None:
    """Each lap's value at a clock's phase, how odd the lap was about then, and where it stands among the others."""
    rows, history, kept, main = ahead.laps, sketch.history, geometry.kept, geometry.period[MAIN_SLOT]
    if not main:
        rows[ABSENCE] = ABSENT
        return
    reach, near = main // 12, clock - max(clock - history.newest - 1, 0) // geometry.repeat * geometry.repeat
    usual = _usual_at(sketch, tables, geometry, clock)
    usual_before = _usual_at(sketch, tables, geometry, clock - reach)
    usual_after = _usual_at(sketch, tables, geometry, clock + reach)
    offset, inverse = history.anchor - frame[CENTRE], 1 / frame[SCALE]
    count = total = oddness = 0.0
    for j in range(LAGS):
        then = (near if j < MAIN_LAGS else clock) - geometry.lags[j]
        value = departure_at(history, tables, kept, then) if geometry.lags[j] else np.nan
        if np.isnan(value):
            rows[ABSENCE, j] = ABSENT
            continue
        odd = 0.0 if np.isnan(usual) else abs(value - usual)
        before = abs(departure_at(history, tables, kept, then - reach) - usual_before)
        after = abs(departure_at(history, tables, kept, then + reach) - usual_after)
        odd += (odd if np.isnan(before) else before) + (odd if np.isnan(after) else after)
        rows[VALUE, j], rows[ODDNESS, j] = _clipped((value + offset) * inverse), _clipped(odd * inverse)
        count, total, oddness = count + 1, total + rows[VALUE, j], oddness + rows[ODDNESS, j]
    mean, typical = np.float32(total / max(count, 1.0)), np.float32(oddness / max(count, 1.0) + 1e-6)
    for j in range(LAGS):
        rows[ODDNESS, j] = np.float32(4) * (rows[ODDNESS, j] - typical) / (rows[ODDNESS, j] + typical)
        rows[STANDING, j] = np.float32(4) * (rows[VALUE, j] - mean) / (abs(rows[VALUE, j] - mean) + typical)
