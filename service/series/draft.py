"""A working copy of a series and its log, for every change but a plain in-order update."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from motecast.service.errors import NotReadyError
from motecast.service.series import columns, local_time, merging, retention, screening
from motecast.service.series.delivery import Delivery, Receipt
from motecast.service.series.placing import grid_for
from motecast.service.series.record import Definition
from motecast.service.series.rows import LOCAL, MERGED, Rows
from motecast.service.series.settings import Settings
from motecast.service.series.stepping import rules_of
from motecast.service.timeline.zones import from_wall, to_wall


@dataclass(frozen=True)
class Draft:
    definition: Definition
    rows: Rows
    changed_from: int | None = None  # the earliest stamp that differs from what is stored

    def delivered(self, delivery: Delivery, receipt: Receipt, now: int) -> "Draft":
        old = self.definition
        delivery = columns.without_misfits(old.columns, delivery, receipt)
        delivery = screening.timely(old, self.rows, delivery, receipt, now)
        if not len(delivery.stamps):
            return self
        definition = replace(old, columns=columns.extended(old.columns, delivery))
        new = Rows.of(delivery.stamps, delivery.tags, columns.values_of(definition.columns, delivery))
        sizes = np.ones(len(new), np.int64)
        if old.settings.aggregate:
            new, sizes = merging.with_events_combined(new, rules_of(definition))
        rows, changed_from = merging.merge(self.rows.widened(len(definition.columns)), new, sizes, receipt)
        receipt.newest_stamp = int(new.stamps.max())
        if old.settings.aggregate and receipt.corrected and not new.events.any():
            receipt.notes.append(
                "Some rows replaced what was stored at their stamp. If they are further events rather than "
                "corrections, give each an event id, or send all the rows of a stamp together."
            )
        draft = replace(self, definition=definition, rows=rows)
        if changed_from is not None:
            draft = draft._changed_at(changed_from)
            receipt.notes += screening.remarks(draft.definition, rows, new.stamps, now)
        return draft

    def configured(self, changes: dict[str, Any]) -> "Draft":
        """With some settings changed, and the rest kept."""
        old, new, rows = self.definition.settings, self.definition.settings.changed(changes), self.rows
        if (rows.tags & MERGED).any() and _merging_rule(old) != _merging_rule(new):
            raise NotReadyError(
                "this series' older rows are already merged into steps, so its freq, timezone, aggregate and "
                "kind are fixed; delete it and import the rows again"
            )
        planned = self.definition.planned
        if new.timezone != old.timezone:
            rows = local_time.moved_to_zone(rows, old.timezone, new.timezone)
            if len(rows) and rows.tags[-1] & LOCAL:
                planned = {name: _moved_plan(plan, old.timezone, new.timezone) for name, plan in planned.items()}
        return replace(self, definition=replace(self.definition, settings=new, planned=planned), rows=rows)._regridded()

    def without_rows(self, first: int, last: int, receipt: Receipt) -> "Draft":
        """With the rows from one stamp to another removed."""
        goes = (self.rows.stamps >= first) & (self.rows.stamps <= last)
        receipt.removed = int(goes.sum())
        if not goes.any():
            return self
        if self.definition.trimmed_steps and len(np.unique(self.rows.stamps[~goes])) < 2:
            raise NotReadyError("that would remove the whole kept log but not the history before it; delete the series")
        return replace(self, rows=self.rows[~goes])._changed_at(int(self.rows.stamps[goes][0]))

    def _changed_at(self, stamp: int) -> "Draft":
        return replace(
            self, changed_from=min(stamp, stamp if self.changed_from is None else self.changed_from)
        )._regridded()

    def _regridded(self) -> "Draft":
        definition = self.definition
        if not (self.rows.tags & MERGED).any() and (grid := grid_for(definition, self.rows.stamps)) != definition.grid:
            definition = replace(definition, grid=grid)
        retention.check_bounded(definition, self.rows)
        return replace(self, definition=definition)


def _moved_plan(plan: dict[int, float | str], old_zone: str, new_zone: str) -> dict[int, float | str]:
    stamps = from_wall(to_wall(np.array(list(plan), np.int64), old_zone), new_zone)
    return dict(zip(stamps.tolist(), plan.values(), strict=True))


def _merging_rule(settings: Settings) -> tuple[object, ...]:
    return settings.freq, settings.timezone, settings.aggregate, settings.kind == "counter"


# Any change to a series other than new observations.
Edit = Callable[[Draft, Receipt], Draft]
