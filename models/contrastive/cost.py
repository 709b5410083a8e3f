"""CoST (Woo et al. 2022): half of each feature for the trend, and half for the season."""

import torch
from torch import Tensor, nn

from motecast.models.contrastive.backbone import Backbone
from motecast.models.contrastive.encoder import ContrastiveEncoder, covering_windows, newest


class Trend(nn.Module):
    """The mean of causal convolutions with kernels 1, 2, 4, ..., at one step, since no more is ever needed."""

    def __init__(self, inputs: int, outputs: int, window: int) -> None:
        super().__init__()
        self.kernels = [2**level for level in range(min(window.bit_length(), 8))]
        self.experts = nn.ModuleList(nn.Linear(kernel * inputs, outputs) for kernel in self.kernels)

    def forward(self, features: Tensor, step: int) -> Tensor:
        longest = self.kernels[-1]
        past = nn.functional.pad(features[:, : step + 1], (0, 0, longest - step - 1, 0))
        pairs = zip(self.kernels, self.experts, strict=True)
        return torch.stack([expert(past[:, -kernel:].flatten(1)) for kernel, expert in pairs]).mean(0)


class Season(nn.Module):
    """A complex affine map for each frequency. The weights' last axis holds the real and imaginary parts."""

    def __init__(self, inputs: int, outputs: int, window: int) -> None:
        super().__init__()
        frequencies, bound = window // 2 + 1, (inputs * outputs) ** -0.5
        self.weight = nn.Parameter(torch.empty(frequencies, inputs, outputs, 2).uniform_(-bound, bound))
        self.bias = nn.Parameter(torch.empty(frequencies, 1, outputs, 2).uniform_(-bound, bound))

    def forward(self, features: Tensor) -> Tensor:
        spectrum = torch.fft.rfft(features, dim=1).transpose(0, 1).contiguous()
        mapped = spectrum @ torch.view_as_complex(self.weight) + torch.view_as_complex(self.bias)
        # A real signal has no imaginary part at these frequencies. A CPU ignores one, but cuFFT need not.
        mapped.imag[0] = 0.0
        if features.shape[1] % 2 == 0:
            mapped.imag[-1] = 0.0
        season: Tensor = torch.fft.irfft(mapped.transpose(0, 1), n=features.shape[1], dim=1)
        return season


class CoST(ContrastiveEncoder):
    method = "cost"

    def __init__(self, channels: int, size: int, window: int, width: int, depth: int) -> None:
        super().__init__(channels, size, window, width=width, depth=depth)
        self.backbone = Backbone(channels, width, depth, size)
        self.trend, self.season = Trend(size, size // 2, window), Season(size, size - size // 2, window)

    def embed(self, x: Tensor) -> Tensor:
        """Each window's final trend and the peaks of its season, averaged over the windows."""
        trend, season = self._parts(covering_windows(x, self.window).flatten(0, 1))
        return torch.cat([trend, season.amax(1)], -1).reshape(len(x), -1, self.size).mean(1)

    def last(self, x: Tensor) -> Tensor:
        trend, season = self._parts(newest(x, self.window))
        return torch.cat([trend, season[:, -1]], -1)

    def _parts(self, windows: Tensor) -> tuple[Tensor, Tensor]:
        features = self.backbone(windows)
        return self.trend(features, self.window - 1), self.season(features)
