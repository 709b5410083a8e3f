"""The sketch: running statistics of one series, updated in constant time and memory."""

import numpy as np

from motecast.models.arrays import Floats, Integers, Record
from motecast.models.kernels import kernel
from motecast.models.streaming import profiles
from motecast.models.streaming.cycles import CYCLE, absorb_into_cycle
from motecast.models.streaming.lines import LINE, LINES, absorb_into_line
from motecast.models.streaming.profiles import COUNT, FAST, FAST_MEAN, MAX_DEPTH, PERIOD, SLOTS, VIEWS

LEVEL_RATES = (*(0.5**power for power in range(10)), 1 / 4096)
LEVELS = len(LEVEL_RATES)
LAGS = (2, 3, 4, 8, 16, 32, 127)
ECHO_LAGS = (1, 2, 3, 6, 12, 24, 48, 96)
RECENT = 128
OPENING = 12

# Levels with a job of their own: features are centred on one and scaled by the slow error of another.
CENTRE_LEVEL, SCALE_LEVEL, RESTING_LEVEL = 2, 4, 6
FAST_ERROR, SLOW_ERROR = range(2)

HABITS = 10

SKETCH = np.dtype(
    [
        ("count", "f8"),  # observations absorbed
        ("filled", "i8"),  # entries written to `recent`, guesses for gaps included
        ("step", "i8"),  # of the newest absorbed observation
        ("clock", "i8"),
        ("signed", "f8"),  # declared; it counts as having been negative
        ("been_negative", "f8"),
        ("been_fractional", "f8"),
        ("gap_share", "f8"),
        ("reach", "f8"),  # the widest departure that has a precedent
        ("held_value", "f8"),  # the newest value held back as wild, and how many came in a row
        ("held_count", "f8"),
        ("level", "f8", LEVELS),
        ("level_error", "f8", (LEVELS, 2)),
        ("variogram", "f8", len(LAGS)),
        ("habit", "f4", HABITS),  # unit-free, so single precision will do
        ("echo", "f4", 1 + len(ECHO_LAGS)),  # long-run autocovariances, lag 0 first
        ("line", LINE, LINES),
        ("cycle", CYCLE, SLOTS),
        ("recent", "f8", RECENT),
        ("opening_value", "f8", OPENING),
        ("opening_time", "i8", (OPENING, 2)),
    ],
    align=True,
)

# Scratch space for a whole scan. Allocate it outside kernels: a record does not keep its array alive there.
WORK = np.dtype([("likeness", "f8", (MAX_DEPTH, 2)), ("views", "f8", VIEWS), ("sorted", "f8", RECENT)])


@kernel
def recent_value(sketch: Record, back: int) -> float:
    """The value `back` steps before the newest, or the oldest there is."""
    return float(sketch.recent[max(sketch.filled - 1 - back, 0) % RECENT])


@kernel
def _advance_levels(sketch: Record, value: float) -> None:
    sketch.recent[sketch.filled % RECENT] = value
    sketch.filled += 1
    for i, rate in enumerate(LEVEL_RATES):
        sketch.level[i] += max(rate, 1 / sketch.filled) * (value - sketch.level[i])


@kernel
def _guess(sketch: Record, tables: Floats, geometry: Integers, clock: int) -> float:
    """A stand-in for a missing value, from the cycle or the level that has been doing best."""
    guess, error = sketch.level[1], sketch.level_error[1, SLOW_ERROR]
    for slot in range(SLOTS):
        cycle = sketch.cycle[slot]
        if cycle.age >= 4 and cycle.error[FAST, 3] < error:
            cell = profiles.cell_at(geometry[slot], profiles.position_of(geometry[slot], clock))
            if tables[cell + COUNT]:
                guess, error = tables[cell + FAST_MEAN] + cycle.residual[FAST, 1], cycle.error[FAST, 3]
    return float(guess if sketch.been_negative else max(guess, 0.0))


@kernel
def _note_habits(sketch: Record, value: float, rate: float) -> None:
    """Unit-free averages that describe the noise: its tails, skew, ties, zeros and persistence."""
    change, departure = value - sketch.level[0], value - sketch.level[SCALE_LEVEL]
    usual_change = sketch.level_error[0, SLOW_ERROR] + 1e-300
    usual_departure = sketch.level_error[SCALE_LEVEL, SLOW_ERROR] + 1e-300
    persists = np.sign(change) * np.sign(sketch.level[0] - recent_value(sketch, 1))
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
def _note_echoes(sketch: Record, value: float) -> None:
    """Autocovariances about a slow level, with a long memory: the evidence that a series is stationary."""
    level, unit = sketch.level[9], sketch.level_error[9, SLOW_ERROR] + 1e-300
    rate, now = max(1 / 1000, 1 / sketch.count), min(max((value - level) / unit, -4.0), 4.0)
    sketch.echo[0] += rate * (now * now - sketch.echo[0])
    for i, lag in enumerate(ECHO_LAGS):
        then = min(max((recent_value(sketch, lag - 1) - level) / unit, -4.0), 4.0)
        sketch.echo[1 + i] += rate * (now * then * (lag < sketch.filled) - sketch.echo[1 + i])


@kernel
def _score_levels(sketch: Record, value: float) -> None:
    fast, slow = max(1 / 8, 1 / sketch.count), max(1 / 160, 1 / sketch.count)
    for i in range(LEVELS):
        miss = abs(value - sketch.level[i])
        sketch.level_error[i, FAST_ERROR] += fast * (miss - sketch.level_error[i, FAST_ERROR])
        sketch.level_error[i, SLOW_ERROR] += slow * (miss - sketch.level_error[i, SLOW_ERROR])
    for i, lag in enumerate(LAGS):
        rate = max(min(1 / 160, 1 / (8 * lag)), 1 / max(sketch.count - lag, 1))
        sketch.variogram[i] += rate * (abs(value - recent_value(sketch, lag - 1)) - sketch.variogram[i])
    _note_habits(sketch, value, slow)
    _note_echoes(sketch, value)


@kernel
def absorb(
    sketch: Record, tables: Floats, geometry: Integers, step: int, clock: int, value: float, work: Record
) -> None:
    """Add one observation. Steps skipped since the last one are missing values."""
    elapsed = step - sketch.step if sketch.count else 1
    for back in range(min(elapsed - 1, RECENT), 0, -1):
        _advance_levels(sketch, _guess(sketch, tables, geometry, clock - back))
    sketch.gap_share += max(1 / 64, 1 / (sketch.count + 1)) * (1 - 1 / elapsed - sketch.gap_share)
    if sketch.count:
        _score_levels(sketch, value)
    plain_miss = sketch.level_error[SCALE_LEVEL, SLOW_ERROR]
    for slot in range(SLOTS):
        if geometry[slot, PERIOD]:
            absorb_into_cycle(sketch.cycle[slot], tables, geometry[slot], clock, value, plain_miss, work)
    for index in range(LINES):
        absorb_into_line(sketch.line[index], index, elapsed, value)
    _advance_levels(sketch, value)
    sketch.count += 1
    sketch.step, sketch.clock = step, clock
    sketch.been_negative = max(sketch.been_negative, 1.0 if value < 0 else 0.0)
    sketch.been_fractional = max(sketch.been_fractional, 1.0 if value != np.rint(value) else 0.0)
