"""Layers that are quick at inference on a CPU."""

from contextlib import AbstractContextManager, nullcontext
from itertools import chain

import torch
from torch import Tensor, nn

_FEWEST_ROWS = 64 if torch.backends.mkldnn.is_available() else float("inf")


def in_full_precision(like: Tensor) -> AbstractContextManager[object]:
    """Suspend the mixed precision of training. To enter an autocast is slow, so inference does not."""
    return torch.autocast(like.device.type, enabled=False) if torch.is_grad_enabled() else nullcontext()


def settle(network: nn.Module) -> None:
    """For a network that will not change again: make its parts plain attributes, which are far quicker to look up."""
    for module in network.modules():
        own = (module.named_parameters(recurse=False), module.named_buffers(recurse=False), module.named_children())
        vars(module).update(chain(*own))


class Dense(nn.Linear):
    """torch's own product goes through MKL, which is half as fast as oneDNN on AMD processors, but quicker to call."""

    def forward(self, rows: Tensor) -> Tensor:
        if rows.numel() < _FEWEST_ROWS * self.in_features or not rows.is_cpu or torch.is_grad_enabled():
            return nn.functional.linear(rows, self.weight, self.bias)
        product: Tensor = torch.ops.mkldnn._linear_pointwise(rows, self.weight, self.bias, "none", [], "")
        return product
