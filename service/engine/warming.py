"""Compiling or loading every kernel before the first request, so that none pays for it."""

import numpy as np

from motecast.models.forecaster import Forecaster, Future, Observations
from motecast.service.catalogue import DEFAULT, Catalogue
from motecast.service.engine.local import LocalFleet
from motecast.service.series.answers import Forecast
from motecast.service.series.delivery import SOLE_TARGET, Cells, Delivery
from motecast.service.series.outlook import Question
from motecast.service.store.codec import patch_between
from motecast.service.timeline.stamps import HOUR


def warm_up(catalogue: Catalogue) -> None:
    steps, fleet = np.arange(40), LocalFleet(catalogue)
    plain = Delivery(steps, steps * HOUR, steps * 0, {SOLE_TARGET: np.sin(steps)}, {})
    rich = plain._replace(
        targets={"a": np.sin(steps**2), "b": np.cos(steps)}, covariates={"x": Cells(np.sin(steps**2))}
    )
    deliveries = {"plain": plain, "rich": rich}
    for part in (slice(38), slice(38, 39), slice(39, None)):
        fleet.change({series_id: [delivery.take(part)] for series_id, delivery in deliveries.items()})
    fleet.ask({series_id: Question(24, Forecast()) for series_id in deliveries})
    for name in catalogue.folders().keys() - {DEFAULT}:
        if found := catalogue.find(name):
            _warm_up_trained(found.model)
    patch_between(bytes(8), bytes(8))


def _warm_up_trained(model: Forecaster) -> None:
    shape, steps = model.example, np.arange(8)
    values, covariates = np.ones((8, len(shape.targets))), np.ones((8, len(shape.covariates)))
    state = model.update([model.start(shape)], [Observations(steps, steps, values, covariates)])[0].state
    model.paths([state], [Future(steps[:1] + 9, steps[:1] + 9, covariates[:1])])
    model.beliefs(state)
