"""Training on a file's series: what is held out, and the contest that says whether it was worth it."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from motecast.models.baselines import SeasonalNaive
from motecast.models.folders import DESCRIPTION_FILE, WEIGHTS_FILE
from motecast.models.training.checkpoints import CHECKPOINT_FILE
from motecast.models.training.corpus import Example
from motecast.models.training.dynaconf import Trained
from motecast.service.catalogue import DEFAULT, Catalogue
from motecast.service.errors import InvalidError, MotecastError
from motecast.service.offline.backtest import Score, Windows, relative_loss, scores_of
from motecast.service.offline.histories import History
from motecast.service.offline.replay import Tour, replay
from motecast.service.series.horizons import steps_in
from motecast.service.timeline.step import Step

TRAINED, STATIC, NAIVE = "trained", "static", "seasonal naive"
CONTENDERS = (TRAINED, STATIC, DEFAULT, NAIVE)
_TITLES = {
    TRAINED: "The trained model",
    STATIC: "The static model",
    DEFAULT: "The default model",
    NAIVE: "Seasonal naive",
}
_TESTED_SHARE = 0.2  # of a series, at most, unless one window is longer
_MOST_FORECASTS = 200  # by default
_CLOSE = 1.02


def check_output(folder: Path, *, overwrite: bool) -> None:
    """Only an empty folder, an unfinished run's, or with consent a finished model's may be written to."""
    names = {entry.name for entry in folder.iterdir() if not entry.name.startswith(".")} if folder.exists() else set()
    if foreign := names - {DESCRIPTION_FILE, WEIGHTS_FILE, CHECKPOINT_FILE}:
        raise InvalidError(
            f"--output {folder} holds other files, such as {min(foreign)}; give the model its own folder"
        )
    if names - {CHECKPOINT_FILE} and not overwrite:
        raise InvalidError(f"--output {folder} already holds a model; choose another folder, or add --overwrite")


def check_alike(histories: Sequence[History]) -> None:
    """One model has one window and one calendar, so its series must share a step, and each category's baseline."""
    by_step = {str(history.definition.grid.step): history.id for history in histories if history.definition.grid}
    if len(by_step) > 1:
        found = " and ".join(f"{name!r} has {step}" for step, name in list(by_step.items())[:2])
        raise InvalidError(f"the series differ in their steps: {found}; train them apart, or give --freq")
    baselines: dict[str, str] = {}
    for history in histories:
        for column in history.definition.columns:
            if column.levels and baselines.setdefault(column.name, column.baseline) != column.baseline:
                raise InvalidError(
                    f"the effects of {column.name!r} are measured from {column.baseline!r} in series {history.id!r} "
                    f"and from {baselines[column.name]!r} in another; train them apart, or make its levels 0/1 columns"
                )


def held_out_windows(histories: Sequence[History], horizon: int | Step | None, count: int | None) -> Windows:
    """By default, windows of one main cycle, as many as a fifth of a typical series holds."""
    definition = histories[0].definition
    assert definition.grid
    room = max(int(_TESTED_SHARE * np.median([each.steps[-1] - each.steps[0] + 1 for each in histories])), 1)
    steps = steps_in(horizon or max(min(definition.shape.main_cycle or 12, 48, room // 3), 1), definition.grid.step)
    return Windows(steps, count or max(min(room // steps, 20, _MOST_FORECASTS // len(histories)), 1))


def example_of(tour: Tour) -> Example:
    """What a series held before its first test window."""
    history, observed = tour.history, tour.history.observations()
    end = observed.steps.searchsorted(tour.stops[0].cutoff, side="right")
    return Example(history.id, history.definition.shape, observed.part(slice(end)))


class Standing(NamedTuple):
    name: str
    loss: float  # relative to the trained model's
    coverage: float


def contest(
    tours: Sequence[Tour], trained: Trained, catalogue: Catalogue, advance: Callable[[int], None]
) -> list[Standing]:
    """Backtest every contender on the same windows. The best comes first."""
    catalogue.add(TRAINED, catalogue.build(trained.dynamic))
    catalogue.add(STATIC, catalogue.build(trained.static))
    catalogue.add(NAIVE, SeasonalNaive())
    scores: dict[str, dict[str, Score]] = {}
    for name in CONTENDERS:
        visits = list(replay(tours, catalogue, name, advance))
        scores[name] = scores_of(visits)
        if not scores[name]:
            causes = [str(visit.answer) for visit in visits if isinstance(visit.answer, MotecastError)]
            raise InvalidError(f"the backtest has nothing to score: {(causes or ['its windows hold no values'])[0]}")
    standings = [
        Standing(name, _ratio(own, scores[TRAINED]), float(np.mean([score.coverage for score in own.values()])))
        for name, own in scores.items()
    ]
    return sorted(standings, key=lambda standing: standing.loss)


def _ratio(scores: dict[str, Score], trained: dict[str, Score]) -> float:
    """Where no series has both losses above 0, one of the two models was exact, or both were."""
    if not np.isnan(ratio := relative_loss(scores, trained)):
        return ratio
    own, other = (sum(score.loss for score in each.values()) for each in (scores, trained))
    return own / other if other else np.inf if own else 1.0


def verdict_of(standings: Sequence[Standing]) -> str:
    winner, losses = standings[0], {standing.name: standing.loss for standing in standings}
    rival = standings[1] if winner.name == TRAINED else Standing(TRAINED, 1.0, np.nan)
    margin = 1 - winner.loss / rival.loss
    verdict = f"{_TITLES[winner.name]} won: its loss is {margin:.1%} below that of {_TITLES[rival.name].lower()}."
    if losses[DEFAULT] <= 1:
        return f"{verdict} Training did not beat the default model here, so keep the default."
    if losses[DEFAULT] < _CLOSE:
        return f"{verdict} The default model is too close behind the trained one to tell them apart."
    return verdict
