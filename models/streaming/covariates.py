"""What is usual for each covariate, and how far it departs from that.

An effect is fitted on anomalies: target and covariates alike, each less its recent level and its seasonal
profile. Raw values would credit a covariate with any trend or season that it shares with the target.
"""

import numpy as np

from motecast.models.arrays import Floats, Record, Records
from motecast.models.kernels import kernel
from motecast.models.streaming.outliers import has_wild_opening
from motecast.models.streaming.sketch import OPENING
from motecast.models.streaming.terms import CURVE, MOST_LAGS, RECENT

MOST_CELLS = 288
WILD_SIZES = 40.0  # a covariate further than this many usual anomalies from normal is taken for a misreading
_PULL_RATE = 1 / 16
_RECENT_RATE = 1 / 8

# One for each covariate, for each column derived from one, and for each form of the target.
COLUMN = np.dtype(
    [
        ("count", "f8"),
        ("level", "f8"),
        ("zero_share", "f8"),
        ("mean", "f8"),  # of the values, with a long memory, and their mean distance from it
        ("spread", "f8"),
        ("is_graded", "f8"),  # whether it has been anything but 0 or 1
        ("reference", "f8"),  # what its effect is measured from: its level, or 0 if it is mostly that
        ("size", "f8"),  # the mean absolute anomaly
        ("typical", "f8"),  # the anomaly's size when there is one: 1 for a rare promotion, not its small mean
        ("persistence", "f8"),  # the anomaly's product with the one before, and its square, in typical sizes
        ("power", "f8"),
        ("profile_fit", "f8"),  # likewise for the value and its profile: how much of the profile is real
        ("profile_power", "f8"),
        ("pull", "f8"),  # a running mean of how each miss pulls on its effect, and the power of both
        ("pull_power", "f8"),
        ("mean_pull_power", "f8"),
        ("is_given", "f8"),  # whether the newest value was, rather than being guessed
        ("missed", "f8"),  # values in a row that were not
        ("anomalies", "f8", MOST_LAGS + 1),  # newest first
        ("values", "f8", MOST_LAGS),
        ("opening", "f8", OPENING),
    ]
)


@kernel
def cell_of(profile: Floats, period: int, clock: int) -> Floats:
    """The row of `profile` [cell, column + 1] for a clock. Its last entry counts the visits."""
    cell: Floats = profile[clock % period * len(profile) // period]
    return cell


@kernel
def persistence_of(column: Record) -> float:
    return float(min(max(column.persistence / (column.power + 1e-12), -0.9), 0.995))


@kernel
def note(column: Record, value: float, usual_at_phase: float) -> None:
    """Move on one step, without learning. A missing value is expected to keep some of the last one's anomaly."""
    column.is_given = not np.isnan(value)
    column.missed = 0.0 if column.is_given else column.missed + 1
    if column.is_given and column.count == 0:
        column.level = column.reference = value
        column.values[:] = value
    if column.is_given:
        anomaly = value - column.level - usual_at_phase
    else:
        real = min(max(column.profile_fit / (column.profile_power + 1e-12), 0.0), 1.0)
        anomaly = persistence_of(column) * column.anomalies[0]
        value = column.level + real * usual_at_phase + anomaly
    for lag in range(MOST_LAGS, 0, -1):
        column.anomalies[lag] = column.anomalies[lag - 1]
        if lag < MOST_LAGS:
            column.values[lag] = column.values[lag - 1]
    column.anomalies[0], column.values[0] = anomaly, value


@kernel
def _note_derived(columns: Records, cell: Floats, index: int, count: int) -> None:
    """The curve is flat at the covariate's mean, and rises by one for each unit far to either side."""
    column, curve, recent = columns[index], columns[CURVE * count + index], columns[RECENT * count + index]
    bent = mean = np.nan
    if column.is_graded and column.count >= 2 * OPENING:
        width = 1.25 * column.spread
        bent = np.hypot(width, column.values[0] - column.mean) - width if column.is_given else np.nan
        mean = recent.values[0] + _RECENT_RATE * (column.values[1] - recent.values[0]) if recent.count else column.level
    note(curve, bent, cell[CURVE * count + index])
    note(recent, mean, cell[RECENT * count + index])


@kernel
def note_covariates(columns: Records, cell: Floats, values: Floats, elapsed: int, are_readings: bool) -> None:
    """Move the covariates, and the columns derived from them, on to `values`, `elapsed` steps after the last."""
    for i, value in enumerate(values):
        column = columns[i]
        for _ in range(min(elapsed - 1, 32)):
            note(column, np.nan, cell[i])
        if (
            are_readings
            and column.count >= OPENING
            and 0 < WILD_SIZES * column.typical < abs(value - column.level - cell[i])
        ):
            column.typical *= 1.5  # if it lasts, it will soon be believed
            value = np.nan
        note(column, value, cell[i])
    for i in range(len(values) if len(columns) > len(values) else 0):
        _note_derived(columns, cell, i, len(values))


@kernel
def learn_usual(column: Record, profile: Floats, cell: Floats, index: int, period: int) -> float:
    """Learn from the value just noted. Returns how far the reference moved."""
    if not column.is_given:
        return 0.0
    if column.count < OPENING:
        column.opening[int(column.count)] = column.values[0]
    column.count += 1
    anomaly, rate, slow = column.anomalies[0], max(1 / column.count, 1e-3), max(1 / column.count, 1e-4)
    column.mean += slow * (column.values[0] - column.mean)
    column.spread += slow * (abs(column.values[0] - column.mean) - column.spread)
    column.is_graded = max(column.is_graded, column.values[0] != 0 and column.values[0] != 1)
    if anomaly:
        column.size += rate * (abs(anomaly) - column.size)
        column.typical += min(rate * abs(anomaly) / column.size, 1.0) * (abs(anomaly) - column.typical)
    else:
        column.size *= 1 - rate
    if column.typical:
        now, before = anomaly / column.typical, column.anomalies[1] / column.typical
        column.persistence += rate * (now * before - column.persistence)
        column.power += rate * (now * now - column.power)
        usual = cell[index] / column.typical
        column.profile_fit += rate * ((now + usual) * usual - column.profile_fit)
        column.profile_power += rate * (usual * usual - column.profile_power)
    if period > 1:
        cell[index] += max(2 / (cell[-1] + 2), 0.05 * min(MOST_CELLS / period, 1.0)) * anomaly
    move = max(1 / column.count, 1 / (10 * max(period, 7))) * anomaly
    column.level += move
    if 1 < column.count <= period:  # the first lap's cells must not keep the errors of a level still settling
        for other in profile:
            other[index] -= move * (other[-1] > 0)
        cell[index] -= move * (cell[-1] == 0)
    column.zero_share += rate * ((column.values[0] == 0) - column.zero_share)
    old, column.reference = column.reference, column.level * min(max(3 - 5 * column.zero_share, 0.0), 1.0)
    return float(column.reference - old)


@kernel
def note_pull(column: Record, pull: float) -> None:
    rate = max(3 / (column.count + 3), 1 / 500)
    column.pull += _PULL_RATE * (pull - column.pull)
    column.pull_power += rate * (pull * pull - column.pull_power)
    column.mean_pull_power += rate * (column.pull * column.pull - column.mean_pull_power)


@kernel
def redundancy_of(column: Record) -> float:
    """How many steps make one independent piece of evidence about the effect.

    Two series that each wander slowly seem related by chance far more often than independent errors would allow.
    """
    return float(max(column.mean_pull_power * (2 / _PULL_RATE - 1) / (column.pull_power + 1e-12), 1.0))


@kernel
def opened_wildly(column: Record) -> bool:
    """Whether its first values, which nothing could screen, have just turned out to hold a misreading."""
    return bool(column.count == OPENING and column.is_given and has_wild_opening(column.opening))
