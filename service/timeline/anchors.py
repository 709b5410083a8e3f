"""Anchoring a step: where on the clock and the calendar its grid lies."""

from dataclasses import replace

import numpy as np

from motecast.models.arrays import Integers
from motecast.service.timeline.grid import MONTH_END, Grid, first_days, months_of, weekdays_of
from motecast.service.timeline.stamps import DAY, HOUR, MINUTE, SECOND
from motecast.service.timeline.step import Step
from motecast.service.timeline.zones import offsets_at, to_wall

_NOTCHES = (1, 1000, SECOND, 5 * SECOND, MINUTE, 5 * MINUTE, HOUR)


def commonest(values: Integers) -> tuple[int, float]:
    """The most frequent value, and its share."""
    distinct, counts = np.unique(values, return_counts=True)
    return int(distinct[counts.argmax()]), float(counts.max() / len(values))


def _usual_phase(times: Integers, length: int) -> int:
    """The offset that the times share, or the round one that they scatter about."""
    phases = times % length
    phase, share = commonest(phases)
    if length == DAY and np.isin(later := (phase + HOUR) % DAY, phases) and np.isin(phases, [phase, later]).all():
        phase = later  # one local time in an undeclared zone; the later reading never falls on the day before
    elif share < 0.4:
        pull = np.exp(2j * np.pi * phases / length).mean()
        centre = np.angle(pull) / (2 * np.pi) * length
        notch = max(unit for unit in _NOTCHES if unit <= max(length // 7, 1))
        phase = 0 if abs(pull) < 0.4 or abs(centre) < length / 8 else round(centre / notch) * notch
    # A stamp just before a boundary belongs to the step that starts there.
    return (phase + length // 24) % length - length // 24


def anchored_to_readings(step: Step, stamps: Integers, zone: str) -> Grid:
    """The grid that passes through readings, such as every Friday or each month's last day."""
    if step.unit == "microsecond":
        return Grid(step, zone, _usual_phase(stamps, step.length))
    walls = to_wall(stamps, zone)
    time_of_day = _usual_phase(walls, DAY)
    days = (walls - time_of_day + DAY // 2) // DAY
    if step.unit != "month":
        first_day = commonest(days % step.count)[0] if step.unit == "day" else 0
        return Grid(step, zone, first_day * DAY + time_of_day)
    months = months_of(days * DAY)
    day_of_month, share = commonest(days - first_days(months) + 1)
    if (days + 1 == first_days(months + 1)).mean() >= share:
        day_of_month = MONTH_END
    monthly = Grid(Step("month", 1), zone, time_of_day, 0, day_of_month)
    return replace(monthly, step=step, first_month=commonest(monthly.steps_nearest(stamps) % step.count)[0])


def anchored_to_calendar(step: Step, stamps: Integers, zone: str) -> Grid:
    """The grid whose steps gather events: it starts at local midnight, on Monday, or on a month's first."""
    if step.unit == "microsecond":
        # Standard time, so that the anchor does not depend on the season that the stamps begin in.
        standard = int(offsets_at(stamps[-1] + np.arange(-3, 1) * 91 * DAY, zone).min())
        return Grid(step, zone, -standard % step.length, gathers=True)
    if step.unit == "day" and step.count % 7 == 0:
        first_weekday = 0 if step.last_weekday is None else step.last_weekday + 1
        return Grid(step, zone, int(first_weekday - weekdays_of(np.zeros(1, np.int64))[0]) % 7 * DAY, gathers=True)
    return Grid(step, zone, gathers=True)
