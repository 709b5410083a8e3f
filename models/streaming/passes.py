"""The passes over a series on either side of the network: one scan before it, and one filter pass after."""

from typing import NamedTuple

import numpy as np

from motecast.models import filter
from motecast.models.arrays import Floats, Integers, Records, Singles
from motecast.models.filter import Prior
from motecast.models.forecaster import Observations
from motecast.models.kernels import kernel
from motecast.models.streaming import chi, featureless, features
from motecast.models.streaming import effects as effect_fitting
from motecast.models.streaming import partners as partnering
from motecast.models.streaming.effects import Effects
from motecast.models.streaming.features import AHEAD, CENTRE, FLOOR, FRAME_WIDTH, ORIGIN, RESTING, SCALE, WHOLE
from motecast.models.streaming.memory import Memory
from motecast.models.streaming.outliers import is_wild, offer
from motecast.models.streaming.partners import DEVIATION, INNOVATION, SIGNALS, Partners
from motecast.models.streaming.sketch import OPENING, WORK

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
    deviations: Floats  # [origin]; the value's deviation from its level, or NaN if the filter must skip it
    effects: Floats  # [origin]; what the covariates had added to the value
    expected: Singles  # [origin, 2]; the innovation's mean and deviation under χ, which `adapt` fills in

    @classmethod
    def blank(cls, origins: int) -> "Outcomes":
        bounds, expected = np.zeros((2, origins, 2), np.float32)
        expected[:, 1] = 1.0
        return cls(bounds, np.zeros(origins), np.full(origins, np.nan), np.zeros(origins), expected)


@kernel
def read(memory: Memory, target: int, steps: Integers, clocks: Integers, readings: Readings, row: int) -> None:
    """Fill one row of `readings` for the given future steps."""
    sketch, tables, geometry = memory.sketches[target], memory.tables[target], memory.geometry
    frame, work = readings.frames[row], readings.work[0]
    features.read_frame(sketch, frame)
    features.read_origin(sketch, geometry, frame, readings.origins[row], work)
    features.read_ahead(sketch, tables, geometry, frame, steps, clocks, readings.aheads[row], work)


@kernel
def _chance_at(clock: int, target: int) -> float:
    """A uniform draw that every replica agrees on: a hash of the time."""
    bits = np.uint64(clock + (target << 48)) * np.uint64(0x9E3779B97F4A7C15)
    for _ in range(2):
        bits = (bits ^ (bits >> np.uint64(29))) * np.uint64(0xBF58476D1CE4E5B9)
    return float(bits >> np.uint64(11)) / 2.0**53


@kernel
def _note_outcome(frame: Floats, value: float, chance: float, outcomes: Outcomes, row: int) -> None:
    placed = min(max((value - frame[CENTRE]) / frame[SCALE], -1e6), 1e6)
    tie = min(max(RESOLUTION, 0.5 * frame[WHOLE] / frame[SCALE]), 1e6)
    outcomes.bounds[row, 0] = -1e6 if value == frame[FLOOR] else placed - tie
    outcomes.bounds[row, 1], outcomes.chances[row] = placed + tie, chance


@kernel
def scan(
    memory: Memory,
    effects: Effects,
    effect_prior: Prior,
    observed: Observations,
    readings: Readings,
    outcomes: Outcomes,
    first_row: int,
) -> None:
    """Absorb the values, and note for each what the network needs to forecast it from just before.

    Rows run by step, then by target.
    """
    steps, clocks, values, covariates = observed
    z, gain = np.empty((2, len(effect_prior.walk_variance)))
    after, targets = np.empty(FRAME_WIDTH), values.shape[1]
    for index in range(values.size):
        t, target = divmod(index, targets)
        value, row, sketch = values[t, target], first_row + index, memory.sketches[target]
        if len(z):
            effect_fitting.note(effects, target, steps[t], clocks[t], covariates[t])
        if np.isnan(value) or (len(z) and effect_fitting.is_guesswork(effects, target)):
            continue
        plain = effect_fitting.without_effects(effects, target, value) if len(z) else value
        is_known, outcomes.effects[row] = sketch.count >= 4, value - plain
        if is_known:
            read(memory, target, steps[t : t + 1], clocks[t : t + 1], readings, row)
            _note_outcome(readings.frames[row], plain, _chance_at(clocks[t], target), outcomes, row)
        if len(z) and not is_wild(sketch, plain):
            effect_fitting.learn(effects, target, effect_prior, clocks[t], value, z, gain)
            plain = effect_fitting.without_effects(effects, target, value)
        own, elapsed = memory.sketches[target : target + 1], steps[t] - sketch.step
        if not offer(own, memory.tables[target], memory.geometry, steps[t], clocks[t], plain, readings.work[0]):
            continue
        if sketch.count > OPENING:  # the values before had not been screened
            featureless.remember(memory.windows[target], steps[t], elapsed, plain)
        if is_known:
            features.read_frame(sketch, after)
            outcomes.deviations[row] = ((plain - after[CENTRE]) / after[SCALE] - after[RESTING]) / chi.DEVIATION_UNIT


@kernel
def _bounded(feature: float) -> float:
    return min(max(feature, -chi.LARGEST_FEATURE), chi.LARGEST_FEATURE)


@kernel
def fade_at(memory: Memory, target: int, step: int) -> float:
    """What is left at `step` of a target's signals, and of χ's say: 1 unless steps were missed."""
    return float(chi.FADE ** float(max(step - memory.signal_steps[target] - 1, 0)))


@kernel
def adapt(
    memory: Memory,
    partners: Partners,
    prior: Prior,
    steps: Integers,
    expected_moves: Floats,
    innovations: Floats,
    deviations: Floats,
    expected: Singles,
) -> None:
    """Update χ from the innovations of one series. The last four have a row for each step and target."""
    targets, own = len(memory.signals), len(chi.FEATURE_NAMES)
    z, gain = np.empty((2, len(prior.walk_variance)))
    signals, (current, residuals) = np.empty(SIGNALS * targets), np.empty((2, targets))
    for t, step in enumerate(steps):
        for i in range(len(signals)):
            signals[i] = fade_at(memory, i // SIGNALS, step) * _bounded(memory.signals[i // SIGNALS, i % SIGNALS])
        for target in range(targets):
            row, particles, fade = t * targets + target, memory.particles[target], fade_at(memory, target, step)
            current[target] = np.nan if np.isnan(deviations[row]) else innovations[row]
            if np.isnan(current[target]):
                continue
            z[chi.BIAS], z[chi.EXPECTED_MOVE] = fade * chi.BIAS_FEATURE, fade * _bounded(expected_moves[row])
            z[chi.LAST_INNOVATION] = signals[SIGNALS * target + INNOVATION]
            z[chi.LAST_DEVIATION] = signals[SIGNALS * target + DEVIATION]
            for slot in range(len(z) - own):
                z[own + slot] = signals[partners.heard[target, slot]]
            filter.move(particles, prior, step - memory.signal_steps[target] if memory.signals[target].any() else 1)
            expected[row, 0], expected[row, 1] = filter.expected_innovation(particles, z)
            residuals[target] = innovations[row] - expected[row, 0]
            filter.observe(particles, z, innovations[row], gain)
            memory.signals[target, INNOVATION], memory.signals[target, DEVIATION] = innovations[row], deviations[row]
            memory.signal_steps[target] = step
        if targets > 1:
            partnering.learn(partners, memory.particles, prior, signals, current, residuals)
