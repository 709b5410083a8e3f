"""What is remembered of one channel, a target or a covariate: its recent clues, and what is usual for it."""

import numpy as np

from motecast.models.arrays import Floats, Record, Records
from motecast.models.bounds import clipped
from motecast.models.drift import seasons
from motecast.models.drift.events import DYNAMICS, LEVEL, VOLATILITY
from motecast.models.kernels import kernel
from motecast.models.narrow import narrow, widen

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
        ("step", "i8"),  # of the newest entry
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

# One step's clues, packed tightly: the ring is the largest part of the watch.
ENTRY = np.dtype(
    [
        ("level", "f8"),
        ("restated", "u4"),  # narrow; what level shifts since have added to that
        ("loudness", "u4"),  # narrow; the root of the residual's size, which is nearly normal
        ("step", "u4"),  # its lower half
        ("echo", "i1"),  # how the residual followed the step before
    ]
)
_ECHO_STEPS = 31  # in a unit


@kernel
def autocorrelation_of(channel: Record) -> float:
    return clipped(channel.memory / (channel.power + 1e-12), 0.99)


@kernel
def entry_at(channel: Record, ring: Records, back: int) -> Record:
    return ring[(channel.count - 1 - back) % RING]


@kernel
def step_at(channel: Record, ring: Records, back: int) -> int:
    return int(channel.step - (channel.step - np.int64(entry_at(channel, ring, back).step)) % 2**32)


@kernel
def raw_at(channel: Record, ring: Records, back: int) -> float:
    """The value less its season, as it came."""
    entry = entry_at(channel, ring, back)
    return float(entry.level - widen(entry.restated))


@kernel
def note(channel: Record, ring: Records, step: int, plain: float, age: int) -> None:
    if age == 1:
        channel.mean, channel.deviation, channel.spread, channel.noise = plain, 0.0, 0.0, 0.0
    before, deviation = channel.deviation, plain - channel.mean
    if age > 8 and channel.spread:
        deviation = clipped(deviation, 12 * channel.spread)
    residual, rate = deviation - autocorrelation_of(channel) * before, max(1 / age, 1 / 300)
    channel.spread += rate * (abs(deviation) - channel.spread)
    channel.noise += rate * (abs(residual) - channel.noise)
    channel.step, entry = step, entry_at(channel, ring, 0)
    entry.level, entry.restated, entry.loudness = plain, 0, narrow(np.sqrt(abs(residual)))
    entry.step, entry.echo = step % 2**32, 0
    if channel.noise:
        now, then = clipped(deviation / channel.spread, 4.0), clipped(before / channel.spread, 4.0)
        channel.memory += rate * (now * then - channel.memory)
        channel.power += rate * (then * then - channel.power)
        entry.echo = np.rint(_ECHO_STEPS * clipped(residual / channel.noise, 2.0) * clipped(then, 2.0))
    channel.mean += max(1 / age, 1 / 40) * deviation
    channel.deviation = deviation


@kernel
def newest_clues(channel: Record, ring: Records, clue: int, into: Floats) -> Floats:
    """A clue's values in the present regime, newest first."""
    count, at = min(channel.count - channel.since[clue], RING), (channel.count - 1) % RING
    unit = 1 / np.sqrt(channel.noise + 1e-300) if clue == VOLATILITY else 1 / _ECHO_STEPS
    for back in range(count):
        entry = ring[np.uint64(at - back if back <= at else at - back + RING)]
        into[back] = (
            entry.level if clue == LEVEL else unit * (widen(entry.loudness) if clue == VOLATILITY else entry.echo)
        )
    return into[:count]
