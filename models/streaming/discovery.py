"""Finding a cycle that the calendar does not imply.

Now and then the history, less its trend and its known profile, is compared with itself at every lag. A cycle shows as
dips in that difference at its multiples. Each dip is measured against the lags on both sides of it, so that a series
which merely wanders shows none. The cycle that is found takes the short slot, and learns from the history at once.
"""

import numpy as np

from motecast.models.arrays import Floats, Record, Singles
from motecast.models.kernels import kernel
from motecast.models.narrow import Narrows
from motecast.models.streaming import cycles, profiles
from motecast.models.streaming.geometry import MAIN_LAGS, MAIN_SLOT, SHORT_SLOT
from motecast.models.streaming.history import departure_at

_FEWEST, _MOST = 24, 4096  # values searched
_MOST_MULTIPLES = 16


@kernel
def _remainder(sketch: Record, tables: Narrows, kept: int, count: int, known: int) -> Singles:
    """The newest values less a line and a profile of `known` steps: standardised, clipped, and 0 where missing."""
    values, weights = np.zeros(count), np.zeros(count)
    for back in range(count):
        value = departure_at(sketch.history, tables, kept, sketch.history.newest - back)
        if not np.isnan(value):
            values[back], weights[back] = cycles.bounded(value / sketch.unit), 1.0
    for phase in range(known):
        total = weight = 0.0
        for back in range(phase, count, known):
            total, weight = total + values[back], weight + weights[back]
        for back in range(phase, count, known):
            values[back] -= weights[back] * total / max(weight, 1.0)
    product = square = power = 0.0
    for back in range(count):
        product += values[back] * (back - count / 2)
        square += weights[back] * (back - count / 2) ** 2
    for back in range(count):
        values[back] -= weights[back] * (back - count / 2) * product / (square + 1e-9)
        power += values[back] ** 2 / count
    remainder = np.empty(count, np.float32)
    for back in range(count):
        remainder[back] = min(max(values[back] / (np.sqrt(power) + 1e-3), -4.0), 4.0)
    return remainder


@kernel
def _mean_square_between(first: Singles, second: Singles) -> float:
    total = np.float32(0)
    for i in range(len(second)):
        total += (first[i] - second[i]) * (first[i] - second[i])
    return float(total / len(second))


@kernel
def _dips(values: Singles) -> Floats:
    """For each lag up to a third of the values, the share by which they differ less there than at the lags around."""
    sums = np.zeros(len(values) // 2 + 2)
    for lag in range(1, len(sums)):
        sums[lag] = sums[lag - 1] + _mean_square_between(values, values[lag:])
    dips = np.zeros(len(values) // 3 + 1)
    for lag in range(2, len(dips)):
        around = (sums[lag + lag // 2] - sums[lag - lag // 2 - 1]) / (2 * (lag // 2) + 1)
        dips[lag] = (around - (sums[lag] - sums[lag - 1])) / (around + 1e-3)
    return dips


@kernel
def _strength(dips: Floats, period: float) -> float:
    """The mean dip at a period's multiples."""
    total, count = 0.0, min(int((len(dips) - 1) / period), _MOST_MULTIPLES)
    for lap in range(1, count + 1):
        total += dips[int(lap * period + 0.5)]
    return total / max(count, 1)


@kernel
def _likeliest(dips: Floats, main: int) -> tuple[int, int, float]:
    """The strongest cycle, as the length of some laps, their number, and its strength."""
    deepest = 0
    for lag in range(2, len(dips) - 1):
        is_main = main > 1 and min(lag % main, -lag % main) <= main // 24
        if not is_main and dips[lag] >= max(dips[lag - 1], dips[lag + 1], dips[deepest]):
            deepest = lag
    length, laps, best = 0, 1, 0.0
    # From the shortest period up, so that a multiple of a cycle, or a fraction beside a whole one, must do better.
    for parts in range(deepest // 2, 0, -1):
        whole = (2 * deepest + parts) // (2 * parts)
        for candidate in ((whole, 1), (deepest, parts), (deepest - 1, parts), (deepest + 1, parts)):
            strength = _strength(dips, candidate[0] / candidate[1]) if candidate[0] >= 2 * candidate[1] else 0.0
            if strength > best * (1.01 if abs(length / laps - whole) <= 1 else 1.15):
                (length, laps), best = candidate, strength
    return length, laps, best


@kernel
def _replay(sketch: Record, tables: Narrows, kept: int, work: Record) -> None:
    cycle, history = sketch.cycle[SHORT_SLOT], sketch.history
    steps = min(history.span, max(int(MAIN_LAGS * profiles.period_of(cycle)), 256), _MOST)
    for clock in range(history.newest - steps + 1, history.newest + 1):
        value = departure_at(history, tables, kept, clock) + history.anchor
        if not np.isnan(value):
            cycles.absorb_into_cycle(cycle, sketch, tables, kept, clock, value, work)


@kernel
def search(sketch: Record, tables: Narrows, geometry: Record, work: Record) -> None:
    """If a search is due, give the short slot to a clearly better cycle, or back to the calendar."""
    count, cycle = min(sketch.history.span, _MOST), sketch.cycle[SHORT_SLOT]
    if not geometry.searches or sketch.count < max(sketch.next_search, _FEWEST):
        return
    sketch.next_search = sketch.count + max(min(count // 4, sketch.count // 4), 8)
    main = geometry.period[MAIN_SLOT] if count >= 2 * geometry.period[MAIN_SLOT] else 0
    known = geometry.repeat if count >= 2 * geometry.repeat else max(main, 1)
    dips = _dips(_remainder(sketch, tables, geometry.kept, count, known))
    length, laps, strength = _likeliest(dips, main)
    present = _strength(dips, profiles.period_of(cycle)) if cycle.strength else 0.0
    # Chance makes deeper dips where values are few, and where laps are.
    chance = 0.04 + 2 / np.sqrt(min(count, sketch.count)) + 1.5 * length / laps / count
    if strength > max(chance, present + 0.1 * (1 - present) + 0.005):
        cycles.begin(cycle, tables, geometry, SHORT_SLOT, length, laps)
    elif cycle.strength and present < 0.04:
        cycles.begin(cycle, tables, geometry, SHORT_SLOT, geometry.period[SHORT_SLOT], 1)
        strength = 0.0
    else:
        cycle.strength = present
        return
    cycle.strength = strength
    if cycle.length:
        _replay(sketch, tables, geometry.kept, work)
