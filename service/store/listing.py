"""The ids of all series, in order. It may hold ids of series that are gone, but never lacks one that exists."""

import heapq
from collections.abc import Iterable, Sequence
from itertools import islice

from motecast.service.errors import UnavailableError
from motecast.service.store.link import Link
from motecast.service.store.shards import by_shard

INDEX_KEYS = tuple(f"motecast:index:{shard}" for shard in range(8))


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

    async def everything(self) -> set[str]:
        found = await self._link.run([("ZRANGE", key, 0, -1) for key in INDEX_KEYS], at_once=1)
        return {member.decode() for members in found for member in members}

    async def beyond(self, cap: int, ids: Sequence[str]) -> list[str]:
        """Those of these ids that would take the listing past `cap`. One that is listed has its place already."""
        if len(ids) <= (room := cap - sum(await self._link.run([("ZCARD", key) for key in INDEX_KEYS]))):
            return []
        lookups = [("ZSCORE", key, each) for key, members in by_shard(INDEX_KEYS, ids).items() for each in members]
        pairs = zip(lookups, await self._link.run(lookups), strict=True)
        listed = {series_id for (_, _, series_id), score in pairs if score is not None}
        return [series_id for series_id in ids if series_id not in listed][max(room, 0) :]
