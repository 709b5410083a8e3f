"""What the network reads from a sketch: features of the origin, and of each step ahead.

Values are centred and scaled in float64 before they become float32. They come in groups, by what the
network does with them: it averages *levels*, adds an average of *drifts* and a sum of *nudges*, sizes its
quantiles by an average of *sizes*, and only looks at *context*.
"""

import math
from collections.abc import Mapping

import numpy as np

from motecast.models.arrays import Floats, Integers, Record
from motecast.models.kernels import kernel
from motecast.models.streaming import profiles
from motecast.models.streaming.cycles import weigh_lags
from motecast.models.streaming.lines import LINES, MEMORIES, STRAIGHT, line_value, slope_of
from motecast.models.streaming.profiles import (
    CELLS,
    COUNT,
    DEPTH,
    LAST,
    PAST,
    PERIOD,
    SLOTS,
    SLOW,
    USUAL_MISS,
    VIEWS,
)
from motecast.models.streaming.sketch import (
    CENTRE_LEVEL,
    ECHO_LAGS,
    FAST_ERROR,
    HABITS,
    LAGS,
    LEVELS,
    RECENT,
    RESTING_LEVEL,
    SCALE_LEVEL,
    SLOW_ERROR,
    recent_value,
)

Groups = Mapping[str, Mapping[str, tuple[int, ...]]]

SHORT_WINDOW = 16
SHORT_RANKS = (0.1, 0.5, 0.9)
LONG_RANKS = (0.0, 0.1, 0.25, 0.5, 0.75, 0.9, 1.0)
LARGEST_FEATURE = 2e4

ORIGIN_GROUPS: Groups = {
    "levels": {
        "latest": (8,),
        "means": (LEVELS - 1,),
        "short_ranks": (len(SHORT_RANKS),),
        "long_ranks": (len(LONG_RANKS),),
        "lines": (LINES,),
        "held": (1,),
    },
    "nudges": {"residuals": (SLOTS, VIEWS, 4)},
    "sizes": {
        "level_errors": (LEVELS, 2),
        "variogram": (len(LAGS),),
        "line_errors": (LINES,),
        "view_errors": (SLOTS, VIEWS, 4),
        "other_sizes": (5,),
    },
    "context": {
        "habits": (HABITS,),
        "echoes": (len(ECHO_LAGS),),
        "level_regrets": (LEVELS,),
        "view_regrets": (SLOTS, VIEWS, 2),
        "facts": (7,),
        "trend_strengths": (STRAIGHT,),
        "cycle_facts": (SLOTS, 2),
        "views_now": (SLOTS, VIEWS),
        "surprises": (SLOTS, VIEWS, 2),
    },
}
AHEAD_GROUPS: Groups = {
    "levels": {"views": (SLOTS, VIEWS), "neighbours": (SLOTS, 4)},
    "drifts": {"still": (1,), "trends": (LINES,), "damped": (3,), "lap_trends": (SLOTS,)},
    "nudges": {"scaled_residuals": (SLOTS, VIEWS)},
    "sizes": {"growing": (5,), "phase_sizes": (SLOTS, 3)},
    "context": {"distance": (4,), "phase_facts": (SLOTS, 4)},
}


def group_widths(groups: Groups) -> list[int]:
    return [sum(math.prod(shape) for shape in fields.values()) for fields in groups.values()]


def _record_of(groups: Groups) -> np.dtype[np.void]:
    return np.dtype([(name, "f4", shape) for fields in groups.values() for name, shape in fields.items()])


ORIGIN, AHEAD = _record_of(ORIGIN_GROUPS), _record_of(AHEAD_GROUPS)
ORIGIN_WIDTH, AHEAD_WIDTH = ORIGIN.itemsize // 4, AHEAD.itemsize // 4

# The frame turns the network's output back into the series' units, and bounds what the series can be.
CENTRE, SCALE, FLOOR, WHOLE, RESTING = range(5)
FRAME_WIDTH = 5


@kernel
def _scaled(value: float, frame: Floats) -> float:
    return float(min(max(value / frame[SCALE], -LARGEST_FEATURE), LARGEST_FEATURE))


@kernel
def _placed(value: float, frame: Floats) -> float:
    return _scaled(value - frame[CENTRE], frame)


@kernel
def read_frame(sketch: Record, frame: Floats) -> None:
    centre, error = sketch.level[CENTRE_LEVEL], sketch.level_error[SCALE_LEVEL, SLOW_ERROR]
    if error == 0:  # nothing has moved yet, so the doubt shrinks with the evidence
        error = (abs(centre) or 1.0) / max(sketch.count, 1) ** 2
    frame[CENTRE] = centre
    frame[SCALE] = max(error, 1e-14 * abs(centre), 1e-150)
    frame[FLOOR] = -np.inf if sketch.been_negative else 0.0
    frame[WHOLE] = 0.0 if sketch.been_fractional or sketch.count < 8 else 1.0
    frame[RESTING] = _placed(sketch.level[RESTING_LEVEL], frame)


@kernel
def _read_ranks(sketch: Record, frame: Floats, origin: Record, ordered: Floats) -> None:
    """Order statistics of the last 16 and the last 128 values, by one insertion sort."""
    available = max(min(sketch.filled, RECENT), 1)
    for count in range(1, available + 1):
        value, at = recent_value(sketch, count - 1), count - 1
        while at and ordered[at - 1] > value:
            ordered[at] = ordered[at - 1]
            at -= 1
        ordered[at] = value
        if count == min(available, SHORT_WINDOW):
            for i, rank in enumerate(SHORT_RANKS):
                origin.short_ranks[i] = _placed(ordered[round(rank * (count - 1))], frame)
    for i, rank in enumerate(LONG_RANKS):
        origin.long_ranks[i] = _placed(ordered[round(rank * (available - 1))], frame)


@kernel
def _read_cycle(cycle: Record, slot: int, frame: Floats, origin: Record) -> None:
    origin.cycle_facts[slot, 1] = np.log1p(cycle.age) / 4
    # The first few errors of a cycle may be small by luck, so they lean on those of a view that knows nothing.
    doubt, blind_error = np.exp((1 - cycle.age) / 6), 1.4 * frame[SCALE]
    for view in range(VIEWS):
        origin.views_now[slot, view] = _placed(cycle.view_now[view], frame)
        for i in range(4):
            origin.residuals[slot, view, i] = _scaled(cycle.residual[view, i], frame)
            origin.view_errors[slot, view, i] = _scaled((1 - doubt) * cycle.error[view, i] + doubt * blind_error, frame)
        usual = (origin.view_errors[slot, view, 1] + 1e-3) * frame[SCALE]
        origin.surprises[slot, view, 0] = cycle.residual[view, 0] / usual
        origin.surprises[slot, view, 1] = cycle.residual[view, 2] / usual


@kernel
def _regret(error: float, best: float) -> float:
    """An error's excess over the best one, magnified: a few percent decide which guess to trust."""
    return float(min(10 * (error - best) / (best + 1e-3), 100.0)) if error else 0.0


@kernel
def _read_regrets(origin: Record) -> None:
    best_level = origin.level_errors[:, SLOW_ERROR].min()
    best_steady, best_corrected = origin.level_errors[7, SLOW_ERROR], origin.level_errors[3, SLOW_ERROR]
    for slot in range(SLOTS):
        for view in range(VIEWS):
            if origin.view_errors[slot, view, 1]:
                best_steady = min(best_steady, origin.view_errors[slot, view, 1])
                best_corrected = min(best_corrected, origin.view_errors[slot, view, 3])
    for i in range(LEVELS):
        origin.level_regrets[i] = _regret(origin.level_errors[i, SLOW_ERROR], best_level)
    for slot in range(SLOTS):
        for view in range(VIEWS):
            origin.view_regrets[slot, view, 0] = _regret(origin.view_errors[slot, view, 1], best_steady)
            origin.view_regrets[slot, view, 1] = _regret(origin.view_errors[slot, view, 3], best_corrected)


@kernel
def read_origin(sketch: Record, geometry: Integers, frame: Floats, origin: Record, work: Record) -> None:
    """Fill `origin`, which starts as zeros."""
    for back in range(8):
        origin.latest[back] = _placed(recent_value(sketch, back), frame)
    for i in range(LEVELS):
        if i:
            origin.means[i - 1] = _placed(sketch.level[i], frame)
        for speed in (FAST_ERROR, SLOW_ERROR):
            origin.level_errors[i, speed] = _scaled(sketch.level_error[i, speed], frame)
    _read_ranks(sketch, frame, origin, work.sorted)
    for i in range(LINES):
        line = sketch.line[i]
        if i < STRAIGHT or not sketch.been_negative:
            origin.lines[i] = _placed(line_value(line, i, 0.0), frame) if line.count else 0.0
            origin.line_errors[i] = _scaled(line.error, frame)
        if i < STRAIGHT:
            rise = slope_of(line) * np.sqrt(line.age_variance)
            origin.trend_strengths[i] = rise / (line.error + 1e-3 * frame[SCALE])
    held = _placed(sketch.held_value, frame) if sketch.held_count else 0.0
    origin.held[0] = min(max(held, -50.0), 50.0)
    for i in range(len(LAGS)):
        origin.variogram[i] = _scaled(sketch.variogram[i], frame)
    for i in range(HABITS):
        origin.habits[i] = sketch.habit[i]
    for i in range(len(ECHO_LAGS)):
        origin.echoes[i] = 5 * sketch.echo[1 + i] / (sketch.echo[0] + 1e-3)
    height = min(max(frame[CENTRE] / frame[SCALE], -100.0), 100.0)
    sizes = (
        np.float64(origin.short_ranks[2] - origin.short_ranks[0]) / 3,
        np.float64(origin.long_ranks[4] - origin.long_ranks[2]),
        abs(np.float64(origin.held[0])),
        abs(height) / 10,
        frame[WHOLE] * min(1 / frame[SCALE], 100.0),
    )
    for i, size in enumerate(sizes):
        origin.other_sizes[i] = size
    facts = (
        1 - sketch.been_negative,
        frame[WHOLE],
        height,
        np.log(min(max(sketch.count, 1.0), 8000.0)) / 4,
        4 / max(sketch.count, 1.0),
        4 * sketch.gap_share,
        min(sketch.held_count, 4.0),
    )
    for i, fact in enumerate(facts):
        origin.facts[i] = fact
    for slot in range(SLOTS):
        origin.cycle_facts[slot, 0] = np.log1p(min(geometry[slot, PERIOD], 10_000)) / 3
        if sketch.cycle[slot].age:
            _read_cycle(sketch.cycle[slot], slot, frame, origin)
            origin.cycle_facts[slot, 1] = min(origin.cycle_facts[slot, 1], origin.facts[3])
    _read_regrets(origin)


@kernel
def _read_trends(sketch: Record, frame: Floats, distance: float, ahead: Record) -> None:
    for i in range(STRAIGHT if sketch.been_negative else LINES):
        line = sketch.line[i]
        ahead.trends[i] = _scaled(line_value(line, i, distance) - line_value(line, i, 0.0), frame)
        if i < 3:
            reach = MEMORIES[i] * distance / (MEMORIES[i] + distance)
            ahead.damped[i] = _scaled(slope_of(line) * reach, frame)
    growing = (
        _scaled(sketch.level_error[0, SLOW_ERROR], frame) * np.sqrt(distance),
        _scaled(sketch.variogram[3], frame) * np.sqrt(distance / LAGS[3]),
        _scaled(sketch.variogram[6], frame) * np.sqrt(distance / min(LAGS[6], max(sketch.count, 1.0))),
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
def _read_phase(
    sketch: Record,
    tables: Floats,
    geometry: Integers,
    slot: int,
    position: int,
    frame: Floats,
    ahead: Record,
    views: Floats,
) -> None:
    """Features of one cycle at a position that earlier laps have visited, whose `views` are read."""
    cycle, layout = sketch.cycle[slot], geometry[slot]
    cell = profiles.cell_at(layout, position)
    laps = profiles.laps_held(tables, layout, cell)
    for view in range(VIEWS):
        ahead.views[slot, view] = _placed(views[view], frame)
        if not sketch.been_negative and cycle.view_now[view] > 0:
            # How much larger the present residual would be at that phase, were the cycle multiplicative.
            swell = min(views[view] / cycle.view_now[view] - 1, 3.0)
            ahead.scaled_residuals[slot, view] = _scaled(cycle.residual[view, 1] * swell, frame)
    miss = 2 * tables[cell + USUAL_MISS]
    for side in range(2):
        beside = profiles.cell_at(layout, position + 2 * side - 1)
        beside = beside if tables[beside + COUNT] else cell
        miss += tables[beside + USUAL_MISS]
        ahead.neighbours[slot, side] = _placed(tables[beside + PAST], frame)
        ahead.neighbours[slot, 2 + side] = _placed(tables[cell + PAST + min(side + 1, laps - 1)], frame)
    scatter = 0.0
    for back in range(min(laps, 5)):
        scatter += abs(tables[cell + PAST + back] - views[profiles.MEDIAN]) / min(laps, 5)
    ahead.phase_sizes[slot, 0] = _scaled(miss / 4, frame)
    ahead.phase_sizes[slot, 1] = _scaled(scatter, frame)
    if not sketch.been_negative:
        share = cycle.error[SLOW, 3] / max(sketch.level[7], frame[SCALE])
        ahead.phase_sizes[slot, 2] = _scaled(share * abs(views[SLOW]), frame)
    ahead.phase_facts[slot, 0] = 2 / (1 + min(tables[cell + COUNT], 50.0))
    ahead.phase_facts[slot, 1] = 1.0
    laps_ahead = position // layout[CELLS] - tables[cell + profiles.LAP]
    ahead.lap_trends[slot] = _scaled(cycle.residual[LAST, 3] * (laps_ahead - 1), frame)


@kernel
def read_ahead(
    sketch: Record,
    tables: Floats,
    geometry: Integers,
    frame: Floats,
    steps: Integers,
    clocks: Integers,
    aheads: Record,
    work: Record,
) -> None:
    """Fill `aheads`, which start as zeros, for the given future steps."""
    for i in range(len(steps)):
        _read_trends(sketch, frame, _distance_to(sketch, steps[i]), aheads[i])
    for slot in range(SLOTS):
        layout = geometry[slot]
        if not layout[PERIOD]:
            continue
        weigh_lags(sketch.cycle[slot], layout[DEPTH], work.likeness)
        for i in range(len(steps)):
            ahead, position = aheads[i], profiles.position_of(layout, clocks[i])
            turns = _distance_to(sketch, steps[i]) / layout[PERIOD]
            ahead.phase_facts[slot, 2] = np.log1p(turns)
            ahead.phase_facts[slot, 3] = np.cos(2 * np.pi * turns)
            if profiles.read_views(tables, layout, position, work.likeness, work.views):
                _read_phase(sketch, tables, geometry, slot, position, frame, ahead, work.views)


@kernel
def _distance_to(sketch: Record, step: int) -> float:
    """Steps from the newest absorbed observation, kept near the range that the network was trained on."""
    return float(min(step - sketch.step, 6000)) if sketch.count else 1.0
