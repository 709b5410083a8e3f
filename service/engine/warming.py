"""Compiling or loading every kernel before the first request, so that none pays for it."""

import numpy as np

from motecast.models.forecaster import Forecaster, Future, Observations
from motecast.service.catalogue import DEFAULT, Catalogue
from motecast.service.engine.local import LocalFleet
from motecast.service.series import cards
from motecast.service.series.answers import Forecast
from motecast.service.series.delivery import SOLE_TARGET, Cells, Delivery
from motecast.service.series.outlook import Question
from motecast.service.series.status import full_drift
from motecast.service.store.codec import patch_between
from motecast.service.timeline.stamps import HOUR


def warm_up(catalogue: Catalogue) -> None:
    # Step 96 of an hourly series starts a trial for the track record.
    steps, fleet = np.arange(50, 100), LocalFleet(catalogue)
    plain = Delivery(steps, steps * HOUR, steps * 0, {SOLE_TARGET: np.sin(steps)}, {})
    rich = plain._replace(
        targets={"a": np.sin(steps**2), "b": np.cos(steps)}, covariates={"x": Cells(np.sin(steps**2))}
    )
    noise = plain._replace(targets={SOLE_TARGET: np.random.default_rng(0).standard_normal(len(steps))})
    deliveries = {"plain": plain, "rich": rich, "noise": noise}
    for part in (slice(-2), slice(-2, -1), slice(-1, None)):
        fleet.change({series_id: [delivery.take(part)] for series_id, delivery in deliveries.items()})
    fleet.ask({series_id: Question(24, Forecast()) for series_id in deliveries})
    for series, _ in fleet.kept.values():
        assert series.progress
        full_drift(series, catalogue.get(DEFAULT).beliefs(series.progress.state), 0)
        cards.card_of(series)
        cards.has_news(series, series)
    for name in catalogue.folders().keys() - {DEFAULT}:
        if found := catalogue.find(name):
            _warm_up_trained(found.model)
    patch_between(np.zeros(1), np.zeros(1), b"")


def _warm_up_trained(model: Forecaster) -> None:
    shape, steps = model.example, np.arange(8)
    values, covariates = np.ones((8, len(shape.targets))), np.ones((8, len(shape.covariates)))
    state = model.update([model.start(shape)], [Observations(steps, steps, values, covariates)])[0].state
    model.paths([state], [Future(steps[:1] + 9, steps[:1] + 9, covariates[:1])])
    model.beliefs(state)
