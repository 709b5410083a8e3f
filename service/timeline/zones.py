"""Time zones: between instants and the wall clock."""

from datetime import timedelta
from functools import lru_cache
from zoneinfo import ZoneInfo, available_timezones

import numpy as np

from motecast.models.arrays import Integers
from motecast.service.errors import InvalidError, quoted
from motecast.service.timeline.stamps import DAY, EPOCH, MICROSECOND, MINUTE, format_wall_times

UTC = "UTC"


@lru_cache(maxsize=1)
def _zone_names() -> dict[str, str]:
    # "localtime" is whatever this machine is set to, which replicas need not share.
    return {name.lower(): name for name in available_timezones() - {"localtime"}}


def canonical_zone(name: str) -> str:
    if name.lower() not in _zone_names():
        raise InvalidError(f"{quoted(name)} is not a time zone; use an IANA name such as Europe/Berlin")
    return _zone_names()[name.lower()]


@lru_cache(maxsize=65536)
def _offset_at(stamp: int, zone: str) -> int:
    moment = (EPOCH + stamp * MICROSECOND).replace(tzinfo=ZoneInfo(zone))
    return (ZoneInfo(zone).fromutc(moment).utcoffset() or timedelta()) // MICROSECOND


def offsets_at(stamps: Integers, zone: str) -> Integers:
    """How far the zone's clocks are ahead of UTC at each instant."""
    if zone == UTC:
        return np.zeros_like(stamps)
    # Only a day on which the clocks change needs a look at each of its stamps.
    days, day_of = np.unique(stamps // DAY, return_inverse=True)
    at_start, at_end = (
        np.array([_offset_at(day * DAY, zone) for day in (days + later).tolist()], np.int64)[day_of] for later in (0, 1)
    )
    for i in np.flatnonzero(at_start != at_end):
        at_start[i] = _offset_at(int(stamps[i]), zone)
    return np.asarray(at_start)


def to_wall(stamps: Integers, zone: str) -> Integers:
    return stamps if zone == UTC else stamps + offsets_at(stamps, zone)


def readings_of(walls: Integers, zone: str) -> tuple[Integers, Integers]:
    """Each wall time as an instant, by the offset before and after any nearby change of the clocks.

    The two are equal for an ordinary time. The first is the earlier for a time that the clocks pass twice,
    and the later for one that they skip.
    """
    if zone == UTC:
        return walls, walls
    before, after = walls - offsets_at(walls - DAY, zone), walls - offsets_at(walls + DAY, zone)
    if (before == after).all():
        return before, after
    before_holds, after_holds = to_wall(before, zone) == walls, to_wall(after, zone) == walls
    only_after, only_before = after_holds & ~before_holds, before_holds & ~after_holds
    return np.where(only_after, after, before), np.where(only_before, before, after)


def from_wall(walls: Integers, zone: str) -> Integers:
    return readings_of(walls, zone)[0]


def format_stamps(stamps: Integers, zone: str = UTC) -> list[str]:
    """ISO 8601, in the zone's own time with its offset."""
    if zone == UTC:
        return [f"{text}Z" for text in format_wall_times(stamps)]
    minutes = offsets_at(stamps, zone) // MINUTE
    return [
        f"{text}{'-' if offset < 0 else '+'}{abs(offset) // 60:02}:{abs(offset) % 60:02}"
        for text, offset in zip(format_wall_times(stamps + minutes * MINUTE), minutes.tolist(), strict=True)
    ]


def format_stamp(stamp: int, zone: str = UTC) -> str:
    return format_stamps(np.array([stamp]), zone)[0]
