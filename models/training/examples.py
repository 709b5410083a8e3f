"""Training examples for the streaming encoder: features at random origins of synthetic series."""

from typing import NamedTuple

import numpy as np

from motecast.models.arrays import Floats, Integers, Records, Singles
from motecast.models.kernels import kernel
from motecast.models.limits import MAX_HORIZON
from motecast.models.narrow import Narrows
from motecast.models.streaming.frame import CENTRE, FLOOR, SCALE, WHOLE
from motecast.models.streaming.geometry import geometry_of
from motecast.models.streaming.outliers import offer
from motecast.models.streaming.readings import Readings, read
from motecast.models.streaming.sketch import SKETCH, start
from motecast.models.training.calendars import Calendar
from motecast.models.training.shapes import decayed
from motecast.models.training.synthetic import SyntheticSeries, draw_series

STEPS_PER_ORIGIN = 6
LONG_HORIZON_SHARE = 0.15


class Examples(NamedTuple):
    origin: Singles  # [example, feature]
    ahead: Singles  # [example, step, feature]
    distance: Singles  # [example, step], steps from the origin, ascending
    target: Singles  # [example, step], in the frame's units; NaN where missing
    floor: Singles  # [example], in the frame's units


@kernel
def _scan(
    sketches: Records,
    tables: Narrows,
    geometries: Records,
    values: Floats,
    cutoffs: Integers,
    steps: Integers,
    readings: Readings,
) -> None:
    geometry, step = geometries[0], 0
    start(sketches, tables, geometry, 0.0)
    for i, cutoff in enumerate(cutoffs):
        while step <= cutoff:
            if not np.isnan(values[step]):
                offer(sketches, tables, geometry, step, step, values[step], readings.work[0])
            step += 1
        read(sketches[0], tables, geometry, steps[i], steps[i], readings, i)


def readings_of(
    values: Floats, cycles: tuple[int, ...], searches: bool, cutoffs: Integers, steps: Integers
) -> Readings:
    """What the network would read at each of the ascending `cutoffs`, for its `steps` [cutoff, step]."""
    geometry, readings = geometry_of(cycles, searches), Readings.blank(*steps.shape)
    _scan(np.zeros(1, SKETCH), np.zeros(geometry["size"][0], np.uint32), geometry, values, cutoffs, steps, readings)
    return readings


def _after_upsets(rng: np.random.Generator, values: Floats, lap: int, count: int) -> Floats:
    """Positions shortly after a move, or a departure from a lap before, that stands out from all before it."""
    picks = []
    for lag, keep, factor in ((1, 0.0, 7), (lap, 0.7, 3.5)):
        misses = np.abs(decayed(values[lag:] - values[:-lag], keep))
        usual = misses.cumsum() / np.arange(1, len(misses) + 1)
        if len(upsets := np.flatnonzero(misses[20:] > factor * usual[19:-1]) + 20 + lag):
            picks += list(rng.choice(upsets, count) + (300 if lag == 1 else 30) ** rng.random(count) - 1)
    return np.array(picks)


def _draw_cutoffs(rng: np.random.Generator, values: Floats, calendar: Calendar) -> Integers:
    """Anywhere, but more often where evidence is thin: early on, after a first lap, and after an upset."""
    observed = np.flatnonzero(~np.isnan(values))
    count = int(np.sqrt(len(observed)))
    young = np.r_[min(100, len(observed)) ** rng.random(2) - 1, len(observed) / 30 ** rng.random(count // 4)]
    second_lap = [period * (0.98 + rng.random() ** 2) for period in 2 * calendar.cycles if period > 40]
    upset = _after_upsets(rng, values[observed], calendar.main * (7 if calendar.day else 1) or 8, 2 + count // 8)
    picks = np.r_[young, second_lap, upset, rng.random(count * 4 // 5) * len(observed)].astype(np.int64)
    return np.unique(observed[picks[(picks >= 0) & (picks < len(observed))]])


def _draw_distances(rng: np.random.Generator, room: Integers, usual: int) -> Integers:
    """The next step, a near one, and four within the usual horizon or, now and then, any horizon."""
    draws = rng.random((len(room), STEPS_PER_ORIGIN - 2))
    is_long = rng.random((len(room), 1)) < LONG_HORIZON_SHARE
    furthest = np.minimum(np.where(is_long, MAX_HORIZON, usual), room[:, None])
    later = np.where(is_long, furthest ** (0.35 + 0.65 * draws), 1 + furthest * draws).astype(np.int64)
    near = np.minimum(rng.integers(2, 6, len(room)), room)
    return np.sort(np.column_stack([np.ones_like(room), near, later]), axis=1)


def examples_of(series: SyntheticSeries, rng: np.random.Generator) -> Examples:
    values, usual = series.values, series.calendar.horizon
    cutoffs = _draw_cutoffs(rng, values[: -min(usual, len(values) // 4)], series.calendar)
    distances = _draw_distances(rng, len(values) - 1 - cutoffs, usual)
    steps = cutoffs[:, None] + distances

    readings = readings_of(values, series.calendar.cycles, not series.calendar.is_declared, cutoffs, steps)
    frames = readings.frames

    def framed(raw: Floats) -> Singles:
        return ((raw - frames[:, [CENTRE]]) / frames[:, [SCALE]]).clip(-1e5, 1e5).astype(np.float32)

    # Paths of whole numbers are rounded, so the network may learn a smooth distribution that rounds rightly.
    blur = frames[:, [WHOLE]] * np.minimum(6 * frames[:, [SCALE]], 0.98)
    floor = frames[:, [FLOOR]] - blur / 2
    target = framed(values[steps] + blur * (rng.random(steps.shape) - 0.5))
    target[series.is_misread[steps] | ((cutoffs[:, None] < series.breaks_at) & (steps >= series.breaks_at))] = np.nan
    return Examples(*readings.features(), distances.astype(np.float32), target, framed(floor)[:, 0])


def draw_examples(rng: np.random.Generator, fewest: int) -> Examples:
    parts, count = list[Examples](), 0
    while count < fewest:
        parts.append(examples_of(draw_series(rng), rng))
        count += len(parts[-1].origin)
    return Examples(*(np.concatenate(column) for column in zip(*parts, strict=True)))
