"""Any forecaster, with the drift monitor riding on it."""

from collections.abc import Sequence

import numpy as np
from torch import Tensor

from motecast.models.arrays import Floats
from motecast.models.drift import watch as watching
from motecast.models.drift.watch import TRIALS, trial_horizon, watch_of, watch_size
from motecast.models.forecaster import BAND_LEVELS, Belief, Forecaster, Future, Observations, Shape, State, Updated
from motecast.models.summary import summarise

# Raise this when the watch's layout or meaning changes: stored states are then rebuilt from their logs.
LAYOUT = 1
_HORIZONS_BETWEEN_TRIALS = 4


def _inner(state: State) -> State:
    return State(state.shape, state.buffer[watch_size(state.shape) :])


def _trial_starts(state: State, observed: Observations) -> list[int]:
    """The observations before which a trial forecast is made. Of a long history, only those that the record keeps."""
    interval, series = _HORIZONS_BETWEEN_TRIALS * trial_horizon(state.shape), watching.head_of(state)[0]
    if not len(observed.steps) or observed.steps[-1] // interval == series["step"] // interval:
        return []
    laps = np.r_[series["step"], observed.steps] // interval
    return list(np.flatnonzero(np.diff(laps))[-TRIALS:].tolist())


class Monitored:
    """A state is the watch, then the model's own. Surprises come back as anomaly scores, from 0 to 1."""

    def __init__(self, model: Forecaster) -> None:
        self.model = model
        self.fingerprint = f"{model.fingerprint}.{LAYOUT}"

    def start(self, shape: Shape) -> State:
        return State(shape, np.concatenate([np.zeros(watch_size(shape)), self.model.start(shape).buffer]))

    def update(self, states: Sequence[State], observations: Sequence[Observations]) -> list[Updated]:
        trials = [_trial_starts(state, observed) for state, observed in zip(states, observations, strict=True)]
        bounds = [[0, *starts, None] for starts in trials]
        current, parts = list(states), [list[Updated]() for _ in states]
        for turn in range(max(map(len, bounds)) - 1):
            due = [i for i, each in enumerate(bounds) if turn + 1 < len(each)]
            spans = [observations[i].part(slice(*bounds[i][turn : turn + 2])) for i in due]
            for i, span in zip(due, spans, strict=True) if turn else ():
                self._start_trial(current[i], span)
            for i, span, updated in zip(
                due, spans, self.model.update([_inner(current[i]) for i in due], spans), strict=True
            ):
                parts[i].append(self._watched(current[i], span, updated))
                current[i] = parts[i][-1].state
        return [
            each[0]
            if len(each) == 1
            else Updated(state, *(np.concatenate(column) for column in list(zip(*each, strict=True))[1:]))
            for state, each in zip(current, parts, strict=True)
        ]

    def _watched(self, before: State, observed: Observations, updated: Updated) -> Updated:
        state = State(before.shape, np.concatenate([before.buffer[: watch_size(before.shape)], updated.state.buffer]))
        watch, scores = watch_of(state), np.zeros(observed.values.shape)
        watching.observe(watch, observed, updated.plain, updated.bands, updated.surprises, scores)
        if len(observed.steps):
            parts = (part for belief in self.model.beliefs(updated.state) for part in belief if part)
            watch.series["change_probability"] = max((part.change_probability for part in parts), default=0.0)
        return updated._replace(state=state, surprises=scores)

    def _start_trial(self, state: State, coming: Observations) -> None:
        """Forecast ahead, to be scored as the values arrive. No future covariate is assumed. Changes `state`."""
        watch = watch_of(state)
        if watch.channels["count"][: len(watch.targets)].min() < 30:
            return
        ahead = np.arange(watch.trial.shape[1])
        unknown: Floats = np.full((len(ahead), len(state.shape.covariates)), np.nan)
        future = Future(coming.steps[0] + ahead, coming.clocks[0] + ahead, unknown)
        watch.trial[..., :3] = summarise(self.paths([state], [future])[0], BAND_LEVELS).quantiles.swapaxes(1, 2)
        for target, step in np.ndindex(watch.trial.shape[:2]):
            watch.trial[target, step, 3] = watching.naive_forecast(watch, target, int(future.clocks[step]))
        watch.series["trials"] += 1
        watch.series["trial_from"] = coming.steps[0]
        watch.trial_sums[watch.series["trials"][0] % TRIALS] = 0.0

    def paths(self, states: Sequence[State], futures: Sequence[Future]) -> Tensor:
        return self.model.paths([_inner(state) for state in states], futures)

    def beliefs(self, state: State) -> list[Belief]:
        return self.model.beliefs(_inner(state))
