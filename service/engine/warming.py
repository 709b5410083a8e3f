"""Compiling or loading every kernel before the first request, so that none pays for it."""

import numpy as np

from motecast.service.catalogue import Catalogue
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
    patch_between(bytes(8), bytes(8))
