"""Writing every series to a backup, a page at a time. Nothing here writes to the store."""

from collections.abc import AsyncIterator, Callable
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import partial
from importlib.metadata import version
from typing import IO

from motecast.service.backup.access import SERIES_AT_ONCE, patiently
from motecast.service.backup.frames import FrameWriter
from motecast.service.backup.records import Lost, Origin, Saved, frame_of
from motecast.service.backup.unlisted import Census, id_in
from motecast.service.errors import MotecastError
from motecast.service.store.store import REMOTE_WRITE_KEY, Store


@dataclass
class Totals:
    saved: int = 0
    lost: int = 0

    def count(self, record: Saved | Lost) -> None:
        self.saved += isinstance(record, Saved)
        self.lost += isinstance(record, Lost)


async def listed_count(store: Store) -> int:
    return await patiently(store.listing.count)


async def save(store: Store, file: IO[bytes], notice: Callable[[Saved | Lost], None]) -> Totals:
    frames, totals = FrameWriter(file), Totals()
    frames.write(frame_of(Origin(release=version("motecast"), started=datetime.now(UTC))))
    async for record in _records_of(store):
        frames.write(frame_of(record))
        totals.count(record)
        notice(record)
    frames.finish()
    return totals


async def _records_of(store: Store) -> AsyncIterator[Saved | Lost]:
    census, cursor = Census(store), None
    await patiently(census.take)
    while ids := await patiently(partial(store.ids, "", cursor, SERIES_AT_ONCE)):
        census.tick_off(ids)
        for record in await patiently(partial(_read, store, ids)):
            yield record
        cursor = ids[-1]
    async for key in census.left_over():
        if series_id := id_in(key):
            for record in await patiently(partial(_read, store, [series_id])):
                yield record
        else:
            cause = (
                f"the series at the key {key.decode(errors='replace')} is missing from the listing, so its id is "
                "unknown; it is listed again when its log is next rewritten"
            )
            yield Lost(id="", cause=cause)


async def _read(store: Store, ids: list[str]) -> list[Saved | Lost]:
    loaded = await store.load_with_logs(ids)
    (memberships,) = await store.link.run([("SMISMEMBER", REMOTE_WRITE_KEY, *ids)])
    records: list[Saved | Lost] = []
    for series_id, found, is_member in zip(ids, loaded, memberships, strict=True):
        if isinstance(found, MotecastError):
            records.append(Lost(id=series_id, cause=str(found)))
        elif found[0].version:  # or else it was deleted since it was listed
            records.append(Saved(*found, bool(is_member)))
    return records
