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
from motecast.models.arrays import Floats, Integers
from motecast.models.kernels import kernel
from motecast.models.streaming.profiles import PERIOD

WINDOW = 512
FEWEST_VALUES = 40

# Against each kind of structure, as a log of the odds. It is high because the tests below take the structure's size
# at its likeliest, and since structure that they can barely see is not worth forecasting.
_PRIOR_ODDS = 5.5
_BLOCKS = (4, 16, 64, 170)
_LAGS = (1, 2)
_LATEST = (1, 3, 10)


@kernel
def remember(window: Floats, step: int, elapsed: int, value: float) -> None:
    """Keep a value in the ring `window`, with NaN for the steps missed since the last."""
    for back in range(1, min(elapsed, WINDOW)):
        window[(step - back) % WINDOW] = np.nan
    window[step % WINDOW] = value


@kernel
def _log_odds(mean_square: float, freedom: float) -> float:
    """For a spread between groups that is `mean_square` times what chance gives, against none."""
    return float(freedom / 2 * (mean_square - 1 - np.log(mean_square))) if mean_square > 1 else 0.0


@kernel
def _odds_of_groups(scores: Floats, width: int, groups: int) -> float:
    """That the scores differ between groups, where each group takes `width` steps in turn."""
    sums, counts = np.zeros(groups), np.zeros(groups)
    for back, score in enumerate(scores):
        if not np.isnan(score):
            sums[back // width % groups] += score
            counts[back // width % groups] += 1
    freedom = max(int(np.count_nonzero(counts)) - 1, 1)
    return _log_odds((sums * sums / np.maximum(counts, 1)).sum() / freedom, freedom)


@kernel
def _standardised(values: Floats) -> Floats:
    centred: Floats = values - np.nanmean(values)
    centred /= np.nanmax(np.abs(centred)) + 1e-300
    centred /= np.nanstd(centred) + 1e-300
    return centred


@kernel
def probability_of_no_structure(window: Floats, newest_step: int, geometry: Integers) -> float:
    values = window[(newest_step - np.arange(WINDOW)) % WINDOW]
    count = np.count_nonzero(~np.isnan(values))
    if count < FEWEST_VALUES:
        return 0.0
    # Clipped, so that a spike neither hides structure nor passes for it.
    scores, odds = _standardised(np.clip(_standardised(values), -3.0, 3.0)), 0.0
    for lag in _LAGS:
        products = scores[lag:] * scores[:-lag]
        odds += np.exp(
            min(_log_odds(np.nansum(products) ** 2 / max(int(np.count_nonzero(~np.isnan(products))), 1), 1), 50)
        )
    if odds > 1e6:
        return 0.0
    sizes = _standardised(np.abs(scores))
    for width in _BLOCKS:
        for series in (scores, sizes):
            odds += np.exp(min(_odds_of_groups(series, width, WINDOW // width + 1), 50))
    for period in geometry[:, PERIOD]:
        if 0 < period < WINDOW:
            for width in (1, max(period // 8, 2)):
                odds += np.exp(min(_odds_of_groups(scores, width, max(period // width, 1)), 50)) / 2
    for latest in _LATEST:  # a change too fresh for the blocks, judged against how often the like has occurred
        total = np.nansum(scores[:latest])
        precedents = np.count_nonzero(scores * np.sign(total) >= abs(total) / latest)
        if precedents < 3 * latest + 2:
            odds += np.exp(min(_log_odds(total * total / latest, 1), 50))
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
    deviations, means = (moment.cpu().numpy() for moment in torch.std_mean((paths - mean) / deviation, dim=1))
    difference = np.maximum(np.abs(means) / 0.3, np.abs(np.log(deviations + 1e-9)) / 0.5)
    counts = 2 * np.rint(probability * (2 - difference).clip(0, 1) * noise.PATHS / 2)
    is_redrawn = torch.from_numpy(noise.dealing_order().argsort() < counts[:, None]).to(paths.device)
    drawn = torch.from_numpy(values[(_ranks()[: len(paths)] * len(values)).astype(np.int64)]).to(paths.device)
    torch.where(is_redrawn, drawn, paths, out=paths)
