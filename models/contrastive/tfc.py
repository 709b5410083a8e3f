"""TF-C (Zhang et al. 2022): one network reads a window, another its spectrum, and they learn to agree."""

from itertools import pairwise

import torch
from torch import Tensor, nn

from motecast.models.contrastive.encoder import ContrastiveEncoder, covering_windows, newest

_POSITIONS = 8  # that the convolutions' output is averaged down to, whatever the window


def z_scored(windows: Tensor) -> Tensor:
    """Missing values become the mean, which is zero."""
    is_seen = ~windows.isnan()
    count, filled = is_seen.sum(1, keepdim=True).clamp_min(1), windows.nan_to_num()
    centred = (filled - filled.sum(1, keepdim=True) / count) * is_seen
    return centred * (centred.square().sum(1, keepdim=True) / count + 1e-6).rsqrt()


def magnitudes(windows: Tensor) -> Tensor:
    spectrum: Tensor = torch.fft.rfft(windows, dim=1, norm="ortho")
    return spectrum.abs()


class Branch(nn.Module):
    """Convolution blocks that give h, and a projector from h to z."""

    def __init__(self, channels: int, width: int, depth: int, size: int) -> None:
        super().__init__()
        widths = [channels, *(width * 2 ** min(level, 2) for level in range(depth))]
        self.hidden_size = widths[-1] * _POSITIONS
        self.blocks = nn.Sequential()
        for inputs, outputs in pairwise(widths):
            self.blocks.extend([nn.Conv1d(inputs, outputs, 7, 2, 3, bias=False), nn.BatchNorm1d(outputs), nn.ReLU()])
        self.blocks.extend([nn.AdaptiveAvgPool1d(_POSITIONS), nn.Flatten()])
        self.project = nn.Sequential(
            nn.Linear(self.hidden_size, 2 * size), nn.BatchNorm1d(2 * size), nn.ReLU(), nn.Linear(2 * size, size)
        )

    def forward(self, x: Tensor) -> tuple[Tensor, Tensor]:
        hidden = self.blocks(x.transpose(1, 2))
        return hidden, self.project(hidden)


class TFC(ContrastiveEncoder):
    """A feature is the time branch's z followed by the frequency branch's."""

    method = "tfc"

    def __init__(self, channels: int, size: int, window: int, width: int, depth: int) -> None:
        super().__init__(channels, size, window, width=width, depth=depth)
        self.time, self.frequency = (Branch(channels, width, depth, size // 2) for _ in range(2))

    def embed(self, x: Tensor) -> Tensor:
        return self.last(covering_windows(x, self.window).flatten(0, 1)).reshape(len(x), -1, self.size).mean(1)

    def last(self, x: Tensor) -> Tensor:
        windows = z_scored(newest(x, self.window))
        return torch.cat([self.time(windows)[1], self.frequency(magnitudes(windows))[1]], -1)
