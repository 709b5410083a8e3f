"""Large fleets of hourly series with full logs: a few are posted for real, and the rest are copies of them."""

import asyncio
import time
from collections.abc import Sequence

import httpx
import numpy as np
from redis import Redis

from motecast.service.series.retention import BLOCK, KEPT_STEPS
from motecast.service.similarity.index import KEYS
from motecast.service.store.shards import by_shard
from motecast.service.store.store import Store, keys_of

HOUR = 3600
SETTLED_STEPS = 2 * KEPT_STEPS  # so that the snapshot, too, is of a model that has seen a full log
_ROW_BYTES, _AT_ONCE = 24, 256

# The tail is appended a row at a time, as updates do, so that Redis allocates as much for it.
_COPY = f"""
redis.call('COPY', KEYS[1], KEYS[4])
redis.call('COPY', KEYS[2], KEYS[5])
local tail = redis.call('GET', KEYS[3]) or ''
for at = 1, #tail, {_ROW_BYTES} do redis.call('APPEND', KEYS[6], string.sub(tail, at, at + {_ROW_BYTES - 1})) end
"""


class Fleet:
    """A daily cycle and noise, in full-precision floats. Every series ends at this hour, and `next_rows` goes on.

    The first `distinct` series are spread over the positions in the log's block, and so are their copies.
    """

    def __init__(self, count: int, distinct: int = BLOCK) -> None:
        self.ids = [f"series-{n}" for n in range(count)]
        self._originals, self._rng = self.ids[:distinct], np.random.default_rng(0)
        self._tails = np.arange(len(self._originals)) * BLOCK // len(self._originals)
        self._hours = np.full(count, int(time.time()) // HOUR + 1)  # the next of each series

    def next_rows(self, numbers: Sequence[int] | np.ndarray) -> dict[str, list]:
        """A body for /v1/observations, with one more row for each of these series."""
        hours = self._hours[numbers]
        self._hours[numbers] += 1
        return self._columns([self.ids[n] for n in numbers], hours)

    def _columns(self, ids: list[str], hours: np.ndarray) -> dict[str, list]:
        values = 100 + 20 * np.sin(2 * np.pi * hours / 24) + 3 * self._rng.standard_normal(len(hours))
        return {"id": ids, "t": (HOUR * hours).tolist(), "y": values.tolist()}

    def post_originals(self, client: httpx.Client) -> None:
        self._hours[: len(self._tails)] -= self._tails
        for series_id, end in zip(self._originals, self._hours, strict=False):
            post(client, self._columns([series_id] * SETTLED_STEPS, np.arange(end - SETTLED_STEPS, end)))
        for position in range(self._tails.max()):
            post(client, self.next_rows(np.flatnonzero(self._tails > position)))

    def copy_originals(self, redis_url: str) -> None:
        """With their entries in the indexes, and their embeddings if they have any. Redis must be standalone."""
        asyncio.run(self._copy(Store(redis_url)))

    async def _copy(self, store: Store) -> None:
        entries = await store.ranking.read(self._originals)
        embeddings = {each: await store.redis.hget(_embedding_key(each), each) for each in self._originals}
        for start in range(len(self._originals), len(self.ids), _AT_ONCE):
            numbers = range(start, min(start + _AT_ONCE, len(self.ids)))
            sources = {self.ids[n]: self._originals[n % len(self._originals)] for n in numbers}
            pipeline = store.redis.pipeline(transaction=False)
            for copy, source in sources.items():
                pipeline.eval(_COPY, 6, *keys_of(source)[:3], *keys_of(copy)[:3])
                if embeddings[source]:
                    pipeline.hset(_embedding_key(copy), mapping={copy: embeddings[source], "": copy})
            await pipeline.execute()
            await store.listing.add(list(sources))
            await store.ranking.write({copy: entries[source] for copy, source in sources.items()})
        await store.close()


def _embedding_key(series_id: str) -> str:
    return next(iter(by_shard(KEYS, [series_id])))


def post(client: httpx.Client, columns: dict[str, list]) -> None:
    answer = client.post("/v1/observations", json=columns).raise_for_status().json()
    if answer["accepted"] != len(columns["id"]):
        raise RuntimeError(f"rows were refused: {answer}")


def bytes_of(redis: Redis, series_id: str) -> int:
    """What a series' own keys take in Redis."""
    return sum(redis.memory_usage(key, samples=0) or 0 for key in keys_of(series_id))
