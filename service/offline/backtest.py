"""Rolling-origin backtests: where the windows lie, and how forecasts of them score."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from motecast.models.arrays import Floats, Integers
from motecast.service.errors import InvalidError, MotecastError
from motecast.service.offline.histories import History
from motecast.service.offline.replay import Stop, Tour, Visit
from motecast.service.series.answers import DECILES, Forecast
from motecast.service.series.delivery import Cells
from motecast.service.series.futures import Assumed
from motecast.service.series.horizons import steps_in
from motecast.service.series.outlook import Question
from motecast.service.timeline.step import Step

_LEVELS = np.array(DECILES)[:, None]


@dataclass(frozen=True)
class Windows:
    """The last window ends on the last step, and each earlier one starts `stride` steps before the next."""

    horizon: int | Step
    count: int
    stride: int | None = None  # by default the horizon

    def tour_of(self, history: History) -> Tour:
        """The windows that have at least two rows before them."""
        assert history.definition.grid
        horizon, steps = steps_in(self.horizon, history.definition.grid.step), history.steps
        cutoffs = range(steps[-1] - horizon, steps[min(1, len(steps) - 1)] - 1, -(self.stride or horizon))[: self.count]
        if not cutoffs:
            raise InvalidError(
                f"series {history.id!r} spans {steps[-1] - steps[0] + 1} steps, and a backtest needs two more than "
                f"the horizon of {horizon}"
            )
        questions = (Question(horizon, Forecast(), _known_future(history, cutoff, horizon)) for cutoff in cutoffs)
        return Tour(history, list(map(Stop, cutoffs, questions))[::-1])


def _known_future(history: History, cutoff: int, horizon: int) -> Assumed:
    """What the covariates really were in a window. Where one is missing, its last value stands in."""
    definition, future = history.definition, {}
    ends = history.steps.searchsorted(np.arange(cutoff + 1, cutoff + 1 + horizon), side="right")
    for column, values in zip(definition.columns, history.rows.values.T, strict=True):
        if column.role != "target" and column.name not in definition.settings.past_covariates:
            given = np.flatnonzero(~np.isnan(values))
            if (latest := given.searchsorted(ends) - 1)[0] >= 0:
                future[column.name] = Cells(values[given[latest]], column.levels or None).listed()
    return future


class Score(NamedTuple):
    loss: float  # quantile loss over the deciles, in the series' units
    coverage: float  # of the 80% interval


def _actuals(steps: Integers, values: Floats, cutoff: int, horizon: int) -> Floats:
    actual = np.full((horizon, values.shape[1]), np.nan)
    inside = slice(*steps.searchsorted([cutoff + 1, cutoff + 1 + horizon]))
    actual[steps[inside] - cutoff - 1] = values[inside]
    return actual.T


def scores_of(visits: Iterable[Visit]) -> dict[str, Score]:
    """By series, or for named targets by `id/target`. Steps without a value do not count."""
    sums = defaultdict[str, Floats](lambda: np.zeros(3))
    scored = observed = None
    for history, cutoff, answer in visits:
        if isinstance(answer, MotecastError):
            continue
        if history is not scored or observed is None:
            scored, observed = history, history.observations()
        parts = {f"{history.id}/{name}": part for name, part in answer.get("targets", {}).items()} or {
            history.id: answer
        }
        actuals = _actuals(observed.steps, observed.values, cutoff, len(answer["t"]))
        for (name, part), actual in zip(parts.items(), actuals, strict=True):
            is_known = ~np.isnan(actual)
            errors = (actual - np.array(list(part["quantiles"].values())))[:, is_known]
            loss = 2 * np.maximum(_LEVELS * errors, (_LEVELS - 1) * errors).mean(axis=0).sum()
            sums[name] += loss, ((errors[0] >= 0) & (errors[-1] <= 0)).sum(), is_known.sum()
    return {name: Score(loss / count, inside / count) for name, (loss, inside, count) in sums.items() if count}


def relative_loss(scores: dict[str, Score], baseline: dict[str, Score]) -> float:
    """The geometric mean over series of one loss over the other. NaN if no series has both."""
    ratios = [
        score.loss / baseline[name].loss
        for name, score in scores.items()
        if score.loss and name in baseline and baseline[name].loss
    ]
    return float(np.exp(np.mean(np.log(ratios)))) if ratios else np.nan
