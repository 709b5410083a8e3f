"""The passes over a series on either side of the network: one scan before it, and one filter pass after."""

from typing import NamedTuple

import numpy as np

from motecast.models import filter
from motecast.models.arrays import Floats, Integers, Records, Singles
from motecast.models.filter import Prior
from motecast.models.kernels import kernel
from motecast.models.streaming import chi, features
from motecast.models.streaming.features import (
    AHEAD,
    CENTRE,
    FLOOR,
    FRAME_WIDTH,
    NEWEST,
    ORIGIN,
    RESTING,
    SCALE,
    WHOLE,
)
from motecast.models.streaming.memory import Memory
from motecast.models.streaming.outliers import offer
from motecast.models.streaming.sketch import WORK

# Values closer than this, in the frame's units, count as ties.
RESOLUTION = 0.004


class Readings(NamedTuple):
    """The network's inputs for many origins."""

    frames: Floats  # [origin, FRAME_WIDTH]
    origins: Records  # [origin]
    aheads: Records  # [origin, step]
    work: Records  # [1]

    @classmethod
    def blank(cls, origins: int, steps: int) -> "Readings":
        aheads = np.zeros((origins, steps), AHEAD)
        return cls(np.zeros((origins, FRAME_WIDTH)), np.zeros(origins, ORIGIN), aheads, np.zeros(1, WORK))


class Outcomes(NamedTuple):
    """What came after each origin of an update."""

    bounds: Singles  # [origin, 2]; the range of what ties with the value, in the frame's units
    chances: Floats  # [origin]; uniform draws that break the ties, or 0 where there was no forecast
    elapsed: Integers  # [origin]; steps since the last absorbed value, or 0 if the filter must skip this one

    @classmethod
    def blank(cls, origins: int) -> "Outcomes":
        return cls(np.zeros((origins, 2), np.float32), np.zeros(origins), np.zeros(origins, np.int64))


@kernel
def read(
    sketches: Records,
    tables: Floats,
    geometry: Integers,
    steps: Integers,
    clocks: Integers,
    readings: Readings,
    row: int,
) -> None:
    """Fill one row of `readings` for the given future steps."""
    sketch, frame, work = sketches[0], readings.frames[row], readings.work[0]
    features.read_frame(sketch, frame)
    features.read_origin(sketch, geometry, frame, readings.origins[row], work)
    features.read_ahead(sketch, tables, geometry, frame, steps, clocks, readings.aheads[row], work)


@kernel
def _chance_at(clock: int) -> float:
    """A uniform draw that every replica agrees on: a hash of the time."""
    bits = np.uint64(clock) * np.uint64(0x9E3779B97F4A7C15)
    for _ in range(2):
        bits = (bits ^ (bits >> np.uint64(29))) * np.uint64(0xBF58476D1CE4E5B9)
    return float(bits >> np.uint64(11)) / 2.0**53


@kernel
def scan(
    memory: Memory,
    steps: Integers,
    clocks: Integers,
    values: Floats,
    readings: Readings,
    outcomes: Outcomes,
    first_row: int,
) -> None:
    """Absorb the values, and note for each what the network needs to forecast it from just before."""
    sketch, tables, geometry = memory.sketches[0], memory.tables, memory.geometry
    for t, value in enumerate(values):
        if np.isnan(value):
            continue
        row = first_row + t
        read(memory.sketches, tables, geometry, steps[t : t + 1], clocks[t : t + 1], readings, row)
        frame, elapsed, is_known = readings.frames[row], steps[t] - sketch.step, sketch.count >= 4
        is_absorbed = offer(memory.sketches, tables, geometry, steps[t], clocks[t], value, readings.work[0])
        if is_known:
            placed = min(max((value - frame[CENTRE]) / frame[SCALE], -1e6), 1e6)
            tie = min(max(RESOLUTION, 0.5 * frame[WHOLE] / frame[SCALE]), 1e6)
            outcomes.bounds[row, 0] = -1e6 if value == frame[FLOOR] else placed - tie
            outcomes.bounds[row, 1] = placed + tie
            outcomes.chances[row] = _chance_at(clocks[t])
            outcomes.elapsed[row] = elapsed if is_absorbed else 0


@kernel
def adapt(
    memory: Memory, prior: Prior, frames: Floats, medians: Singles, innovations: Floats, elapsed: Integers
) -> None:
    """Update χ from the innovations of one series."""
    z, gain = np.empty(len(prior.walk_variance)), np.empty(len(prior.walk_variance))
    for t, frame in enumerate(frames):
        if not elapsed[t]:
            continue
        z[chi.BIAS] = chi.BIAS_FEATURE
        z[chi.EXPECTED_MOVE] = (medians[t] - frame[RESTING]) / chi.DEVIATION_UNIT
        z[chi.LAST_INNOVATION] = memory.last_innovation[0]
        z[chi.LAST_DEVIATION] = (frame[NEWEST] - frame[RESTING]) / chi.DEVIATION_UNIT
        fade = chi.FADE ** float(elapsed[t] - 1)
        for a in range(len(z)):
            z[a] = fade * min(max(z[a], -chi.LARGEST_FEATURE), chi.LARGEST_FEATURE)
        filter.move(memory.particles, prior, elapsed[t])
        filter.observe(memory.particles, z, innovations[t], gain)
        memory.last_innovation[0] = innovations[t]
