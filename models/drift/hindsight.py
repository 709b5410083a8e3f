"""Telling a change from a season not yet learnt, and revising an event once more is known."""

import numpy as np

from motecast.models.arrays import Floats, Integers, Record, Records
from motecast.models.drift import events as log
from motecast.models.drift import seasons
from motecast.models.drift.channel import (
    LEVEL_CONTRASTS,
    RING,
    autocorrelation_of,
    raw_at,
    step_at,
)
from motecast.models.drift.events import LEVEL, SEASON
from motecast.models.kernels import kernel

_LONGEST_REVIEWED = RING // 3  # a cycle must repeat in the ring
_LONGEST_QUICK = 24  # a longer cycle takes so long to learn that its first laps look like changes


@kernel
def _new_pattern(channel: Record, ring: Records, table: Records, period: int, clock: int, scratch: Floats) -> bool:
    """Whether the steps since an onset repeat a pattern that the profile lacks. If so, it is learnt."""
    length = min(channel.count - channel.review_from, RING)
    for back in range(length):
        scratch[back] = raw_at(channel, ring, back)
    values, pattern, counts = scratch[:length] - scratch[:length].mean(), np.zeros(period), np.zeros(period)
    for back in range(length):
        pattern[back % period] += values[back]
        counts[back % period] += 1
    pattern /= np.maximum(counts, 1)
    explained = (pattern * pattern * counts).sum()
    if explained / (period - 1) <= 5 * ((values * values).sum() - explained) / (length - period):
        return False
    for back in range(period):
        seasons.shift(table[(clock - back) % period], pattern[back])
    channel.season.fit[0] = channel.season.power[0] = 1.0
    channel.since[:] = channel.count
    return True


@kernel
def _levels_around_onset(channel: Record, ring: Records, period: int) -> tuple[float, float]:
    """The means over whole cycles before and since the onset under review, or zeros if the ring lacks them."""
    length = channel.count - channel.review_from
    span = min(length, RING - length, channel.review_from) // period * period
    before = after = 0.0
    for i in range(max(span, 0)):
        trend = channel.centre[LEVEL_CONTRASTS - 1] * (i + 0.5)
        before += (raw_at(channel, ring, length + i) + trend) / span
        after += (raw_at(channel, ring, length - 1 - i) - trend) / span
    return before, after


@kernel
def review(
    channel: Record,
    ring: Records,
    table: Records,
    periods: Integers,
    events: Records,
    index: int,
    step: int,
    clock: int,
    scratch: Floats,
) -> None:
    """A new seasonal pattern first looks like other changes, and shows itself only once it has repeated."""
    period = periods[0]
    if channel.review_from and channel.count - channel.review_from >= max(3 * period, 28):
        width = seasons.width_of(table[:period]) * seasons.real_share(channel.season, 0)
        before, after = _levels_around_onset(channel, ring, period)
        onset, newest = step_at(channel, ring, channel.count - 1 - channel.review_from), events[-1]
        is_sole_shift = channel.reviewed_events == 1 and newest.kind == LEVEL
        is_sole_shift = is_sole_shift and newest.channel == index and newest.onset == onset
        if 1 < period <= _LONGEST_REVIEWED and _new_pattern(channel, ring, table, period, clock, scratch):
            log.withdraw(events, index, channel.review_step)
            new_width = seasons.width_of(table[:period])
            if abs(after - before) > max(abs(new_width - width) / 2, 2 * channel.noise):  # all grew, the pattern too
                log.record(events, LEVEL, index, onset, channel.review_step, before, after)
            else:
                log.record(events, SEASON, index, onset, step, width, new_width)
        elif is_sole_shift and (after - before) * (newest.after - newest.before) > 0:
            newest.before, newest.after = before, after  # the first estimate rested on a few steps
        channel.review_from = 0


@kernel
def caution(channel: Record, period: int, clue: int) -> float:
    """How many times its usual threshold a contrast must be, while the channel has not yet shown its usual moves."""
    if channel.count < max(30, 90 * autocorrelation_of(channel)):
        return np.inf
    if period > _LONGEST_QUICK and channel.count < 2 * period + 8:  # a long cycle is still being learnt
        return 1.5 if clue == LEVEL else np.inf
    return 1.0


@kernel
def is_news(channel: Record, periods: Integers, events: Records, index: int, step: int, change: float) -> bool:
    """Not while a seasonal change is under review, nor if the same came a lap ago: that is a season not yet learnt."""
    is_seasonal = seasons.real_share(channel.season, 0) > 0.5
    for cycle, period in enumerate(periods):
        if period <= _LONGEST_QUICK or channel.count > 12 * period or (cycle and not is_seasonal):
            continue
        # The first weekends show at either end.
        slack = 2 * periods[0] if cycle and channel.count < 4 * period else 10
        for event in events:
            laps, rest = divmod(step - event.detected + slack, period)
            is_alike = event.serial and event.channel == index and (event.after - event.before) * change > 0
            if is_alike and 0 < laps < 3 and rest < 2 * slack:
                log.withdraw(events, index, event.detected - (3 * periods[0] if cycle else period))
                channel.hushed_until = max(4 * period, channel.count + period + slack)
    is_under_review = channel.review_from and periods[0] <= _LONGEST_REVIEWED and is_seasonal
    return bool(channel.count > channel.hushed_until and not (is_under_review and channel.reviewed_events > 1))
