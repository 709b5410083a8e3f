"""What every contrastive encoder offers."""

from abc import ABC, abstractmethod
from typing import Any

import torch
from torch import Tensor, nn


class ContrastiveEncoder(nn.Module, ABC):
    """Reads float32 tensors [batch, time, channel] of standardised values, with NaN for missing ones."""

    method: str

    def __init__(self, channels: int, size: int, window: int, **shape: int) -> None:
        super().__init__()
        self.channels = channels
        self.size = size  # of a feature
        self.window = window  # the length that it was trained on, or needs
        self._shape = shape

    @abstractmethod
    def embed(self, x: Tensor) -> Tensor:
        """[batch, size], for whole series of any length."""

    @abstractmethod
    def last(self, x: Tensor) -> Tensor:
        """[batch, size], the feature of each window's last step."""

    def description(self) -> dict[str, Any]:
        """What `build_encoder` needs to make another like it."""
        return {
            "method": self.method,
            "channels": self.channels,
            "size": self.size,
            "window": self.window,
        } | self._shape


def newest(x: Tensor, length: int) -> Tensor:
    """The last `length` steps. Those from before the start are missing."""
    return nn.functional.pad(x[:, -length:], (0, 0, max(length - x.shape[1], 0), 0), value=torch.nan)


def covering_windows(x: Tensor, length: int) -> Tensor:
    """The fewest evenly spaced windows that cover a series: [batch, window, length, channel]."""
    x = newest(x, max(x.shape[1], length))
    starts = torch.linspace(0, x.shape[1] - length, -(-x.shape[1] // length), dtype=torch.float64).round().long()
    return x[:, (starts[:, None] + torch.arange(length)).to(x.device)]
