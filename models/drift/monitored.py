"""Any forecaster, with the drift monitor riding on it."""

from collections.abc import Sequence

import numpy as np
from torch import Tensor

from motecast.models.arrays import Integers
from motecast.models.drift import trials, watch
from motecast.models.forecaster import BAND_LEVELS, Batch, Belief, Forecaster, Future, Shape, State
from motecast.models.summary import summarise

# Raise this when the watch's layout or meaning changes: stored states are then rebuilt from their logs.
LAYOUT = 2


class Monitored(Forecaster):
    """A state is the model's own, then the watch. Surprises come back as anomaly scores, from 0 to 1."""

    def __init__(self, model: Forecaster) -> None:
        self.model = model
        self.fingerprint = f"{model.fingerprint}.{LAYOUT}"
        self.example, self.steps_per_call = model.example, model.steps_per_call

    def start(self, shape: Shape) -> State:
        return State(shape, np.concatenate([self.model.start(shape).buffer, np.zeros(watch.layout_of(shape).size)]))

    def advance(self, shape: Shape, batch: Batch) -> None:
        layout, turn, is_first, is_last = watch.layout_of(shape), batch._replace(spans=batch.spans.copy()), True, False
        at_once = self.series_per_call(shape, watch.trial_horizon(shape))
        while not is_last:
            (due, is_last), is_first = trials.plan_turn(batch, layout, turn.spans, is_first), False
            for start in range(0, len(due), at_once):
                self._begin_trials(shape, turn, due[start : start + at_once])
            self.advance_without_trials(shape, turn)

    def advance_without_trials(self, shape: Shape, batch: Batch) -> None:
        """For steps so old that the track record would not keep their trials."""
        self.model.advance(shape, batch)
        watch.observe(batch, watch.layout_of(shape))

    def _begin_trials(self, shape: Shape, turn: Batch, due: Integers) -> None:
        """No future covariate is assumed."""
        ahead, firsts = np.arange(watch.trial_horizon(shape)), turn.spans[due, 0]
        unknown = np.full((len(ahead), len(shape.covariates)), np.nan)
        states = [State(shape, turn.buffers[series]) for series in due]
        futures = [Future(turn.observed.steps[t] + ahead, turn.observed.clocks[t] + ahead, unknown) for t in firsts]
        bands = summarise(self.paths(states, futures), BAND_LEVELS).quantiles
        for state, future, own in zip(states, futures, bands, strict=True):
            trials.begin(state.buffer, watch.layout_of(shape), future.steps[0], future.clocks[0], own)

    def paths(self, states: Sequence[State], futures: Sequence[Future]) -> Tensor:
        return self.model.paths(states, futures)

    def beliefs(self, state: State) -> list[Belief]:
        return self.model.beliefs(state)
