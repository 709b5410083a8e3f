"""Reading the features of one step ahead from a sketch."""

import numpy as np

from motecast.models.arrays import Floats, Record
from motecast.models.kernels import kernel
from motecast.models.narrow import Narrows, widen
from motecast.models.ranks import median
from motecast.models.streaming import profiles
from motecast.models.streaming.cycles import AFTER_MEAN, RATIOS, USUALLY
from motecast.models.streaming.echoes import at_distance
from motecast.models.streaming.frame import SCALE, placed, scaled
from motecast.models.streaming.geometry import LONG_SLOT, MAIN_LAGS, MAIN_SLOT, SLOTS, USUAL_MISS
from motecast.models.streaming.history import departure_at
from motecast.models.streaming.lines import LINES, MEMORIES, STRAIGHT, line_value, slope_of
from motecast.models.streaming.profiles import LAST, MEDIAN, MEDIAN_LAPS, SLOW, STEADY_VIEWS, VIEWS
from motecast.models.streaming.sketch import LASTING_LEVEL, OF_LEVEL, OF_SEASON, SLOW_ERROR, SPANS, steadiest_slot

_FURTHEST = 6000  # steps; near the range that the network was trained on


@kernel
def _read_trends(sketch: Record, frame: Floats, origin: Record, distance: float, ahead: Record) -> None:
    for i in range(STRAIGHT if sketch.been_negative else LINES):
        line = sketch.line[i]
        ahead.trends[i] = scaled(line_value(line, i, distance) - line_value(line, i, 0.0), frame)
        if i < 3:
            ahead.damped[i] = scaled(slope_of(line) * MEMORIES[i] * distance / (MEMORIES[i] + distance), frame)
    growing = (
        origin.level_errors[0, SLOW_ERROR] * np.sqrt(distance),
        origin.variogram[3] * np.sqrt(distance / SPANS[3]),
        origin.variogram[6] * np.sqrt(distance / min(SPANS[6], max(sketch.count, 1.0))),
        abs(np.float64(ahead.trends[2])) / 4,
        abs(np.float64(ahead.trends[1] - ahead.trends[2])) / 4,
    )
    for i, size in enumerate(growing):
        ahead.growing[i] = size
    ahead.distance[0] = np.log(distance) / 2
    ahead.distance[1] = 2 / distance
    ahead.distance[2] = distance == 1
    ahead.distance[3] = np.log1p(distance / min(max(sketch.count, 1.0), 8000.0))


@kernel
def _read_echoes(sketch: Record, origin: Record, distance: float, ahead: Record) -> None:
    usual = origin.level_errors[LASTING_LEVEL, SLOW_ERROR], origin.view_errors[steadiest_slot(sketch), USUALLY, SLOW]
    for kind in (OF_LEVEL, OF_SEASON):
        echoes = sketch.echoes[kind]
        ahead.echoes[kind] = 5 * at_distance(echoes.product, distance) / (echoes.power + 1e-3)
        ahead.echo_sizes[kind] = usual[kind] * at_distance(echoes.distance, distance)


@kernel
def _read_views(sketch: Record, slot: int, frame: Floats, origin: Record, ahead: Record, views: Floats) -> None:
    cycle, anchor = sketch.cycle[slot], sketch.history.anchor
    for view in range(VIEWS):
        ahead.views[slot, view] = placed(views[view] + anchor, frame)
    for i in range(RATIOS):
        for view in range(STEADY_VIEWS):
            ratio = origin.ratios[slot, i, view] / 4
            ahead.scaled_residuals[slot, i, view] = scaled(ratio * (views[view] + anchor), frame)
    # How far the profile moves from now, and from its recent mean: what lets cycles add up.
    for i in range(2 if cycle.age else 0):
        before = cycle.mean[2 * i] - cycle.residual[2 * i, SLOW] * sketch.unit
        ahead.swings[slot, i] = scaled(views[SLOW] + anchor - before, frame)
    if cycle.age and not sketch.been_negative:
        share = origin.view_errors[slot, AFTER_MEAN, SLOW] * frame[SCALE] / max(sketch.level[7], frame[SCALE])
        ahead.phase_sizes[slot, 2] = scaled(share * abs(views[SLOW] + anchor), frame)


@kernel
def _read_phase(
    sketch: Record,
    tables: Narrows,
    kept: int,
    slot: int,
    clock: int,
    laps: int,
    frame: Floats,
    ahead: Record,
    work: Record,
) -> None:
    """Features of one cycle at a phase that `laps` earlier laps have visited."""
    cycle, history = sketch.cycle[slot], sketch.history
    phase, back = profiles.phase_of(cycle, clock), profiles.newest_lap(cycle, history, clock)
    own_miss = widen(tables[profiles.cell_at(cycle, phase) + USUAL_MISS])
    miss, then = 2 * own_miss, clock - int(back * profiles.period_of(cycle) + 0.5)
    for side in range(2):
        beside = widen(tables[profiles.cell_at(cycle, phase + 2 * side - 1) + USUAL_MISS])
        miss += own_miss if np.isnan(beside) else beside
        beside = departure_at(history, tables, kept, then + 2 * side - 1)
        ahead.neighbours[slot, side] = placed((work.laps[0] if np.isnan(beside) else beside) + history.anchor, frame)
        ahead.neighbours[slot, 2 + side] = placed(work.laps[min(side + 1, laps - 1)] + history.anchor, frame)
    scatter = 0.0
    for lap in range(min(laps, MEDIAN_LAPS)):
        scatter += abs(work.laps[lap] - work.views[MEDIAN]) / min(laps, MEDIAN_LAPS)
    ahead.phase_sizes[slot, 0], ahead.phase_sizes[slot, 1] = scaled(miss / 4, frame), scaled(scatter, frame)
    ahead.phase_facts[slot, 0], ahead.phase_facts[slot, 1] = 2 / (1 + laps), 1.0
    if cycle.age:
        ahead.lap_trends[slot] = scaled(cycle.residual[3, LAST] * sketch.unit * (back - 1), frame)


@kernel
def _read_anniversaries(
    sketch: Record, tables: Narrows, geometry: Record, clock: int, frame: Floats, ahead: Record, around: Floats
) -> None:
    """How the same weekday, and the same date, stood out from the weeks around it in each of the last two years."""
    history, week = sketch.history, geometry.period[MAIN_SLOT]
    for i in range(4):
        then, count = clock - (1 + i // 2) * (geometry.period[LONG_SLOT] + i % 2), 0
        for weeks in (-2, -1, 1, 2):
            around[count] = departure_at(history, tables, geometry.kept, then + weeks * week)
            count += not np.isnan(around[count])
        value = departure_at(history, tables, geometry.kept, then)
        if count and not np.isnan(value):
            ahead.anniversaries[i] = scaled(value - median(around, count), frame)


@kernel
def read_ahead(
    sketch: Record,
    tables: Narrows,
    geometry: Record,
    frame: Floats,
    origin: Record,
    step: int,
    clock: int,
    ahead: Record,
    work: Record,
) -> None:
    """Fill `ahead`, which starts as zeros, but for its laps."""
    distance = float(min(step - sketch.step, _FURTHEST)) if sketch.count else 1.0
    _read_trends(sketch, frame, origin, distance, ahead)
    _read_echoes(sketch, origin, distance, ahead)
    for slot in range(SLOTS):
        cycle = sketch.cycle[slot]
        if not cycle.length:
            continue
        turns = distance / profiles.period_of(cycle)
        ahead.phase_facts[slot, 2], ahead.phase_facts[slot, 3] = np.log1p(turns), np.cos(2 * np.pi * turns)
        laps = profiles.read_views(cycle, sketch.history, tables, geometry.kept, clock, work)
        if laps:
            _read_views(sketch, slot, frame, origin, ahead, work.views)
            _read_phase(sketch, tables, geometry.kept, slot, clock, laps, frame, ahead, work)
    if geometry.period[LONG_SLOT] > MAIN_LAGS * geometry.period[MAIN_SLOT]:
        _read_anniversaries(sketch, tables, geometry, clock, frame, ahead, work.laps)
