"""How well each view of each cycle has been doing, and which earlier laps resemble the present one."""

import numpy as np

from motecast.models.arrays import Floats, Integers, Record
from motecast.models.kernels import kernel
from motecast.models.streaming import profiles
from motecast.models.streaming.profiles import DEPTH, MAX_DEPTH, PAST, PERIOD, SLOW, VIEWS

RESIDUAL_RATES = (1.0, 1 / 3, 1 / 12, 1 / 64)
BIAS, LATE_ERROR, USUAL_ERROR = range(3)

CYCLE = np.dtype(
    [
        ("age", "f8"),  # observations that had an earlier lap to compare with
        ("open_position", "i8"),  # the cell being gathered, and its sums so far
        ("open_count", "f8"),
        ("open_total", "f8"),
        ("open_miss", "f8"),
        ("view_now", "f8", VIEWS),
        ("residual", "f8", (VIEWS, len(RESIDUAL_RATES))),  # running means of observation − view
        ("error", "f8", (VIEWS, 4)),  # its size: fast, slow, and slow after two of those corrections
        ("lag", "f8", (MAX_DEPTH, 3)),  # observation − the value so many laps earlier
    ]
)


@kernel
def weigh_lags(cycle: Record, depth: int, likeness: Floats) -> None:
    """Weigh each lag by its error: lately (column 0) and usually (column 1)."""
    for column, kind in enumerate((LATE_ERROR, USUAL_ERROR)):
        reference = cycle.lag[0, kind] + 1e-300
        relative = 1.0
        for lag in range(depth):
            # A lag that has not been measured yet counts as the one before it.
            if cycle.lag[lag, USUAL_ERROR] > 0:
                relative = min(cycle.lag[lag, kind] / reference, 1e3) + 1e-3
            squared = 1 / (relative * relative)
            likeness[lag, column] = squared * squared if kind == LATE_ERROR else squared * squared * squared


@kernel
def _score_views(cycle: Record, period: int, views: Floats, value: float) -> None:
    warm = 1 / cycle.age
    fast, slow = max(1 / 8, warm), max(min(1 / 160, 1 / period), warm)
    for view in range(VIEWS):
        miss = value - views[view]
        cycle.error[view, 0] += fast * (abs(miss) - cycle.error[view, 0])
        cycle.error[view, 1] += slow * (abs(miss) - cycle.error[view, 1])
        cycle.error[view, 2] += slow * (abs(miss - cycle.residual[view, 0]) - cycle.error[view, 2])
        cycle.error[view, 3] += slow * (abs(miss - cycle.residual[view, 2]) - cycle.error[view, 3])
        for i, rate in enumerate(RESIDUAL_RATES):
            cycle.residual[view, i] += max(rate, warm) * (miss - cycle.residual[view, i])
        cycle.view_now[view] = views[view]


@kernel
def _score_lags(cycle: Record, tables: Floats, slot: Integers, position: int, value: float) -> None:
    cell, lag = profiles.cell_at(slot, position), profiles.lag_of(tables, slot, position)
    warm = 1 / cycle.age
    late_rate = max(min(2 / slot[PERIOD], 1 / 5), warm)
    usual_rate = max(min(1 / (7 * slot[PERIOD]), 1 / 64), warm)
    for back in range(min(profiles.laps_held(tables, slot, cell), slot[DEPTH] - lag)):
        at = lag + back
        if at > 0 and cycle.lag[at, USUAL_ERROR] == 0:
            for kind in range(3):
                cycle.lag[at, kind] = cycle.lag[at - 1, kind]
        miss = value - tables[cell + PAST + back]
        unbiased = (abs(miss) + 2 * abs(miss - cycle.lag[at, BIAS])) / 3
        cycle.lag[at, LATE_ERROR] += late_rate * (abs(miss) - cycle.lag[at, LATE_ERROR])
        cycle.lag[at, USUAL_ERROR] += usual_rate * (unbiased - cycle.lag[at, USUAL_ERROR])
        cycle.lag[at, BIAS] += late_rate * (miss - cycle.lag[at, BIAS])


@kernel
def _close_cell(cycle: Record, tables: Floats, slot: Integers) -> None:
    count = cycle.open_count
    profiles.write_cell(tables, slot, cycle.open_position, cycle.open_total / count, cycle.open_miss / count)
    cycle.open_count = cycle.open_total = cycle.open_miss = 0.0


@kernel
def absorb_into_cycle(
    cycle: Record, tables: Floats, slot: Integers, clock: int, value: float, plain_miss: float, work: Record
) -> None:
    """Score the cycle's views against `value`, then add it to its cell.

    `plain_miss` is the usual miss without the cycle, which a new cell starts from.
    """
    position = profiles.position_of(slot, clock)
    if cycle.open_count and cycle.open_position != position:
        _close_cell(cycle, tables, slot)
    miss = plain_miss
    weigh_lags(cycle, slot[DEPTH], work.likeness)
    if profiles.read_views(tables, slot, position, work.likeness, work.views):
        miss = abs(value - work.views[SLOW] - cycle.residual[SLOW, 2])
        cycle.age += 1
        _score_views(cycle, slot[PERIOD], work.views, value)
        _score_lags(cycle, tables, slot, position, value)
    cycle.open_position = position
    cycle.open_count += 1
    cycle.open_total += value
    cycle.open_miss += miss
    if profiles.position_of(slot, clock + 1) != position:
        _close_cell(cycle, tables, slot)
