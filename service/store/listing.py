"""The ids of all series, in order. It may hold ids of series that are gone, but never lacks one that exists."""

import heapq
from collections.abc import AsyncIterator, Iterable, Sequence
from itertools import chain, islice

from motecast.service.errors import UnavailableError
from motecast.service.store.link import Link
from motecast.service.store.shards import by_shard

INDEX_KEYS = tuple(f"motecast:index:{shard}" for shard in range(8))
_FIELDS_AT_ONCE = 256


class Listing:
    def __init__(self, link: Link) -> None:
        self._link = link

    async def add(self, ids: Sequence[str]) -> dict[str, UnavailableError]:
        """Returns the ids that could not be listed."""
        if not ids:
            return {}
        grouped = by_shard(INDEX_KEYS, ids)
        commands = [("ZADD", key, *(part for each in group for part in (0, each))) for key, group in grouped.items()]
        pairs = zip(grouped.values(), await self._link.attempt(commands), strict=True)
        return {each: reply for group, reply in pairs if isinstance(reply, UnavailableError) for each in group}

    async def remove(self, ids: Iterable[str]) -> None:
        await self._link.run([("ZREM", key, *members) for key, members in by_shard(INDEX_KEYS, ids).items()])

    async def page(self, prefix: str, after: str | None, limit: int) -> list[str]:
        low = b"(" + after.encode() if after is not None and after >= prefix else b"[" + prefix.encode()
        high = b"(" + prefix.encode() + b"\xff"
        found = await self._link.run([("ZRANGEBYLEX", key, low, high, "LIMIT", 0, limit) for key in INDEX_KEYS])
        return [member.decode() for member in islice(heapq.merge(*found), limit)]

    async def count(self) -> int:
        return sum(await self._link.run([("ZCARD", key) for key in INDEX_KEYS]))

    async def pages(self, size: int) -> AsyncIterator[list[str]]:
        """Every id once, in no useful order."""
        pending = dict.fromkeys(INDEX_KEYS, b"-")
        while pending:
            page: list[str] = []
            while pending and (room := size - len(page)):
                key, low = pending.popitem()
                (members,) = await self._link.run([("ZRANGEBYLEX", key, low, "+", "LIMIT", 0, room)])
                page += map(bytes.decode, members)
                if len(members) == room:
                    pending[key] = b"(" + members[-1]
            if page:
                yield page

    async def strays(self, key: str) -> AsyncIterator[list[str]]:
        """Those fields of a hash of derived data that are not listed: a list, often empty, for each part of it."""
        cursor = None
        while cursor != 0:
            ((cursor, fields),) = await self._link.run([("HSCAN", key, cursor or 0, "COUNT", _FIELDS_AT_ONCE)])
            # In this order, a field without an id is of a deleted series, and never of one made in between.
            yield await self._unlisted([field.decode() for field in fields if field])

    async def _unlisted(self, ids: Sequence[str]) -> list[str]:
        grouped = by_shard(INDEX_KEYS, ids)
        found = await self._link.run([("ZMSCORE", key, *members) for key, members in grouped.items()])
        scores = dict(zip(chain(*grouped.values()), chain(*found), strict=True))
        return [series_id for series_id in ids if scores[series_id] is None]

    async def beyond(self, cap: int, ids: Sequence[str]) -> list[str]:
        """Those of these ids that would take the listing past `cap`. One that is listed has its place already."""
        if len(ids) <= (room := cap - await self.count()):
            return []
        return (await self._unlisted(ids))[max(room, 0) :]
