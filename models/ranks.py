"""Order statistics of a handful of values, by counting: no copy, and little to compile."""

from motecast.models.arrays import Floats
from motecast.models.kernels import kernel


@kernel
def ranked(values: Floats, count: int, rank: int) -> float:
    """Among the first `count` values, the one with `rank` others before it in ascending order."""
    found = values[0]
    for i in range(count):
        below = equal = 0
        for j in range(count):
            below += values[j] < values[i]
            equal += values[j] == values[i]
        found = values[i] if below <= rank < below + equal else found
    return float(found)


@kernel
def median(values: Floats, count: int) -> float:
    upper = ranked(values, count, count // 2)
    return upper if count % 2 else (upper + ranked(values, count, count // 2 - 1)) / 2
