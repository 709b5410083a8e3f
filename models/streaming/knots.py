"""A distribution given by its quantiles at evenly spaced normal scores: from scores to values and back."""

import torch
from torch import Tensor

from motecast.models.arrays import Singles
from motecast.models.kernels import kernel

KNOTS = 15
MEDIAN_KNOT = KNOTS // 2
KNOT_SPACING = 0.4
KNOT_SCORES = (torch.arange(KNOTS) - MEDIAN_KNOT) * KNOT_SPACING


def value_at(quantiles: Tensor, scores: Tensor) -> Tensor:
    """Map scores [..., n] through quantiles [..., knot]. The outer segments extend without end."""
    place = scores.mul(1 / KNOT_SPACING).add_(MEDIAN_KNOT)
    segment = place.clamp(0, KNOTS - 2).floor_()
    index = segment.int().long()  # far quicker than in one step
    return quantiles.gather(-1, index).addcmul_(quantiles.diff().gather(-1, index), place.sub_(segment))


@kernel
def one_value_at(quantiles: Singles, score: float) -> float:
    """`value_at` for a kernel."""
    place = score / KNOT_SPACING + MEDIAN_KNOT
    segment = int(min(max(0.0, place), KNOTS - 2))  # in this order, NaN too gives a segment
    return float(quantiles[segment] + (quantiles[segment + 1] - quantiles[segment]) * (place - segment))


@kernel
def score_of(quantiles: Singles, value: float) -> float:
    """Where a value falls among quantiles [knot], as a standard normal score."""
    segment = 0
    for knot in range(1, KNOTS - 1):
        segment += value > quantiles[knot]
    within = (value - quantiles[segment]) / max(quantiles[segment + 1] - quantiles[segment], 1e-9)
    return float((segment + within - MEDIAN_KNOT) * KNOT_SPACING)


@kernel
def scores_of(quantiles: Singles, values: Singles) -> Singles:
    """The same for values [n], each among its own quantiles [n, knot]."""
    scores = values.copy()
    for i, value in enumerate(values):
        scores[i] = score_of(quantiles[i], value)
    return scores


def local_spread(quantiles: Tensor) -> Tensor:
    """The standard deviation of a normal distribution with the same 77% interval."""
    return (quantiles[..., MEDIAN_KNOT + 3] - quantiles[..., MEDIAN_KNOT - 3]) / (6 * KNOT_SPACING)
