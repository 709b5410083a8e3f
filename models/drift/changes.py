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
from motecast.models.drift.events import COVARIATE_SHIFT, DYNAMICS, LEVEL, SEASON, VOLATILITY
from motecast.models.kernels import kernel

RING = 200
_STRIDE = 4  # contrasts overlap, so learning from one in four loses little, and most updates write less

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
def _clipped(value: float, limit: float) -> float:
    return min(max(value, -limit), limit)


@kernel
def autocorrelation_of(channel: Record) -> float:
    return _clipped(channel.memory / (channel.power + 1e-12), 0.99)


@kernel
def _note(channel: Record, entry: Record, step: int, plain: float, age: int) -> None:
    if age == 1:
        channel.mean, channel.deviation, channel.spread, channel.noise = plain, 0.0, 0.0, 0.0
    before, deviation = channel.deviation, plain - channel.mean
    if age > 8 and channel.spread:
        deviation = _clipped(deviation, 12 * channel.spread)
    residual, rate = deviation - autocorrelation_of(channel) * before, max(1 / age, 1 / 300)
    channel.spread += rate * (abs(deviation) - channel.spread)
    channel.noise += rate * (abs(residual) - channel.noise)
    entry.step, entry.raw = step, plain
    entry.clue[LEVEL], entry.clue[VOLATILITY], entry.clue[DYNAMICS] = plain, abs(residual), 0.0
    if channel.noise:
        now, then = _clipped(deviation / channel.spread, 4.0), _clipped(before / channel.spread, 4.0)
        channel.memory += rate * (now * then - channel.memory)
        channel.power += rate * (then * then - channel.power)
        entry.clue[DYNAMICS] = _clipped(residual / channel.noise, 2.0) * _clipped(then, 2.0)
    channel.mean += max(1 / age, 1 / 40) * deviation
    channel.deviation = deviation


@kernel
def _newest(channel: Record, ring: Records, clue: int, into: Floats) -> Floats:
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


@kernel
def _steps_since_onset(values: Floats, longest: int, sign: float) -> int:
    """The split into newer and older values that best explains a change in this direction."""
    total, newer, best, best_length = values.sum(), 0.0, -np.inf, 1
    for length in range(1, min(longest, len(values) - 3) + 1):
        newer += values[length - 1]
        fit = sign * (newer - total * length / len(values)) / np.sqrt(length * (len(values) - length))
        if fit > best:
            best, best_length = fit, length
    return best_length


@kernel
def _difference(values: Floats, index: int) -> tuple[float, float]:
    """The newer window's mean less the older's, and how much wider than usual a short older window makes it."""
    newer = NEWER[index]
    older = min(len(values) - newer, OLDER[index])
    if older < max(0.75 * newer, 8):
        return 0.0, 0.0
    widening = np.sqrt((1 / newer + 1 / older) / (1 / newer + 1 / OLDER[index]))
    return float(values[:newer].mean() - values[newer : newer + older].mean()), widening


@kernel
def _contrast(channel: Record, index: int, values: Floats) -> tuple[float, float]:
    """One contrast, and the size that it must have to count. It learns what is usual from a window ago."""
    newer, clue = NEWER[index], CLUES[index]
    contrast, widening = _difference(values, index)
    if not widening:
        return 0.0, np.inf
    older = values[newer : newer + OLDER[index]]
    # A trend's contrast is its slope times the distance between the windows' middles.
    centre = channel.centre[index] * (newer + len(older)) / 2
    # What independent steps would give, which is all there is to go by at first.
    plain = 1.25 * np.abs(older - older.mean()).mean() * np.sqrt(1 / newer + 1 / OLDER[index])
    experience = channel.judged[index] / newer
    keep = max(autocorrelation_of(channel), 0.0) if clue == LEVEL else 0.0
    prior = plain * np.sqrt(min((1 + keep) / (1 - keep), newer))
    scale = max((3 * prior + 1.25 * experience * channel.scale[index]) / (3 + experience), 0.85 * plain, 1e-300)
    doubt = (0.3 + 4 * keep * keep) / (experience + 1)

    earlier, earlier_widening = (0.0, 0.0) if channel.count % _STRIDE else _difference(values[newer:], index)
    if earlier_widening:
        channel.judged[index] += _STRIDE
        judged, distance = channel.judged[index], (newer + min(len(values) - 2 * newer, OLDER[index])) / 2
        shown = _clipped(earlier - channel.centre[index] * distance, 4 * scale * earlier_widening)
        channel.scale[index] += (
            _STRIDE * (abs(shown) / earlier_widening - channel.scale[index]) / min(judged, 60.0 * newer)
        )
        if clue == LEVEL:
            channel.centre[index] += _STRIDE * shown / distance / min(judged + (1 - keep) * 3 * newer, 60.0 * newer)
    return contrast - centre, max(THRESHOLDS[clue] * scale * widening * (1 + doubt), 1e-9 * abs(values[0]))


@kernel
def _misfit_of_line(values: Floats) -> float:
    time, centred = np.arange(len(values)) - (len(values) - 1) / 2, values - values.mean()
    return float(np.abs(centred - time * (time * centred).sum() / (time * time).sum()).mean())


@kernel
def _level_change(channel: Record, ring: Records, values: Floats, index: int, least: float) -> tuple[int, float, float]:
    """How many steps ago the level moved by about `least` or more, and from what to what.

    0 steps if it is only a few outliers, a burst that is over, wider noise, or a trend that bends.
    """
    newer, window, sign = NEWER[index], values[: NEWER[index] + OLDER[index]], np.sign(least)
    flat = window + channel.centre[index] * np.arange(len(window))
    before, after = np.median(flat[newer:]), np.median(flat[:newer])
    if sign * (after - before) < 0.75 * abs(least):
        return 0, 0.0, 0.0
    margin = abs(after - before)
    flat = flat.clip(min(before, after) - margin, max(before, after) + margin)
    length = _steps_since_onset(flat, 2 * newer, sign)
    before, after = np.median(flat[length:]), np.median(flat[:length])
    move, scatter = sign * (after - before), np.abs(flat[:length] - after).mean()
    misfit = (scatter * length + np.abs(flat[length:] - before).sum()) / len(flat)
    is_lasting = length >= 5 and sign * (np.median(flat[:3]) - before) > move / 2 > 0
    is_abrupt = (
        sign * (np.median(flat[max(length - 4, 0) : length]) - np.median(flat[length : length + 4])) > 0.6 * move
    )
    if not (is_lasting and is_abrupt) or move * np.sqrt(length) < 7 * scatter or misfit > 0.9 * _misfit_of_line(flat):
        return 0, 0.0, 0.0
    # The past is restated at the new level, so that the move is reported once and a second one can be.
    for back in range(length, min(channel.count, RING)):
        ring[(channel.count - 1 - back) % RING].clue[LEVEL] += after - before
    for back in range(length):
        entry, earlier = ring[(channel.count - 1 - back) % RING], ring[(channel.count - 1 - back - length) % RING]
        entry.clue[VOLATILITY], entry.clue[DYNAMICS] = earlier.clue[VOLATILITY], 0.0
    channel.mean, channel.deviation = after, 0.0
    return length, before, after


@kernel
def _autocorrelation(values: Floats) -> float:
    centred = (values - values.mean()) / (np.abs(values - values.mean()).max() + 1e-300)
    return float((centred[1:] * centred[:-1]).sum() / ((centred * centred).sum() + 1e-12))


@kernel
def _noise_change(channel: Record, ring: Records, length: int, scratch: Floats) -> tuple[int, float, float]:
    """Whether the newest steps differ more in the size of their noise or in its memory, and from what to what.

    The kind is -1 if neither differs enough to matter.
    """
    values = _newest(channel, ring, LEVEL, scratch)[: length + 120]
    figures, unevenness = np.empty((2, 2)), 0.8
    for i, part in enumerate((values[length:], values[:length])):
        keep, centred = _autocorrelation(part), part - np.median(part)
        residuals = centred[:-1] - keep * centred[1:]
        residuals = np.abs(residuals - np.median(residuals))
        residuals = np.minimum(
            residuals, 1.5 * np.sort(residuals)[-min(4, len(residuals))]
        )  # a few outliers are not noise
        figures[i, 0], figures[i, 1] = 1.25 * residuals.mean(), keep
        unevenness = max(unevenness, (residuals / (residuals.mean() + 1e-300)).std())
    (old_noise, old_keep), (noise, keep) = figures[0], figures[1]
    ratio = (noise + 1e-300) / (old_noise + 1e-300)
    # In standard errors. A short stretch of a wandering series seems to remember less than it does.
    louder, changed = (
        abs(np.log(ratio)) / unevenness,
        abs(keep - old_keep) - 6 * max(old_keep, 0.0) ** 4 / np.sqrt(length),
    )
    is_dynamics = changed > louder
    # The pace of a smooth or wandering series changes all the time, so there it takes much more.
    if old_keep > 0.9 and (louder < 1.2 or len(values) < length + 100 or abs(_autocorrelation(np.diff(values))) > 0.4):
        return -1, 0.0, 0.0
    if (changed < 0.45 if is_dynamics else louder < 0.65) or max(changed, louder) * np.sqrt(length) < 3.9:
        return -1, 0.0, 0.0
    channel.since[VOLATILITY] = channel.since[DYNAMICS] = channel.count - length // 2
    channel.memory, channel.noise = keep * channel.power, noise / 1.25
    channel.spread = np.abs(values[:length] - values[:length].mean()).mean()
    channel.scale[:LEVEL_CONTRASTS] *= min(max(ratio, 1.0), 30.0)
    return (DYNAMICS, old_keep, keep) if is_dynamics else (VOLATILITY, old_noise, noise)


@kernel
def _new_pattern(channel: Record, ring: Records, table: Floats, period: int, clock: int, scratch: Floats) -> bool:
    """Whether the steps since an onset repeat a pattern that the profile lacks. If so, it is learnt."""
    length = min(channel.count - channel.review_from, RING)
    for back in range(length):
        scratch[back] = ring[(channel.count - 1 - back) % RING].raw
    values, pattern, counts = scratch[:length] - scratch[:length].mean(), np.zeros(period), np.zeros(period)
    for back in range(length):
        pattern[back % period] += values[back]
        counts[back % period] += 1
    pattern /= np.maximum(counts, 1)
    explained = (pattern * pattern * counts).sum()
    if explained / (period - 1) <= 5 * ((values * values).sum() - explained) / (length - period):
        return False
    for back in range(period):
        table[(clock - back) % period, seasons.OFFSET] += pattern[back]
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
        before += (ring[(channel.review_from - 1 - i) % RING].raw + trend) / span
        after += (ring[(channel.review_from + i) % RING].raw - trend) / span
    return before, after


@kernel
def _review(
    channel: Record,
    ring: Records,
    table: Floats,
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
        width = np.ptp(table[:period, seasons.OFFSET]) * seasons.real_share(channel.season, 0)
        before, after = _levels_around_onset(channel, ring, period)
        onset, newest = ring[channel.review_from % RING].step, events[-1]
        is_sole_shift = channel.reviewed_events == 1 and newest.kind == LEVEL
        is_sole_shift = is_sole_shift and newest.channel == index and newest.onset == onset
        if 1 < period <= RING // 3 and _new_pattern(channel, ring, table, period, clock, scratch):
            log.withdraw(events, index, channel.review_step)
            new_width = np.ptp(table[:period, seasons.OFFSET])
            if abs(after - before) > max(abs(new_width - width) / 2, 2 * channel.noise):  # all grew, the pattern too
                log.record(events, LEVEL, index, onset, channel.review_step, before, after)
            else:
                log.record(events, SEASON, index, onset, step, width, new_width)
        elif is_sole_shift and (after - before) * (newest.after - newest.before) > 0:
            newest.before, newest.after = before, after  # the first estimate rested on a few steps
        channel.review_from = 0


@kernel
def _caution(channel: Record, period: int, clue: int) -> float:
    """How many times its usual threshold a contrast must be, while the channel has not yet shown its usual moves."""
    if channel.count < max(30, 90 * autocorrelation_of(channel)):
        return np.inf
    if period > 24 and channel.count < 2 * period + 8:  # a long cycle is still being learnt
        return 1.5 if clue == LEVEL else np.inf
    return 1.0


@kernel
def _is_news(channel: Record, periods: Integers, events: Records, index: int, step: int, change: float) -> bool:
    """Not while a seasonal change is under review, nor if the same came a lap ago: that is a season not yet learnt."""
    is_seasonal = seasons.real_share(channel.season, 0) > 0.5
    for cycle, period in enumerate(periods):
        if period <= 24 or channel.count > 12 * period or (cycle and not is_seasonal):
            continue
        # The first weekends show at either end.
        slack = 2 * periods[0] if cycle and channel.count < 4 * period else 10
        for event in events:
            laps, rest = divmod(step - event.detected + slack, period)
            is_alike = event.serial and event.channel == index and (event.after - event.before) * change > 0
            if is_alike and 0 < laps < 3 and rest < 2 * slack:
                log.withdraw(events, index, event.detected - (3 * periods[0] if cycle else period))
                channel.hushed_until = max(4 * period, channel.count + period + slack)
    is_under_review = channel.review_from and periods[0] <= RING // 3 and is_seasonal
    return bool(channel.count > channel.hushed_until and not (is_under_review and channel.reviewed_events > 1))


@kernel
def watch(
    channel: Record,
    ring: Records,
    table: Floats,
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
    _note(channel, ring[(channel.count - 1) % RING], step, plain, channel.count - channel.since[LEVEL])

    channel.tie_share += max(1 / channel.count, 1 / 100) * ((value == channel.newest) - channel.tie_share)
    channel.is_flag = (channel.is_flag or channel.count == 1) and (value == 0 or value == 1)
    if channel.count > 1 and value != channel.newest:
        channel.grain += (abs(value - channel.newest) - channel.grain) / (8 if channel.grain else 1)
    channel.newest = value
    if channel.is_flag and not is_target:  # promotions and holidays come and go by design
        return
    if is_target:
        _review(channel, ring, table, periods, events, index, step, clock, scratch)

    channel.pressure, values = 0.0, scratch[:0]
    # Where most values are ties, as with rare counts, a few that are not say nothing of the noise.
    for contrast in range(CONTRASTS if is_target and channel.tie_share < 0.65 else LEVEL_CONTRASTS):
        clue = CLUES[contrast]
        if contrast == 0 or clue != CLUES[contrast - 1]:
            values = _newest(channel, ring, clue, scratch)
        size, least = _contrast(channel, contrast, values)
        channel.pressure = max(channel.pressure, min(abs(size) / least, 1.0))
        if abs(size) < least * _caution(channel, periods[0], clue):
            continue
        if clue == LEVEL:
            least = max(least, 0.6 * channel.grain * (channel.tie_share > 0.4))
            length, before, after = _level_change(channel, ring, values, contrast, np.sign(size) * least)
            kind = LEVEL if length else -1
        else:
            length = max(_steps_since_onset(values, min(2 * NEWER[contrast], len(values) - 20), np.sign(size)), 10)
            kind, before, after = _noise_change(channel, ring, length, np.empty(RING))
        if kind < 0:
            continue
        if _is_news(channel, periods, events, index, step, after - before):
            onset = ring[(channel.count - length) % RING].step
            if kind == LEVEL and is_target:  # its first steps may have passed for noise
                log.withdraw(events, index, onset + 1)
            log.record(events, kind if is_target else COVARIATE_SHIFT, index, onset, step, before, after)
            if not channel.review_from:
                channel.review_from, channel.review_step, channel.reviewed_events = channel.count - length, step, 0
            channel.reviewed_events += is_target
        if kind == LEVEL and channel.count > channel.hushed_until:  # a move that recurs is for the profile to learn
            channel.season.level += after - before
        break
