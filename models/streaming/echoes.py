"""How long a miss lasts in this series: the likeness of misses some steps apart, with a long memory.

It tells the network, for each distance ahead, how much of the present departure to keep.
"""

import numpy as np

from motecast.models.arrays import Floats, Record
from motecast.models.kernels import kernel

ECHO_LAGS = np.array([1, 2, 3, 6, 12, 24, 48, 96])
ECHO_COUNT = len(ECHO_LAGS)
_KEPT, _STEPS_PER_UNIT = 96, 25  # misses are kept as small whole numbers

ECHOES = np.dtype(
    [
        ("count", "i8"),
        ("misses", "i1", _KEPT),
        ("power", "f4"),
        ("product", "f4", ECHO_COUNT),
        ("distance", "f4", ECHO_COUNT),  # the mean absolute difference
    ],
    align=True,
)


@kernel
def note_miss(echoes: Record, miss: float) -> None:
    """Take a miss in units of its usual size."""
    now = min(max(miss, -5.0), 5.0)
    echoes.power += max(1 / 1000, 1 / (echoes.count + 1)) * (now * now - echoes.power)
    for i in range(ECHO_COUNT):
        if ECHO_LAGS[i] <= echoes.count:
            then = echoes.misses[(echoes.count - ECHO_LAGS[i]) % _KEPT] / _STEPS_PER_UNIT
            rate = max(1 / 1000, 1 / (echoes.count + 1 - ECHO_LAGS[i]))
            echoes.product[i] += max(1 / 1000, 1 / (echoes.count + 1)) * (now * then - echoes.product[i])
            echoes.distance[i] += rate * (abs(now - then) - echoes.distance[i])
    echoes.misses[echoes.count % _KEPT] = np.rint(now * _STEPS_PER_UNIT)
    echoes.count += 1


@kernel
def at_distance(by_lag: Floats, distance: float) -> float:
    """Read a statistic between its lags."""
    for i in range(1, ECHO_COUNT):
        if distance <= ECHO_LAGS[i]:
            share = (ECHO_LAGS[i] - distance) / (ECHO_LAGS[i] - ECHO_LAGS[i - 1])
            return float(by_lag[i] + share * (by_lag[i - 1] - by_lag[i]))
    return float(by_lag[ECHO_COUNT - 1])
