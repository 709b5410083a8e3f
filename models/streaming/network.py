"""The streaming encoder's network: from a sketch's features to quantiles of each step ahead.

It never outputs a level. It chooses weights over the levels and error sizes that the sketch supplies, so it
is indifferent to scale and precise on clean series.
"""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from motecast.models.noise import DECAYS
from motecast.models.streaming.attention import RECALLED_WIDTHS, LapAttention, Recalled
from motecast.models.streaming.dense import Dense, in_full_precision
from motecast.models.streaming.features import AHEAD_GROUPS, HEIGHT_AT, ORIGIN_GROUPS, group_widths
from motecast.models.streaming.knots import KNOT_SPACING, KNOTS, MEDIAN_KNOT


class _Compress(nn.Module):
    """A signed logarithm. Sizes are magnified first, so that they stay distinct far below one."""

    gain: Tensor
    shift: Tensor
    one: Tensor

    def __init__(self, widths: Sequence[int], sizes_at: int) -> None:
        super().__init__()
        is_size = (torch.arange(len(widths)) == sizes_at).repeat_interleave(torch.tensor(widths))
        self.register_buffer("gain", torch.where(is_size, 500.0, 2.0), persistent=False)
        self.register_buffer("shift", torch.where(is_size, 5.5, 0.0), persistent=False)
        self.register_buffer("one", torch.ones(len(is_size)), persistent=False)

    def forward(self, features: Tensor) -> Tensor:
        # An absent size is exactly zero, and stays zero.
        return torch.addcmul(self.one, features.abs(), self.gain).log_().sub_(self.shift).mul_(features.sign())


def _zeroed(layer: Dense) -> Dense:
    nn.init.zeros_(layer.weight)
    nn.init.zeros_(layer.bias)
    return layer


class _Block(nn.Sequential):
    def __init__(self, width: int) -> None:
        super().__init__(nn.LayerNorm(width), Dense(width, width), nn.SiLU(), Dense(width, width))

    def forward(self, hidden: Tensor) -> Tensor:
        change = hidden
        for layer in self:
            change = layer.forward(change)
        return hidden + change


class StreamingNetwork(nn.Module):
    """Layers are called by `forward`, since for one series a module's own call takes as long as its work."""

    cumulate: Tensor

    def __init__(self, width: int) -> None:
        super().__init__()
        self.origin_widths, self.ahead_widths = group_widths(ORIGIN_GROUPS), group_widths(AHEAD_GROUPS)
        levels, nudges, sizes, _, _ = self.origin_widths
        ahead_levels, drifts, ahead_nudges, ahead_sizes, _, _ = self.ahead_widths
        more_levels, more_nudges, more_sizes = RECALLED_WIDTHS
        self.choices = [
            levels + ahead_levels + more_levels,
            drifts,
            nudges + ahead_nudges + more_nudges,
            sizes + ahead_sizes + more_sizes,
            KNOTS - 1,
        ]
        self.compress_origin = _Compress(self.origin_widths[:-1], list(ORIGIN_GROUPS).index("sizes"))
        self.compress_ahead = _Compress(self.ahead_widths[:-1], list(AHEAD_GROUPS).index("sizes"))
        self.read_origin = Dense(sum(self.origin_widths[:-1]), 2 * width)
        self.mix_origin = Dense(2 * width, 2 * width)
        self.read_ahead = Dense(sum(self.ahead_widths[:-1]), width)
        self.before, self.attention, self.after = _Block(width), LapAttention(width), _Block(width)
        self.compress_recalled = _Compress(RECALLED_WIDTHS, Recalled._fields.index("sizes"))
        self.read_recalled = Dense(sum(RECALLED_WIDTHS), width)
        self.respond = _zeroed(Dense(2 * width, len(DECAYS) - 1))  # it begins with independent steps
        self.choose = _zeroed(Dense(width, sum(self.choices)))
        self.choose.bias.data[self.choices[0]] = 5.0  # it begins as an even average with no drift

        # Row g adds gap g to the knots above it, or takes it from those below, so the median stays put.
        above = (torch.arange(KNOTS) > torch.arange(KNOTS - 1)[:, None]).float()
        self.register_buffer("cumulate", (above - above[:, MEDIAN_KNOT, None]) * KNOT_SPACING, persistent=False)

    def forward(self, origin: Tensor, ahead: Tensor) -> tuple[Tensor, Tensor]:
        """Map origin [series, feature] and ahead [series, step, feature] to a forecast in the frame's units.

        Returns quantiles [series, step, knot] and the impulse response as weights on `DECAYS` [series, term].
        """
        summary, hidden = self._read(origin, ahead)
        lags, laps = origin[:, -self.origin_widths[-1] :], ahead[..., -self.ahead_widths[-1] :]
        recalled = self.attention.forward(hidden, lags, laps, origin[:, HEIGHT_AT])
        hidden = hidden + self.read_recalled.forward(self.compress_recalled.forward(torch.cat(recalled, -1).detach()))
        later_terms = 0.2 * self.respond.forward(summary).float()
        # The term that decays at once makes the response start at exactly one.
        response = torch.cat([1 - later_terms.sum(-1, keepdim=True), later_terms], -1)
        return self._quantiles(self.after.forward(hidden), origin, ahead, recalled), response

    def _read(self, origin: Tensor, ahead: Tensor) -> tuple[Tensor, Tensor]:
        """What it makes of the origin [series, feature], and of each step [series, step, feature]."""
        compressed = self.compress_origin.forward(origin[:, : -self.origin_widths[-1]])
        summary = nn.functional.silu(self.read_origin.forward(compressed))
        offset, gate = self.mix_origin.forward(summary)[:, None].chunk(2, -1)
        step = self.read_ahead.forward(self.compress_ahead.forward(ahead[..., : -self.ahead_widths[-1]]))
        return summary, self.before.forward(torch.addcmul(offset + step, gate.tanh(), step))

    def _quantiles(self, hidden: Tensor, origin: Tensor, ahead: Tensor, recalled: Recalled) -> Tensor:
        pick, lean, push, size, gaps = self.choose.forward(hidden).float().split_with_sizes(self.choices, -1)
        at_each_step = origin[:, None].expand(-1, ahead.shape[1], -1)
        levels, nudges, sizes, _, _ = at_each_step.split_with_sizes(self.origin_widths, -1)
        ahead_levels, drifts, ahead_nudges, ahead_sizes, _, _ = ahead.split_with_sizes(self.ahead_widths, -1)
        with in_full_precision(origin):
            centres = torch.cat(
                [levels, ahead_levels, recalled.levels, drifts, nudges, ahead_nudges, recalled.nudges], -1
            )
            median = (torch.cat([pick.softmax(-1), lean.softmax(-1), 0.1 * push], -1) * centres).sum(-1, keepdim=True)
            spread = (size.softmax(-1) * torch.cat([sizes, ahead_sizes, recalled.sizes], -1)).sum(-1, keepdim=True)
            return torch.addcmul(median, spread + 1e-5, gaps.clamp(-9, 6).exp() @ self.cumulate)
