"""A hedge for series that are nothing but independent draws, such as rare counts.

There the best forecast is the values seen so far, and a network that must also serve every other series is
slightly too eager. So the newest values are searched for any structure, and a share of the paths, the
probability that there is none, draws from those values instead.
"""

from functools import lru_cache

import numpy as np
import torch
from scipy.special import ndtr
from torch import Tensor

from motecast.models import noise
from motecast.models.arrays import Floats, Record
from motecast.models.kernels import kernel
from motecast.models.narrow import Narrows
from motecast.models.streaming.geometry import SHORT_SLOT
from motecast.models.streaming.history import departure_at

WINDOW = 512
FEWEST_VALUES = 40

# Against each kind of structure, as a log of the odds. It is high because the tests below take the structure's size
# at its likeliest, and since structure that they can barely see is not worth forecasting.
_PRIOR_ODDS = 5.5
_BLOCKS = (4, 16, 64, 170)
_LAGS = (1, 2)
_LATEST = (1, 3, 10)


@kernel
def window_of(sketch: Record, tables: Narrows, kept: int) -> Floats:
    """The newest values, newest first, with NaN for the missing."""
    window, history = np.empty(WINDOW), sketch.history
    for back in range(WINDOW):
        window[back] = departure_at(history, tables, kept, history.newest - back) + history.anchor
    return window


@kernel
def _odds(mean_square: float, freedom: float) -> float:
    """For a spread between groups that is `mean_square` times what chance gives, against none."""
    return float(np.exp(min(freedom / 2 * (mean_square - 1 - np.log(mean_square)), 50))) if mean_square > 1 else 1.0


@kernel
def _odds_of_groups(scores: Floats, known: Floats, width: int, groups: int) -> float:
    """That the scores differ between groups, where each group takes `width` steps in turn."""
    sums, counts = np.zeros(groups), np.zeros(groups)
    for back, score in enumerate(scores):
        sums[back // width % groups] += score
        counts[back // width % groups] += known[back]
    total, filled = 0.0, 0
    for group in range(groups):
        total, filled = total + sums[group] ** 2 / max(counts[group], 1.0), filled + (counts[group] > 0)
    return _odds(total / max(filled - 1, 1), max(filled - 1, 1))


@kernel
def _product(first: Floats, second: Floats) -> float:
    total = 0.0
    for i in range(len(second)):
        total += first[i] * second[i]
    return total


@kernel
def _standardise(values: Floats, known: Floats, limit: float) -> None:
    count = _product(known, known)
    mean = _product(values, known) / count
    for i in range(WINDOW):
        values[i] = known[i] * (values[i] - mean)
    unit = 1 / (np.sqrt(_product(values, values) / count) + 1e-12)
    for i in range(WINDOW):
        values[i] = min(max(values[i] * unit, -limit), limit)


@kernel
def _odds_of_fresh_change(scores: Floats, latest: int) -> float:
    """One too fresh for the blocks, judged against how often the like has occurred."""
    total, precedents = scores[:latest].sum(), 0
    for score in scores:
        precedents += score * np.sign(total) >= abs(total) / latest
    return _odds(total * total / latest, 1) if precedents < 3 * latest + 2 else 0.0


@kernel
def probability_of_no_structure(sketch: Record, tables: Narrows, geometry: Record) -> float:
    scores, known, odds = window_of(sketch, tables, geometry.kept), np.empty(WINDOW), 0.0
    for back, value in enumerate(scores):
        known[back] = not np.isnan(value)
        scores[back] = min(max((value - sketch.level[0]) / sketch.unit, -1e100), 1e100) if known[back] else 0.0
    count = _product(known, known)
    if count < FEWEST_VALUES or sketch.cycle[SHORT_SLOT].strength:
        return 0.0
    for limit in (3.0, np.inf):  # clipped, so that a spike neither hides structure nor passes for it
        _standardise(scores, known, limit)
    for lag in _LAGS:
        odds += _odds(_product(scores, scores[lag:]) ** 2 / max(_product(known, known[lag:]), 1.0), 1)
    if odds > 1e6:
        return 0.0
    sizes = np.abs(scores)
    _standardise(sizes, known, np.inf)
    for width in _BLOCKS:
        for series in (scores, sizes):
            odds += _odds_of_groups(series, known, width, WINDOW // width + 1)
    for period in geometry.period:
        if 0 < period < WINDOW:
            for width in (1, max(period // 8, 2)):
                odds += _odds_of_groups(scores, known, width, max(period // width, 1)) / 2
    for latest in _LATEST:
        odds += _odds_of_fresh_change(scores, latest)
    # Until there are enough values, finding nothing proves little.
    return float((1 - (FEWEST_VALUES / count) ** 3) / (1 + odds * np.exp(-_PRIOR_ODDS)))


@lru_cache(maxsize=1)
def _ranks() -> Floats:
    return np.asarray(ndtr(noise.innovations()), np.float64)


def hedge(paths: Tensor, window: Floats, probability: float) -> None:
    """Redraw a share of the paths [step, path] from the window, in place.

    The window is too short to show a slow cycle or trend. So steps at which the paths expect something clearly
    different from it are left alone.
    """
    values = np.sort(window[~np.isnan(window)])
    if not (spread := np.ptp(values)):
        return
    mean, deviation = values.mean(), spread * (values / spread).std()
    deviations, means = (moment.numpy() for moment in torch.std_mean((paths - mean) / deviation, dim=1))
    difference = np.maximum(np.abs(means) / 0.3, np.abs(np.log(deviations + 1e-9)) / 0.5)
    counts = 2 * np.rint(probability * (2 - difference).clip(0, 1) * noise.PATHS / 2)
    is_redrawn = torch.from_numpy(noise.dealing_order().argsort() < counts[:, None])
    drawn = torch.from_numpy(values[(_ranks()[: len(paths)] * len(values)).astype(np.int64)])
    torch.where(is_redrawn, drawn, paths, out=paths)
