"""A file's anomaly scores as lines of CSV."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from motecast.models.forecaster import Observations
from motecast.models.representation.anomalies import Anomalies
from motecast.service.offline.histories import History
from motecast.service.tables.writer import Line, as_text
from motecast.service.timeline.zones import format_stamps

HEADER = ("unique_id", "ds", "y", "score", "alarm")


class Scored(NamedTuple):
    history: History
    observed: Observations
    anomalies: Anomalies


def lines_of(scored: Scored, show_time: Callable[[str], str]) -> Iterator[Line]:
    """One for each step. Several targets are scored together, and leave `y` empty."""
    history, observed, (scores, alarms) = scored
    definition, label = history.definition, as_text(history.id)
    assert definition.grid
    times = format_stamps(definition.grid.stamps_of(observed.steps), definition.settings.timezone)
    values = observed.values[:, 0] if observed.values.shape[1] == 1 else np.full(len(times), np.nan)
    for time, *numbers, alarm in zip(times, values.tolist(), scores.round(4).tolist(), alarms.tolist(), strict=True):
        yield label, show_time(time), *("" if np.isnan(number) else number for number in numbers), int(alarm)
