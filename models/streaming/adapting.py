"""The pass after the network: judge each value by its forecast, and update χ."""

import numpy as np
from scipy.special import ndtri

from motecast.models import filter
from motecast.models.arrays import Floats, Integers, Singles
from motecast.models.bounds import clipped
from motecast.models.forecaster import BAND_LEVELS, Batch
from motecast.models.kernels import kernel
from motecast.models.streaming import chi
from motecast.models.streaming import partners as partnering
from motecast.models.streaming.effects import BELIEVED, SUM
from motecast.models.streaming.frame import CENTRE, FLOOR, RESTING, SCALE, WHOLE
from motecast.models.streaming.innovations import chance_at, judge
from motecast.models.streaming.knots import MEDIAN_KNOT, one_value_at
from motecast.models.streaming.memory import Layout, Memory, effects_of, memory_of, partners_of
from motecast.models.streaming.partners import DEVIATION, INNOVATION, SIGNALS
from motecast.models.streaming.scanning import Outcomes

_BAND_SCORES = ndtri(BAND_LEVELS)


@kernel
def fade_at(memory: Memory, target: int, step: int) -> float:
    """What is left at `step` of a target's signals, and of χ's say: 1 unless steps were missed."""
    missed = step - memory.signal_steps[target] - 1
    return float(chi.FADE ** float(missed)) if missed > 0 else 1.0


@kernel
def _fill_bands(quantiles: Singles, frame: Floats, mean: float, deviation: float, effect: float, bands: Floats) -> None:
    """The one-step forecast in the series' units, given the innovation's mean and deviation under χ."""
    for level, score in enumerate(_BAND_SCORES):
        value = frame[CENTRE] + frame[SCALE] * one_value_at(quantiles, mean + deviation * score)
        bands[level] = max(np.rint(value) if frame[WHOLE] else value, frame[FLOOR]) + effect


@kernel
def _change_probability(memory: Memory, buffer: Floats, layout: Layout) -> float:
    largest = 0.0
    for particles in memory.particles:
        largest = max(largest, filter.change_probability_of(particles))
    if layout.covariates:
        for links in effects_of(buffer, layout).particles:
            largest = max(largest, filter.change_probability_of(links[SUM, :BELIEVED]))
    return largest


@kernel
def adapt(
    batch: Batch, layout: Layout, pieces: Integers, frames: Floats, quantiles: Singles, outcomes: Outcomes
) -> None:
    steps, clocks, values, _ = batch.observed
    targets, own, prior, row = values.shape[1], len(chi.FEATURE_NAMES), layout.prior, -1
    z, gain = np.empty((2, len(prior.walk_variance)))
    signals, (innovations, residuals) = np.empty(SIGNALS * targets), np.empty((2, targets))
    partners = partners_of(batch.buffers[0], layout)
    for series, start, stop in pieces:
        memory = memory_of(batch.buffers[series], layout)
        if targets > 1:
            partners = partners_of(batch.buffers[series], layout)
        for t in range(start, stop):
            for i in range(len(signals)):
                signals[i] = fade_at(memory, i // SIGNALS, steps[t]) * clipped(
                    memory.signals[i // SIGNALS, i % SIGNALS], chi.LARGEST_FEATURE
                )
            for target in range(targets):
                row, innovations[target], mean, deviation = row + 1, np.nan, 0.0, 1.0
                value, frame, particles = outcomes.values[row], frames[row], memory.particles[target]
                if np.isnan(value):
                    continue
                innovation, batch.surprises[t, target] = judge(
                    quantiles[row], frame, value, chance_at(clocks[t], target)
                )
                if not np.isnan(outcomes.deviations[row]):
                    fade, move = fade_at(memory, target, steps[t]), quantiles[row, MEDIAN_KNOT] - frame[RESTING]
                    z[chi.BIAS], z[chi.EXPECTED_MOVE] = (
                        fade * chi.BIAS_FEATURE,
                        fade * clipped(move / chi.DEVIATION_UNIT, chi.LARGEST_FEATURE),
                    )
                    z[chi.LAST_INNOVATION] = signals[SIGNALS * target + INNOVATION]
                    z[chi.LAST_DEVIATION] = signals[SIGNALS * target + DEVIATION]
                    for slot in range(len(z) - own):
                        z[own + slot] = signals[partners.heard[target, slot]]
                    is_first = not (memory.signals[target, INNOVATION] or memory.signals[target, DEVIATION])
                    filter.move(particles, prior, 1 if is_first else steps[t] - memory.signal_steps[target])
                    mean, deviation = filter.expected_innovation(particles, z)
                    filter.observe(particles, z, innovation, gain)
                    innovations[target], residuals[target] = innovation, innovation - mean
                    memory.signals[target, INNOVATION] = innovation
                    memory.signals[target, DEVIATION], memory.signal_steps[target] = outcomes.deviations[row], steps[t]
                _fill_bands(quantiles[row], frame, mean, deviation, values[t, target] - value, batch.bands[t, target])
            if targets > 1:
                partnering.learn(partners, memory.particles, prior, signals, innovations, residuals)
        batch.change_probabilities[series] = _change_probability(memory, batch.buffers[series], layout)
