"""A working copy of a series and its log, for every change but a plain in-order update."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from motecast.models.arrays import Integers, Mask
from motecast.service.errors import NotReadyError
from motecast.service.series import columns, local_time, merging
from motecast.service.series.delivery import Delivery, Receipt
from motecast.service.series.record import Definition
from motecast.service.series.retention import DETAILED_STEPS, KEPT_STEPS
from motecast.service.series.rows import MERGED, Rows
from motecast.service.series.stepping import rules_of
from motecast.service.timeline.anchors import anchored_to_calendar, anchored_to_readings
from motecast.service.timeline.grid import Grid
from motecast.service.timeline.inference import fits, infer_step
from motecast.service.timeline.stamps import DAY, WEEK
from motecast.service.timeline.zones import format_stamp

FURTHEST_AHEAD = 50  # steps after the point before, for a point that is also past tomorrow

# Changes a definition, given the newest step if there is one.
Edit = Callable[[Definition, int | None], Definition]


def end_of_tomorrow(now: int) -> int:
    return (now // DAY + 2) * DAY


def grid_for(definition: Definition, stamps: Integers) -> Grid | None:
    """The grid that the settings declare or the newest stamps show."""
    settings, current = definition.settings, definition.grid
    stamps = stamps[merging.starts_of_runs(stamps)][-KEPT_STEPS:]
    if len(stamps) < (1 if settings.step else 2):
        return None
    zone = settings.timezone
    # Once there is a snapshot, a new grid would cost it, so the present one stays for as long as it will do.
    is_settled = definition.trimmed_steps and current is not None and current.zone == zone
    step = settings.step or infer_step(stamps, zone, business_days=settings.gaps == "missing")
    if settings.aggregate:
        return current if is_settled and current and current.step == step else anchored_to_calendar(step, stamps, zone)
    grid = anchored_to_readings(step, stamps, zone)
    if (
        is_settled
        and current
        and current.step == step
        and (fits(current, stamps[-64:]) or not fits(grid, stamps[-64:]))
    ):
        return current
    return grid


@dataclass(frozen=True)
class Draft:
    definition: Definition
    rows: Rows
    changed_from: int | None = None  # the earliest stamp that differs from what is stored

    def edited(self, edit: Edit) -> "Draft":
        old = self.definition
        newest_step = int(old.steps_of(self.rows.stamps[-1:])[0]) if old.grid and len(self.rows) else None
        definition, rows = edit(old, newest_step), self.rows
        was, now = old.settings, definition.settings
        if (rows.tags & MERGED).any() and (
            (was.freq, was.timezone, was.aggregate, was.kind == "counter")
            != (now.freq, now.timezone, now.aggregate, now.kind == "counter")
        ):
            raise NotReadyError(
                "this series' older events are already merged into steps, so its freq, timezone, aggregate and "
                "kind are fixed; delete it and import the events again"
            )
        if now.timezone != was.timezone:
            rows = local_time.moved_to_zone(rows, was.timezone, now.timezone)
        if now.aggregate != was.aggregate:
            definition = replace(definition, grid=None)
        return Draft(definition, rows, self.changed_from).regridded()

    def delivered(self, delivery: Delivery, receipt: Receipt, now: int) -> "Draft":
        old, settings = self.definition, self.definition.settings
        delivery = columns.without_misfits(old.columns, delivery, receipt)
        delivery = self._timely(delivery, receipt, now)
        if not len(delivery.stamps):
            return self
        definition = replace(old, columns=columns.extended(old.columns, delivery))
        new = Rows.of(delivery.stamps, delivery.tags, columns.values_of(definition.columns, delivery))
        sizes = np.ones(len(new), np.int64)
        if settings.aggregate:
            new, sizes = merging.with_events_combined(new, rules_of(definition))
        rows, changed_from = merging.merge(self.rows.widened(len(definition.columns)), new, sizes, receipt)
        receipt.newest_stamp = int(new.stamps.max())
        if changed_from is None:
            return Draft(definition, rows, self.changed_from)
        earliest = changed_from if self.changed_from is None else min(changed_from, self.changed_from)
        draft = Draft(definition, rows, earliest).regridded()
        draft._note_shared_steps(new.stamps, receipt)
        return draft

    def regridded(self) -> "Draft":
        grid = self.definition.grid if (self.rows.tags & MERGED).any() else grid_for(self.definition, self.rows.stamps)
        return self if grid == self.definition.grid else replace(self, definition=replace(self.definition, grid=grid))

    def _timely(self, delivery: Delivery, receipt: Receipt, now: int) -> Delivery:
        """The delivery in absolute time, less the rows that are too old, too far ahead or never happened."""
        definition, settings = self.definition, self.definition.settings
        rows = Rows.of(delivery.stamps, delivery.tags, columns.values_of(definition.columns, delivery))
        stamps, is_real = local_time.instants_of(rows, settings.timezone, self.rows, settings.aggregate is not None)
        delivery = delivery._replace(stamps=stamps)

        def without(delivery: Delivery, unwanted: Mask, reason: Callable[[], str]) -> Delivery:
            if not unwanted.any():
                return delivery
            receipt.reject(delivery.positions[unwanted], reason())
            return delivery.take(~unwanted)

        delivery = without(
            delivery,
            ~is_real,
            lambda: f"the clocks in {settings.timezone} skip this time; give the stamp an offset",
        )
        delivery = without(
            delivery,
            self._is_trimmed(delivery.stamps),
            lambda: (
                f"it is older than the kept log, which starts at {self._format(self.rows.stamps[0])}; "
                "to add older history, delete the series and import all of it, oldest first"
            ),
        )
        delivery = without(
            delivery,
            self._is_merged(delivery.stamps),
            lambda: f"its step is closed: single events are kept for the newest {DETAILED_STEPS} steps",
        )
        return without(
            delivery,
            self._is_too_far_ahead(delivery.stamps, now),
            lambda: (
                f"it is too far ahead: past tomorrow, and over {FURTHEST_AHEAD} steps after the point before it; "
                "check the sender's clock"
            ),
        )

    def _format(self, stamp: int) -> str:
        return format_stamp(stamp, self.definition.settings.timezone)

    def _is_trimmed(self, stamps: Integers) -> Mask:
        definition = self.definition
        if definition.trimmed_until is None:
            return np.zeros(len(stamps), bool)
        steps = definition.steps_of(np.append(stamps, definition.trimmed_until))
        return np.asarray((steps[:-1] <= steps[-1]) & (stamps < self.rows.stamps[0]))

    def _is_merged(self, stamps: Integers) -> Mask:
        merged = self.rows.stamps[self.rows.tags & MERGED > 0]
        if not len(merged):
            return np.zeros(len(stamps), bool)
        return np.isin(self.definition.steps_of(stamps), self.definition.steps_of(merged))

    def _is_too_far_ahead(self, stamps: Integers, now: int) -> Mask:
        if not (stamps > end_of_tomorrow(now)).any():
            return np.zeros(len(stamps), bool)
        every = np.union1d(self.rows.stamps, stamps)
        grid = grid_for(self.definition, every)
        # Two points would call any distance between them one step.
        is_step_known = self.definition.settings.step or len(every) > 2 or every[0] > end_of_tomorrow(now)
        length = grid.step.length if grid and is_step_known else WEEK + DAY
        is_stored = np.isin(every, self.rows.stamps)
        leaps = np.r_[False, np.diff(every) > FURTHEST_AHEAD * length] & (every > end_of_tomorrow(now)) & ~is_stored
        # Whatever follows a leap is as far ahead, until a point that the series already has.
        index = np.arange(len(every))
        is_beyond = np.maximum.accumulate(np.where(leaps, index, -1)) > np.maximum.accumulate(
            np.where(is_stored, index, -1)
        )
        return np.isin(stamps, every[is_beyond])

    def _note_shared_steps(self, new_stamps: Integers, receipt: Receipt) -> None:
        definition = self.definition
        if definition.grid is None or definition.settings.aggregate:
            return
        steps = definition.steps_of(self.rows.stamps)
        shared = steps[1:][np.diff(steps) == 0]
        if len(shared) and (count := int(np.isin(definition.steps_of(new_stamps), shared).sum())):
            receipt.notes.append(
                f"{count} of these rows share a step of {definition.grid.step} with another. All are kept, and the "
                "model sees their mean. Set freq for another step, or aggregate to sum, mean or last."
            )


def configuring(changes: dict[str, Any]) -> Edit:
    """An edit that changes some settings and keeps the rest."""
    return lambda definition, _: replace(definition, settings=definition.settings.changed(changes))
