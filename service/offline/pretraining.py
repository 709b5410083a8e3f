"""The series that a contrastive encoder is pretrained on: a file's, or synthetic ones."""

import numpy as np

from motecast.models.arrays import Singles
from motecast.models.contrastive.loading import standardised
from motecast.models.contrastive.pool import SHORTEST, is_usable
from motecast.models.training.synthetic import draw_series
from motecast.service.errors import InvalidError
from motecast.service.offline.histories import History

_LONGEST_GAP = 32  # steps; a longer outage would fill whole windows with nothing
_SYNTHETIC_LENGTHS = (200, 2000)


def series_of(history: History) -> list[Singles]:
    """Each target as a series [time, 1] of its own, so that any files can be pooled."""
    observed, usable = history.observations(), []
    for column in standardised(observed.values).T:
        is_seen = ~np.isnan(column)
        if is_usable(column[:, None]):
            places = np.diff(observed.steps[is_seen], prepend=observed.steps[is_seen][0]).clip(0, _LONGEST_GAP).cumsum()
            series = np.full((places[-1] + 1, 1), np.nan, np.float32)
            series[places, 0] = column[is_seen]
            usable.append(series)
    if not usable:
        raise InvalidError(f"series {history.id!r} has fewer than {SHORTEST} values, too few to learn from")
    return usable


def synthetic_series(count: int, seed: int) -> list[Singles]:
    """Each is cut at its break, if it has one, so that it behaves in one way throughout."""
    rng, (shortest, longest) = np.random.default_rng(seed), _SYNTHETIC_LENGTHS
    drawn: list[Singles] = []
    while len(drawn) < count:
        series = draw_series(rng)
        values = series.values[: min(series.breaks_at, longest), None]
        if np.isfinite(values).sum() >= shortest:
            drawn.append(standardised(values))
    return drawn
