"""A distribution given by its quantiles at evenly spaced normal scores: from scores to values and back."""

import torch
from torch import Tensor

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


def score_of(quantiles: Tensor, values: Tensor) -> Tensor:
    """Where values [..., n] fall among quantiles [..., knot], as standard normal scores."""
    index = (values[..., None] > quantiles[..., None, 1:-1]).sum(-1)
    within = (values - quantiles.gather(-1, index)) / quantiles.diff().gather(-1, index).clamp_min(1e-9)
    return (index + within - MEDIAN_KNOT) * KNOT_SPACING


def local_spread(quantiles: Tensor) -> Tensor:
    """The standard deviation of a normal distribution with the same 77% interval."""
    return (quantiles[..., MEDIAN_KNOT + 3] - quantiles[..., MEDIAN_KNOT - 3]) / (6 * KNOT_SPACING)
