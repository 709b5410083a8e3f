"""The pass before the network: running centres and scales, stand-ins for missing values, and wild values.

It writes a tape with one row a step and no holes, so that every window is a slice of it.
"""

import numpy as np

from motecast.models.arrays import Floats, Integers
from motecast.models.kernels import kernel

# A tracker follows one channel. Its first FRAME entries, as they stand before a step, are that step's frame.
# The tape holds values less OFFSET, which takes up level shifts. SPREAD is the mean distance from the centre,
# and ROUGHNESS the mean distance from the value before. MISSED counts the stand-ins since the last value.
OFFSET, CENTRE, SPREAD, ROUGHNESS, MISSED, COUNT, LAST, TOLERANCE, STRAYS, OPENING = range(10)
FRAME = COUNT + 1
OPENING_VALUES = 12
TRACKER = OPENING + OPENING_VALUES

WILD = 12.0  # in spreads
SHIFT_AFTER = 3  # wild values in a row on one side
SCALE_MEMORY = 4  # as a multiple of the centre's
COVARIATE_MEMORY = 512


@kernel
def _open(tracker: Floats, value: float) -> None:
    """Until there is a scale to judge values by, start afresh each time, with the farthest value pulled in."""
    count = int(tracker[COUNT])
    tracker[OPENING + count - 1] = value
    values, middle, least = tracker[OPENING : OPENING + count], value, np.inf
    for candidate in values:
        distance = 0.0
        for other in values:
            distance += abs(other - candidate)
        if distance < least:
            middle, least = candidate, distance
    farthest = second = 0.0
    for each in values:
        farthest, second = max(farthest, abs(each - middle)), max(second, min(farthest, abs(each - middle)))
    reach = 3 * second if second else farthest
    centre = spread = roughness = before = 0.0
    for i, each in enumerate(values):
        tamed = min(max(each - middle, -reach), reach)
        centre += tamed / count
        spread += abs(tamed) / count
        roughness += abs(tamed - before) / (count - 1) if i else 0.0
        before = tamed
    # One value shows no variation; a tenth of its size is a guess that the next few values replace.
    guess = abs(middle) * 0.1**count
    tracker[CENTRE], tracker[SPREAD], tracker[ROUGHNESS] = middle + centre, spread + guess, roughness + guess
    tracker[LAST] = middle + before


@kernel
def _is_wild(tracker: Floats, value: float) -> bool:
    """Each wild value widens the tolerance, so spikes that recur are soon accepted, and so is a new level."""
    limit, jump = max(WILD * tracker[SPREAD], tracker[TOLERANCE]), value - tracker[LAST]
    if tracker[SPREAD] == 0 or abs(value - tracker[CENTRE]) <= limit or abs(jump) <= limit / 2:
        if tracker[STRAYS] * jump <= 0 or abs(jump) <= WILD * tracker[SPREAD] / 2:
            tracker[STRAYS] = 0.0
            return False
    elif tracker[STRAYS] * jump <= 0:
        tracker[STRAYS], tracker[TOLERANCE] = 0.0, 3 * limit
    tracker[STRAYS] += 1.0 if jump > 0 else -1.0
    if abs(tracker[STRAYS]) >= SHIFT_AFTER:
        tracker[OFFSET] += jump
        tracker[STRAYS] = 0.0
    return True


@kernel
def _follow(tracker: Floats, value: float, memory: int) -> bool:
    """Take in a target's value, less the offset. Returns whether it was believed."""
    if tracker[COUNT] < OPENING_VALUES:
        tracker[COUNT] += 1
        _open(tracker, value)
        return True
    if _is_wild(tracker, value):
        return False
    tracker[COUNT] += 1
    rate = 1 / min(tracker[COUNT], SCALE_MEMORY * memory)
    tracker[SPREAD] += rate * (abs(value - tracker[CENTRE]) - tracker[SPREAD])
    tracker[ROUGHNESS] += rate * (abs(value - tracker[LAST]) - tracker[ROUGHNESS])
    tracker[TOLERANCE] *= 1 - rate
    tracker[CENTRE] += (value - tracker[CENTRE]) / min(tracker[COUNT], memory)
    tracker[LAST] = value
    return True


@kernel
def _stand_in(tracker: Floats, persistence: float) -> float:
    """For one more missing step: the last value, fading towards the centre."""
    tracker[MISSED] += 1
    return float(tracker[CENTRE] + persistence ** tracker[MISSED] * (tracker[LAST] - tracker[CENTRE]))


@kernel
def scan(
    trackers: Floats,
    persistence: Floats,
    memory: int,
    elapsed: Integers,
    values: Floats,
    places: Integers,
    tape: Floats,
    frames: Floats,
    believed: Floats,
) -> None:
    """Advance `trackers` [channel, TRACKER] over `values` [n, channel], whose first channels are targets.

    Fills `tape` [row, channel] from row places[0] + 1, with observation i at places[i + 1] and stand-ins for
    skipped steps between; `frames` [n, FRAME, target]; and `believed` [n, target], the values that count.
    """
    for i in range(len(values)):
        for channel, tracker in enumerate(trackers):
            tracker[MISSED] += elapsed[i] - (places[i + 1] - places[i])
            for row in range(places[i] + 1, places[i + 1]):
                tape[row, channel] = _stand_in(tracker, persistence[channel])
            value = values[i, channel]
            counts = not np.isnan(value)
            if channel < frames.shape[2]:
                for entry in range(FRAME):
                    frames[i, entry, channel] = tracker[entry]
                counts = counts and _follow(tracker, value - tracker[OFFSET], memory)
                believed[i, channel] = value if counts else np.nan
            elif counts:
                tracker[COUNT] += 1
                tracker[CENTRE] += (value - tracker[CENTRE]) / min(tracker[COUNT], COVARIATE_MEMORY)
                tracker[LAST] = value
            if counts:
                tape[places[i + 1], channel], tracker[MISSED] = tracker[LAST], 0.0
            elif tracker[COUNT] or channel >= frames.shape[2]:
                tape[places[i + 1], channel] = _stand_in(tracker, persistence[channel])
