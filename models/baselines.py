"""Seasonal naive, the baseline that every accuracy figure is set beside."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from motecast.models import noise
from motecast.models.arrays import Floats, Integers
from motecast.models.forecaster import Belief, Future, Observations, Shape, State, Updated
from motecast.models.kernels import kernel

NEWEST, SQUARES, COUNT, LAP = range(4)


def _period(shape: Shape) -> int:
    return shape.main_cycle or 1


@kernel
def _absorb(memory: Floats, clocks: Integers, values: Floats) -> None:
    lap = memory[LAP:]
    for clock, value in zip(clocks, values):  # noqa: B905  (numba's zip has no strict)
        if not np.isnan(value):
            earlier = lap[clock % len(lap)]
            if np.isnan(earlier):
                earlier = memory[NEWEST]
            if not np.isnan(earlier):
                memory[SQUARES] += (value - earlier) ** 2
                memory[COUNT] += 1
            memory[NEWEST] = lap[clock % len(lap)] = value


class SeasonalNaive:
    """The value one main cycle ago, with the normal errors of a seasonal random walk."""

    fingerprint = "seasonal-naive"

    def start(self, shape: Shape) -> State:
        memory = np.full((len(shape.targets), LAP + _period(shape)), np.nan)
        memory[:, [SQUARES, COUNT]] = 0.0
        return State(shape, memory.ravel())

    def update(self, states: Sequence[State], observations: Sequence[Observations]) -> list[Updated]:
        updated = [Updated.blank(state, observed.values) for state, observed in zip(states, observations, strict=True)]
        for ((shape, buffer), *_), observed in zip(updated, observations, strict=True):
            for memory, values in zip(buffer.reshape(len(shape.targets), -1), observed.values.T.copy(), strict=True):
                _absorb(memory, observed.clocks, values)
        return updated

    def paths(self, states: Sequence[State], futures: Sequence[Future]) -> Tensor:
        paths = []
        for (shape, buffer), future in zip(states, futures, strict=True):
            memories, period, horizon = (
                buffer.reshape(len(shape.targets), -1),
                _period(shape),
                len(future.steps),
            )
            centres = memories[:, LAP + future.clocks % period]
            centres = np.where(np.isnan(centres), memories[:, [NEWEST]], centres)
            shocks = noise.innovations()[:horizon].copy()
            for step in range(period, horizon):
                shocks[step] += shocks[step - period]
            deviations = np.sqrt(memories[:, SQUARES] / np.maximum(memories[:, COUNT], 1))
            paths.append(centres[..., None] + deviations[:, None, None] * shocks)
        return torch.from_numpy(np.stack(paths))

    def beliefs(self, state: State) -> list[Belief]:
        return []
