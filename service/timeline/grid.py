"""The grid: a step with an anchor and a zone, which numbers every instant."""

from dataclasses import dataclass

import numpy as np

from motecast.models.arrays import Integers
from motecast.service.timeline.stamps import DAY
from motecast.service.timeline.step import Step
from motecast.service.timeline.zones import UTC, from_wall, to_wall

MONTH_END = 31
_MONDAY = -3  # the days from 1970-01-01 to the Monday before


def months_of(walls: Integers) -> Integers:
    return walls.view("M8[us]").astype("M8[M]").view(np.int64)


def first_days(months: Integers) -> Integers:
    return months.view("M8[M]").astype("M8[D]").view(np.int64)


def weekdays_of(days: Integers) -> Integers:
    return (days - _MONDAY) % 7


@dataclass(frozen=True)
class Grid:
    step: Step
    zone: str = UTC
    offset: int = 0  # microseconds: of step 0 from the epoch, or for months and business days the time of day
    first_month: int = 0
    day_of_month: int = 1  # short months stop at their last day
    gathers: bool = False  # a stamp belongs to the step that it falls in, rather than to the nearest

    def stamps_of(self, steps: Integers) -> Integers:
        starts = self._starts(steps)
        return starts if self.step.unit == "microsecond" else from_wall(starts, self.zone)

    def steps_of(self, stamps: Integers) -> Integers:
        return self._containing(self._times(stamps)) if self.gathers else self.steps_nearest(stamps)

    def steps_nearest(self, stamps: Integers) -> Integers:
        times = self._times(stamps)
        if self.step.unit in ("microsecond", "day"):
            return self._containing(times + self.step.length // 2)
        steps = self._containing(times)
        return steps + (2 * times >= self._starts(steps) + self._starts(steps + 1))

    def clocks_of(self, steps: Integers) -> Integers:
        """Steps counted by the wall clock, so that a daily pattern keeps its phase when the clocks change."""
        if self.step.unit != "microsecond" or self.zone == UTC:
            return steps
        return (to_wall(self._starts(steps), self.zone) - self.offset) // self.step.count

    def is_of_dates(self) -> bool:
        """Whether every step starts at local midnight."""
        return self.step.unit != "microsecond" and self.offset % DAY == 0

    def _times(self, stamps: Integers) -> Integers:
        return stamps if self.step.unit == "microsecond" else to_wall(stamps, self.zone)

    def _starts(self, steps: Integers) -> Integers:
        if self.step.unit == "business_day":
            weeks, weekdays = np.divmod(steps * self.step.count, 5)
            return np.asarray((7 * weeks + weekdays + _MONDAY) * DAY + self.offset)
        if self.step.unit == "month":
            months = steps * self.step.count + self.first_month
            days = np.minimum(first_days(months) + self.day_of_month, first_days(months + 1)) - 1
            return np.asarray(days * DAY + self.offset)
        return steps * self.step.length + self.offset

    def _containing(self, times: Integers) -> Integers:
        if self.step.unit == "business_day":
            weeks, weekdays = np.divmod((times - self.offset) // DAY - _MONDAY, 7)
            return np.asarray((5 * weeks + weekdays.clip(max=4)) // self.step.count)
        if self.step.unit == "month":
            steps = (months_of(times - self.offset) - self.first_month) // self.step.count
            return steps - (self._starts(steps) > times)
        return (times - self.offset) // self.step.length
