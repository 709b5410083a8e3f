"""Noticing that a covariate's effect has changed: the forecast's misses start to follow the covariate."""

import numpy as np

from motecast.models.arrays import Record
from motecast.models.kernels import kernel

_THRESHOLD = 9.0  # a log-likelihood ratio, for a covariate that moves at every step
_SHIFT = 2.5  # the change looked for, in forecast deviations per typical move of the covariate
_FEWEST = 80

# One for each target and covariate. The last four are for each direction of change.
LEANING = np.dtype(
    [
        ("count", "i8"),
        ("typical", "f8"),
        ("size", "f8"),
        ("weight", "f8"),  # running means of the move's square, and of that times the surprise's square
        ("noise", "f8"),
        ("evidence", "f8", 2),
        ("onset", "i8", 2),
        ("product", "f8", 2),  # since the onset, of the miss and the move, and of the move's square
        ("square", "f8", 2),
    ]
)


@kernel
def lean(leaning: Record, step: int, move: float, miss: float, surprise: float) -> tuple[int, float]:
    """Take a covariate's departure from usual, and the forecast's miss. Returns the onset of a change in its effect,
    and roughly that change per unit, which is 0 if none is clear."""
    leaning.count += 1
    rate = max(1 / leaning.count, 1e-3)
    leaning.size += rate * (abs(move) - leaning.size)
    if not move:
        return 0, 0.0
    leaning.typical += min(rate * abs(move) / leaning.size, 1.0) * (abs(move) - leaning.typical)
    scaled, surprise = min(max(move / leaning.typical, -1.5), 1.5), min(max(surprise, -4.0), 4.0)
    # Forecasts are often less sure on promotion days than they say.
    variance = max((leaning.noise + 40 * rate) / (leaning.weight + 40 * rate), 1.0)
    if leaning.evidence.max() < 3:
        leaning.weight += rate * (scaled * scaled - leaning.weight)
        leaning.noise += rate * (scaled * scaled * min(surprise * surprise, 4 * variance) - leaning.noise)
    for side in range(2):
        if leaning.evidence[side] == 0:
            leaning.onset[side], leaning.product[side], leaning.square[side] = step, 0.0, 0.0
        shift = (1 - 2 * side) * _SHIFT * scaled
        leaning.evidence[side] = max(leaning.evidence[side] + (shift * surprise - shift * shift / 2) / variance, 0.0)
        leaning.product[side] += miss * scaled
        leaning.square[side] += move * scaled
        # One that seldom moves has fewer chances of a false alarm.
        if leaning.evidence[side] > _THRESHOLD + np.log(leaning.size / leaning.typical):
            leaning.evidence[side] = 0.0
            if leaning.count > _FEWEST:
                return leaning.onset[side], leaning.product[side] / leaning.square[side]
    return 0, 0.0
