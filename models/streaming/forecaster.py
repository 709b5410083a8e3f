"""The default forecaster: sketch, network, filter and paths, batched over series."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache, lru_cache
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from motecast.models import filter, noise
from motecast.models.arrays import Floats, Integers, Singles
from motecast.models.devices import per_call
from motecast.models.folders import SavedModel
from motecast.models.forecaster import CPU_STEPS_PER_CALL, Batch, Belief, Forecaster, Future, Shape, State
from motecast.models.streaming import chi, effects, featureless, partners, sketch
from motecast.models.streaming.adapting import adapt
from motecast.models.streaming.dense import settle
from motecast.models.streaming.effect_paths import effects_in_units, with_effects
from motecast.models.streaming.frame import CENTRE, FLOOR, SCALE, WHOLE
from motecast.models.streaming.knots import KNOTS
from motecast.models.streaming.launching import MOTIONLESS, launch
from motecast.models.streaming.memory import LAYOUT, Layout, effects_of, layout_of, memory_of, partners_of
from motecast.models.streaming.network import StreamingNetwork
from motecast.models.streaming.partners import SIGNAL_NAMES, SIGNALS
from motecast.models.streaming.paths import WIDENING, Joint, PathSampler, Starts
from motecast.models.streaming.readings import Readings
from motecast.models.streaming.scanning import Outcomes, next_pieces, scan

_CPU_ROWS_PER_CALL = 256  # of an update; more would only leave the processor's cache
_KERNEL_THREAD = ThreadPoolExecutor(1)  # one, so that its work stays in order


class _Scanned(NamedTuple):
    pieces: Integers
    readings: Readings
    outcomes: Outcomes
    has_more: np.bool_


@lru_cache(maxsize=64)
def _normals_of(targets: int, features: int) -> Floats:
    return np.array([noise.parameter_normals(features, 2 * target) for target in range(targets)])


class StreamingForecaster(Forecaster):
    """Unless it `adapts`, χ on the encoder's features is held at 0, to measure what it adds."""

    def __init__(self, saved: SavedModel, device: torch.device, *, adapts: bool = True) -> None:
        self.fingerprint = f"{saved.fingerprint}.{LAYOUT}"
        self.device, self.adapts, self.steps_per_call = device, adapts, per_call(CPU_STEPS_PER_CALL, device)
        self.network = StreamingNetwork(saved.description["width"])
        self.network.load_state_dict(saved.weights)
        settle(self.network.to(device).eval())
        self._sampler = cache(self._sampler_for)

    def start(self, shape: Shape) -> State:
        layout, targets = layout_of(shape, self.adapts), len(shape.targets)
        buffer = np.zeros(layout.size)
        memory, fitted = memory_of(buffer, layout), effects_of(buffer, layout)
        for target in range(targets):
            sketch.start(
                memory.sketches[target : target + 1], memory.tables[target], layout.geometry[0], float(shape.signed)
            )
            filter.start(memory.particles[target], layout.prior)
        fitted.targets["been_negative"] = shape.signed
        for target, link in np.ndindex(fitted.particles.shape[:2]):
            filter.start(fitted.particles[target, link, : effects.BELIEVED], layout.effect_prior)
        if targets > 1:
            partners_of(buffer, layout).heard[:] = partners.first_heard(targets)
        return State(shape, buffer)

    @torch.inference_mode()
    def advance(self, shape: Shape, batch: Batch) -> None:
        """While the network runs on one call's rows, another thread filters the last call's and scans the next's."""
        layout, left = layout_of(shape, self.adapts), batch.spans.copy()

        def scan_next() -> _Scanned:
            pieces, rows = next_pieces(left, len(shape.targets), per_call(_CPU_ROWS_PER_CALL, self.device))
            readings = Readings.blank(rows, 1)
            return _Scanned(pieces, readings, scan(batch, layout, pieces, readings), (left[:, 0] < left[:, 1]).any())

        def adapt_to(call: _Scanned, quantiles: Singles) -> None:
            adapt(batch, layout, call.pieces, call.readings.frames, quantiles, call.outcomes)

        call, filtering = scan_next(), []
        while call.has_more:
            following = _KERNEL_THREAD.submit(scan_next)
            filtering.append(_KERNEL_THREAD.submit(adapt_to, call, self._next_quantiles(call.readings)))
            call = following.result()
        if len(call.pieces):
            quantiles = self._next_quantiles(call.readings)
            for earlier in filtering:
                earlier.result()
            adapt_to(call, quantiles)

    @torch.inference_mode()
    def paths(self, states: Sequence[State], futures: Sequence[Future]) -> Tensor:
        shape, buffers = states[0].shape, np.array([state.buffer for state in states])
        layout, targets = layout_of(shape, self.adapts), len(shape.targets)
        steps, clocks = np.array([future.steps for future in futures]), np.array([future.clocks for future in futures])
        readings = Readings.blank(len(states) * targets, steps.shape[1])
        normals = _normals_of(targets, len(layout.prior.walk_variance))
        *origins, hedges = launch(buffers, layout, steps, clocks, noise.dealing_order(), normals, readings)
        starts = Starts(*map(self._tensor, origins))
        joint = self._joint(buffers, layout) if targets > 1 else None
        framed = self._sampler(targets, bool(shape.covariates)).sample(*self._encode(readings), starts, joint)

        centre, scale, floor = (self._tensor(readings.frames[:, part, None, None]) for part in (CENTRE, SCALE, FLOOR))
        paths = framed.double().mul_(scale).add_(centre)
        # Work on one series at a time is done on the CPU, where no step waits for a GPU.
        if len(hedged := hedges.nonzero()[0]):
            redrawn = paths[hedged].cpu()
            for own, track in zip(redrawn, hedged, strict=True):
                _hedge(own, buffers[track], layout, hedges[track])
            paths[hedged] = redrawn.to(self.device)
        if len(whole := readings.frames[:, WHOLE].nonzero()[0]):
            tracks = self._tensor(whole)
            paths.index_copy_(0, tracks, paths.index_select(0, tracks).round_().add_(0.0))  # the sum turns −0 into 0
        paths = paths.clamp_(min=floor).view(len(states), targets, -1, noise.PATHS)
        if not shape.covariates:
            return paths
        paths = paths.cpu()
        for series, target in np.ndindex(paths.shape[:2]):
            fitted = effects_of(buffers[series], layout)
            paths[series, target] = with_effects(paths[series, target], fitted, target, futures[series]) + 0.0
        return paths

    def beliefs(self, state: State) -> list[Belief]:
        (shape, buffer), layout, beliefs = state, layout_of(state.shape, self.adapts), []
        for target, particles in enumerate(memory_of(buffer, layout).particles):
            heard = partners_of(buffer, layout).heard[target].tolist() if len(shape.targets) > 1 else []
            others = (f"{shape.targets[signal // SIGNALS]}.{SIGNAL_NAMES[signal % SIGNALS]}" for signal in heard)
            fitted = effects_in_units(effects_of(buffer, layout), target, shape) if shape.covariates else None
            beliefs.append(Belief(filter.posterior_of(particles, (*chi.FEATURE_NAMES, *others)), fitted))
        return beliefs

    def _sampler_for(self, targets: int, has_effects: bool) -> PathSampler:
        prior = chi.prior_of(partners.heard_by_each(targets), adapts=self.adapts)
        return PathSampler(prior, 0.0 if has_effects else WIDENING, self.device)

    def _tensor(self, values: np.ndarray) -> Tensor:
        return torch.from_numpy(values).to(self.device)

    def _encode(self, readings: Readings) -> tuple[Tensor, Tensor]:
        return self.network.forward(*map(self._tensor, readings.features()))

    def _next_quantiles(self, readings: Readings) -> Singles:
        return self._encode(readings)[0].cpu().numpy().reshape(-1, KNOTS)

    def _joint(self, buffers: Floats, layout: Layout) -> Joint:
        groups = [partners_of(buffer, layout) for buffer in buffers]
        mixing = np.array([partners.mixing_of(group) for group in groups], np.float32)
        heard = np.concatenate([group.heard + i * SIGNALS * len(group.heard) for i, group in enumerate(groups)])
        return Joint(self._tensor(mixing), self._tensor(heard))


def _hedge(paths: Tensor, buffer: Floats, layout: Layout, share: float) -> None:
    """Redraw some of the paths [step, path] of a series that may have no structure, in place."""
    memory = memory_of(buffer, layout)
    own = memory.sketches[0]
    if share == MOTIONLESS:
        paths[:, noise.dealing_order()[: round(noise.PATHS * (1 - 1 / own["count"]))]] = own["level"][0]
    else:
        featureless.hedge(paths, featureless.window_of(own, memory.tables[0], layout.geometry["kept"][0]), share)
