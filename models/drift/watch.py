"""The monitor's memory of one series, and its pass over new observations."""

from functools import lru_cache
from typing import NamedTuple

import numpy as np

from motecast.models.arrays import Floats, Integers, Record, Records
from motecast.models.drift import anomalies, changes, effects, moments, seasons
from motecast.models.drift import events as log
from motecast.models.drift.channel import CHANNEL, ENTRY, RING
from motecast.models.drift.effects import LEANING
from motecast.models.drift.events import COVARIATE_EFFECT, EVENT
from motecast.models.drift.seasons import CELL
from motecast.models.forecaster import Batch, Shape, State
from motecast.models.kernels import kernel
from motecast.models.layouts import START, STOP, cube, matrix, places_of, vector

LOW, MEDIAN, HIGH = range(3)
COUNT, COVERED, ERROR, NAIVE_ERROR = range(4)
TRIALS = 8  # forecasts further ahead that the track record keeps
LONGEST_TRIAL = 48
_RECORD_MEMORY = 300
_EVENTS_AT = 4  # among the parts

TARGET = np.dtype(
    [
        ("records", anomalies.RECORDS),
        ("moments", moments.MOMENTS),
        ("newest", "f8"),
        ("bias", "f8"),  # a running mean of the surprise
        ("one_step", "f8", 4),  # the count, then running means
    ]
)
SERIES = np.dtype([("step", "i8"), ("change_probability", "f8"), ("trial_from", "i8"), ("trials", "i8")])


class Watch(NamedTuple):
    """Views into the end of a state's buffer. Channels are the targets, then the covariates."""

    series: Records  # [1]
    targets: Records
    channels: Records
    leanings: Records  # [target, covariate]
    events: Records
    trial_sums: Floats  # [trial, target, 4]
    trial: Floats  # [target, step, 4]; the bands of the running trial, then the naive forecast
    rings: Records  # [channel, entry]
    tables: Records  # [channel, cell]
    last_lap: Floats  # [target, cell]; of the main cycle
    periods: Integers  # not part of the buffer


class WatchLayout(NamedTuple):
    places: Integers
    periods: Integers
    size: int
    trial_interval: int  # steps


def trial_horizon(shape: Shape) -> int:
    main = shape.main_cycle
    return main if main and 4 <= main <= LONGEST_TRIAL else 24 if main and main > 4 else 12


def _trial_interval(shape: Shape) -> int:
    """A trial costs as much as ten updates, so series whose steps come quickly have few. The kept ones fit in a log."""
    main = shape.main_cycle or 0
    return 250 if main >= 24 and shape.cycles != (52,) else 4 * trial_horizon(shape)


@lru_cache(maxsize=256)
def layout_of(shape: Shape) -> WatchLayout:
    targets, covariates = len(shape.targets), len(shape.covariates)
    periods = seasons.periods_of(shape.cycles, shape.main_cycle)
    places = places_of(
        [
            (SERIES, (1,)),
            (TARGET, (targets,)),
            (CHANNEL, (targets + covariates,)),
            (LEANING, (targets, covariates)),
            (EVENT, (log.MOST_EVENTS,)),
            ("f8", (TRIALS, targets, 4)),
            ("f8", (targets, trial_horizon(shape), 4)),
            (ENTRY, (targets + covariates, RING)),
            (CELL, (targets + covariates, sum(seasons.cells_of(periods)))),
            ("f8", (targets, seasons.cells_of(periods)[0])),
        ]
    )
    return WatchLayout(places, np.array(periods), int(places[-1, STOP]), _trial_interval(shape))


@kernel
def watch_in(buffer: Floats, layout: WatchLayout) -> Watch:
    own, at = buffer[len(buffer) - layout.size :], layout.places
    return Watch(
        vector(own, at[0], SERIES),
        vector(own, at[1], TARGET),
        vector(own, at[2], CHANNEL),
        matrix(own, at[3], LEANING),
        vector(own, at[_EVENTS_AT], EVENT),
        cube(own, at[5], np.float64),
        cube(own, at[6], np.float64),
        matrix(own, at[7], ENTRY),
        matrix(own, at[8], CELL),
        matrix(own, at[9], np.float64),
        layout.periods,
    )


@kernel
def newest_step_in(buffer: Floats, layout: WatchLayout) -> int:
    return int(vector(buffer[len(buffer) - layout.size :], layout.places[0], SERIES)[0].step)


@kernel
def events_in(buffer: Floats, layout: WatchLayout) -> Records:
    return vector(buffer[len(buffer) - layout.size :], layout.places[_EVENTS_AT], EVENT)


def watch_of(state: State) -> Watch:
    return watch_in(state.buffer, layout_of(state.shape))


def head_of(state: State) -> tuple[Record, Records]:
    """The series' own record and its events, without the cost of the other views."""
    places, _, size, _ = layout_of(state.shape)
    start = state.buffer.nbytes - 8 * size
    events = np.ndarray(log.MOST_EVENTS, EVENT, state.buffer, start + 8 * places.item(_EVENTS_AT, START))
    return np.ndarray(1, SERIES, state.buffer, start)[0], events


@kernel
def naive_forecast(watch: Watch, target: int, clock: int) -> float:
    """The value one main cycle ago, or failing that the newest."""
    cell = seasons.cell_of(watch.periods, 0, clock)
    is_seasonal = 1 < watch.periods[0] <= watch.channels[target].count and watch.tables[target, cell].visits
    return float(watch.last_lap[target, cell] if is_seasonal else watch.targets[target].newest)


@kernel
def _tally(sums: Floats, rate: float, value: float, bands: Floats, naive: float) -> None:
    sums[COUNT] += 1
    rate = max(rate, 1 / sums[COUNT])
    sums[COVERED] += rate * ((bands[LOW] <= value <= bands[HIGH]) - sums[COVERED])
    # One wild value must not decide the record.
    limit = 30 * max(sums[ERROR], sums[NAIVE_ERROR]) if sums[COUNT] > 10 and sums[NAIVE_ERROR] else np.inf
    sums[ERROR] += rate * (min(abs(value - bands[MEDIAN]), limit) - sums[ERROR])
    sums[NAIVE_ERROR] += rate * (min(abs(value - naive), limit) - sums[NAIVE_ERROR])


@kernel
def _keep_record(watch: Watch, target: int, step: int, clock: int, value: float, bands: Floats) -> None:
    series, facts = watch.series[0], watch.targets[target]
    if not np.isnan(bands[MEDIAN]):
        _tally(facts.one_step, 1 / _RECORD_MEMORY, value, bands, naive_forecast(watch, target, clock))
    ahead = step - series.trial_from
    if series.trials and 0 < ahead < watch.trial.shape[1]:
        _tally(
            watch.trial_sums[series.trials % TRIALS, target],
            0.0,
            value,
            watch.trial[target, ahead],
            watch.trial[target, ahead, 3],
        )
    cell = seasons.cell_of(watch.periods, 0, clock)
    if seasons.cell_of(watch.periods, 0, clock + 1) != cell:
        watch.last_lap[target, cell] = value
    facts.newest = value


@kernel
def _watch_effects(watch: Watch, target: int, step: int, covariates: Floats, miss: float, surprise: float) -> None:
    targets = len(watch.targets)
    for i, value in enumerate(covariates):
        if np.isnan(value):
            continue
        channel = watch.channels[targets + i]
        move = value if channel.is_flag else value - channel.season.level
        onset, change = effects.lean(watch.leanings[target, i], step, move, miss, surprise)
        if change:
            # The same change may have been taken for something else, or been reported already.
            log.withdraw(watch.events, target, onset)
            if not log.has_recent(watch.events, COVARIATE_EFFECT, targets + i, change, onset - 30):
                log.record(watch.events, COVARIATE_EFFECT, targets + i, onset, step, 0.0, change)
            watch.channels[target].hushed_until = watch.channels[target].count + 60


@kernel
def _observe(watch: Watch, batch: Batch, start: int, stop: int, scratch: Floats) -> None:
    steps, clocks, values, covariates = batch.observed
    targets, plain, bands, surprises = values.shape[1], batch.plain, batch.bands, batch.surprises
    for t in range(start, stop):
        step = steps[t]
        for i in range(len(watch.channels)):
            value, channel = plain[t, i] if i < targets else covariates[t, i - targets], watch.channels[i]
            if i < targets and not np.isnan(values[t, i]):
                facts, surprise = watch.targets[i], surprises[t, i]
                miss = 0.0 if np.isnan(bands[t, i, MEDIAN]) else values[t, i] - bands[t, i, MEDIAN]
                surprises[t, i] = anomalies.score(facts.records, plain[t, i], miss, surprise)
                facts.bias += (min(max(surprise, -4.0), 4.0) - facts.bias) / 6
                _keep_record(watch, i, step, clocks[t], values[t, i], bands[t, i])
                _watch_effects(watch, i, step, covariates[t], miss, surprise)
            if not np.isnan(value):
                changes.watch(
                    channel,
                    watch.rings[i],
                    watch.tables[i],
                    watch.periods,
                    watch.events,
                    i,
                    i < targets,
                    step,
                    clocks[t],
                    value,
                    scratch,
                )
                if i < targets:
                    standardised = channel.deviation / (1.25 * channel.spread + 1e-300)
                    moments.note(watch.targets[i].moments, min(max(standardised, -5.0), 5.0))
        watch.series[0].step = step


@kernel
def observe(batch: Batch, layout: WatchLayout) -> None:
    """Take observations with what the model made of them, and turn their surprises into anomaly scores."""
    scratch = np.empty(RING)
    for series in range(len(batch.spans)):
        if batch.spans[series, 0] < batch.spans[series, 1]:
            watch = watch_in(batch.buffers[series], layout)
            _observe(watch, batch, batch.spans[series, 0], batch.spans[series, 1], scratch)
            watch.series[0].change_probability = batch.change_probabilities[series]
