"""Training examples for the streaming encoder: features at random origins of synthetic series."""

from typing import NamedTuple

import numpy as np

from motecast.models.arrays import Floats, Integers, Records, Singles
from motecast.models.kernels import kernel
from motecast.models.limits import MAX_HORIZON
from motecast.models.streaming import features
from motecast.models.streaming.features import AHEAD, CENTRE, FLOOR, FRAME_WIDTH, ORIGIN, SCALE, WHOLE
from motecast.models.streaming.outliers import offer
from motecast.models.streaming.profiles import geometry_of
from motecast.models.streaming.sketch import SKETCH, WORK
from motecast.models.training.synthetic import SyntheticSeries, draw_series

ORIGINS_PER_SERIES = 20
STEPS_PER_ORIGIN = 6
LONG_HORIZON_SHARE = 0.2


class Examples(NamedTuple):
    origin: Singles  # [example, feature]
    ahead: Singles  # [example, step, feature]
    distance: Singles  # [example, step], steps from the origin, ascending
    target: Singles  # [example, step], in the frame's units; NaN where missing
    floor: Singles  # [example], in the frame's units


@kernel
def _scan(
    sketches: Records,
    tables: Floats,
    geometry: Integers,
    values: Floats,
    cutoffs: Integers,
    steps: Integers,
    frames: Floats,
    origins: Records,
    aheads: Records,
    works: Records,
) -> None:
    sketch, work, step = sketches[0], works[0], 0
    for i, cutoff in enumerate(cutoffs):
        while step <= cutoff:
            if not np.isnan(values[step]):
                offer(sketches, tables, geometry, step, step, values[step], work)
            step += 1
        features.read_frame(sketch, frames[i])
        features.read_origin(sketch, geometry, frames[i], origins[i], work)
        features.read_ahead(sketch, tables, geometry, frames[i], steps[i], steps[i], aheads[i], work)


def _after_upsets(rng: np.random.Generator, values: Floats) -> Floats:
    """Positions shortly after moves that stand out from all before them."""
    moves = np.abs(np.diff(values, prepend=values[:1]))
    upsets = np.flatnonzero(moves[20:] > 10 * (moves.cumsum() / np.arange(1, len(moves) + 1))[19:-1]) + 20
    return np.asarray(rng.choice(upsets, 4) + 300 ** rng.random(4) - 1) if len(upsets) else np.zeros(0)


def _draw_cutoffs(rng: np.random.Generator, values: Floats, cycles: tuple[int, ...]) -> Integers:
    """Anywhere, but more often where evidence is thin: at the start, after a first lap, and after an upset."""
    observed = np.flatnonzero(~np.isnan(values))
    young = min(100, len(observed)) ** rng.random(2) - 1
    second_lap = [period * (0.98 + rng.random() ** 3) for period in cycles if period > 40]
    anywhere = rng.random(ORIGINS_PER_SERIES - 4) * len(observed)
    picks = np.r_[young, second_lap, _after_upsets(rng, values[observed]), anywhere].astype(np.int64)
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
    cutoffs = _draw_cutoffs(rng, values[: -min(usual, len(values) // 4)], series.calendar.cycles)
    distances = _draw_distances(rng, len(values) - 1 - cutoffs, usual)
    steps = cutoffs[:, None] + distances

    geometry, size = geometry_of(series.calendar.cycles)
    frames = np.zeros((len(cutoffs), FRAME_WIDTH))
    origins, aheads = np.zeros((len(cutoffs), 1), ORIGIN), np.zeros(steps.shape, AHEAD)
    sketch, work = np.zeros(1, SKETCH), np.zeros(1, WORK)
    _scan(sketch, np.zeros(size), geometry, values, cutoffs, steps, frames, origins.ravel(), aheads, work)

    def framed(raw: Floats) -> Singles:
        return ((raw - frames[:, [CENTRE]]) / frames[:, [SCALE]]).clip(-1e5, 1e5).astype(np.float32)

    # Paths of whole numbers are rounded, so the network may learn a smooth distribution that rounds rightly.
    blur = frames[:, [WHOLE]] * np.minimum(6 * frames[:, [SCALE]], 0.98)
    floor = frames[:, [FLOOR]] - blur / 2
    target = framed(values[steps] + blur * (rng.random(steps.shape) - 0.5))
    target[series.is_misread[steps] | ((cutoffs[:, None] < series.breaks_at) & (steps >= series.breaks_at))] = np.nan
    ahead = aheads.view(np.float32).reshape(*steps.shape, features.AHEAD_WIDTH)
    return Examples(origins.view(np.float32), ahead, distances.astype(np.float32), target, framed(floor)[:, 0])


def draw_examples(rng: np.random.Generator, series: int) -> Examples:
    parts = [examples_of(draw_series(rng), rng) for _ in range(series)]
    return Examples(*(np.concatenate(column) for column in zip(*parts, strict=True)))
