"""Observations made ready for a network. Centring and scaling happen here, in float64."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from motecast.models.arrays import Floats, Integers
from motecast.models.forecaster import Observations, Shape
from motecast.models.windowed.design import Design
from motecast.models.windowed.memory import Memory
from motecast.models.windowed.scan import CENTRE, COUNT, FRAME, MISSED, OFFSET, ROUGHNESS, SPREAD, scan

FARTHEST = 40.0  # from the centre, in spreads
FEWEST_VALUES = 4  # that a frame needs before anything is learnt in it


class Inputs(NamedTuple):
    """What a network reads to forecast one step. Targets are in spreads from their centre."""

    window: Tensor  # [batch, step, channel]
    context: Tensor  # [batch, input]
    roughness: Tensor  # [batch, target]
    missed: Tensor  # [batch, target]


def singles(array: Floats, device: torch.device) -> Tensor:
    return torch.from_numpy(array.astype(np.float32)).to(device)


class Tape(NamedTuple):
    """The observations of one series, or of several end to end."""

    rows: Floats  # [row, channel]
    places: Integers  # [n]; each observation's row, which its window ends before
    frames: Floats  # [n, FRAME, target]
    context: Floats  # [n, input]
    outcomes: Floats  # [n, target]; in spreads from the centre, and NaN where there is nothing to learn from
    elapsed: Integers  # [n]

    @classmethod
    def read(cls, design: Design, memory: Memory, shape: Shape, observed: Observations) -> "Tape":
        """Advance all of `memory` but its particles."""
        steps, count, targets = observed.steps, len(observed.steps), len(design.targets)
        before = steps[:1] - 1 if np.isnan(memory.newest_step[0]) else memory.newest_step.astype(np.int64)
        elapsed = steps - np.concatenate([before, steps])[:count]
        places = np.concatenate([[design.window - 1], np.minimum(elapsed, design.window + 1)]).cumsum()
        rows = np.full((places[-1] + 1, design.channels), np.nan)
        rows[: design.window] = memory.window
        values = np.ascontiguousarray(np.hstack([observed.values, design.standardised(shape, observed.covariates)]))
        frames, believed = np.empty((count, FRAME, targets)), np.empty((count, targets))
        persistence = np.array(design.persistence, np.float64)
        scan(memory.trackers, persistence, design.memory, elapsed, values, places, rows, frames, believed)
        memory.window[:] = rows[-design.window :]
        memory.been_negative[(observed.values < 0).any(0)] = 1.0
        if count:
            memory.newest_step[0] = steps[-1]

        centres = frames[:, OFFSET] + frames[:, CENTRE]
        is_scaled = (frames[:, COUNT] >= FEWEST_VALUES) & (frames[:, SPREAD] > 0)
        frames[:, SPREAD] = np.maximum(frames[:, SPREAD], 1e-12 * np.abs(centres) + 1e-100)
        outcomes = np.where(is_scaled, (believed - centres) / frames[:, SPREAD], np.nan).clip(-FARTHEST, FARTHEST)
        return cls(rows, places[1:], frames, design.context_of(rows[places[1:]], observed.clocks), outcomes, elapsed)

    @classmethod
    def joined(cls, tapes: Sequence["Tape"]) -> "Tape":
        starts = np.cumsum([0, *(len(tape.rows) for tape in tapes)])
        moved = [tape._replace(places=tape.places + start) for tape, start in zip(tapes, starts, strict=False)]
        return cls._make(map(np.concatenate, zip(*moved, strict=True)))

    @property
    def centres(self) -> Floats:
        return self.frames[:, OFFSET] + self.frames[:, CENTRE]

    @property
    def spreads(self) -> Floats:
        return self.frames[:, SPREAD]

    def inputs(self, picked: Integers, window: int, device: torch.device) -> Inputs:
        windows, frames = self.rows[self.places[picked, None] + np.arange(-window, 0)], self.frames[picked]
        targets = windows[..., : frames.shape[2]]
        targets[:] = ((targets - frames[:, None, CENTRE]) / frames[:, None, SPREAD]).clip(-FARTHEST, FARTHEST)
        windows[np.isnan(windows)] = 0.0
        roughness = (frames[:, ROUGHNESS] / frames[:, SPREAD]).clip(1e-4, 4)
        parts = (windows, self.context[picked], roughness, frames[:, MISSED])
        return Inputs(*(singles(part, device) for part in parts))
