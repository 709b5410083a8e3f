"""The kept rows of a series, as users posted them."""

from typing import Any

import numpy as np

from motecast.service.series.columns import Columns
from motecast.service.series.delivery import SOLE_TARGET, Cells, Delivery
from motecast.service.series.record import Series
from motecast.service.series.rows import LOCAL, Rows
from motecast.service.timeline.zones import format_stamps


def delivery_of(columns: Columns, rows: Rows) -> Delivery:
    """Rows of a log as a delivery that would make them again, with absolute stamps."""
    named = list(zip(columns, rows.values.T.copy(), strict=True))
    return Delivery(
        np.arange(len(rows)),
        rows.stamps.copy(),
        rows.tags & ~LOCAL,
        {column.name: values for column, values in named if column.role == "target"},
        {column.name: Cells(values, column.levels or None) for column, values in named if column.role != "target"},
    )


def history_of(series: Series, rows: Rows) -> dict[str, Any]:
    delivery = delivery_of(series.definition.columns, rows)
    targets = {name: Cells(values).listed() for name, values in delivery.targets.items()}
    # As text, since the hash of an id is too large for a JavaScript number. Posted again, it names the same event.
    events = [str(event - 1) if event else None for event in rows.events.tolist()]
    return {
        "version": series.version,
        "t": format_stamps(delivery.stamps, series.definition.settings.timezone),
        "y": targets.get(SOLE_TARGET, targets or []),
        "x": {name: cells.listed() for name, cells in delivery.covariates.items()},
    } | ({"event_id": events} if any(events) else {})
