"""What the fleet index holds of a series, and which updates write it."""

import zlib

from motecast.service.series.cards import has_news, severity_of, stale_at, status_at, status_of
from motecast.service.series.record import Series
from motecast.service.series.updating import Commit
from motecast.service.store.ranking import Entry
from motecast.service.timeline.stamps import SECOND

STATUSES = ("drifting", "stale", "stable", "warming")  # worst first; an entry's rank is its place here
STALE = STATUSES.index("stale")

_SHORTEST_INTERVAL = 5 * SECOND
_MANY_ROWS = 16  # beside which an entry costs nothing


def entry_of(series: Series, now: int) -> Entry:
    settings, lapses_at = series.definition.settings, stale_at(series)
    has_threshold = settings.alert_above is not None or settings.alert_below is not None
    rank, newest = STATUSES.index(status_of(series)), series.tally.newest_stamp
    return Entry(series.version, rank, severity_of(series), newest, lapses_at, has_threshold, now > lapses_at)


def rank_at(entry: Entry, now: int) -> int:
    return STATUSES.index(status_at(STATUSES[entry.rank], entry.stale_at, now))


def is_due(commit: Commit, now: int) -> bool:
    """Whether a stored commit must be written to the index. `now` is after the commit, so that a series which a
    reader has just found stale is stale here too."""
    before, after, appended, log = commit
    if log or after.definition is not before.definition or len(appended) >= _MANY_ROWS:
        return True
    lapses_at = stale_at(after)
    if stale_at(before) < now <= lapses_at or has_news(before, after):
        return True
    # Often enough that a live series' entry seldom lapses; the phase keeps a fleet from writing all at once.
    interval = max((lapses_at - after.tally.newest_stamp) * 3 // 5, _SHORTEST_INTERVAL)
    phase = zlib.crc32(after.id.encode()) * interval >> 32
    return (before.version + phase) // interval != (after.version + phase) // interval
