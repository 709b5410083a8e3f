"""The length of a step, its written forms, and the cycles that the calendar implies for it."""

import re
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

from motecast.service.errors import InvalidError, quoted
from motecast.service.timeline.stamps import DAY, HOUR, MINUTE, SECOND, WEEK

Unit = Literal["microsecond", "day", "business_day", "month"]

MONTH = 2_629_746 * SECOND  # on average
_UNIT_LENGTHS: dict[Unit, int] = {"microsecond": 1, "day": DAY, "business_day": DAY, "month": MONTH}

# The first name of each is the one that is written. Of single letters, only m (minute) and M differ by case.
_NAMES: list[tuple[Unit, int, str]] = [
    ("month", 12, "Y a ys ye as yr year years yearly annual"),
    ("month", 3, "Q qs qe quarter quarters quarterly"),
    ("month", 1, "M MS ME mo month months monthly"),
    ("day", 7, "W week weeks weekly"),
    ("day", 1, "D day days daily"),
    ("business_day", 1, "B"),
    ("microsecond", HOUR, "h hr hour hours hourly"),
    ("microsecond", MINUTE, "min m t mins minute minutes"),
    ("microsecond", SECOND, "s sec second seconds"),
    ("microsecond", 1000, "ms"),
    ("microsecond", 1, "us"),
]
_MEANINGS = {name.lower(): (unit, size) for unit, size, names in _NAMES for name in names.split()} | {
    name: (unit, size) for unit, size, names in _NAMES for name in names.split()
}
_WEEKDAYS = ("MON", "TUE", "WED", "THU", "FRI", "SAT", "SUN")
_WRITTEN = re.compile(r"([0-9]{1,9}(?:\.[0-9]{1,6})?)? ?([A-Za-z]+)(?:-([A-Za-z]{3}))?")
_ISO_DURATION = re.compile(r"P(T?)([0-9]{1,9})([YMWDHS])")
_LONGEST = 1200 * MONTH


@dataclass(frozen=True)
class Step:
    """Steps shorter than a day count in absolute time; the other units follow the calendar."""

    unit: Unit
    count: int
    last_weekday: int | None = None  # of a week written like W-FRI; 0 is Monday

    @classmethod
    def of_length(cls, length: int) -> "Step":
        return cls("microsecond", length) if length % DAY else cls("day", length // DAY)

    @classmethod
    def parse(cls, text: str) -> "Step":
        written = text.strip()
        if iso := _ISO_DURATION.fullmatch(written):
            written = iso[2] + (iso[3].lower() if iso[1] else iso[3])
        match = _WRITTEN.fullmatch(written)
        meaning = match and (_MEANINGS.get(match[2]) or _MEANINGS.get(match[2].lower()))
        if match and meaning:
            (unit, size), suffix = meaning, (match[3] or "").upper()
            count = float(match[1] or 1) * size
            if count * _UNIT_LENGTHS[unit] > _LONGEST:
                raise InvalidError(f"{quoted(text)} is longer than the limit of 100 years")
            if count >= 1 and count == int(count):
                if unit == "microsecond":
                    return cls.of_length(int(count))
                return cls(unit, int(count), _WEEKDAYS.index(suffix) if suffix in _WEEKDAYS else None)
        raise InvalidError(
            f"{quoted(text)} is not a length of time; write it like 30s, 5min, h, D, B (business day), W, M, Q or Y"
        )

    def __str__(self) -> str:
        size, names = next((s, n) for unit, s, n in _NAMES if unit == self.unit and self.count % s == 0)
        suffix = "" if self.last_weekday is None else f"-{_WEEKDAYS[self.last_weekday]}"
        return f"{self.count // size if self.count > size else ''}{names.split()[0]}{suffix}"

    @cached_property
    def length(self) -> int:
        """In microseconds; an average where steps differ."""
        return self.count * _UNIT_LENGTHS[self.unit]

    @cached_property
    def pace(self) -> int:
        """Like the length, but with a business day's share of the weekend."""
        return self.length * 7 // 5 if self.unit == "business_day" else self.length

    @cached_property
    def cycles(self) -> tuple[int, ...]:
        """The calendar's cycles that are a whole number of these steps, up to three."""
        spans: tuple[int, ...]
        if self.unit != "microsecond":
            spans = {"day": (7, 364), "business_day": (5, 260), "month": (12,)}[self.unit]
        elif self.count < 10 * SECOND:
            spans = (MINUTE, HOUR, DAY)
        else:
            spans = (HOUR, DAY, WEEK) if self.count <= 15 * MINUTE else (DAY, WEEK)
        return tuple(span // self.count for span in spans if span > self.count and span % self.count == 0)
