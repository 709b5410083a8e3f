"""One model on two devices: each call goes to the one that was measured to be faster at its size."""

import math
import time
from collections.abc import Callable, Sequence
from functools import partial

import numpy as np
import torch
from torch import Tensor

from motecast.models.forecaster import Batch, Belief, Forecaster, Future, Observations, Shape, State

_HISTORY, _HORIZON = 64, 24  # of the series that is timed
_FEWEST, _MOST = 4, 512  # series in a large call
_SECONDS = 0.2  # roughly the most that one timing may take, since a model can be loaded while requests wait


class Routed(Forecaster):
    """Either device takes the other's states. Paths come back on the one that drew them."""

    def __init__(self, on_cpu: Forecaster, on_gpu: Forecaster) -> None:
        self.on_cpu, self.on_gpu = on_cpu, on_gpu
        self.fingerprint, self.example = on_cpu.fingerprint, on_cpu.example
        (state, *_), *_ = on_cpu.update([on_cpu.start(self.example)], [_observations(self.example, 0, _HISTORY)])
        observed = _observations(self.example, _HISTORY, _HORIZON)
        future, next_one = Future(observed.steps, observed.clocks, observed.covariates), observed.part(slice(1))

        def update(model: Forecaster, series: int) -> object:
            return model.update([state] * series, [next_one] * series)

        def forecast(model: Forecaster, series: int) -> object:
            return _paths_in_calls(model, [state] * series, [future] * series).cpu()  # which also waits for the GPU

        # The least that goes to the GPU, in steps over all series.
        self.fewest_updated = self._crossover(update)
        self.fewest_forecast = self._crossover(forecast) * _HORIZON
        self.steps_per_call = (on_gpu if self.fewest_forecast <= on_gpu.steps_per_call else on_cpu).steps_per_call

    def _crossover(self, call: Callable[[Forecaster, int], object]) -> float:
        """The series from which the GPU is faster, if each device has a cost for a call and a cost for a series."""

        def seconds(series: int) -> list[float]:
            return [_least_seconds(partial(call, model, series)) for model in (self.on_cpu, self.on_gpu)]

        cpu_small, gpu_small = seconds(1)
        if gpu_small < cpu_small:
            return 0.0
        large = min(max(int(_SECONDS / cpu_small), _FEWEST), _MOST)
        cpu_large, gpu_large = seconds(large)
        handicap = gpu_small - cpu_small
        gain = (handicap - (gpu_large - cpu_large)) / (large - 1)
        return 1 + handicap / gain if gain > 0 else math.inf

    def start(self, shape: Shape) -> State:
        return self.on_cpu.start(shape)

    def advance(self, shape: Shape, batch: Batch) -> None:
        is_large = np.diff(batch.spans).sum() >= self.fewest_updated
        (self.on_gpu if is_large else self.on_cpu).advance(shape, batch)

    def paths(self, states: Sequence[State], futures: Sequence[Future]) -> Tensor:
        is_large = len(states) * len(futures[0].steps) >= self.fewest_forecast
        return _paths_in_calls(self.on_gpu if is_large else self.on_cpu, states, futures)

    def beliefs(self, state: State) -> list[Belief]:
        return self.on_cpu.beliefs(state)


def _observations(shape: Shape, first: int, count: int) -> Observations:
    steps, targets = np.arange(first, first + count), len(shape.targets)
    waves = np.sin(steps[:, None] / 4 + np.arange(targets + len(shape.covariates)))
    return Observations(steps, steps, waves[:, :targets], waves[:, targets:].copy())


def _paths_in_calls(model: Forecaster, states: Sequence[State], futures: Sequence[Future]) -> Tensor:
    """A batch that was sized for the GPU would be slow on the CPU in one piece."""
    size = model.series_per_call(states[0].shape, len(futures[0].steps))
    parts = [model.paths(states[at : at + size], futures[at : at + size]) for at in range(0, len(states), size)]
    return torch.cat(parts) if len(parts) > 1 else parts[0]


def _least_seconds(call: Callable[[], object]) -> float:
    """Of two calls or more, since the first loads kernels and allocates memory."""
    times: list[float] = []
    while len(times) < 2 or (len(times) < 6 and sum(times[1:]) < _SECONDS):
        began = time.perf_counter()
        call()
        times.append(time.perf_counter() - began)
    return min(times)
