"""Embeddings in Redis, and a worker's copy of them.

They are derived data, spread over a few hashes. An entry is a mark of the weights, the token of the series' version
that was embedded, and the vector. A series without an embedding has an entry without a vector.
"""

import hashlib
import secrets
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from motecast.models.arrays import Singles
from motecast.service.store.shards import by_shard
from motecast.service.store.store import keys_of

KEYS = tuple(f"motecast:embeddings:{shard}" for shard in range(64))
_EDITION = b""  # a field that no id can be, and that every write changes
_MARK, _TOKEN = 8, 8  # bytes


class Entry(NamedTuple):
    token: bytes
    vector: Singles | None


class _Copy(NamedTuple):
    edition: bytes | None
    ids: list[bytes]
    vectors: Singles


class EmbeddingIndex:
    def __init__(self, redis: Any, fingerprint: str, size: int) -> None:
        self._redis, self._size = redis, size
        self._mark = hashlib.blake2b(fingerprint.encode(), digest_size=_MARK).digest()
        self._copies = dict.fromkeys(KEYS, self._copy_of({}))

    async def tokens(self, ids: Sequence[str]) -> list[bytes]:
        """Of each series as it is stored now; empty for one that does not exist."""
        return await self._pipelined(("GETRANGE", keys_of(series_id)[0], 8, 8 + _TOKEN - 1) for series_id in ids)

    async def outdated(self, ids: Sequence[str]) -> list[str]:
        """Those whose entry is missing, of another version or other weights, or of a series that is gone."""
        grouped = by_shard(KEYS, ids)
        ordered = [series_id for members in grouped.values() for series_id in members]
        found = await self._pipelined(("HMGET", key, *members) for key, members in grouped.items())
        heads = ((entry or b"")[: _MARK + _TOKEN] for entries in found for entry in entries)
        pairs = zip(ordered, heads, await self.tokens(ordered), strict=True)
        return [series_id for series_id, head, token in pairs if head != (token and self._mark + token)]

    async def ids_in(self, keys: Sequence[str]) -> list[str]:
        found = await self._pipelined(("HKEYS", key) for key in keys)
        return [field.decode() for fields in found for field in fields if field != _EDITION]

    async def write(self, entries: Mapping[str, Entry]) -> None:
        """An entry without a token is removed."""
        commands: list[tuple[object, ...]] = []
        for key, members in by_shard(KEYS, entries).items():
            for series_id in members:
                token, vector = entries[series_id]
                content = self._mark + token + (b"" if vector is None else vector.tobytes())
                commands.append(("HSET", key, series_id, content) if token else ("HDEL", key, series_id))
            commands.append(("HSET", key, _EDITION, secrets.token_bytes(8)))
        await self._pipelined(commands)

    async def scores(self, vector: Singles) -> tuple[list[bytes], Singles]:
        """Every embedded series, and its cosine with `vector`. Only the hashes that have changed are read."""
        editions = await self._pipelined(("HGET", key, _EDITION) for key in KEYS)
        changed = [key for key, edition in zip(KEYS, editions, strict=True) if edition != self._copies[key].edition]
        for key, fields in zip(changed, await self._pipelined(("HGETALL", key) for key in changed), strict=True):
            self._copies[key] = self._copy_of(fields)
        copies = self._copies.values()
        return [each for copy in copies for each in copy.ids], np.concatenate([c.vectors @ vector for c in copies])

    def _copy_of(self, fields: dict[bytes, bytes]) -> _Copy:
        head = _MARK + _TOKEN
        usable = {key: entry[head:] for key, entry in fields.items() if entry[:_MARK] == self._mark and entry[head:]}
        vectors = np.frombuffer(b"".join(usable.values()), np.float32).reshape(-1, self._size)
        return _Copy(fields.get(_EDITION), list(usable), vectors)

    async def _pipelined(self, commands: Iterable[tuple[object, ...]]) -> list[Any]:
        pipeline = self._redis.pipeline(transaction=False)
        for command in commands:
            pipeline.execute_command(*command)
        return list(await pipeline.execute())
