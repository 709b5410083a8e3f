"""The fleet index: for each series, the few bytes that it takes to count and rank it. It is derived data."""

import struct
from collections.abc import Iterable, Mapping
from importlib.resources import files
from typing import Any, NamedTuple

from motecast.service.store.shards import by_shard

RANKING_KEYS = tuple(f"motecast:ranking:{shard}" for shard in range(8))

# The script reads the version at bytes 0 to 7.
_ENTRY = struct.Struct(">QBdqq??")


class Entry(NamedTuple):
    version: int  # of the series that it was made from
    rank: int  # of the status as of that version
    severity: float
    newest_stamp: int
    stale_at: int
    has_threshold: bool
    is_known_stale: bool  # the series itself was seen to be past `stale_at`, and not just this entry


class Ranking:
    def __init__(self, redis: Any) -> None:
        self._redis = redis
        self._script = files(__package__).joinpath("rank.lua").read_bytes()

    async def read(self) -> dict[str, Entry]:
        pipeline = self._redis.pipeline(transaction=False)
        for key in RANKING_KEYS:
            pipeline.hgetall(key)
        return {
            field.decode(): Entry._make(_ENTRY.unpack(content))
            for fields in await pipeline.execute()
            for field, content in fields.items()
        }

    async def write(self, entries: Mapping[str, Entry]) -> None:
        pipeline = self._redis.pipeline(transaction=False)
        for key, members in by_shard(RANKING_KEYS, entries).items():
            # Sent whole, since a script by its hash costs a pipeline one more round trip.
            pairs = (part for each in members for part in (each, _ENTRY.pack(*entries[each])))
            pipeline.eval(self._script, 1, key, *pairs)
        await pipeline.execute(raise_on_error=False)  # a full Redis refuses it, and a later survey mends that

    async def remove(self, ids: Iterable[str]) -> None:
        pipeline = self._redis.pipeline(transaction=False)
        for key, members in by_shard(RANKING_KEYS, ids).items():
            pipeline.hdel(key, *members)
        await pipeline.execute()
