"""The discrepancy of Kuznetsov and Mohri, online: it needs only weighted moments of (last value, value).

For each half-life, the discrepancy is the most by which a linear forecaster's recent loss can differ from its loss
under those weights. The best half-life trades that against the noise of using little history.
"""

from typing import NamedTuple

import numpy as np

from motecast.models.arrays import Record
from motecast.models.drift.reweighting import discrepancy
from motecast.models.kernels import kernel

# The first stands in for the future: about the last 20 steps.
HALF_LIVES = (7.0, 16.0, 32.0, 64.0, 128.0, 256.0, 512.0, 1024.0)
_KEEPS = 0.5 ** (1 / np.array(HALF_LIVES))
_PENALTY = 3.0

MOMENTS = np.dtype([("count", "i8"), ("last", "f8"), ("sums", "f4", (len(HALF_LIVES), 3))])


class Discrepancy(NamedTuple):
    value: float  # between the last 20 steps and the longest history
    half_life: float  # of the weights that make up for it best
    effective_history: float  # the number of equally weighted steps that those are worth


@kernel
def note(moments: Record, value: float) -> None:
    """Take a standardised value."""
    moments.count += 1
    for i in range(len(HALF_LIVES)):
        for j, product in enumerate((moments.last * moments.last, moments.last * value, value * value)):
            moments.sums[i, j] = _KEEPS[i] * moments.sums[i, j] + product
    moments.last = value


def discrepancy_of(moments: np.void) -> Discrepancy:
    keep, count = _KEEPS, int(moments["count"])
    totals, squares = (1 - keep**count) / (1 - keep), (1 - keep ** (2 * count)) / (1 - keep**2)
    means = (moments["sums"] / totals[:, None])[:, [[0, 1], [1, 2]]]
    values, sizes = np.array([discrepancy(means[0] - each) for each in means[1:]]), (totals**2 / squares)[1:]
    best = int((values + _PENALTY / np.sqrt(sizes)).argmin())
    return Discrepancy(float(values[-1]), HALF_LIVES[1 + best], float(sizes[best]))
