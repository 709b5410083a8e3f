"""Judging a value by its one-step quantiles."""

import math

import numpy as np

from motecast.models.arrays import Floats, Singles
from motecast.models.kernels import kernel
from motecast.models.streaming.chi import LARGEST_INNOVATION
from motecast.models.streaming.frame import CENTRE, FLOOR, SCALE, WHOLE
from motecast.models.streaming.knots import score_of

# Values closer than this, in the frame's units, count as ties.
RESOLUTION = 0.004


@kernel
def chance_at(clock: int, target: int) -> float:
    """A uniform draw that every replica agrees on: a hash of the time."""
    bits = np.uint64(clock + (target << 48)) * np.uint64(0x9E3779B97F4A7C15)
    for _ in range(2):
        bits = (bits ^ (bits >> np.uint64(29))) * np.uint64(0xBF58476D1CE4E5B9)
    return float(bits >> np.uint64(11)) / 2.0**53


@kernel
def _share_below(score: float) -> float:
    return 0.5 * math.erfc(-score / math.sqrt(2))


@kernel
def judge(quantiles: Singles, frame: Floats, value: float, chance: float) -> tuple[float, float]:
    """A value's normal score for the filter, and how far the nearest value that ties with it is from 0.

    Counts and other tied values cover a range of scores. A uniform draw from that range keeps the
    innovations standard normal.
    """
    placed = min(max((value - frame[CENTRE]) / frame[SCALE], -1e6), 1e6)
    tie = min(max(RESOLUTION, 0.5 * frame[WHOLE] / frame[SCALE]), 1e6)
    low, high = score_of(quantiles, -1e6 if value == frame[FLOOR] else placed - tie), score_of(quantiles, placed + tie)
    surprise, share = max(low, 0.0) + min(high, 0.0), (1 - chance) * _share_below(low) + chance * _share_below(high)
    low, high = (
        min(max(low, -LARGEST_INNOVATION), LARGEST_INNOVATION),
        min(max(high, -LARGEST_INNOVATION), LARGEST_INNOVATION),
    )
    while high - low > 0.02:
        middle = (low + high) / 2
        low, high = (middle, high) if _share_below(middle) < share else (low, middle)
    return low + chance * (high - low), surprise
