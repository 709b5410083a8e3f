"""Trends: straight lines fitted by discounted least squares, to the values and to their logarithms."""

import numpy as np

from motecast.models.arrays import Record
from motecast.models.kernels import kernel

# The memory of each line, in observations. The first four fit the values and the rest their logarithms.
MEMORIES = (6, 32, 256, 4096, 12, 128)
LINES = len(MEMORIES)
STRAIGHT = 4

# Moments are kept about their means, so that a large offset or a late start costs no precision.
LINE = np.dtype([(name, "f8") for name in ("count", "age", "mean", "age_variance", "covariance", "error")])


@kernel
def slope_of(line: Record) -> float:
    return float(line.covariance / line.age_variance) if line.age_variance > 0 else 0.0


@kernel
def line_value(line: Record, index: int, ahead: float) -> float:
    """The line's value `ahead` steps after the newest observation, in the series' units."""
    if line.count == 0:
        return 0.0
    # A slope is trusted for a multiple of the span that it was measured over.
    reach = min(ahead, 16.0 * MEMORIES[index], (64.0 if index < STRAIGHT else 4.0) * line.count)
    slope = slope_of(line)
    if index < STRAIGHT:
        return float(line.mean + slope * (line.age + reach))
    return float(np.exp(line.mean + min(slope * line.age, 20.0) + min(slope * reach, 5.0)))


@kernel
def absorb_into_line(line: Record, index: int, elapsed: int, value: float) -> None:
    if line.count:
        miss = abs(value - line_value(line, index, float(elapsed)))
        line.error += max(1 / min(4 * MEMORIES[index], 512), 1 / line.count) * (miss - line.error)
    line.age += elapsed
    if index >= STRAIGHT and value <= 0:
        return
    line.count += 1
    rate = max(1 / MEMORIES[index], 1 / line.count)
    rise = (value if index < STRAIGHT else np.log(value)) - line.mean
    line.age_variance = (1 - rate) * (line.age_variance + rate * line.age * line.age)
    line.covariance = (1 - rate) * (line.covariance + rate * line.age * rise)
    line.mean += rate * rise
    line.age *= 1 - rate
