"""The monitor's memory of one series, and its pass over new observations."""

import math
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from motecast.models.arrays import Floats, Integers, Record, Records
from motecast.models.drift import anomalies, changes, effects, moments, seasons
from motecast.models.drift import events as log
from motecast.models.drift.channel import CHANNEL, ENTRY, RING
from motecast.models.drift.events import COVARIATE_EFFECT
from motecast.models.forecaster import Observations, Shape, State
from motecast.models.kernels import kernel

LOW, MEDIAN, HIGH = range(3)
COUNT, COVERED, ERROR, NAIVE_ERROR = range(4)
TRIALS = 8  # forecasts further ahead that the track record keeps
LONGEST_TRIAL = 48
_RECORD_MEMORY = 300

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
    """Views into the front of a state's buffer. Channels are the targets, then the covariates."""

    series: Records  # [1]
    targets: Records
    channels: Records
    leanings: Records  # [target, covariate]
    events: Records
    trial_sums: Floats  # [trial, target, 4]
    trial: Floats  # [target, step, 4]; the bands of the running trial, then the naive forecast
    rings: Records  # [channel, entry]
    tables: Floats  # [channel, cell, column]
    periods: Integers  # not part of the buffer


def trial_horizon(shape: Shape) -> int:
    main = shape.main_cycle
    return main if main and 4 <= main <= LONGEST_TRIAL else 24 if main and main > 4 else 12


@lru_cache(maxsize=256)
def _layout(shape: Shape) -> tuple[list[tuple[tuple[int, ...], np.dtype[Any], int]], int, Integers]:
    targets, covariates = len(shape.targets), len(shape.covariates)
    periods, offset = seasons.periods_of(shape.cycles, shape.main_cycle), 0
    placed: list[tuple[tuple[int, ...], np.dtype[Any], int]] = []
    for dtype, dimensions in (
        (SERIES, (1,)),
        (TARGET, (targets,)),
        (CHANNEL, (targets + covariates,)),
        (effects.LEANING, (targets, covariates)),
        (log.EVENT, (log.MOST_EVENTS,)),
        (np.dtype("f8"), (TRIALS, targets, 4)),
        (np.dtype("f8"), (targets, trial_horizon(shape), 4)),
        (ENTRY, (targets + covariates, RING)),
        (np.dtype("f8"), (targets + covariates, seasons.cells_of(periods), 3)),
    ):
        placed.append((dimensions, dtype, offset))
        offset += -(-math.prod(dimensions) * dtype.itemsize // 8) * 8
    return placed, offset // 8, np.array(periods)


def watch_size(shape: Shape) -> int:
    return _layout(shape)[1]


def watch_of(state: State) -> Watch:
    placed, _, periods = _layout(state.shape)
    return Watch._make((*(np.ndarray(shape, dtype, state.buffer, offset) for shape, dtype, offset in placed), periods))


def head_of(state: State) -> tuple[Record, Records]:
    """The series' own record and its events, without the cost of the other views."""
    placed = _layout(state.shape)[0]
    series, events = (np.ndarray(shape, dtype, state.buffer, offset) for shape, dtype, offset in (placed[0], placed[4]))
    return series[0], events


@kernel
def naive_forecast(watch: Watch, target: int, clock: int) -> float:
    """The value one main cycle ago, or failing that the newest."""
    cell = watch.tables[target, seasons.cell_of(watch.periods, 0, clock)]
    is_seasonal = watch.periods[0] > 1 and watch.channels[target].count >= watch.periods[0] and cell[seasons.VISITS]
    return float(cell[seasons.LAST_VALUE] if is_seasonal else watch.targets[target].newest)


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
        watch.tables[target, cell, seasons.LAST_VALUE] = value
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
def observe(
    watch: Watch, observed: Observations, plain: Floats, bands: Floats, surprises: Floats, scores: Floats
) -> None:
    """Take observations with what the model made of them, and fill in their anomaly `scores` [n, target]."""
    steps, clocks, values, covariates = observed
    targets, scratch = values.shape[1], np.empty(RING)
    for t, step in enumerate(steps):
        for i in range(len(watch.channels)):
            value, channel = plain[t, i] if i < targets else covariates[t, i - targets], watch.channels[i]
            if i < targets and not np.isnan(values[t, i]):
                facts, miss = watch.targets[i], np.nan_to_num(values[t, i] - bands[t, i, MEDIAN])
                scores[t, i] = anomalies.score(facts.records, plain[t, i], miss, surprises[t, i])
                facts.bias += (min(max(surprises[t, i], -4.0), 4.0) - facts.bias) / 6
                _keep_record(watch, i, step, clocks[t], values[t, i], bands[t, i])
                _watch_effects(watch, i, step, covariates[t], miss, surprises[t, i])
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
