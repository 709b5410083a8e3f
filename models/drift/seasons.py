"""The monitor's own seasonal profile. It learns slowly on purpose: the encoder absorbs a change within a few steps."""

import numpy as np

from motecast.models.arrays import Integers, Record, Records
from motecast.models.bounds import clipped
from motecast.models.kernels import kernel
from motecast.models.narrow import narrow, widen

# Tables for the main cycle and for the week of days, one after the other; a period of 1 is no cycle.
CYCLES = 2
MOST_CELLS = (288, 168)
CELL = np.dtype([("visits", "f4"), ("offset", "u4")])  # the offset is narrow

SEASON = np.dtype(
    [
        ("level", "f8"),
        ("size", "f8"),  # the mean absolute miss of level and profile
        ("fit", "f4", CYCLES),  # the product of value and profile, and the profile's square: how much of it is real
        ("power", "f4", CYCLES),
        ("place", "i4", CYCLES),  # the cell being visited, from 1, and its offset before this visit
        ("usual", "f8", CYCLES),
    ]
)


def periods_of(cycles: tuple[int, ...], main: int | None) -> tuple[int, int]:
    return main or 1, 7 * main if main and main > 7 and 7 * main in cycles else 1


def cells_of(periods: tuple[int, int]) -> list[int]:
    return [min(period, most) for period, most in zip(periods, MOST_CELLS, strict=True)]


@kernel
def cell_of(periods: Integers, cycle: int, clock: int) -> int:
    cells = min(periods[cycle], MOST_CELLS[cycle])
    return int(cycle * min(periods[0], MOST_CELLS[0]) + clock % periods[cycle] * cells // periods[cycle])


@kernel
def shift(cell: Record, by: float) -> None:
    cell.offset = narrow(widen(cell.offset) + by)


@kernel
def width_of(table: Records) -> float:
    """From a profile's lowest to its highest."""
    low, high = np.inf, -np.inf
    for cell in table:
        low, high = min(low, widen(cell.offset)), max(high, widen(cell.offset))
    return high - low


@kernel
def real_share(season: Record, cycle: int) -> float:
    """A profile of noise is noise. One that mostly holds is taken whole, or the rest of it would look like drift."""
    return float(min(max(1.5 * season.fit[cycle] / (season.power[cycle] + 1e-12) - 0.3, 0.0), 1.0))


@kernel
def without_season(season: Record, table: Records, periods: Integers, clock: int, value: float, count: int) -> float:
    """The value less its season, which then learns from it. `count` includes this value."""
    if count == 1:
        season.level = value
    period, left, plain = periods[0], value - season.level, value
    reach = 4 * season.size if count > 2 * period + 8 and season.size else np.inf
    for cycle in range(CYCLES):
        if periods[cycle] == 1 or (cycle and count <= 2 * period):
            continue
        place, share = cell_of(periods, cycle, clock), real_share(season, cycle)
        cell, steps_a_cell = table[place], max(periods[cycle] / MOST_CELLS[cycle], 1.0)
        # What a cell learns from one of its steps must not explain the next, or any shift would pass for a season.
        if season.place[cycle] != place + 1 or steps_a_cell == 1:
            season.place[cycle], season.usual[cycle] = place + 1, widen(cell.offset)
        usual = season.usual[cycle]
        if season.size and cell.visits >= steps_a_cell:
            rate, scaled = max(3 / count, 1 / (4 * periods[cycle] + 200)), clipped(usual / season.size, 1e6)
            seen = scaled + min(max((left - usual) / season.size, -6 - max(scaled, 0.0)), 6 - min(scaled, 0.0))
            season.fit[cycle] += min(rate, 1.0) * (seen * scaled - season.fit[cycle])
            season.power[cycle] += min(rate, 1.0) * (scaled * scaled - season.power[cycle])
        cell.visits += 1
        miss = left - widen(cell.offset)
        if cell.visits > 2 * steps_a_cell or not cycle:
            miss = min(max(miss, -reach), reach)
        shift(cell, max(1.3 / (cell.visits + 0.3), 0.04 / steps_a_cell) * miss)
        plain, left = plain - share * usual, left - (usual if cycle == 0 else share * usual)
    season.size += max(2 / (count + 1), 1 / 200) * (min(abs(left), reach) - season.size)
    move = max(1 / count, 1 / max(2 * period, 24)) * min(max(left, -reach), reach)
    season.level += move
    if count <= period:  # the first lap's cells must not keep the errors of a level still settling
        for cell in table:
            shift(cell, -move * (cell.visits > 0))
    return float(plain)
