"""The linear recurrence x[t] = gate[t] · x[t - 1] + drive[t], with its gradient."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from motecast.models.arrays import Singles
from motecast.models.kernels import kernel


@kernel
def _accumulate(gates: Singles, values: Singles, is_reversed: bool) -> None:
    samples, steps, targets, features = values.shape
    for sample in range(samples):
        for later in range(1, steps):
            gated = steps - later if is_reversed else later
            source, into = (gated, gated - 1) if is_reversed else (gated - 1, gated)
            for target in range(targets):
                for feature in range(features):
                    values[sample, into, target, feature] += (
                        gates[gated, target] * values[sample, source, target, feature]
                    )


def _accumulated(gates: Tensor, values: Tensor, *, is_reversed: bool) -> Tensor:
    result = np.array(values.detach().cpu().numpy(), order="C")
    _accumulate(gates.detach().cpu().contiguous().numpy(), result, is_reversed)
    return torch.from_numpy(result).to(values.device)


class _Recurrence(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, gates: Tensor, drives: Tensor) -> Tensor:
        values = _accumulated(gates, drives, is_reversed=False)
        context.save_for_backward(gates, values)
        return values

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, Tensor]:
        """A drive acts on every later value, so its gradient is the same recurrence, run backwards."""
        gates, values = context.saved_tensors
        of_drives = _accumulated(gates, gradient, is_reversed=True)
        of_gates = (of_drives[:, 1:] * values[:, :-1]).sum(0).sum(-1)
        return torch.nn.functional.pad(of_gates, (0, 0, 1, 0)), of_drives


def recur(gates: Tensor, drives: Tensor) -> Tensor:
    """From gates [step, target] and drives [sample, step, target, feature], starting at 0."""
    values: Tensor = _Recurrence.apply(gates, drives)  # type: ignore[no-untyped-call]
    return values
