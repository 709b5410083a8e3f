"""The discrepancy of Kuznetsov and Mohri, and the weights on history that it implies.

For squared loss and linear hypotheses, both depend only on the second moments of v = (x, y).
"""

from typing import NamedTuple

import numpy as np

from motecast.models.arrays import Floats

# The discrepancy's noise grows with the features, and so must both of these, or a steady series loses its history.
_RECENT = 40  # rows that stand in for the future, times the root of the features
_PENALTY, _PENALTY_A_FEATURE = 10.0, 2.0  # on the norm of the weights

_SHORTEST_HALF_LIFE = 8
_MOST_NEWTON_STEPS = 100
_DESCENT_STEPS = 40


class Reweighted(NamedTuple):
    weights: Floats  # [row]; they sum to 1
    discrepancy: float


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


def moments_of(rows: Floats, weights: Floats) -> Floats:
    return (rows.T * weights) @ rows


def effective_length(weights: Floats) -> float:
    """The number of equally weighted rows that would be as much evidence."""
    return float(1 / (weights @ weights))


def onto_simplex(point: Floats) -> Floats:
    """The nearest point that has no negative entry and sums to 1."""
    descending = np.sort(point)[::-1]
    return np.asarray(np.maximum(point - ((descending.cumsum() - 1) / np.arange(1, len(point) + 1)).max(), 0.0))


def _fadings(count: int) -> Floats:
    """Weights [half-life, row] for doubling half-lives, and last for none."""
    half_lives = _SHORTEST_HALF_LIFE * 2.0 ** np.arange(np.log2(count / _SHORTEST_HALF_LIFE))
    weights = 0.5 ** (np.arange(count)[::-1] / np.append(half_lives, np.inf)[:, None])
    return np.asarray(weights / weights.sum(1, keepdims=True))


def reweight(rows: Floats, radius: float = 1.0) -> Reweighted:
    """The weights q on rows of (x, y), oldest first, that minimise D(q) + C|q|.

    q is a mixture of fadings, which keeps the problem convex. A free weight for each row would copy the noise of
    the recent rows, by picking old rows that happen to look like them.
    """
    rows = rows / np.maximum(np.sqrt((rows**2).mean(0)), 1e-100)
    features = rows.shape[1] - 1
    fadings, newest = _fadings(len(rows)), rows[-round(_RECENT * np.sqrt(features)) :]
    differences = newest.T @ newest / len(newest) - np.array([moments_of(rows, fading) for fading in fadings])
    overlaps, price = fadings @ fadings.T, _PENALTY + _PENALTY_A_FEATURE * features

    def cost_and_slope(mixture: Floats) -> tuple[float, Floats]:
        gap, end = _worst_case(np.tensordot(mixture, differences, 1), radius)
        norm = np.sqrt(mixture @ overlaps @ mixture)
        return abs(gap) + price * norm, np.sign(gap) * (differences @ end @ end) + price * overlaps @ mixture / norm

    mixture = min(np.eye(len(fadings)), key=lambda corner: cost_and_slope(corner)[0])
    visited = []
    for step in range(_DESCENT_STEPS):  # projected subgradient, which does not fall at every step
        cost, slope = cost_and_slope(mixture)
        visited.append((cost, mixture))
        mixture = onto_simplex(mixture - (slope - slope.min()) / (np.ptp(slope) or 1.0) / np.sqrt(step + 4))
    best = min(visited, key=lambda pair: pair[0])[1]
    return Reweighted(best @ fadings, discrepancy(np.tensordot(best, differences, 1), radius))
