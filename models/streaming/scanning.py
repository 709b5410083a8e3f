"""The pass before the network: absorb each value, and note what is needed to forecast it from just before.

A network call takes *pieces*, each a series with the start and stop of some of its observations. Its rows run by
piece, then by step, then by target.
"""

from typing import NamedTuple

import numpy as np

from motecast.models.arrays import Floats, Integers
from motecast.models.forecaster import Batch
from motecast.models.kernels import kernel
from motecast.models.streaming import chi
from motecast.models.streaming import effects as effect_fitting
from motecast.models.streaming.frame import CENTRE, FRAME_WIDTH, RESTING, SCALE
from motecast.models.streaming.memory import Layout, effects_of, memory_of
from motecast.models.streaming.outliers import is_wild, offer
from motecast.models.streaming.readings import Readings, read
from motecast.models.streaming.sketch import read_frame


class Outcomes(NamedTuple):
    """What came after each row's origin."""

    values: Floats  # less the effects of the covariates; NaN if there was no forecast
    deviations: Floats  # from its level; NaN if the filter must skip it


@kernel
def next_pieces(spans: Integers, targets: int, most: int) -> tuple[Integers, int]:
    """Take the next call's pieces [piece, 3] off the front of `spans`. Also returns its rows, about `most`."""
    pieces, count, rows = np.empty((min(len(spans), most), 3), np.int64), 0, 0
    for series in range(len(spans)):
        start = spans[series, 0]
        taken = min(spans[series, 1] - start, (most - rows + targets - 1) // targets)
        if taken > 0:
            pieces[count, 0], pieces[count, 1], pieces[count, 2] = series, start, start + taken
            spans[series, 0], count, rows = start + taken, count + 1, rows + taken * targets
    return pieces[:count], rows


@kernel
def scan(batch: Batch, layout: Layout, pieces: Integers, readings: Readings) -> Outcomes:
    steps, clocks, values, covariates = batch.observed
    outcomes = Outcomes(np.full(len(readings.frames), np.nan), np.full(len(readings.frames), np.nan))
    z, gain = np.empty((2, len(layout.effect_prior.walk_variance)))
    after, targets, geometry, row = np.empty(FRAME_WIDTH), values.shape[1], layout.geometry[0], -1
    effects = effects_of(batch.buffers[0], layout)
    for series, start, stop in pieces:
        memory = memory_of(batch.buffers[series], layout)
        if len(z):  # views cost time, and without covariates these are empty
            effects = effects_of(batch.buffers[series], layout)
        for index in range(start * targets, stop * targets):
            (t, target), row = divmod(index, targets), row + 1
            value, sketch, tables = values[t, target], memory.sketches[target], memory.tables[target]
            if len(z):
                effect_fitting.note(effects, target, steps[t], clocks[t], covariates[t])
            if np.isnan(value) or (len(z) and effect_fitting.is_guesswork(effects, target)):
                continue
            plain = batch.plain[t, target] = effect_fitting.without_effects(effects, target, value) if len(z) else value
            is_known = sketch.count >= 4
            if is_known:
                read(sketch, tables, geometry, steps[t : t + 1], clocks[t : t + 1], readings, row)
                outcomes.values[row] = plain
            if len(z) and not is_wild(sketch, plain):
                effect_fitting.learn(effects, target, layout.effect_prior, clocks[t], value, z, gain)
                plain = effect_fitting.without_effects(effects, target, value)
            own = memory.sketches[target : target + 1]
            if offer(own, tables, geometry, steps[t], clocks[t], plain, readings.work[0]) and is_known:
                read_frame(sketch, after)
                outcomes.deviations[row] = (
                    (plain - after[CENTRE]) / after[SCALE] - after[RESTING]
                ) / chi.DEVIATION_UNIT
    return outcomes
