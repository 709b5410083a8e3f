"""The part of DynaConF that never changes. For each target,

    y ~ N(linear + (b + χ)·z, σ²),

where z and σ come from the encoder. The linear term, in the target's own window and the context, is fitted
by least squares; it carries trends and cycles, so that the bounded features need not.
"""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from motecast.models.arrays import Floats, Integers
from motecast.models.devices import per_call
from motecast.models.windowed.design import Design
from motecast.models.windowed.encoders import ENCODERS, soft_limit
from motecast.models.windowed.tape import Inputs, Tape

_NUMBERS_PER_CALL = 1 << 19  # more would only leave the processor's cache


class Reading(NamedTuple):
    """One step's forecast with χ = 0, in spreads from the centre."""

    mean: Tensor  # [batch, target]
    deviation: Tensor  # [batch, target]
    features: Tensor  # [batch, target, feature]; z/σ, so that χ·features is in deviations


class Evidence(NamedTuple):
    """Readings set against their outcomes, as the filter takes them."""

    features: Floats  # [target, n, feature]
    innovations: Floats  # [target, n]
    means: Floats  # [target, n]
    deviations: Floats  # [target, n]


class WindowedNetwork(nn.Module):
    linear: Tensor

    def __init__(self, design: Design) -> None:
        super().__init__()
        self.design, targets, features = design, len(design.targets), len(design.feature_names)
        self.encoder = ENCODERS[design.encoder](design)
        self.register_buffer("linear", torch.zeros(targets, design.window + design.context_size))
        direct = targets + len(design.known_channels)
        self.to_features = nn.Linear(direct + self.encoder.size, targets * (features - 1))
        self.to_noise = nn.Linear(self.encoder.size, targets)
        self.static_weights = nn.Parameter(torch.zeros(targets, features))
        with torch.no_grad():
            self.to_noise.weight.zero_()
            self.to_features.bias.zero_()
            self._aim_features(self.to_features.weight.mul_(0.2).view(targets, features - 1, -1), direct)

    @staticmethod
    def _aim_features(weights: Tensor, direct: int) -> None:
        """Start each feature on one input: the target's newest value, then covariates, then other targets.

        The static fit has no use for an input whose effect averages zero over time, but χ has.
        """
        targets = len(weights)
        for target, rows in enumerate(weights):
            inputs = [target, *range(targets, direct), *((target + i) % targets for i in range(1, targets))]
            for row, column in zip(rows, inputs, strict=False):
                row.zero_()[column] = 1.0

    def regressors(self, inputs: Inputs) -> Tensor:
        """Those of the linear term: [batch, target, regressor]."""
        own = inputs.window[..., : len(self.linear)].transpose(1, 2)
        return torch.cat([own, inputs.context[:, None].expand(-1, len(self.linear), -1)], 2)

    def forward(self, inputs: Inputs) -> Reading:
        window, context, roughness, missed = inputs
        targets, summary = len(self.linear), self.encoder(window, context)
        direct = [window[:, -1, :targets], context[:, : len(self.design.known_channels)]]
        learnt = soft_limit(self.to_features(torch.cat([*direct, summary], 1))).unflatten(1, (targets, -1))
        features = nn.functional.pad(learnt, (1, 0), value=1.0) * roughness[..., None]
        mean = (self.regressors(inputs) * self.linear).sum(-1) + (features * self.static_weights).sum(-1)
        # Bounded inputs keep the noise sane in a window unlike any in training.
        deviation = roughness * self.to_noise(torch.tanh(summary)).clamp(-6, 3).exp()
        # Each stand-in at the window's end adds a step's doubt, up to the series' whole spread.
        deviation = (deviation**2 + (missed * deviation**2).clamp_max(1.0)).sqrt()
        return Reading(mean, deviation, features / deviation[..., None])

    def windows_per_call(self) -> int:
        design = self.design
        each = design.window * (design.channels + design.width * self.encoder.widens_each_step) + design.width
        return max(per_call(_NUMBERS_PER_CALL, self.linear.device) // each, 1)

    @torch.no_grad()
    def read(self, tape: Tape, picked: Integers) -> Reading:
        size = self.windows_per_call()
        parts = (picked[start : start + size] for start in range(0, len(picked), size))
        readings = [self.forward(tape.inputs(part, self.design.window, self.linear.device)) for part in parts]
        return Reading(*map(torch.cat, zip(*readings, strict=True)))

    def evidence(self, tape: Tape, picked: Integers) -> Evidence:
        mean, deviation, features = (
            np.array(part.transpose(0, 1).cpu().numpy(), np.float64, order="C") for part in self.read(tape, picked)
        )
        innovations = (tape.outcomes[picked].T - mean) / deviation
        return Evidence(features, np.ascontiguousarray(innovations), mean, deviation)
