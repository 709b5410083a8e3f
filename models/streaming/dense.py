"""Layers that are quick at inference on a CPU."""

from contextlib import AbstractContextManager, nullcontext

import torch
from torch import Tensor, nn

_FEWEST_ROWS = 64 if torch.backends.mkldnn.is_available() else float("inf")


def in_full_precision(like: Tensor) -> AbstractContextManager[object]:
    """Suspend the mixed precision of training. To enter an autocast is slow, so inference does not."""
    return torch.autocast(like.device.type, enabled=False) if torch.is_grad_enabled() else nullcontext()


class Dense(nn.Linear):
    """torch's own product goes through MKL, which is half as fast as oneDNN on AMD processors, but quicker to call."""

    def forward(self, rows: Tensor) -> Tensor:
        if rows.numel() < _FEWEST_ROWS * self.in_features or not rows.is_cpu or torch.is_grad_enabled():
            return nn.functional.linear(rows, self.weight, self.bias)
        product: Tensor = torch.ops.mkldnn._linear_pointwise(rows, self.weight, self.bias, "none", [], "")
        return product
