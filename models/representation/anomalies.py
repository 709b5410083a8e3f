"""TS2Vec's anomaly score (Yue et al. 2022): how far a step's feature moves when the step itself is masked.

The encoder was trained to give a masked step the feature that its context implies, so a value that the context
does not imply moves it far. Each step is read at the end of its own window, and no score sees a later value.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import torch
from numpy.lib.stride_tricks import sliding_window_view

from motecast.models.arrays import Floats, Integers, Mask
from motecast.models.contrastive.encoder import ContrastiveEncoder
from motecast.models.errors import ModelError
from motecast.models.representation.channels import read_targets, readings_for
from motecast.models.representation.embedding import device_of, inputs_per_call
from motecast.models.representation.stationarity import differenced

BASELINE = 21  # distances before a step, whose mean it is compared with
FEWEST_TO_CALIBRATE = 2 * BASELINE
DEVIATIONS = 4.0
_FARTHEST = 1e4  # in deviations; keeps the network's arithmetic finite
_ROUNDING = 1e-9  # in deviations; all that is left of a straight line once it is differenced


class Anomalies(NamedTuple):
    scores: Floats  # [n]; NaN for a missing value, and until there is a baseline
    alarms: Mask  # [n]


def _scaled(values: Floats, calibrated: int, least: float = 0.0) -> Floats:
    known = values[:calibrated][~np.isnan(values[:calibrated])]
    if not len(known):
        return np.full_like(values, np.nan)
    # In a series that has never varied, any move beyond rounding is a large one.
    return np.asarray((values - known.mean()) / (max(known.std(), 1e-9 * abs(known.mean()), least) or 1e-9))


@torch.no_grad()
def masked_distances(
    encoder: ContrastiveEncoder, values: Floats, places: Integers, window: int, advance: Callable[[int], None]
) -> Floats:
    """At some places of `values` [time, target], the L1 distance between the features with and without the step."""
    padded = np.vstack([np.full((window - 1, values.shape[1]), np.nan), values.clip(-_FARTHEST, _FARTHEST)]).astype(
        np.float32
    )
    size, distances = inputs_per_call(encoder, window * values.shape[1]), np.empty(len(places))
    for start in range(0, len(places), size):
        seen = torch.from_numpy(padded[places[start : start + size, None] + np.arange(window)]).to(device_of(encoder))
        masked = seen.clone()
        masked[:, -1] = torch.nan
        one, other = (read_targets(encoder.last, encoder.channels, each) for each in (seen, masked))
        distances[start : start + size] = (one - other).abs().sum((1, 2)).cpu().numpy()
        advance(len(seen))
    return distances


def relative_scores(distances: Floats) -> Floats:
    """(e − ē) / ē, where ē is the mean of the distances just before."""
    usual = sliding_window_view(distances[:-1], BASELINE).mean(1).clip(min=1e-12)
    return np.concatenate([np.full(BASELINE, np.nan), distances[BASELINE:] / usual - 1])


def muted(is_high: Mask, steps: Integers, delay: int) -> Mask:
    """Without the alarms that follow another within `delay` steps."""
    alarms, quiet_until = np.zeros_like(is_high), -np.inf
    for i in np.flatnonzero(is_high):
        if steps[i] > quiet_until:
            alarms[i], quiet_until = True, steps[i] + delay
    return alarms


def find_anomalies(
    encoder: ContrastiveEncoder,
    steps: Integers,
    values: Floats,
    *,
    window: int,
    calibration: float,
    delay: int,
    advance: Callable[[int], None] = lambda _: None,
) -> Anomalies:
    """Score `values` [n, target]. Their first share, `calibration`, sets differencing, scale and threshold."""
    readings_for(encoder.channels, values.shape[1])
    taught = int(calibration * len(steps))
    _check_enough(int((~np.isnan(values[:taught]).all(1)).sum()))
    # No window reaches across a longer gap, so it can be shortened.
    places = np.diff(steps, prepend=steps[0]).clip(max=window + 1).cumsum()
    dense, calibrated = np.full((places[-1] + 1, values.shape[1]), np.nan), int(places[taught - 1]) + 1
    dense[places] = values
    dense = np.column_stack(
        [_scaled(differenced(_scaled(each, calibrated), calibrated), calibrated, _ROUNDING) for each in dense.T]
    )
    is_scored, scores = ~np.isnan(dense[places]).all(1), np.full(len(steps), np.nan)
    _check_enough(int(is_scored[:taught].sum()))
    # Upside down too, since an encoder can be keener on falls than on rises.
    distances = masked_distances(encoder, dense, places[is_scored], window, lambda _: None)
    scores[is_scored] = relative_scores(
        distances + masked_distances(encoder, -dense, places[is_scored], window, advance)
    )
    # The floor keeps rounding errors from raising alarms in a series that never varies.
    threshold = max(np.nanmean(scores[:taught]) + DEVIATIONS * np.nanstd(scores[:taught]), 0.01)
    has_moved = np.maximum.accumulate((np.abs(dense[places]) > 1e-3).any(1))
    return Anomalies(scores, muted((scores > threshold) & has_moved, steps, delay))


def _check_enough(count: int) -> None:
    if count < FEWEST_TO_CALIBRATE:
        raise ModelError(
            f"it has {count} usable values to calibrate on, and needs {FEWEST_TO_CALIBRATE}; "
            "give more rows, or a larger share for calibration"
        )
