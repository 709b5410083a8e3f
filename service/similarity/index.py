"""Embeddings in Redis, and a worker's copy of them.

They are derived data, spread over a few hashes. An entry is a mark of the weights, the token of the series' version
that was embedded, and the vector. A series without an embedding has an entry without a vector.
"""

import asyncio
import hashlib
import secrets
import time
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from motecast.models.arrays import Singles
from motecast.service.store.commands import Command
from motecast.service.store.shards import by_shard
from motecast.service.store.store import Store

KEYS = tuple(f"motecast:embeddings:{shard}" for shard in range(64))
_EDITION = b""  # a field that no id can be, and that every write changes
_MARK, _TOKEN = 8, 8  # bytes
# In a large fleet every hash is always changing, and each search would read them all.
LARGE_COPY, LARGE_COPY_SECONDS = 128, 60


class Entry(NamedTuple):
    token: bytes
    vector: Singles | None


class _Copy(NamedTuple):
    edition: bytes | None
    ids: list[bytes]
    vectors: Singles
    kept_until: float


class EmbeddingIndex:
    def __init__(self, store: Store, fingerprint: str, size: int) -> None:
        self._store, self._link, self._size = store, store.link, size
        self._mark = hashlib.blake2b(fingerprint.encode(), digest_size=_MARK).digest()
        self._copies = dict.fromkeys(KEYS, self._copy_of({}))
        self._copying = asyncio.Lock()

    async def outdated(self, ids: Sequence[str]) -> list[str]:
        """Those whose entry is missing, of another version or other weights, or of a series that is gone."""
        grouped = by_shard(KEYS, ids)
        ordered = [series_id for members in grouped.values() for series_id in members]
        found = await self._link.run([("HMGET", key, *members) for key, members in grouped.items()])
        heads = ((entry or b"")[: _MARK + _TOKEN] for entries in found for entry in entries)
        pairs = zip(ordered, heads, await self._store.tokens(ordered), strict=True)
        return [series_id for series_id, head, token in pairs if head != (token and self._mark + token)]

    async def count(self) -> int:
        return sum(max(fields - 1, 0) for fields in await self._link.run([("HLEN", key) for key in KEYS]))

    async def write(self, entries: Mapping[str, Entry]) -> None:
        """An entry without a token is removed. What Redis refuses stays outdated, for a later sweep."""
        commands: list[Command] = []
        for key, members in by_shard(KEYS, entries).items():
            for series_id in members:
                token, vector = entries[series_id]
                content = self._mark + token + (b"" if vector is None else vector.tobytes())
                commands.append(("HSET", key, series_id, content) if token else ("HDEL", key, series_id))
            commands.append(("HSET", key, _EDITION, secrets.token_bytes(8)))
        await self._link.attempt(commands)

    async def scores(self, vector: Singles) -> tuple[list[bytes], Singles]:
        """Every embedded series, and its cosine with `vector`. Only the hashes that have changed are read."""
        async with self._copying:
            editions = await self._link.run([("HGET", key, _EDITION) for key in KEYS])
            for key, edition in zip(KEYS, editions, strict=True):
                if edition != self._copies[key].edition and time.monotonic() >= self._copies[key].kept_until:
                    self._copies[key] = self._copy_of(*await self._link.run([("HGETALL", key)]))
        copies = self._copies.values()
        return [each for copy in copies for each in copy.ids], np.concatenate([c.vectors @ vector for c in copies])

    def _copy_of(self, fields: dict[bytes, bytes]) -> _Copy:
        head = _MARK + _TOKEN
        whole = head + self._size * np.float32().itemsize
        usable = {key: each[head:] for key, each in fields.items() if each[:_MARK] == self._mark and len(each) == whole}
        vectors = np.frombuffer(b"".join(usable.values()), np.float32).reshape(-1, self._size)
        kept_until = time.monotonic() + LARGE_COPY_SECONDS * (len(usable) > LARGE_COPY)
        return _Copy(fields.get(_EDITION), list(usable), vectors, kept_until)
