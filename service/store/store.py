"""Series in Redis: read many at once, and write each atomically if nobody else has."""

import hashlib
import heapq
from base64 import urlsafe_b64encode
from collections.abc import Sequence
from datetime import timedelta
from functools import lru_cache
from importlib.resources import files
from itertools import islice
from typing import Any
from urllib.parse import quote

from redis.asyncio import BlockingConnectionPool, Redis

from motecast.service.errors import MotecastError
from motecast.service.series.record import Log, Series
from motecast.service.series.updating import Commit
from motecast.service.store import codec
from motecast.service.store.ranking import Ranking
from motecast.service.store.shards import by_shard

INDEX_KEYS = tuple(f"motecast:index:{shard}" for shard in range(8))
REMOTE_WRITE_KEY = "motecast:remote-write"  # the series that it made, which are capped
TIMEOUT_SECONDS = 10
_LONGEST_NAME = 12

# A commit as the keys and arguments of its script.
Write = tuple[Commit, tuple[bytes, ...]]


@lru_cache(maxsize=65536)
def keys_of(series_id: str) -> tuple[bytes, bytes, bytes, bytes]:
    """The state, hash, tail and lease of a series. Its id is escaped, so the braces keep them in one cluster slot."""
    name = quote(series_id, safe="")
    if len(name) > _LONGEST_NAME:  # every command in the append-only file repeats the key
        name = f"#{urlsafe_b64encode(hashlib.blake2b(series_id.encode(), digest_size=9).digest()).decode()}"
    stem = f"motecast:{{{name}}}".encode()
    return stem + b":s", stem + b":series", stem + b":tail", stem + b":lease"


def prepare(commit: Commit) -> Write:
    """Encode a commit. This is the costly part of a write, and needs no connection."""
    before, after, appended, log = commit
    stored, state, patch = codec.encode_state(before), codec.encode_state(after), b""
    if before.version and len(stored) == len(state):
        state, patch = b"", codec.patch_between(stored, state)
    is_redefined = after.definition is not before.definition or not before.version
    definition = codec.encode_definition(after.definition) if is_redefined else b""
    archive, snapshot = codec.encode_log(log) if log else (b"", b"")
    return commit, (
        before.token,
        after.token,
        state,
        patch,
        appended.table.tobytes(),
        definition,
        archive,
        snapshot,
    )


class Store:
    def __init__(self, url: str, *, max_series: int | None = None, expire_after: timedelta | None = None) -> None:
        self.max_series, self.expire_after = max_series, expire_after
        pool = BlockingConnectionPool.from_url(url, socket_timeout=TIMEOUT_SECONDS, timeout=TIMEOUT_SECONDS)
        self.redis: Any = Redis.from_pool(pool)
        self.ranking = Ranking(self.redis)
        self.writes = 0  # by this worker; derived data is refreshed only after this has moved
        self._load, self._commit, self._admit = (
            self.redis.register_script(files(__package__).joinpath(f"{name}.lua").read_bytes())
            for name in ("load", "commit", "admit")
        )

    async def close(self) -> None:
        await self.redis.aclose()

    async def ping(self) -> None:
        await self.redis.ping()

    async def refresh(self, known: Sequence[Series]) -> list[Series | MotecastError]:
        """The stored version of each series. One that is unchanged is not sent again; a missing one is blank."""
        keys = [key for series in known for key in keys_of(series.id)]
        found = await self._load(keys, [0, *(series.token for series in known)])
        return [
            series if parts == 1 else _decoded(series.id, parts) for series, parts in zip(known, found, strict=True)
        ]

    async def load_with_logs(self, ids: Sequence[str]) -> list[tuple[Series, Log] | MotecastError]:
        found = await self._load([key for series_id in ids for key in keys_of(series_id)], [1])
        loaded: list[tuple[Series, Log] | MotecastError] = []
        for series_id, parts in zip(ids, found, strict=True):
            series = _decoded(series_id, parts)
            if isinstance(series, MotecastError):
                loaded.append(series)
            else:
                loaded.append((series, codec.decode_log(series.definition, *parts[2:]) if parts else Log()))
        return loaded

    async def commit(self, writes: Sequence[Write], holder: str = "") -> list[bool]:
        """Whether each write was stored, rather than beaten by another or kept out by another holder's lease."""
        # A listing skips ids that do not exist but cannot find one that is missing. So indexing comes first, in
        # case of a crash, and for a new series again afterwards, in case of a delete in between.
        await self._index([commit.after.id for commit, _ in writes if commit.log])
        keys = [key for commit, _ in writes for key in keys_of(commit.after.id)]
        stored = await self._commit(keys, [*(part for _, parts in writes for part in parts), holder])
        await self._index([commit.after.id for commit, _ in writes if not commit.before.version])
        self.writes += 1
        return [bool(each) for each in stored]

    async def lease(self, ids: Sequence[str], holder: str, seconds: float) -> None:
        """Keep other writers off these series until the holder's next commit, unless one has a lease already."""
        pipeline = self.redis.pipeline(transaction=False)
        for series_id in ids:
            pipeline.set(keys_of(series_id)[-1], holder, nx=True, px=int(seconds * 1000))
        await pipeline.execute()

    async def admit(self, ids: Sequence[str], cap: int) -> list[str]:
        """Those of these new series that remote write has room for."""
        return [member.decode() for member in await self._admit([REMOTE_WRITE_KEY], [cap, *ids])]

    async def delete(self, series_id: str) -> bool:
        existed = await self.redis.delete(*keys_of(series_id))
        await self.redis.srem(REMOTE_WRITE_KEY, series_id)
        (index_key,) = by_shard(INDEX_KEYS, [series_id])
        await self.redis.zrem(index_key, series_id)
        await self.ranking.remove([series_id])
        if await self.redis.exists(keys_of(series_id)[0]):  # made again in the meantime
            await self._index([series_id])
        self.writes += 1
        return bool(existed)

    async def ids(self, prefix: str, after: str | None, limit: int) -> list[str]:
        """Ids in the order of their UTF-8 bytes. A few may belong to series that no longer exist."""
        low = b"(" + after.encode() if after is not None and after >= prefix else b"[" + prefix.encode()
        pipeline = self.redis.pipeline(transaction=False)
        for key in INDEX_KEYS:
            pipeline.zrangebylex(key, low, b"(" + prefix.encode() + b"\xff", 0, limit)
        return [member.decode() for member in islice(heapq.merge(*await pipeline.execute()), limit)]

    async def all_ids(self) -> set[str]:
        pipeline = self.redis.pipeline(transaction=False)
        for key in INDEX_KEYS:
            pipeline.zrange(key, 0, -1)
        return {member.decode() for members in await pipeline.execute() for member in members}

    async def newest_stamps(self, ids: Sequence[str]) -> dict[str, int]:
        """Of those that exist, from the headers of their states alone."""
        pipeline = self.redis.pipeline(transaction=False)
        for series_id in ids:
            pipeline.getrange(keys_of(series_id)[0], 0, codec.HEADER_BYTES - 1)
        headers = zip(ids, await pipeline.execute(), strict=True)
        return {series_id: codec.decode_tally(header).newest_stamp for series_id, header in headers if header}

    async def _index(self, ids: Sequence[str]) -> None:
        if not ids:
            return
        pipeline = self.redis.pipeline(transaction=False)
        for key, members in by_shard(INDEX_KEYS, ids).items():
            pipeline.zadd(key, dict.fromkeys(members, 0))
        await pipeline.execute()


def _decoded(series_id: str, parts: Any) -> Series | MotecastError:
    try:
        return codec.decode_series(series_id, *parts[:2]) if parts else Series(series_id)
    except MotecastError as error:
        return error
