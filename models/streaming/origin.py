"""Reading the features of a forecast's origin from a sketch."""

import numpy as np

from motecast.models.arrays import Floats, Record
from motecast.models.kernels import kernel
from motecast.models.narrow import widen
from motecast.models.streaming.cycles import AFTER_MEAN, AFTER_RATIO, RATIOS, RESIDUAL_RATES, USUALLY, share_of
from motecast.models.streaming.echoes import ECHO_COUNT
from motecast.models.streaming.features import LATEST, LONG_RANKS, MOVES, SHORT_RANKS
from motecast.models.streaming.frame import CENTRE, SCALE, WHOLE, placed, scaled
from motecast.models.streaming.geometry import SLOTS
from motecast.models.streaming.lines import LINES, STRAIGHT, line_value, slope_of
from motecast.models.streaming.profiles import STEADY_VIEWS, VIEWS, period_of
from motecast.models.streaming.sketch import (
    FAST_ERROR,
    HABITS,
    LASTING_LEVEL,
    LASTING_RANKS,
    LEVELS,
    RECENT,
    RESTING_LEVEL,
    SCALE_LEVEL,
    SLOW_ERROR,
    SPANS,
)

_SHORT_WINDOW = 16


@kernel
def _sort_newest(work: Record, count: int) -> None:
    """By counting the smaller values, which takes no branch and so beats any sort at this size."""
    values, ordered = work.values, work.sorted
    for i in range(count):
        ordered[i] = -np.inf
    for i in range(count):
        below = np.int32(0)
        for j in range(count):
            below = np.int32(below + np.int32(values[j] < values[i]))
        ordered[below] = values[i]
    for i in range(1, count):
        ordered[i] = max(ordered[i], ordered[i - 1])


@kernel
def _read_recent(sketch: Record, frame: Floats, origin: Record, work: Record) -> None:
    count = max(min(sketch.filled, RECENT), 1)
    for back in range(count):
        work.values[back] = placed(
            widen(sketch.recent[(sketch.filled - 1 - back) % RECENT]) + sketch.history.anchor, frame
        )
    for back in range(LATEST):
        origin.latest[back] = work.values[min(back, count - 1)]
    origin.latest[0] = placed(sketch.level[0], frame)
    for back in range(MOVES):
        origin.moves[back] = origin.latest[back] - origin.latest[back + 1]
    _sort_newest(work, min(count, _SHORT_WINDOW))
    for i, rank in enumerate(SHORT_RANKS):
        origin.short_ranks[i] = work.sorted[round(rank * (min(count, _SHORT_WINDOW) - 1))]
    _sort_newest(work, count)
    for i, rank in enumerate(LONG_RANKS):
        origin.long_ranks[i] = work.sorted[round(rank * (count - 1))]


@kernel
def _read_levels(sketch: Record, frame: Floats, origin: Record) -> None:
    for i in range(LEVELS):
        if i:
            origin.means[i - 1] = placed(sketch.level[i], frame)
        for speed in (FAST_ERROR, SLOW_ERROR):
            origin.level_errors[i, speed] = scaled(sketch.level_error[i, speed], frame)
    for i, level in enumerate((SCALE_LEVEL, RESTING_LEVEL, LASTING_LEVEL)):
        origin.departures[i] = origin.means[level - 1]
    for i in range(len(LASTING_RANKS)):
        origin.lasting_ranks[i] = placed(sketch.lasting_rank[i], frame)
    for i in range(LINES):
        line = sketch.line[i]
        if i < STRAIGHT or not sketch.been_negative:
            origin.lines[i] = placed(line_value(line, i, 0.0), frame) if line.count else 0.0
            origin.line_errors[i] = scaled(line.error, frame)
        if i < STRAIGHT:
            rise = slope_of(line) * np.sqrt(line.age_variance)
            origin.trend_strengths[i] = rise / (line.error + 1e-3 * frame[SCALE])
    held = placed(sketch.held_value, frame) if sketch.held_count else 0.0
    origin.held[0] = min(max(held, -50.0), 50.0)
    for i in range(len(SPANS)):
        origin.variogram[i] = scaled(sketch.variogram[i], frame)


@kernel
def _read_cycle(sketch: Record, slot: int, frame: Floats, origin: Record) -> None:
    cycle, unit = sketch.cycle[slot], sketch.unit
    origin.cycle_facts[slot, 1] = min(np.log1p(cycle.age) / 4, origin.facts[2])
    origin.cycle_facts[slot, 2] = 2 * cycle.strength
    # The first few errors of a cycle may be small by luck, so they lean on those of a view that knows nothing.
    doubt, blind_error = np.exp(max((1 - cycle.age) / 6, -30.0)), 1.4 * frame[SCALE]
    for view in range(VIEWS):
        for i in range(len(RESIDUAL_RATES)):
            origin.residuals[slot, i, view] = scaled(cycle.residual[i, view] * unit, frame)
        for i in range(AFTER_RATIO):
            error = (1 - doubt) * cycle.error[i, view] * unit + doubt * blind_error
            origin.view_errors[slot, i, view] = scaled(error, frame)
        for i in range(2):
            usual = origin.view_errors[slot, USUALLY, view] + 1e-3
            origin.surprises[slot, i, view] = origin.residuals[slot, 2 * i, view] / usual
        if not sketch.been_negative:
            as_sum, as_ratio = cycle.error[AFTER_MEAN, view], cycle.error[AFTER_RATIO, view]
            origin.view_regrets[slot, 2, view] = 10 * (1 - doubt) * (as_ratio - as_sum) / (as_ratio + as_sum + 1e-3)
    for i in range(0 if sketch.been_negative else RATIOS):
        for view in range(STEADY_VIEWS):
            origin.ratios[slot, i, view] = 4 * share_of(cycle.residual[i, view] * unit, cycle.mean[i], sketch.cushion)


@kernel
def _regret(error: float, best: float) -> float:
    """An error's excess over the best one, magnified: a few percent decide which guess to trust."""
    return float(min(10 * (error - best) / (best + 1e-3), 100.0)) if error else 0.0


@kernel
def _read_regrets(origin: Record) -> None:
    errors, best_level = origin.view_errors, origin.level_errors[0, SLOW_ERROR]
    for i in range(LEVELS):
        best_level = min(best_level, origin.level_errors[i, SLOW_ERROR])
    best_steady, best_corrected = origin.level_errors[7, SLOW_ERROR], origin.level_errors[3, SLOW_ERROR]
    for slot in range(SLOTS):
        for view in range(VIEWS):
            if errors[slot, USUALLY, view]:
                best_steady = min(best_steady, errors[slot, USUALLY, view])
                best_corrected = min(best_corrected, errors[slot, AFTER_MEAN, view])
    for i in range(LEVELS):
        origin.level_regrets[i] = _regret(origin.level_errors[i, SLOW_ERROR], best_level)
    for slot in range(SLOTS):
        for view in range(VIEWS):
            origin.view_regrets[slot, 0, view] = _regret(errors[slot, USUALLY, view], best_steady)
            origin.view_regrets[slot, 1, view] = _regret(errors[slot, AFTER_MEAN, view], best_corrected)


@kernel
def _read_facts(sketch: Record, frame: Floats, origin: Record) -> None:
    for i in range(HABITS):
        origin.habits[i] = sketch.habit[i]
    for kind in range(2):
        for i in range(ECHO_COUNT):
            origin.echoes[kind, i] = 5 * sketch.echoes[kind].product[i] / (sketch.echoes[kind].power + 1e-3)
    origin.height[0] = height = min(max(frame[CENTRE] / frame[SCALE], -100.0), 100.0)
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
        1.0 - sketch.been_negative,
        frame[WHOLE],
        np.log(min(max(sketch.count, 1.0), 8000.0)) / 4,
        4 / max(sketch.count, 1.0),
        4.0 * sketch.gap_share,
        min(sketch.held_count, 4.0),
    )
    for i, fact in enumerate(facts):
        origin.facts[i] = fact


@kernel
def read_origin(sketch: Record, frame: Floats, origin: Record, work: Record) -> None:
    """Fill `origin`, which starts as zeros, but for its lags."""
    _read_recent(sketch, frame, origin, work)
    _read_levels(sketch, frame, origin)
    _read_facts(sketch, frame, origin)
    for slot in range(SLOTS):
        origin.cycle_facts[slot, 0] = np.log1p(min(period_of(sketch.cycle[slot]), 10_000.0)) / 3
        if sketch.cycle[slot].age:
            _read_cycle(sketch, slot, frame, origin)
    _read_regrets(origin)
