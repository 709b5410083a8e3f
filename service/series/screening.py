"""The rows that a series cannot take because of their time, and the rows that deserve a remark."""

from collections.abc import Iterator

import numpy as np

from motecast.models.arrays import Integers, Mask
from motecast.service.series import columns, local_time
from motecast.service.series.delivery import Delivery, Receipt
from motecast.service.series.placing import grid_for
from motecast.service.series.record import Definition
from motecast.service.series.rows import MERGED, Rows
from motecast.service.timeline.stamps import DAY, HOUR, MINUTE, SECOND, WEEK
from motecast.service.timeline.zones import UTC, format_stamp

FURTHEST_AHEAD = 50  # steps after the point before, for a point that is also past tomorrow
_ENOUGH_TO_JUDGE = 50


def end_of_tomorrow(now: int) -> int:
    return (now // DAY + 2) * DAY


def timely(definition: Definition, log: Rows, delivery: Delivery, receipt: Receipt, now: int) -> Delivery:
    """The delivery in absolute time, less the rows that are too old, too far ahead or never happened."""
    zone = definition.settings.timezone
    rows = Rows.of(delivery.stamps, delivery.tags, columns.values_of(definition.columns, delivery))
    stamps, is_real = local_time.instants_of(rows, zone, log, definition.settings.aggregate is not None)
    delivery = delivery._replace(stamps=stamps)

    def reject(unwanted: Mask, reason: str) -> Delivery:
        receipt.reject(delivery.positions[unwanted], reason)
        return delivery.take(~unwanted) if unwanted.any() else delivery

    delivery = reject(~is_real, f"the clocks in {zone} skip this time; give the stamp an offset")
    if definition.trimmed_until is not None:
        steps = definition.steps_of(np.append(delivery.stamps, definition.trimmed_until))
        delivery = reject(
            (steps[:-1] <= steps[-1]) & (delivery.stamps < log.stamps[0]),
            f"it is older than the kept log, which starts at {format_stamp(log.stamps[0], zone)}. If it was accepted "
            "before, it still counts; new history that old needs a new series, imported oldest first",
        )
    if len(merged := log.stamps[log.tags & MERGED > 0]):
        delivery = reject(
            np.isin(definition.steps_of(delivery.stamps), definition.steps_of(merged)),
            "its step is closed, and the step's rows are merged into one. If it was accepted before, it still counts",
        )
    if (delivery.stamps > end_of_tomorrow(now)).any():
        delivery = reject(
            _is_too_far_ahead(definition, log, delivery.stamps, now),
            f"it is too far ahead: past tomorrow, and over {FURTHEST_AHEAD} steps after the point before it; "
            "check the sender's clock",
        )
    return delivery


def _is_too_far_ahead(definition: Definition, log: Rows, stamps: Integers, now: int) -> Mask:
    every = np.union1d(log.stamps, stamps)
    grid, is_future, is_stored = grid_for(definition, every), every > end_of_tomorrow(now), np.isin(every, log.stamps)
    # Two points would call any distance between them one step.
    is_step_known = definition.settings.step or len(every) > 2 or is_future[0]
    length = grid.step.length if grid and is_step_known else WEEK + DAY
    leaps = np.r_[False, np.diff(every) > FURTHEST_AHEAD * length] & is_future & ~is_stored
    # Whatever follows a leap is as far ahead, until a point that the series already has.
    last_leap, last_stored = np.maximum.accumulate(np.where([leaps, is_stored], np.arange(len(every)), -1), axis=1)
    return np.isin(stamps, every[last_leap > last_stored])


def remarks(definition: Definition, log: Rows, new_stamps: Integers, now: int) -> Iterator[str]:
    """What may not be as the sender meant it, once the new rows are in the log."""
    if definition.grid is None:
        return
    steps, step = definition.steps_of(log.stamps), definition.grid.step
    shared = steps[1:][np.diff(steps) == 0]
    if not definition.settings.aggregate and (count := np.isin(definition.steps_of(new_stamps), shared).sum()):
        seen = "their increase" if definition.settings.kind == "counter" else "their mean"
        yield (
            f"{count} of these rows share a step of {step} with another, and the model sees {seen}. "
            "Set freq for another step, or aggregate to sum, mean or last."
        )
    if len(steps) > 1 and log.stamps[-1] > now + MINUTE and steps[-1] - steps[-2] > FURTHEST_AHEAD:
        yield (
            f"The newest row, at {format_stamp(log.stamps[-1], definition.grid.zone)}, is far ahead of the clock and "
            "the other rows, and forecasts start after it. If it is a mistake, delete that observation."
        )
    yield from _remarks_on_values(definition, log)
    is_utc_calendar, times_of_day = (
        step.unit != "microsecond" and definition.grid.zone == UTC,
        np.unique(log.stamps % DAY),
    )
    if is_utc_calendar and len(times_of_day) == 2 and np.ptp(times_of_day) in (HOUR, DAY - HOUR):
        yield "These stamps move by an hour with the seasons. Set timezone, so that forecasts keep their local time."
    first, last = log.stamps[[0, -1]] / SECOND
    if 1700 <= first <= last <= 2200 or 17000101 <= first <= last <= 22001231:
        yield 'Numbers are read as epoch seconds, so these rows are in 1970. Give a year or date as text: "2026-03-01".'


def _remarks_on_values(definition: Definition, log: Rows) -> Iterator[str]:
    for column, values in zip(definition.columns, log.values.T, strict=True):
        changes = np.diff(values[~np.isnan(values)])
        if column.role != "target":
            if len(changes) > 2 and not changes.any() and 2 * len(changes) < len(values):
                yield f"{column.name!r} is either missing or always the same, so it has no effect. Post false or 0 too."
        elif len(changes) >= _ENOUGH_TO_JUDGE:
            if definition.settings.kind == "counter" and (changes < 0).mean() > 0.2:
                yield "This counter falls too often for those to be resets. If it is not a counter, set kind to gauge."
            elif definition.settings.kind != "counter" and changes.min() >= 0 and (changes > 0).mean() > 0.5:
                yield "These values never fall. If they are a running total, kind=counter forecasts the increase."
