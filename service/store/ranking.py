"""The fleet index: for each series, the few bytes that it takes to count and rank it. It is derived data."""

import asyncio
import struct
from collections.abc import Iterable, Mapping
from typing import NamedTuple

from motecast.service.store.commands import Script
from motecast.service.store.link import Link
from motecast.service.store.shards import by_shard

RANKING_KEYS = tuple(f"motecast:ranking:{shard}" for shard in range(8))

# The script reads the version at bytes 0 to 7.
_ENTRY = struct.Struct(">QBdqq??")
_RANK = Script("rank")


class Entry(NamedTuple):
    version: int  # of the series that it was made from
    rank: int  # of the status as of that version
    severity: float
    newest_stamp: int
    stale_at: int
    has_threshold: bool
    is_known_stale: bool  # the series itself was seen to be past `stale_at`, and not just this entry


class Ranking:
    """A write that Redis refuses is let go: the series are stored, and a later survey mends the index."""

    def __init__(self, link: Link) -> None:
        self._link = link
        self.surveying = asyncio.Lock()  # a survey holds every entry in memory, so a worker makes one at a time

    async def read(self) -> dict[str, Entry]:
        return {
            field.decode(): Entry._make(_ENTRY.unpack(content))
            for fields in await self._link.run([("HGETALL", key) for key in RANKING_KEYS], at_once=1)
            for field, content in fields.items()
            if len(content) == _ENTRY.size
        }

    async def write(self, entries: Mapping[str, Entry]) -> None:
        await self._link.attempt(
            [
                _RANK.call([key], [part for each in members for part in (each, _ENTRY.pack(*entries[each]))])
                for key, members in by_shard(RANKING_KEYS, entries).items()
            ]
        )

    async def remove(self, ids: Iterable[str]) -> None:
        await self._link.attempt([("HDEL", key, *members) for key, members in by_shard(RANKING_KEYS, ids).items()])
