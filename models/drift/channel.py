"""What is remembered of one channel, a target or a covariate: its recent clues, and what is usual for it."""

import numpy as np

from motecast.models.arrays import Floats, Record, Records
from motecast.models.drift import seasons
from motecast.models.drift.events import DYNAMICS, LEVEL, VOLATILITY
from motecast.models.kernels import kernel

RING = 200

# Each contrast: the clue, which is also the kind of event, and the lengths of its newer and older window.
CLUES = (LEVEL, LEVEL, LEVEL, LEVEL, VOLATILITY, VOLATILITY, DYNAMICS, DYNAMICS)
NEWER = (5, 10, 20, 40, 20, 48, 32, 64)
OLDER = (20, 40, 60, 80, 100, 140, 140, 130)
CONTRASTS, LEVEL_CONTRASTS = len(CLUES), CLUES.count(LEVEL)
THRESHOLDS = (4.7, 4.3, 3.8)  # by clue, in standard deviations

CHANNEL = np.dtype(
    [
        ("count", "i8"),
        ("season", seasons.SEASON),
        ("mean", "f8"),  # a quick running mean, and the newest deviation from it
        ("deviation", "f8"),
        ("spread", "f8"),  # the mean absolute deviation, and residual
        ("noise", "f8"),
        ("memory", "f4"),  # the product of successive deviations and their square, in spreads
        ("power", "f4"),
        ("newest", "f8"),
        ("tie_share", "f4"),
        ("is_flag", "f4"),  # every value so far was 0 or 1
        ("grain", "f8"),  # the usual move, when there is one
        ("pressure", "f4"),  # the largest contrast now, as a share of its threshold
        ("judged", "f4", CONTRASTS),
        ("centre", "f8", CONTRASTS),  # what is usual for each contrast
        ("scale", "f8", CONTRASTS),
        ("since", "i8", 3),  # by clue, the count from which it describes the present regime
        ("review_from", "i8"),  # the count and the step of an onset that may yet prove a change of season
        ("review_step", "i8"),
        ("reviewed_events", "i8"),
        ("hushed_until", "i8"),
    ]
)
ENTRY = np.dtype([("step", "i8"), ("raw", "f8"), ("clue", "f8", 3)])


@kernel
def clipped(value: float, limit: float) -> float:
    return min(max(value, -limit), limit)


@kernel
def autocorrelation_of(channel: Record) -> float:
    return clipped(channel.memory / (channel.power + 1e-12), 0.99)


@kernel
def note(channel: Record, entry: Record, step: int, plain: float, age: int) -> None:
    if age == 1:
        channel.mean, channel.deviation, channel.spread, channel.noise = plain, 0.0, 0.0, 0.0
    before, deviation = channel.deviation, plain - channel.mean
    if age > 8 and channel.spread:
        deviation = clipped(deviation, 12 * channel.spread)
    residual, rate = deviation - autocorrelation_of(channel) * before, max(1 / age, 1 / 300)
    channel.spread += rate * (abs(deviation) - channel.spread)
    channel.noise += rate * (abs(residual) - channel.noise)
    entry.step, entry.raw = step, plain
    entry.clue[LEVEL], entry.clue[VOLATILITY], entry.clue[DYNAMICS] = plain, abs(residual), 0.0
    if channel.noise:
        now, then = clipped(deviation / channel.spread, 4.0), clipped(before / channel.spread, 4.0)
        channel.memory += rate * (now * then - channel.memory)
        channel.power += rate * (then * then - channel.power)
        entry.clue[DYNAMICS] = clipped(residual / channel.noise, 2.0) * clipped(then, 2.0)
    channel.mean += max(1 / age, 1 / 40) * deviation
    channel.deviation = deviation


@kernel
def newest_clues(channel: Record, ring: Records, clue: int, into: Floats) -> Floats:
    """A clue's values in the present regime, newest first. Sizes come as roots, which are nearly normal."""
    count, at = min(channel.count - channel.since[clue], RING), (channel.count - 1) % RING
    for back in range(count):
        into[back] = ring[at].clue[clue]
        at = at - 1 if at else RING - 1
    if clue == VOLATILITY:
        unit = 1 / (channel.noise + 1e-300)
        for back in range(count):
            into[back] = np.sqrt(into[back] * unit)
    return into[:count]
