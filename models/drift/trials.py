"""Trial forecasts: made now and then for the track record, and scored as their values arrive."""

import numpy as np

from motecast.models.arrays import Floats, Integers
from motecast.models.drift.watch import HIGH, TRIALS, WatchLayout, naive_forecast, newest_step_in, watch_in
from motecast.models.forecaster import Batch
from motecast.models.kernels import kernel

_FEWEST_VALUES = 30


@kernel
def _is_warm(buffer: Floats, layout: WatchLayout) -> bool:
    watch, fewest = watch_in(buffer, layout), _FEWEST_VALUES
    for target in range(len(watch.targets)):
        fewest = min(fewest, watch.channels[target].count)
    return fewest == _FEWEST_VALUES


@kernel
def plan_turn(batch: Batch, layout: WatchLayout, spans: Integers, is_first: bool) -> tuple[Integers, bool]:
    """Move `spans` on to each series' observations up to its next trial. Of a long history, only the trials that the
    record keeps are made. Returns the series with a trial due before those, and whether this turn is the last."""
    steps, due, count, is_last = batch.observed.steps, np.empty(len(spans), np.int64), 0, True
    for series in range(len(spans)):
        buffer, end = batch.buffers[series], batch.spans[series, 1]
        start, stop = batch.spans[series, 0] if is_first else spans[series, 1], end
        interval, later = layout.trial_interval, 0
        for t in range(end - 1, start, -1):
            if steps[t] // interval != steps[t - 1] // interval:
                stop, later = t, later + 1
                if later == TRIALS:
                    break
        spans[series, 0], spans[series, 1], is_last = start, stop, is_last and stop == end
        is_due = (
            start < end and later < TRIALS and steps[start] // interval != newest_step_in(buffer, layout) // interval
        )
        if is_due and _is_warm(buffer, layout):
            due[count], count = series, count + 1
    return due[:count], is_last


@kernel
def begin(buffer: Floats, layout: WatchLayout, step: int, clock: int, bands: Floats) -> None:
    """Start the trial of `bands` [target, level, step], whose first step is the given one."""
    watch = watch_in(buffer, layout)
    series = watch.series[0]
    series.trials, series.trial_from = series.trials + 1, step
    for target in range(len(watch.targets)):
        watch.trial_sums[series.trials % TRIALS, target] = 0.0
        for ahead in range(watch.trial.shape[1]):
            for level in range(HIGH + 1):
                watch.trial[target, ahead, level] = bands[target, level, ahead]
            watch.trial[target, ahead, HIGH + 1] = naive_forecast(watch, target, clock + ahead)
