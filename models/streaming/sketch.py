"""The sketch: running statistics of one series, updated in constant time and memory."""

import numpy as np

from motecast.models.arrays import Floats, Record, Records
from motecast.models.kernels import kernel
from motecast.models.narrow import Narrows, narrow, widen
from motecast.models.streaming import cycles, discovery, history, lags, profiles
from motecast.models.streaming.cycles import AFTER_MEAN, CYCLE, USUALLY
from motecast.models.streaming.echoes import ECHOES, note_miss
from motecast.models.streaming.frame import CENTRE, FLOOR, RESTING, SCALE, WHOLE, placed
from motecast.models.streaming.geometry import CELL_WIDTH, FAST_MEAN, LAGS, MAIN_SLOT, SLOTS, SLOW_MEAN
from motecast.models.streaming.lines import LINE, LINES, absorb_into_line
from motecast.models.streaming.profiles import FAST, SLOW, VIEWS

LEVEL_RATES = (*(0.5**power for power in range(10)), 1 / 4096)
LEVELS = len(LEVEL_RATES)
SPANS = (2, 3, 4, 8, 16, 32, 127)  # of the variogram
LASTING_RANKS = (0.1, 0.5, 0.9)
RECENT = 128
OPENING = 12

# Levels with a job of their own: features are centred on one and scaled by the slow error of another.
CENTRE_LEVEL, SCALE_LEVEL, RESTING_LEVEL, LASTING_LEVEL = 2, 4, 6, 9
FAST_ERROR, SLOW_ERROR = range(2)

HABITS = 10
OF_LEVEL, OF_SEASON = range(2)  # the misses whose echoes are kept

SKETCH = np.dtype(
    [
        ("count", "f8"),  # observations absorbed
        ("filled", "i8"),  # entries written to `recent`, guesses for gaps included
        ("step", "i8"),  # of the newest absorbed observation
        ("clock", "i8"),
        ("next_search", "f8"),  # the count at which to look for a cycle
        ("signed", "f4"),  # declared; it counts as having been negative
        ("been_negative", "f4"),
        ("been_fractional", "f4"),
        ("gap_share", "f4"),
        ("reach", "f8"),  # the widest departure that has a precedent
        ("held_value", "f8"),  # the newest value held back as wild, and how many came in a row
        ("held_count", "f8"),
        ("unit", "f8"),  # of the statistics in single precision
        ("plain_miss", "f8"),  # the usual miss without any cycle, which a new cell starts from
        ("cushion", "f8"),  # a small value for this series, which keeps ratios from exploding near zero
        ("level", "f8", LEVELS),
        ("level_error", "f8", (LEVELS, 2)),
        ("variogram", "f8", len(SPANS)),
        ("lasting_rank", "f8", len(LASTING_RANKS)),  # running quantiles with a long memory
        ("habit", "f4", HABITS),
        ("echoes", ECHOES, 2),
        ("line", LINE, LINES),
        ("history", history.HISTORY),
        ("cycle", CYCLE, SLOTS),
        ("lag", "f4", (lags.STATISTICS, LAGS)),
        ("recent", "u4", RECENT),  # by step, and stored as the history is
        ("opening_value", "f8", OPENING),
        ("opening_time", "i8", (OPENING, 2)),
    ],
    align=True,
)

# Scratch space for a whole scan. Allocate it outside kernels: a record does not keep its array alive there.
WORK = np.dtype([("laps", "f8", LAGS), ("views", "f8", VIEWS), ("values", "f4", RECENT), ("sorted", "f4", RECENT)])


@kernel
def start(sketches: Records, tables: Narrows, geometry: Record, signed: float) -> None:
    """Make `sketches[0]` that of a series with no values yet."""
    sketches.view(np.uint8)[:] = 0
    sketch = sketches[0]
    sketch.signed = sketch.been_negative = signed
    sketch.unit = 1.0
    for slot in range(SLOTS):
        cycles.begin(sketch.cycle[slot], tables, geometry, slot, geometry.period[slot], 1)


@kernel
def recent_value(sketch: Record, back: int) -> float:
    """The value `back` steps before the newest, or the oldest there is."""
    return float(widen(sketch.recent[max(sketch.filled - 1 - back, 0) % RECENT]) + sketch.history.anchor)


@kernel
def _scale_of(sketch: Record) -> float:
    centre, error = sketch.level[CENTRE_LEVEL], sketch.level_error[SCALE_LEVEL, SLOW_ERROR]
    if error == 0:  # nothing has moved yet, so the doubt shrinks with the evidence
        error = (abs(centre) or 1.0) / max(sketch.count, 1) ** 2
    return float(max(error, 1e-14 * abs(centre), 1e-150))


@kernel
def read_frame(sketch: Record, frame: Floats) -> None:
    frame[CENTRE], frame[SCALE] = sketch.level[CENTRE_LEVEL], _scale_of(sketch)
    frame[FLOOR] = -np.inf if sketch.been_negative else 0.0
    frame[WHOLE] = 0.0 if sketch.been_fractional or sketch.count < 8 else 1.0
    frame[RESTING] = placed(sketch.level[RESTING_LEVEL], frame)


@kernel
def _advance_levels(sketch: Record, value: float) -> None:
    sketch.recent[sketch.filled % RECENT] = narrow(value - sketch.history.anchor)
    sketch.filled += 1
    for i in range(LEVELS):
        sketch.level[i] += max(LEVEL_RATES[i], 1 / sketch.filled) * (value - sketch.level[i])


@kernel
def _guess(sketch: Record, tables: Narrows, clock: int) -> float:
    """A stand-in for a missing value, from the cycle or the level that has been doing best."""
    guess, error = sketch.level[1], sketch.level_error[1, SLOW_ERROR] / sketch.unit
    for slot in range(SLOTS):
        cycle = sketch.cycle[slot]
        if cycle.age >= 4 and cycle.error[AFTER_MEAN, FAST] < error:
            mean = widen(tables[profiles.cell_at(cycle, profiles.phase_of(cycle, clock)) + FAST_MEAN])
            if not np.isnan(mean):
                guess = mean + sketch.history.anchor + cycle.residual[1, FAST] * sketch.unit
                error = cycle.error[AFTER_MEAN, FAST]
    return float(guess if sketch.been_negative else max(guess, 0.0))


@kernel
def _note_habits(sketch: Record, value: float, rate: float) -> None:
    """Unit-free averages that describe the noise: its tails, skew, ties, zeros and persistence."""
    change, departure = value - sketch.level[0], value - sketch.level[SCALE_LEVEL]
    usual_change = sketch.level_error[0, SLOW_ERROR] + 1e-300
    usual_departure = sketch.level_error[SCALE_LEVEL, SLOW_ERROR] + 1e-300
    persists = np.sign(change) * np.sign(recent_value(sketch, 0) - recent_value(sketch, 1))
    habits = (
        np.sqrt(abs(change) / usual_change),
        min(abs(change) / usual_change, 20.0) ** 2 / 4,
        np.sqrt(abs(departure) / usual_departure),
        min(abs(departure) / usual_departure, 20.0) ** 2 / 4,
        np.sign(departure),
        np.sign(change),
        1.0 if change == 0 else 0.0,
        1.0 if value == 0 else 0.0,
        persists,
    )
    for i, habit in enumerate(habits):
        sketch.habit[i] += rate * (habit - sketch.habit[i])
    sketch.habit[HABITS - 1] += max(1 / 24, rate) * (persists - sketch.habit[HABITS - 1])


@kernel
def _score_levels(sketch: Record, value: float) -> None:
    fast, slow = max(1 / 8, 1 / sketch.count), max(1 / 160, 1 / sketch.count)
    for i in range(LEVELS):
        miss = abs(value - sketch.level[i])
        sketch.level_error[i, FAST_ERROR] += fast * (miss - sketch.level_error[i, FAST_ERROR])
        sketch.level_error[i, SLOW_ERROR] += slow * (miss - sketch.level_error[i, SLOW_ERROR])
    for i, span in enumerate(SPANS):
        rate = max(min(1 / 160, 1 / (8 * span)), 1 / max(sketch.count - span, 1))
        sketch.variogram[i] += rate * (abs(value - recent_value(sketch, span - 1)) - sketch.variogram[i])
    _note_habits(sketch, value, slow)
    usual = sketch.level_error[LASTING_LEVEL, SLOW_ERROR]
    note_miss(sketch.echoes[OF_LEVEL], (value - sketch.level[LASTING_LEVEL]) / (usual + 1e-300))
    for i, rank in enumerate(LASTING_RANKS):
        miss, pace = value - sketch.lasting_rank[i], usual * max(1 / 150, 3 / (sketch.count + 2))
        sketch.lasting_rank[i] += min(max(miss, (rank - 1) * pace), rank * pace)


@kernel
def steadiest_slot(sketch: Record) -> int:
    """The slot whose profile misses least."""
    best = MAIN_SLOT
    for slot in range(SLOTS):
        cycle, other = sketch.cycle[slot], sketch.cycle[best]
        if cycle.age > 8 and (not other.age or cycle.error[USUALLY, SLOW] < other.error[USUALLY, SLOW]):
            best = slot
    return best


@kernel
def _keep_anchor(sketch: Record, tables: Narrows, geometry: Record, value: float) -> None:
    old = sketch.history.anchor
    sketch.history.anchor = history.anchor_for(sketch.history, value, sketch.unit) if sketch.count else value
    if sketch.history.anchor != old and sketch.count:
        by, kept = old - sketch.history.anchor, geometry.kept
        history.shift(sketch.recent, by, 0, RECENT, 1)
        history.shift(tables, by, 0, kept, 1)
        for column in (FAST_MEAN, SLOW_MEAN):
            history.shift(tables, by, kept + column, geometry.size, CELL_WIDTH)


@kernel
def _absorb_into_cycles(
    sketch: Record, tables: Narrows, geometry: Record, clock: int, value: float, work: Record
) -> None:
    old_unit, sketch.unit = sketch.unit, _scale_of(sketch)
    sketch.plain_miss = sketch.level_error[SCALE_LEVEL, SLOW_ERROR]
    sketch.cushion = 0.1 * abs(sketch.level[RESTING_LEVEL]) + 0.1 * sketch.unit
    _keep_anchor(sketch, tables, geometry, value)
    for slot in range(SLOTS):
        if sketch.cycle[slot].length:
            cycles.rescale(sketch.cycle[slot], old_unit / sketch.unit)
            cycles.absorb_into_cycle(sketch.cycle[slot], sketch, tables, geometry.kept, clock, value, work)
    cycle = sketch.cycle[steadiest_slot(sketch)]
    if cycle.age:
        note_miss(sketch.echoes[OF_SEASON], cycle.residual[0, SLOW] / (cycle.error[USUALLY, SLOW] + 1e-6))
    if geometry.period[MAIN_SLOT]:
        lags.absorb_into_lags(sketch, tables, geometry, clock, value, old_unit / sketch.unit, work)
    history.remember(sketch.history, tables, geometry.kept, clock, value)


@kernel
def absorb(
    sketch: Record, tables: Narrows, geometry: Record, step: int, clock: int, value: float, work: Record
) -> None:
    """Add one observation. Steps skipped since the last one are missing values."""
    elapsed = step - sketch.step if sketch.count else 1
    for back in range(min(elapsed - 1, RECENT), 0, -1):
        _advance_levels(sketch, _guess(sketch, tables, clock - back))
    sketch.gap_share += max(1 / 64, 1 / (sketch.count + 1)) * (1 - 1 / elapsed - sketch.gap_share)
    if sketch.count:
        _score_levels(sketch, value)
    else:
        sketch.lasting_rank[:] = value
    _absorb_into_cycles(sketch, tables, geometry, clock, value, work)
    for index in range(LINES):
        absorb_into_line(sketch.line[index], index, elapsed, value)
    _advance_levels(sketch, value)
    sketch.count += 1
    sketch.step, sketch.clock = step, clock
    sketch.been_negative = max(sketch.been_negative, 1.0 if value < 0 else 0.0)
    sketch.been_fractional = max(sketch.been_fractional, 1.0 if value != np.rint(value) else 0.0)
    discovery.search(sketch, tables, geometry, work)
