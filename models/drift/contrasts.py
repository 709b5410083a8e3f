"""Comparing the newest clues with older ones, and telling what a large contrast means."""

import numpy as np

from motecast.models.arrays import Floats, Record, Records
from motecast.models.bounds import clipped
from motecast.models.drift.channel import (
    CLUES,
    LEVEL_CONTRASTS,
    NEWER,
    OLDER,
    RING,
    THRESHOLDS,
    autocorrelation_of,
    entry_at,
    newest_clues,
)
from motecast.models.drift.events import DYNAMICS, LEVEL, VOLATILITY
from motecast.models.kernels import kernel
from motecast.models.narrow import narrow, widen

_STRIDE = 4  # contrasts overlap, so learning from one in four loses little, and most updates write less


@kernel
def steps_since_onset(values: Floats, longest: int, sign: float) -> int:
    """The split into newer and older values that best explains a change in this direction."""
    total, newer, best, best_length = values.sum(), 0.0, -np.inf, 1
    for length in range(1, min(longest, len(values) - 3) + 1):
        newer += values[length - 1]
        fit = sign * (newer - total * length / len(values)) / np.sqrt(length * (len(values) - length))
        if fit > best:
            best, best_length = fit, length
    return best_length


@kernel
def _mean(values: Floats, start: int, count: int) -> float:
    total = 0.0
    for i in range(count):
        total += values[np.uint64(start + i)]  # unsigned, so that the loop is vectorised
    return total / count


@kernel
def _scatter(values: Floats, start: int, count: int) -> float:
    total, mean = 0.0, _mean(values, start, count)
    for i in range(count):
        total += abs(values[np.uint64(start + i)] - mean)
    return total / count


@kernel
def _difference(values: Floats, index: int) -> tuple[float, float]:
    """The newer window's mean less the older's, and how much wider than usual a short older window makes it."""
    newer = NEWER[index]
    older = min(len(values) - newer, OLDER[index])
    if older < max(0.75 * newer, 8):
        return 0.0, 0.0
    widening = np.sqrt((1 / newer + 1 / older) / (1 / newer + 1 / OLDER[index]))
    return _mean(values, 0, newer) - _mean(values, newer, older), widening


@kernel
def contrast_of(channel: Record, index: int, values: Floats) -> tuple[float, float]:
    """One contrast, and the size that it must have to count. It learns what is usual from a window ago."""
    newer, clue = NEWER[index], CLUES[index]
    contrast, widening = _difference(values, index)
    if not widening:
        return 0.0, np.inf
    older = min(len(values) - newer, OLDER[index])
    # A trend's contrast is its slope times the distance between the windows' middles.
    centre = channel.centre[index] * (newer + older) / 2
    # What independent steps would give, which is all there is to go by at first.
    plain = 1.25 * _scatter(values, newer, older) * np.sqrt(1 / newer + 1 / OLDER[index])
    experience = channel.judged[index] / newer
    keep = max(autocorrelation_of(channel), 0.0) if clue == LEVEL else 0.0
    prior = plain * np.sqrt(min((1 + keep) / (1 - keep), newer))
    scale = max((3 * prior + 1.25 * experience * channel.scale[index]) / (3 + experience), 0.85 * plain, 1e-300)
    doubt = (0.3 + 4 * keep * keep) / (experience + 1)

    earlier, earlier_widening = (0.0, 0.0) if channel.count % _STRIDE else _difference(values[newer:], index)
    if earlier_widening:
        channel.judged[index] += _STRIDE
        judged, distance = channel.judged[index], (newer + min(len(values) - 2 * newer, OLDER[index])) / 2
        shown = clipped(earlier - channel.centre[index] * distance, 4 * scale * earlier_widening)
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
def level_change(channel: Record, ring: Records, values: Floats, index: int, least: float) -> tuple[int, float, float]:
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
    length = steps_since_onset(flat, 2 * newer, sign)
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
        entry = entry_at(channel, ring, back)
        entry.level, entry.restated = entry.level + after - before, narrow(widen(entry.restated) + after - before)
    for back in range(length):
        entry = entry_at(channel, ring, back)
        entry.loudness, entry.echo = entry_at(channel, ring, back + length).loudness, 0
    channel.mean, channel.deviation = after, 0.0
    return length, before, after


@kernel
def _autocorrelation(values: Floats) -> float:
    centred = (values - values.mean()) / (np.abs(values - values.mean()).max() + 1e-300)
    return float((centred[1:] * centred[:-1]).sum() / ((centred * centred).sum() + 1e-12))


@kernel
def noise_change(channel: Record, ring: Records, length: int, scratch: Floats) -> tuple[int, float, float]:
    """Whether the newest steps differ more in the size of their noise or in its memory, and from what to what.

    The kind is -1 if neither differs enough to matter.
    """
    values = newest_clues(channel, ring, LEVEL, scratch)[: length + 120]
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
