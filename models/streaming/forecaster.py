"""The default forecaster: sketch, network, filter and paths, batched over series."""

from collections.abc import Iterator, Sequence
from functools import cache, lru_cache
from typing import NamedTuple

import numpy as np
import torch
from scipy.special import ndtr, ndtri
from torch import Tensor

from motecast.models import filter, noise
from motecast.models.arrays import Floats
from motecast.models.filter import Prior
from motecast.models.folders import SavedModel
from motecast.models.forecaster import BAND_LEVELS, Belief, Future, Observations, Shape, State, Updated
from motecast.models.streaming import chi, effects, featureless, partners, passes
from motecast.models.streaming.effect_paths import effects_in_units, with_effects
from motecast.models.streaming.features import CENTRE, FLOOR, RESTING, SCALE, WHOLE
from motecast.models.streaming.knots import MEDIAN_KNOT, score_of, value_at
from motecast.models.streaming.memory import LAYOUT, Memory, blank_state, effects_of, memory_of, partners_of
from motecast.models.streaming.network import StreamingNetwork
from motecast.models.streaming.partners import SIGNAL_NAMES, SIGNALS
from motecast.models.streaming.passes import Outcomes, Readings
from motecast.models.streaming.paths import Joint, PathSampler, Starts

# Values in a network call. More would only leave the processor's cache.
ROWS_PER_CALL = 512
_BAND_SCORES = ndtri(BAND_LEVELS).astype(np.float32)


class _Piece(NamedTuple):
    """Consecutive observations of one series, and the rows that they take in a network call."""

    series: int
    observed: slice
    rows: slice


def _calls(observations: Sequence[Observations]) -> Iterator[list[_Piece]]:
    """Pack the observations of all series, in order, into network calls."""
    pieces: list[_Piece] = []
    row = 0
    for series, observed in enumerate(observations):
        (length, targets), done = observed.values.shape, 0
        while done < length:
            count = min(length - done, (ROWS_PER_CALL - row) // targets + 1)
            pieces.append(_Piece(series, slice(done, done + count), slice(row, row + count * targets)))
            done, row = done + count, row + count * targets
            if row >= ROWS_PER_CALL:
                yield pieces
                pieces, row = [], 0
    if pieces:
        yield pieces


@lru_cache(maxsize=256)
def _effect_prior(shape: Shape) -> Prior:
    return effects.prior_of(tuple(name in shape.past_only for name in shape.covariates))


class StreamingForecaster:
    """Unless it `adapts`, χ on the encoder's features is held at 0, to measure what it adds."""

    def __init__(self, saved: SavedModel, device: torch.device, *, adapts: bool = True) -> None:
        self.fingerprint = f"{saved.fingerprint}.{LAYOUT}"
        self.device = device
        self.network = StreamingNetwork(saved.description["width"])
        self.network.load_state_dict(saved.weights)
        self.network.to(device).eval()
        self._prior = cache(lambda targets: chi.prior_of(partners.heard_by_each(targets), adapts=adapts))
        self._sampler = cache(lambda targets: PathSampler(self._prior(targets), device))

    def start(self, shape: Shape) -> State:
        state, targets = blank_state(shape), len(shape.targets)
        memory, fitted = memory_of(state), effects_of(state)
        memory.sketches["signed"] = memory.sketches["been_negative"] = fitted.targets["been_negative"] = shape.signed
        memory.windows[:] = np.nan
        for particles in memory.particles:
            filter.start(particles, self._prior(targets))
        for target, link in np.ndindex(fitted.particles.shape[:2]):
            filter.start(fitted.particles[target, link, : effects.BELIEVED], _effect_prior(shape))
        if targets > 1:
            partners_of(state).heard[:] = partners.first_heard(targets)
        return state

    @torch.inference_mode()
    def update(self, states: Sequence[State], observations: Sequence[Observations]) -> list[Updated]:
        updated = [Updated.blank(state, observed.values) for state, observed in zip(states, observations, strict=True)]
        for pieces in _calls(observations):
            readings, outcomes = Readings.blank(pieces[-1].rows.stop, 1), Outcomes.blank(pieces[-1].rows.stop)
            memories = [memory_of(updated[piece.series].state) for piece in pieces]
            for memory, (series, span, rows) in zip(memories, pieces, strict=True):
                state, observed = updated[series].state, observations[series].part(span)
                passes.scan(
                    memory, effects_of(state), _effect_prior(state.shape), observed, readings, outcomes, rows.start
                )
            quantiles = self._encode(readings)[0][:, 0].cpu()
            moves = (quantiles.numpy()[:, MEDIAN_KNOT] - readings.frames[:, RESTING]) / chi.DEVIATION_UNIT
            innovations, surprises = _innovations(quantiles, outcomes)
            for memory, (series, span, rows) in zip(memories, pieces, strict=True):
                state, steps = updated[series].state, observations[series].steps[span]
                results = moves[rows], innovations[rows], outcomes.deviations[rows], outcomes.expected[rows]
                passes.adapt(memory, partners_of(state), self._prior(len(state.shape.targets)), steps, *results)
            bands = _bands(quantiles, readings.frames, outcomes)
            for series, span, rows in pieces:
                result, by_target = updated[series], (span.stop - span.start, -1)
                result.surprises[span] = surprises[rows].reshape(by_target)
                result.bands[span] = bands[rows].reshape(*by_target, len(BAND_LEVELS))
                result.plain[span] -= outcomes.effects[rows].reshape(by_target)
        return updated

    @torch.inference_mode()
    def paths(self, states: Sequence[State], futures: Sequence[Future]) -> Tensor:
        targets, memories = len(states[0].shape.targets), [memory_of(state) for state in states]
        readings = Readings.blank(len(states) * targets, len(futures[0].steps))
        for series, (memory, future) in enumerate(zip(memories, futures, strict=True)):
            for target in range(targets):
                passes.read(memory, target, future.steps, future.clocks, readings, series * targets + target)
        starts, joint = self._starts(memories, futures, readings.frames), self._joint(states) if targets > 1 else None
        framed = self._sampler(targets).sample(*self._encode(readings), starts, joint)

        frames = torch.from_numpy(readings.frames).to(self.device)[:, :, None, None]
        paths = torch.addcmul(frames[:, CENTRE], frames[:, SCALE], framed.double())
        if readings.frames[:, WHOLE].any():
            paths = torch.where(frames[:, WHOLE] > 0, paths.round(), paths)
        paths = paths.clamp_(min=frames[:, FLOOR]).view(len(states), targets, -1, noise.PATHS)
        for series, (state, future) in enumerate(zip(states, futures, strict=True)):
            if targets == 1:
                _hedge(paths[series, 0], memories[series], future)
            for target in range(targets if state.shape.covariates else 0):
                paths[series, target] = with_effects(paths[series, target], effects_of(state), target, future)
        return paths.add_(0.0)  # turns the −0 that rounding leaves into 0

    def beliefs(self, state: State) -> list[Belief]:
        shape, beliefs = state.shape, []
        for target, particles in enumerate(memory_of(state).particles):
            heard = partners_of(state).heard[target].tolist() if len(shape.targets) > 1 else []
            others = (f"{shape.targets[signal // SIGNALS]}.{SIGNAL_NAMES[signal % SIGNALS]}" for signal in heard)
            fitted = effects_in_units(effects_of(state), target, shape.covariates) if shape.covariates else None
            beliefs.append(Belief(filter.posterior_of(particles, (*chi.FEATURE_NAMES, *others)), fitted))
        return beliefs

    def _encode(self, readings: Readings) -> tuple[Tensor, Tensor]:
        origins = readings.origins[:, None].view(np.float32)
        aheads = readings.aheads[:, :, None].view(np.float32)
        return self.network.forward(*(torch.from_numpy(part).to(self.device) for part in (origins, aheads)))

    def _starts(self, memories: Sequence[Memory], futures: Sequence[Future], frames: Floats) -> Starts:
        targets = len(memories[0].signals)
        features = len(self._prior(targets).walk_variance)
        draws = np.empty((len(frames), features + 1, noise.PATHS), np.float32)
        facts = np.empty((4, len(frames)), np.float32)
        for track in range(len(frames)):
            series, target = divmod(track, targets)
            memory, normals = memories[series], noise.parameter_normals(features, 2 * target)
            filter.draw(memory.particles[target], noise.dealing_order(), normals, draws[track])
            fade = passes.fade_at(memory, target, futures[series].steps[0])
            facts[:, track] = frames[track, RESTING], *memory.signals[target], fade
        return Starts(torch.from_numpy(draws).to(self.device), *torch.from_numpy(facts).to(self.device))

    def _joint(self, states: Sequence[State]) -> Joint:
        groups = [partners_of(state) for state in states]
        mixing = np.array([partners.mixing_of(group) for group in groups], np.float32)
        heard = np.concatenate([group.heard + i * SIGNALS * len(group.heard) for i, group in enumerate(groups)])
        return Joint(torch.from_numpy(mixing).to(self.device), torch.from_numpy(heard).to(self.device))


def _hedge(paths: Tensor, memory: Memory, future: Future) -> None:
    """Redraw some of the paths [step, path], in place, if the series may have no structure."""
    window, sketch = memory.windows[0], memory.sketches[0]
    # A value that is being held back, or a long silence, may be the start of something new.
    if sketch["held_count"] or future.steps[0] - sketch["step"] >= featureless.WINDOW:
        return
    if sketch["count"] > 4 and not sketch["level_error"].any():  # it has never moved
        paths[:, noise.dealing_order()[: round(noise.PATHS * (1 - 1 / sketch["count"]))]] = sketch["level"][0]
    elif (probability := featureless.probability_of_no_structure(window, sketch["step"], memory.geometry)) > 0.01:
        featureless.hedge(paths, window, probability)


def _bands(quantiles: Tensor, frames: Floats, outcomes: Outcomes) -> Floats:
    """Each value's one-step forecast, χ included, in the series' units."""
    scores = outcomes.expected[:, :1] + outcomes.expected[:, 1:] * _BAND_SCORES
    bands = frames[:, CENTRE, None] + frames[:, SCALE, None] * value_at(quantiles, torch.from_numpy(scores)).numpy()
    bands = np.maximum(np.where(frames[:, WHOLE, None], np.rint(bands), bands), frames[:, FLOOR, None])
    return np.where(outcomes.chances[:, None] > 0, bands + outcomes.effects[:, None], np.nan)


def _innovations(quantiles: Tensor, outcomes: Outcomes) -> tuple[Floats, Floats]:
    """Each value's normal score for the filter, and how far the nearest value that ties with it is from 0.

    Counts and other tied values cover a range of scores. A uniform draw from that range keeps the
    innovations standard normal.
    """
    low, high = score_of(quantiles, torch.from_numpy(outcomes.bounds)).numpy().astype(np.float64).T
    below, above = ndtr(low), ndtr(high)
    innovations = ndtri(below + outcomes.chances * (above - below))
    surprises = np.where(outcomes.chances > 0, np.maximum(low, 0) + np.minimum(high, 0), 0.0)
    return innovations.clip(-chi.LARGEST_INNOVATION, chi.LARGEST_INNOVATION), surprises
