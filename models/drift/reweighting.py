"""The discrepancy of Kuznetsov and Mohri, and the weights on history that it implies.

For squared loss and linear hypotheses, both depend only on the second moments of v = (x, y).
"""

import numpy as np

from motecast.models.arrays import Floats

_MOST_NEWTON_STEPS = 100


def _highest_point(values: Floats, slopes: Floats, radius: float) -> Floats:
    """Where Σ values·w² - 2 slopes·w is highest in the ball: the trust-region subproblem, in its eigenbasis."""
    # A slope of zero on the top eigenvector is the hard case. A tiny one sends the leftover norm there too.
    least = 1e-12 * max(np.abs(values).max() * radius, np.abs(slopes).max()) or 1.0
    slopes = np.where(np.abs(slopes) < least, least, slopes)
    gaps = values.max() - values
    shift = max(-values.max(), (np.abs(slopes) / radius - gaps).max())
    for _ in range(_MOST_NEWTON_STEPS):  # on 1/|w|, which is concave in the shift, so no step overshoots
        point = -slopes / (gaps + shift)
        norm = np.sqrt(point @ point)
        if norm <= radius * (1 + 1e-9):
            break
        shift += (norm / radius - 1) * norm**2 / (point @ (point / (gaps + shift)))
    return np.asarray(point)


def _worst_case(difference: Floats, radius: float) -> tuple[float, Floats]:
    """The largest gap in loss, with its sign, and the (w, -1) of the hypothesis that has it."""
    values, vectors = np.linalg.eigh(difference[:-1, :-1])
    slopes = difference[-1, :-1] @ vectors
    ends = (np.append(vectors @ _highest_point(sign * values, sign * slopes, radius), -1.0) for sign in (1, -1))
    return max(((float(end @ difference @ end), end) for end in ends), key=lambda pair: abs(pair[0]))


def discrepancy(difference: Floats, radius: float = 1.0) -> float:
    """The most that two weightings disagree on the squared loss of any w·x with |w| ≤ radius.

    `difference` is the one's moments of (x, y) less the other's, with y last.
    """
    return abs(_worst_case(difference, radius)[0])
