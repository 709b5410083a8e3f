"""Seasonal naive, the baseline that every accuracy figure is set beside."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from motecast.models import noise
from motecast.models.arrays import Floats, Integers
from motecast.models.forecaster import Batch, Belief, Forecaster, Future, Shape, State
from motecast.models.kernels import kernel

NEWEST, SQUARES, COUNT, LAP = range(4)


def _period(shape: Shape) -> int:
    return shape.main_cycle or 1


def _memories_of(shape: Shape, buffer: Floats) -> Floats:
    width = LAP + _period(shape)
    return buffer[: len(shape.targets) * width].reshape(-1, width)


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


class SeasonalNaive(Forecaster):
    """The value one main cycle ago, with the normal errors of a seasonal random walk."""

    fingerprint = "seasonal-naive"

    def start(self, shape: Shape) -> State:
        memory = np.full((len(shape.targets), LAP + _period(shape)), np.nan)
        memory[:, [SQUARES, COUNT]] = 0.0
        return State(shape, memory.ravel())

    def advance(self, shape: Shape, batch: Batch) -> None:
        for buffer, span in zip(batch.buffers, batch.spans, strict=True):
            observed = batch.observed.part(slice(*span))
            for memory, values in zip(_memories_of(shape, buffer), observed.values.T.copy(), strict=True):
                _absorb(memory, observed.clocks, values)

    def paths(self, states: Sequence[State], futures: Sequence[Future]) -> Tensor:
        paths = []
        for (shape, buffer), future in zip(states, futures, strict=True):
            memories, period, horizon = _memories_of(shape, buffer), _period(shape), len(future.steps)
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
