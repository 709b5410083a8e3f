"""The default forecaster: sketch, network, filter and paths, batched over series."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import torch
from scipy.special import ndtr, ndtri
from torch import Tensor

from motecast.models import filter, noise
from motecast.models.arrays import Floats
from motecast.models.filter import Prior
from motecast.models.folders import SavedModel
from motecast.models.forecaster import Belief, Future, Observations, Shape, State, Updated
from motecast.models.streaming import chi, passes
from motecast.models.streaming.features import CENTRE, FLOOR, NEWEST, RESTING, SCALE, WHOLE
from motecast.models.streaming.knots import MEDIAN_KNOT, score_of
from motecast.models.streaming.memory import LAYOUT, Memory, buffer_size, memory_of
from motecast.models.streaming.network import StreamingNetwork
from motecast.models.streaming.passes import Outcomes, Readings
from motecast.models.streaming.paths import PathSampler, Starts

# Observations a network call. More would only leave the processor's cache.
ROWS_PER_CALL = 512


class _Piece(NamedTuple):
    """Consecutive observations of one series, and the rows that they take in a network call."""

    series: int
    observed: slice
    rows: slice


def _calls(lengths: Sequence[int]) -> Iterator[list[_Piece]]:
    """Pack the observations of all series, in order, into network calls."""
    pieces: list[_Piece] = []
    row = 0
    for series, length in enumerate(lengths):
        done = 0
        while done < length:
            count = min(length - done, ROWS_PER_CALL - row)
            pieces.append(_Piece(series, slice(done, done + count), slice(row, row + count)))
            done, row = done + count, row + count
            if row == ROWS_PER_CALL:
                yield pieces
                pieces, row = [], 0
    if pieces:
        yield pieces


class StreamingForecaster:
    def __init__(self, saved: SavedModel, device: torch.device, prior: Prior = chi.PRIOR) -> None:
        self.fingerprint = f"{saved.fingerprint}.{LAYOUT}"
        self.device = device
        self.prior = prior
        self.network = StreamingNetwork(saved.description["width"])
        self.network.load_state_dict(saved.weights)
        self.network.to(device).eval()
        self.sampler = PathSampler(prior, device)

    def start(self, shape: Shape) -> State:
        state = State(shape, np.zeros(buffer_size(shape)))
        filter.start(memory_of(state).particles, self.prior)
        sketches = memory_of(state).sketches
        sketches["signed"] = sketches["been_negative"] = shape.signed
        return state

    @torch.inference_mode()
    def update(self, states: Sequence[State], observations: Sequence[Observations]) -> list[Updated]:
        updated = [
            Updated(State(state.shape, state.buffer.copy()), np.empty(observed.values.shape))
            for state, observed in zip(states, observations, strict=True)
        ]
        for pieces in _calls([len(observed.steps) for observed in observations]):
            readings, outcomes = Readings.blank(pieces[-1].rows.stop, 1), Outcomes.blank(pieces[-1].rows.stop)
            memories = [memory_of(updated[piece.series].state) for piece in pieces]
            for memory, (series, span, rows) in zip(memories, pieces, strict=True):
                steps, clocks, values, _ = observations[series]
                passes.scan(memory, steps[span], clocks[span], values[span, 0], readings, outcomes, rows.start)
            quantiles = self._encode(readings)[0][:, 0].cpu()
            medians = quantiles[:, MEDIAN_KNOT].numpy().copy()
            innovations, surprises = _innovations(quantiles, outcomes)
            for memory, (series, span, rows) in zip(memories, pieces, strict=True):
                frames, elapsed = readings.frames[rows], outcomes.elapsed[rows]
                passes.adapt(memory, self.prior, frames, medians[rows], innovations[rows], elapsed)
                updated[series].surprises[span, 0] = surprises[rows]
        return updated

    @torch.inference_mode()
    def paths(self, states: Sequence[State], futures: Sequence[Future]) -> Tensor:
        readings = Readings.blank(len(states), len(futures[0].steps))
        memories = [memory_of(state) for state in states]
        for row, (memory, future) in enumerate(zip(memories, futures, strict=True)):
            passes.read(memory.sketches, memory.tables, memory.geometry, future.steps, future.clocks, readings, row)
        framed = self.sampler.sample(*self._encode(readings), self._starts(memories, futures, readings.frames))
        frames = torch.from_numpy(readings.frames).to(self.device)[:, :, None, None]
        paths = torch.addcmul(frames[:, CENTRE], frames[:, SCALE], framed.double())
        if readings.frames[:, WHOLE].any():
            paths = torch.where(frames[:, WHOLE] > 0, paths.round(), paths)
        # Adding zero turns the −0 that rounding leaves into 0.
        return paths.clamp_(min=frames[:, FLOOR]).add_(0.0)[:, None]

    def beliefs(self, state: State) -> list[Belief]:
        return [Belief(filter.posterior_of(memory_of(state).particles, chi.FEATURE_NAMES))]

    def _encode(self, readings: Readings) -> tuple[Tensor, Tensor]:
        origins = readings.origins[:, None].view(np.float32)
        aheads = readings.aheads[:, :, None].view(np.float32)
        return self.network.forward(*(torch.from_numpy(part).to(self.device) for part in (origins, aheads)))

    def _starts(self, memories: Sequence[Memory], futures: Sequence[Future], frames: Floats) -> Starts:
        features = len(chi.FEATURE_NAMES)
        draws = np.empty((len(memories), features + 1, noise.PATHS), np.float32)
        facts = np.empty((4, len(memories)), np.float32)
        for row, (memory, future) in enumerate(zip(memories, futures, strict=True)):
            filter.draw(memory.particles, noise.dealing_order(), noise.parameter_normals(features), draws[row])
            missed = max(int(future.steps[0] - memory.sketches["step"][0]) - 1, 0)
            facts[:, row] = (
                frames[row, RESTING],
                frames[row, NEWEST],
                memory.last_innovation[0],
                chi.FADE**missed,
            )
        return Starts(torch.from_numpy(draws).to(self.device), *torch.from_numpy(facts).to(self.device))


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
