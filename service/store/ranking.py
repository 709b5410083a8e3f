"""The fleet index: for each series, the few bytes that it takes to count and rank it. It is derived data."""

import asyncio
import struct
from collections.abc import Iterable, Mapping
from itertools import chain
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
        self.surveying = asyncio.Lock()  # a worker makes one survey at a time, so that requests wait behind only one

    async def read(self, ids: Iterable[str]) -> dict[str, Entry]:
        """The entries of those that have one."""
        grouped = by_shard(RANKING_KEYS, ids)
        found = await self._link.run([("HMGET", key, *members) for key, members in grouped.items()])
        return {
            series_id: Entry._make(_ENTRY.unpack(content))
            for series_id, content in zip(chain(*grouped.values()), chain(*found), strict=True)
            if content and len(content) == _ENTRY.size
        }

    async def count(self) -> int:
        return sum(await self._link.run([("HLEN", key) for key in RANKING_KEYS]))

    async def write(self, entries: Mapping[str, Entry]) -> None:
        await self._link.attempt(
            [
                _RANK.call([key], [part for each in members for part in (each, _ENTRY.pack(*entries[each]))])
                for key, members in by_shard(RANKING_KEYS, entries).items()
            ]
        )

    async def remove(self, ids: Iterable[str]) -> None:
        await self._link.attempt([("HDEL", key, *members) for key, members in by_shard(RANKING_KEYS, ids).items()])
