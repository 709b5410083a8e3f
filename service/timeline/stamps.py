"""Reading and writing single instants."""

import re
from datetime import UTC, datetime, timedelta

import numpy as np

from motecast.models.arrays import Integers
from motecast.service.errors import InvalidError, quoted

SECOND = 1_000_000
MINUTE = 60 * SECOND
HOUR = 60 * MINUTE
DAY = 24 * HOUR
WEEK = 7 * DAY

EPOCH = datetime(1970, 1, 1)
MICROSECOND = timedelta(microseconds=1)
_UTC_EPOCH = EPOCH.replace(tzinfo=UTC)

# A year clear of the ends of Python's calendar, so that no zone's offset can overflow it.
EARLIEST = (datetime(2, 1, 1) - EPOCH) // MICROSECOND
LATEST = (datetime(9999, 1, 1) - EPOCH) // MICROSECOND

# As seconds this is the year 5138, and as milliseconds 1973.
_MILLISECONDS_FROM = 1e11
_EPOCH_TEXT = re.compile(r"-?[0-9]{9,19}(\.[0-9]+)?")
_MONTH_TEXT = re.compile(r"[0-9]{4}(-[0-9]{2})?")
_EXPECTED = "ISO 8601, such as 2026-03-01T10:00:00Z, or epoch seconds or milliseconds"


def parse_stamp(value: object) -> tuple[int, bool]:
    """Returns the stamp, and whether it had no zone, in which case it is a wall-clock time."""
    if type(value) is str:
        if _EPOCH_TEXT.fullmatch(value):
            return parse_stamp(float(value))
        try:
            moment = datetime.fromisoformat(f"{value}-01-01"[:10] if _MONTH_TEXT.fullmatch(value) else value)
        except ValueError:
            raise InvalidError(f"t is {quoted(value)}, which is not {_EXPECTED}") from None
        is_local = moment.tzinfo is None
        stamp = (moment - (EPOCH if is_local else _UTC_EPOCH)) // MICROSECOND
    elif (type(value) is int or type(value) is float) and abs(value) < 1e30:
        stamp, is_local = round(value * (SECOND if abs(value) < _MILLISECONDS_FROM else 1000)), False
    else:
        raise InvalidError(f"t is {'missing' if value is None else quoted(value)}; give {_EXPECTED}")
    if not EARLIEST <= stamp <= LATEST:
        raise InvalidError(f"t is {quoted(value)}, which is outside the years 2 to 9998; give {_EXPECTED}")
    return stamp, is_local


def format_wall_times(walls: Integers) -> list[str]:
    """ISO 8601 without a zone, with fractions of a second only if some time has them."""
    unit = "s" if not (walls % SECOND).any() else "us" if (walls % 1000).any() else "ms"
    return list(np.datetime_as_string(walls.view("M8[us]"), unit=unit).tolist())  # type: ignore[call-overload]
