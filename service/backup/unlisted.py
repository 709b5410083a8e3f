"""Finding series that the listing has lost, as in a failover, so that a backup does not miss them silently."""

import zlib
from collections.abc import AsyncIterator, Iterable
from urllib.parse import unquote

import numpy as np

from motecast.service.errors import UnavailableError
from motecast.service.store.connection import REDIS_FAULTS
from motecast.service.store.store import Store, keys_of

_BYTES = 2**24  # fixed; of a million series, under 1% share their bit with another


def _key_of(series_id: str) -> bytes:
    return keys_of(series_id)[1]


_PATTERN = _key_of("-").replace(b"-", b"*")


def id_in(key: bytes) -> str | None:
    """None for a long id, of which the key holds only a hash."""
    series_id = unquote(key.partition(b"{")[2].partition(b"}")[0])
    return series_id if _key_of(series_id) == key else None


class Census:
    """A bit for each series that exists at the start, which is cleared when the listing names that series."""

    def __init__(self, store: Store) -> None:
        self._store, self._bits = store, np.zeros(_BYTES, np.uint8)

    async def take(self) -> None:
        async for key in self._keys():
            at, bit = _place_of(key)
            self._bits[at] |= bit

    def tick_off(self, ids: Iterable[str]) -> None:
        for series_id in ids:
            self._clear(_key_of(series_id))

    async def left_over(self) -> AsyncIterator[bytes]:
        """The keys of those that were never ticked off, and have not been deleted meanwhile."""
        if self._bits.any():
            async for key in self._keys():
                if self._clear(key):
                    yield key

    def _clear(self, key: bytes) -> bool:
        at, bit = _place_of(key)
        held = self._bits[at] & bit
        self._bits[at] ^= held
        return bool(held)

    async def _keys(self) -> AsyncIterator[bytes]:
        await self._store.ids("", None, 1)  # the store learns at its first call whether Redis is a cluster
        try:
            async for key in self._store.redis.scan_iter(_PATTERN, count=1000):
                yield key
        except REDIS_FAULTS as error:
            raise UnavailableError(f"Redis is not available ({type(error).__name__})") from None


def _place_of(key: bytes) -> tuple[int, int]:
    at, bit = divmod(zlib.crc32(key) % (8 * _BYTES), 8)
    return at, 1 << bit
