"""All that a forecast reads from the states of a batch. A track is one target of one series."""

from typing import NamedTuple

import numpy as np

from motecast.models import filter, noise
from motecast.models.arrays import Floats, Integers, Record, Singles
from motecast.models.kernels import kernel
from motecast.models.narrow import Narrows
from motecast.models.streaming import chi, featureless
from motecast.models.streaming.adapting import fade_at
from motecast.models.streaming.frame import RESTING
from motecast.models.streaming.memory import Layout, memory_of
from motecast.models.streaming.partners import SIGNALS
from motecast.models.streaming.readings import Readings, read
from motecast.models.streaming.sketch import SCALE_LEVEL, SLOW_ERROR

MOTIONLESS = -1.0  # in place of a share to hedge


class Launch(NamedTuple):
    draws: Singles  # [track, feature + 1, path]; χ, then the noise's deviation
    resting: Singles  # these are as in `paths.Starts`
    signals: Singles
    fades: Singles
    hedges: Floats  # [track]; the probability that it has no structure


@kernel
def _hedge_of(sketch: Record, tables: Narrows, geometry: Record, step: int) -> float:
    # A value that is being held back, or a long silence, may be the start of something new.
    if sketch.held_count or step - sketch.step >= featureless.WINDOW:
        return 0.0
    if sketch.clock < sketch.history.newest:  # clocks have gone back, so the history does not end at the newest value
        return 0.0
    if sketch.count > 4 and not sketch.level_error[SCALE_LEVEL, SLOW_ERROR]:
        return MOTIONLESS
    probability = featureless.probability_of_no_structure(sketch, tables, geometry)
    return probability if probability > 0.01 else 0.0


@kernel
def launch(
    buffers: Floats,
    layout: Layout,
    steps: Integers,
    clocks: Integers,
    order: Integers,
    normals: Floats,
    readings: Readings,
) -> Launch:
    """Fill `readings` for the future `steps` and `clocks` [series, step]. `normals` is [target, feature, path]."""
    (targets, features, _), tracks, geometry = normals.shape, len(readings.frames), layout.geometry[0]
    draws = np.empty((tracks, features + 1, noise.PATHS), np.float32)
    resting, fades = np.empty((2, tracks), np.float32)
    signals, hedges = np.empty((tracks, SIGNALS), np.float32), np.zeros(tracks)
    for track in range(tracks):
        series, target = divmod(track, targets)
        memory = memory_of(buffers[series], layout)
        sketch, tables = memory.sketches[target], memory.tables[target]
        read(sketch, tables, geometry, steps[series], clocks[series], readings, track)
        filter.draw(memory.particles[target], order, normals[target], draws[track])
        resting[track] = readings.frames[track, RESTING]
        fades[track] = fade_at(memory, target, steps[series, 0]) / (1 + (chi.YOUNG / max(sketch.count, 1.0)) ** 2)
        for signal in range(SIGNALS):
            signals[track, signal] = memory.signals[target, signal]
        if targets == 1:
            hedges[track] = _hedge_of(sketch, tables, geometry, steps[series, 0])
    return Launch(draws, resting, signals, fades, hedges)
