"""The forecaster of a trained model: scan, network, filter and paths, batched over series."""

from collections.abc import Sequence

import numpy as np
import torch
from scipy.special import ndtri
from torch import Tensor

from motecast.models import filter
from motecast.models.devices import per_call
from motecast.models.folders import SavedModel
from motecast.models.forecaster import (
    BAND_LEVELS,
    CPU_STEPS_PER_CALL,
    Batch,
    Belief,
    Forecaster,
    Future,
    Observations,
    Shape,
    State,
)
from motecast.models.windowed.design import Design, check_fit
from motecast.models.windowed.memory import LAYOUT, blank_buffer, fresh_particles, memory_of
from motecast.models.windowed.network import WindowedNetwork
from motecast.models.windowed.paths import Launch, PathSampler
from motecast.models.windowed.prior import LearntPrior, static_priors
from motecast.models.windowed.scan import COUNT
from motecast.models.windowed.tape import FEWEST_VALUES, Tape, singles
from motecast.models.windowed.tracking import track


class Weights(torch.nn.Module):
    """All that training decides."""

    def __init__(self, design: Design) -> None:
        super().__init__()
        self.network = WindowedNetwork(design)
        self.prior = LearntPrior(len(design.targets), len(design.feature_names))

    def priors(self, *, adapts: bool) -> list[filter.Prior]:
        return self.prior.for_filter() if adapts else static_priors(*self.prior.log_walk_variance.shape)


class WindowedForecaster(Forecaster):
    def __init__(self, saved: SavedModel, device: torch.device) -> None:
        self.fingerprint = f"{saved.fingerprint}.{LAYOUT}"
        self.device, self.steps_per_call = device, per_call(CPU_STEPS_PER_CALL, device)
        self.design = Design.of(saved.description)
        self.example = Shape((), self.design.targets, self.design.covariates)
        weights = Weights(self.design)
        weights.load_state_dict(saved.weights)
        self.network = weights.network.to(device).eval()
        self.priors = weights.priors(adapts=saved.description["adapts"])
        self.sampler = PathSampler(self.network, self.priors, device)

    def start(self, shape: Shape) -> State:
        check_fit(self.design.targets, self.design.covariates, shape)
        buffer = blank_buffer(self.design)
        memory = memory_of(self.design, buffer)
        memory.been_negative[:] = shape.signed
        memory.particles[:] = [fresh_particles(prior) for prior in self.priors]
        return State(shape, buffer)

    @torch.inference_mode()
    def advance(self, shape: Shape, batch: Batch) -> None:
        if not len(due := np.flatnonzero(batch.spans[:, 1] > batch.spans[:, 0])):
            return
        memories = [memory_of(self.design, batch.buffers[series]) for series in due]
        observations = [batch.observed.part(slice(*batch.spans[series])) for series in due]
        tape = Tape.joined(
            [Tape.read(self.design, memory, shape, each) for memory, each in zip(memories, observations, strict=True)]
        )
        features, innovations, means, deviations = self.network.evidence(tape, np.arange(len(tape.places)))
        # A surprise is measured on the value as it came, however wild.
        values = np.concatenate([observed.values for observed in observations])
        framed = np.where(tape.frames[:, COUNT] >= FEWEST_VALUES, (values - tape.centres) / tape.spreads, np.nan)
        misses, end = (framed.T - means) / deviations, 0
        for series, memory in zip(due, memories, strict=True):
            surprises, bands = (part[slice(*batch.spans[series])] for part in (batch.surprises, batch.bands))
            span = slice(end, end := end + len(surprises))
            for i, prior in enumerate(self.priors):
                seen = track(memory.particles[i], prior, features[i, span], innovations[i, span], tape.elapsed[span])
                surprises[:, i] = (misses[i, span] - seen.expected) / seen.deviations
                scores = seen.expected[:, None] + seen.deviations[:, None] * ndtri(BAND_LEVELS)
                framed_bands = means[i, span, None] + deviations[i, span, None] * scores
                bands[:, i] = tape.centres[span, i, None] + tape.spreads[span, i, None] * framed_bands
            bands[np.isnan(surprises)] = np.nan
            surprises[np.isnan(surprises)] = 0.0
            batch.change_probabilities[series] = max(map(filter.change_probability_of, memory.particles))

    @torch.inference_mode()
    def paths(self, states: Sequence[State], futures: Sequence[Future]) -> Tensor:
        design, horizon, targets = self.design, len(futures[0].steps), len(self.priors)
        memories = [memory_of(design, state.buffer.copy()) for state in states]
        # Reading the future as steps without values gives its frame, and stand-ins for unknown covariates.
        unknown = np.full((horizon, targets), np.nan)
        tape = Tape.joined(
            [
                Tape.read(design, memory, state.shape, Observations(steps, clocks, unknown, covariates))
                for memory, state, (steps, clocks, covariates) in zip(memories, states, futures, strict=True)
            ]
        )
        first = horizon * np.arange(len(states))
        for memory, elapsed in zip(memories, tape.elapsed[first], strict=True):
            for particles, prior in zip(memory.particles, self.priors if elapsed > 1 else (), strict=False):
                filter.move(particles, prior, elapsed - 1)
        centres, spreads = tape.centres[first], tape.spreads[first]
        floors = np.where([memory.been_negative for memory in memories], -np.inf, 0.0)
        launch = Launch(
            tape.inputs(first, design.window, self.device),
            singles(tape.context, self.device).unflatten(0, (len(states), horizon)),
            singles(tape.rows[tape.places, targets:], self.device).unflatten(0, (len(states), horizon)),
            self.sampler.draws_of([memory.particles for memory in memories]),
            singles((floors - centres) / spreads, self.device),
            singles(1 / np.minimum(tape.frames[first, COUNT] + 1, design.memory), self.device),
        )
        centre, spread, floor = torch.from_numpy(np.stack([centres, spreads, floors])[..., None, None]).to(self.device)
        return torch.addcmul(centre, spread, self.sampler.sample(launch).double()).clamp_(min=floor)

    def beliefs(self, state: State) -> list[Belief]:
        by_target = memory_of(self.design, state.buffer).particles
        return [Belief(filter.posterior_of(particles, self.design.feature_names)) for particles in by_target]
