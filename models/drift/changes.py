"""Finding lasting changes in one channel: a target, or a covariate.

Three clues are kept for each step: the value less its season, the size of its residual, and how that residual follows
the step before. Each is watched by comparing its mean over the newest steps with its mean over those before. A contrast
is judged against the same contrast in the channel's own past, so whatever is usual for it, such as a trend, a random
walk or heavy tails, raises nothing.
"""

import numpy as np

from motecast.models.arrays import Floats, Integers, Record, Records
from motecast.models.drift import events as log
from motecast.models.drift import seasons
from motecast.models.drift.channel import (
    CLUES,
    CONTRASTS,
    LEVEL_CONTRASTS,
    NEWER,
    RING,
    newest_clues,
    note,
    step_at,
)
from motecast.models.drift.contrasts import contrast_of, level_change, noise_change, steps_since_onset
from motecast.models.drift.events import COVARIATE_SHIFT, LEVEL
from motecast.models.drift.hindsight import caution, is_news, review
from motecast.models.kernels import kernel


@kernel
def watch(
    channel: Record,
    ring: Records,
    table: Records,
    periods: Integers,
    events: Records,
    index: int,
    is_target: bool,
    step: int,
    clock: int,
    value: float,
    scratch: Floats,
) -> None:
    """Take one value of the channel `index`, and record any change that it makes clear."""
    channel.count += 1
    plain = seasons.without_season(channel.season, table, periods, clock, value, channel.count)
    if channel.count == 2 * periods[0] and seasons.real_share(channel.season, 0) > 0.5:
        channel.since[:] = channel.count - 1  # the clues so far were of a season not yet learnt
        channel.centre[:] = channel.scale[:] = channel.judged[:] = 0.0
    note(channel, ring, step, plain, channel.count - channel.since[LEVEL])

    channel.tie_share += max(1 / channel.count, 1 / 100) * ((value == channel.newest) - channel.tie_share)
    channel.is_flag = (channel.is_flag or channel.count == 1) and (value == 0 or value == 1)
    if channel.count > 1 and value != channel.newest:
        channel.grain += (abs(value - channel.newest) - channel.grain) / (8 if channel.grain else 1)
    channel.newest = value
    if channel.is_flag and not is_target:  # promotions and holidays come and go by design
        return
    if is_target:
        review(channel, ring, table, periods, events, index, step, clock, scratch)

    channel.pressure, values = 0.0, scratch[:0]
    # Where most values are ties, as with rare counts, a few that are not say nothing of the noise.
    for contrast in range(CONTRASTS if is_target and channel.tie_share < 0.65 else LEVEL_CONTRASTS):
        clue = CLUES[contrast]
        if contrast == 0 or clue != CLUES[contrast - 1]:
            values = newest_clues(channel, ring, clue, scratch)
        size, least = contrast_of(channel, contrast, values)
        channel.pressure = max(channel.pressure, min(abs(size) / least, 1.0))
        if abs(size) < least * caution(channel, periods[0], clue):
            continue
        if clue == LEVEL:
            least = max(least, 0.6 * channel.grain * (channel.tie_share > 0.4))
            length, before, after = level_change(channel, ring, values, contrast, np.sign(size) * least)
            kind = LEVEL if length else -1
        else:
            length = max(steps_since_onset(values, min(2 * NEWER[contrast], len(values) - 20), np.sign(size)), 10)
            kind, before, after = noise_change(channel, ring, length, np.empty(RING))
        if kind < 0:
            continue
        if is_news(channel, periods, events, index, step, after - before):
            onset = step_at(channel, ring, length - 1)
            if kind == LEVEL and is_target:  # its first steps may have passed for noise
                log.withdraw(events, index, onset + 1)
            log.record(events, kind if is_target else COVARIATE_SHIFT, index, onset, step, before, after)
            if not channel.review_from:
                channel.review_from, channel.review_step, channel.reviewed_events = channel.count - length, step, 0
            channel.reviewed_events += is_target
        if kind == LEVEL and channel.count > channel.hushed_until:  # a move that recurs is for the profile to learn
            channel.season.level += after - before
        break
