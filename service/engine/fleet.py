"""All series at a glance, worst first. Only a page's states are loaded, and the index is mended as it is read."""

import heapq
from collections import Counter
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from motecast.models.drift.monitored import LAYOUT
from motecast.service.engine.entries import STALE, STATUSES, entry_of, rank_at
from motecast.service.engine.running import now
from motecast.service.errors import InvalidError, quoted
from motecast.service.series.cards import card_of
from motecast.service.series.record import Series
from motecast.service.series.status import brief_drift
from motecast.service.store.link import available
from motecast.service.store.ranking import RANKING_KEYS, Entry
from motecast.service.store.store import Store

_SERIES_AT_ONCE = 256


class Place(NamedTuple):
    """Where a series stands in the fleet: the worst sorts first."""

    rank: int
    mildness: float  # less its severity
    id: str

    @classmethod
    def of(cls, series_id: str, entry: Entry, moment: int) -> "Place":
        return cls(rank_at(entry, moment), -entry.severity, series_id)

    @classmethod
    def after(cls, cursor: str) -> "Place":
        try:
            rank, mildness, series_id = cursor.split(":", 2)
            return cls(int(rank), float(mildness), series_id)
        except ValueError:
            raise InvalidError(f"cursor {quoted(cursor)} is not from an earlier page; leave it out to start") from None

    @property
    def cursor(self) -> str:
        return ":".join(map(str, self))


class Survey(NamedTuple):
    counts: dict[str, int]  # by status
    thresholds: int  # how many series have one
    first: list[Place]


async def survey(
    store: Store, limit: int, wanted: Callable[[Place], bool] | None = None, *, thresholds_first: bool = False
) -> Survey:
    """Counts the fleet and finds its worst `limit` series, a page at a time, so that requests are served between."""
    ranks, thresholds, first = Counter[int](), 0, list[tuple[bool, Place]]()
    async with store.ranking.surveying:
        moment = now()
        async for ids in store.listing.pages(_SERIES_AT_ONCE):
            entries = await _entries(store, ids, moment)
            places = [Place.of(series_id, entry, moment) for series_id, entry in entries.items()]
            favoured = {series_id for series_id, entry in entries.items() if entry.has_threshold}
            ranks.update(place.rank for place in places)
            thresholds += len(favoured)
            first += ((thresholds_first and place.id not in favoured, place) for place in filter(wanted, places))
            first = heapq.nsmallest(limit, first)
        if await store.ranking.count() > ranks.total():
            for key in RANKING_KEYS:
                async for strays in store.listing.strays(key):
                    await store.ranking.remove(strays)
    counts = {status: ranks[rank] for rank, status in enumerate(STATUSES)}
    return Survey(counts, thresholds, [place for _, place in first])


async def _entries(store: Store, ids: Sequence[str], moment: int) -> dict[str, Entry]:
    entries = {key: entry for key, entry in (await store.ranking.read(ids)).items() if entry.rank < len(STATUSES)}
    found = await load(store, [Series(series_id) for series_id in ids if series_id not in entries])
    await store.ranking.write(rebuilt := {series.id: entry_of(series, moment) for series in found})
    entries |= rebuilt
    return entries | await _confirmed(store, entries, moment)


async def _confirmed(store: Store, entries: dict[str, Entry], moment: int) -> dict[str, Entry]:
    """An entry can lapse while its series lives, since most updates skip the index. The state's header tells."""
    lapsed = [key for key, entry in entries.items() if not entry.is_known_stale and rank_at(entry, moment) == STALE]
    mended = {}
    for series_id, (_, header) in (await store.heads(lapsed)).items():
        if header:
            entry, newest = entries[series_id], header.tally.newest_stamp
            lapse = entry.stale_at + newest - entry.newest_stamp
            mended[series_id] = entry._replace(newest_stamp=newest, stale_at=lapse, is_known_stale=moment > lapse)
    await store.ranking.write(mended)
    return mended


async def load(store: Store, known: Sequence[Series]) -> list[Series]:
    """The stored version of those series that exist and can be read."""
    found = available(await store.refresh(known))
    return [_with_readable_watch(series) for series in found if isinstance(series, Series) and series.version]


def _with_readable_watch(series: Series) -> Series:
    """A watch of another layout is rebuilt by the series' next write, and until then there is none."""
    return series if series.definition.fingerprint.endswith(f".{LAYOUT}") else series._replace(progress=None)


def row_of(series: Series, moment: int) -> dict[str, Any]:
    row = {"id": series.id, **card_of(series)._asdict(), **brief_drift(series, moment)}
    del row["stale_at"]
    return row


async def worst_first(store: Store, status: str, search: str, cursor: str, limit: int) -> dict[str, Any]:
    """A page of the series that match. The counts are of the whole fleet."""
    start, text = Place.after(cursor) if cursor else None, search.casefold()

    def matches(place: Place) -> bool:
        return status in ("", STATUSES[place.rank]) and text in place.id.casefold() and (not start or place > start)

    counts, _, page = await survey(store, limit + 1, matches)
    found, moment = await load(store, [Series(place.id) for place in page[:limit]]), now()
    # A state may be some updates ahead of its entry, and the page's order must agree with what it shows.
    rows = sorted(
        (row_of(series, moment) for series in found), key=lambda row: (STATUSES.index(row["status"]), -row["severity"])
    )
    return {"counts": counts, "series": rows, "cursor": page[limit - 1].cursor if len(page) > limit else None}
