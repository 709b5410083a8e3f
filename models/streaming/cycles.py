"""How well each view of a cycle has been doing. Misses are in the sketch's unit, so single precision will do."""

import numpy as np

from motecast.models.arrays import Floats, Record
from motecast.models.bounds import clipped
from motecast.models.kernels import kernel
from motecast.models.narrow import MISSING, Narrows
from motecast.models.streaming import profiles
from motecast.models.streaming.geometry import CELL_WIDTH
from motecast.models.streaming.profiles import SLOW, VIEWS

RESIDUAL_RATES = (1.0, 1 / 4, 1 / 16, 1 / 64)
RATIOS = 3  # the residuals that are also read as shares of their view

# The size of a view's miss: lately, usually, and usually after three kinds of correction.
ERRORS = 5
LATELY, USUALLY, AFTER_LAST, AFTER_MEAN, AFTER_RATIO = range(ERRORS)

_LARGEST = 1e15

CYCLE = np.dtype(
    [
        ("length", "i8"),  # of `laps` laps, in steps; 0 if the slot is unused
        ("laps", "i4"),
        ("cells", "i4"),
        ("first_cell", "i4"),
        ("open_phase", "i4"),  # the cell being gathered, and its sums so far
        ("open_total", "f8"),
        ("open_miss", "f8"),
        ("open_count", "f4"),
        ("strength", "f4"),  # with which it was found; 0 if it was given
        ("count", "f8"),
        ("age", "f8"),  # observations that had an earlier lap to compare with
        ("mean", "f8", RATIOS),  # of those observations, at the residuals' rates
        ("residual", "f4", (len(RESIDUAL_RATES), VIEWS)),  # running means of observation − view
        ("error", "f4", (ERRORS, VIEWS)),
    ]
)


@kernel
def bounded(relative: float) -> float:
    return clipped(relative, _LARGEST)


@kernel
def begin(cycle: Record, tables: Narrows, geometry: Record, slot: int, length: int, laps: int) -> None:
    """Give a slot to the cycle of which `laps` laps take `length` steps."""
    cycle.length, cycle.laps, cycle.cells = length, laps, min(geometry.cells[slot], length // laps)
    cycle.first_cell = geometry.first_cell[slot]
    cycle.count = cycle.age = cycle.strength = cycle.open_count = cycle.open_total = cycle.open_miss = 0.0
    for i in range(CELL_WIDTH * geometry.cells[slot]):
        tables[cycle.first_cell + i] = MISSING


@kernel
def rescale(cycle: Record, factor: float) -> None:
    for view in range(VIEWS):
        for i in range(len(RESIDUAL_RATES)):
            cycle.residual[i, view] = bounded(factor * cycle.residual[i, view])
        for i in range(ERRORS):
            cycle.error[i, view] = bounded(factor * cycle.error[i, view])


@kernel
def share_of(residual: float, mean: float, cushion: float) -> float:
    """A running residual over the running guess that left it. The cushion steadies that near zero."""
    return min(max(residual / (max(mean - residual, 0.0) + cushion), -1.0), 3.0)


@kernel
def _score_views(cycle: Record, sketch: Record, views: Floats, value: float) -> None:
    warm, anchor, unit = 1 / cycle.age, sketch.history.anchor, sketch.unit
    fast, slow = max(1 / 8, warm), max(min(1 / 160, 1 / profiles.period_of(cycle)), warm)
    residual, error = cycle.residual, cycle.error
    for view in range(VIEWS):
        miss = bounded((value - anchor - views[view]) / unit)
        ratio = share_of(residual[1, view] * unit, cycle.mean[1], sketch.cushion) if warm < 1 else 0.0
        scaled = bounded(ratio * (views[view] + anchor) / unit)
        misses = (miss, miss, miss - residual[0, view], miss - residual[2, view], miss - scaled)
        for i in range(ERRORS):
            error[i, view] += (fast if i == LATELY else slow) * (abs(misses[i] if warm < 1 else miss) - error[i, view])
        for i in range(len(RESIDUAL_RATES)):
            residual[i, view] += max(RESIDUAL_RATES[i], warm) * (miss - residual[i, view])
    for i in range(RATIOS):
        cycle.mean[i] += max(RESIDUAL_RATES[i], warm) * (value - cycle.mean[i])


@kernel
def _close_cell(cycle: Record, tables: Narrows, anchor: float) -> None:
    count = cycle.open_count
    profiles.write_cell(cycle, tables, cycle.open_phase, cycle.open_total / count - anchor, cycle.open_miss / count)
    cycle.open_count = cycle.open_total = cycle.open_miss = 0.0


@kernel
def absorb_into_cycle(
    cycle: Record, sketch: Record, tables: Narrows, kept: int, clock: int, value: float, work: Record
) -> None:
    """Score the cycle's views against `value`, then add it to its cell."""
    phase, anchor, miss = profiles.phase_of(cycle, clock), sketch.history.anchor, sketch.plain_miss
    if cycle.open_count and cycle.open_phase != phase:
        _close_cell(cycle, tables, anchor)
    if profiles.read_views(cycle, sketch.history, tables, kept, clock, work):
        miss = abs(value - anchor - work.views[SLOW] - (cycle.residual[2, SLOW] * sketch.unit if cycle.age else 0.0))
        cycle.age += 1
        _score_views(cycle, sketch, work.views, value)
    cycle.count += 1
    cycle.open_phase = phase
    cycle.open_count += 1
    cycle.open_total += value
    cycle.open_miss += miss
    if cycle.cells == cycle.length or profiles.phase_of(cycle, clock + 1) != phase:
        _close_cell(cycle, tables, anchor)
