"""Attention over earlier laps: each head picks laps like the coming one, and reports what they did at that phase."""

from typing import NamedTuple

import torch
from torch import Tensor, nn

from motecast.models.streaming import lags
from motecast.models.streaming.dense import Dense, in_full_precision
from motecast.models.streaming.geometry import LAGS

HEADS = 4
_KEY_WIDTH = 16


class Recalled(NamedTuple):
    """Each is [series, step, feature], in the frame's units."""

    levels: Tensor
    nudges: Tensor
    sizes: Tensor


RECALLED_WIDTHS = (HEADS, HEADS * (lags.SHIFTS + lags.RATIOS + 1), HEADS * 2)


class LapAttention(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.key = nn.Parameter(0.4 * torch.randn(_KEY_WIDTH, lags.CLUES))
        self.place = nn.Parameter(0.5 * torch.randn(_KEY_WIDTH, LAGS))
        self.query = Dense(width, HEADS * (_KEY_WIDTH + 2))

    def forward(self, hidden: Tensor, of_origin: Tensor, of_step: Tensor, height: Tensor) -> Recalled:
        """`height` [series] is where the frame's centre lies above zero, which a ratio needs."""
        series, steps, _ = hidden.shape
        asked = self.query.forward(hidden).float().view(series, steps, HEADS, -1)
        with in_full_precision(hidden):
            rows = of_origin.view(series, -1, LAGS)
            facts, clues = rows[:, : -lags.CLUES], rows[:, -lags.CLUES :]
            value, oddness, standing, absence = of_step.view(series, steps, 1, -1, LAGS).unbind(3)
            keys = nn.functional.silu(torch.baddbmm(self.place, self.key.expand(series, -1, -1), clues))
            scores = torch.bmm(asked[..., 2:].flatten(1, 2), keys).view(series, steps, HEADS, LAGS) + absence
            weights = scores.addcmul_(asked[..., :1], oddness).addcmul_(asked[..., 1:2], standing).softmax(-1)
            mean = (weights * value).sum(-1, keepdim=True)
            spread = (weights * (value - mean).abs()).sum(-1, keepdim=True)
            recalled = torch.bmm(weights.flatten(1, 2), facts.mT).view(series, steps, HEADS, -1)
            shifts, ratios, error = recalled.split_with_sizes([lags.SHIFTS, lags.RATIOS, 1], -1)
            nudges = torch.cat([shifts, ratios * (mean + height[:, None, None, None]), mean - mean[:, :, :1]], -1)
            return Recalled(mean.flatten(2), nudges.flatten(2), torch.cat([spread, error], -1).flatten(2))
