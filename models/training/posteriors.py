"""Variational posteriors over the whole course of χ. They serve training only.

Each turns standard normal noise [sample, step, target, feature] into χ, and gives log q(χ) [sample].
"""

import math

import torch
from torch import Tensor, nn

from motecast.models.training.recurrence import recur

_LAGS = (1, 2, 4, 8)
_FLOW_LAYERS, _FLOW_WIDTH = 2, 8


class GatedPosterior(nn.Module):
    """χ[t] = a[t] χ[t - 1] + (1 - a[t]) m[t] + s[t] ε[t], with a, m and s free at every step."""

    def __init__(self, steps: int, targets: int, features: int) -> None:
        super().__init__()
        self.gate_logits = nn.Parameter(torch.zeros(steps, targets))
        self.means = nn.Parameter(torch.zeros(steps, targets, features))
        self.log_scales = nn.Parameter(torch.full((steps, targets, features), math.log(0.1)))
        # Shared by all steps, so that they can follow the prior's walk together, which is much faster.
        self.common_log_scale = nn.Parameter(torch.zeros(targets, features))

    def reshape_noise(self, noise: Tensor, gates: Tensor) -> tuple[Tensor, Tensor | float]:
        """The noise that drives the recurrence, and the log-determinant of the change."""
        return noise, 0.0

    def forward(self, noise: Tensor, is_first: Tensor) -> tuple[Tensor, Tensor]:
        gates = self.gate_logits.sigmoid() * (1 - is_first[:, None])
        log_scales = self.log_scales + gates.detach().round()[..., None] * self.common_log_scale
        shaped, log_determinant = self.reshape_noise(noise, gates)
        chi = recur(gates, torch.addcmul((1 - gates[..., None]) * self.means, log_scales.exp(), shaped))
        log_noise = -0.5 * (noise**2 + math.log(2 * math.pi)).sum((1, 2, 3))
        return chi, log_noise - log_determinant - log_scales.sum()


class _FlowLayer(nn.Module):
    """u[t] → μ(u[<t]) + s(u[<t]) u[t]. It sees only earlier steps, so its Jacobian is triangular."""

    def __init__(self, features: int) -> None:
        super().__init__()
        self.hidden = nn.Linear(len(_LAGS) * features + 1, _FLOW_WIDTH)
        self.out = nn.Linear(_FLOW_WIDTH, 2 * features)
        nn.init.zeros_(self.out.weight)
        nn.init.zeros_(self.out.bias)

    def forward(self, values: Tensor, gates: Tensor) -> tuple[Tensor, Tensor]:
        padded = nn.functional.pad(values, (0, 0, 0, 0, _LAGS[-1], 0))
        seen = [*(padded[:, _LAGS[-1] - lag : -lag] for lag in _LAGS), gates.expand(len(values), -1, -1)[..., None]]
        # Every step shares these weights, so a small change to them is a large one to the posterior.
        shift, log_scale = (0.1 * self.out(torch.tanh(self.hidden(torch.cat(seen, -1))))).chunk(2, -1)
        return torch.addcmul(shift, log_scale.exp(), values), log_scale.sum((1, 2, 3))


class FlowPosterior(GatedPosterior):
    """An inverse autoregressive flow (Kingma and others, 2016): masked networks, which make it non-Gaussian,
    then the gated recurrence, which is itself such a layer and supplies the long memory that χ needs."""

    def __init__(self, steps: int, targets: int, features: int) -> None:
        super().__init__(steps, targets, features)
        self.layers = nn.ModuleList(_FlowLayer(features) for _ in range(_FLOW_LAYERS))

    def reshape_noise(self, noise: Tensor, gates: Tensor) -> tuple[Tensor, Tensor | float]:
        total: Tensor | float = 0.0
        for layer in self.layers:
            noise, log_determinant = layer(noise, gates)
            total = total + log_determinant
        return noise, total


POSTERIORS = {"gated": GatedPosterior, "iaf": FlowPosterior}
