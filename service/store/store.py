"""Series in Redis: read many at once, and write each atomically if nobody else has."""

import asyncio
import hashlib
from base64 import urlsafe_b64encode
from collections.abc import Callable, Mapping, Sequence
from datetime import timedelta
from functools import lru_cache
from typing import Any
from urllib.parse import quote

from motecast.service.background import stop
from motecast.service.errors import MotecastError, UnavailableError
from motecast.service.series.record import Log, Series
from motecast.service.store.commands import Script
from motecast.service.store.expiry import keep_expiring
from motecast.service.store.header import HEADER_BYTES, Header, decode_header
from motecast.service.store.link import Link, available
from motecast.service.store.listing import Listing
from motecast.service.store.packing import Write, damage_to, prepare, unpack_log, unpack_series
from motecast.service.store.ranking import Ranking

__all__ = ["Store", "Write", "keys_of", "prepare"]

REMOTE_WRITE_KEY = "motecast:remote-write"  # the series that it made, which are capped
_LONGEST_NAME = 12
_LOAD, _COMMIT, _EXPIRE, _ADMIT, _TURN = map(Script, ("load", "commit", "expire", "admit", "turn"))


@lru_cache(maxsize=16384)  # about as many series as a worker caches
def keys_of(series_id: str) -> tuple[bytes, bytes, bytes, bytes]:
    """The state, hash, tail and lease of a series. Its id is escaped, so the braces keep them in one cluster slot."""
    name = quote(series_id, safe="")
    if len(name) > _LONGEST_NAME:  # every command in the append-only file repeats the key
        name = f"#{urlsafe_b64encode(hashlib.blake2b(series_id.encode(), digest_size=9).digest()).decode()}"
    stem = f"motecast:{{{name}}}".encode()
    return stem + b":s", stem + b":series", stem + b":tail", stem + b":lease"


class Store:
    """A fault of Redis is an UnavailableError: in a series' place where a method answers with errors, else raised."""

    def __init__(self, url: str, *, max_series: int | None = None, expire_after: timedelta | None = None) -> None:
        """With `expire_after` it needs a running event loop, where it deletes idle series until it is closed."""
        self.link, self.max_series = Link(url), max_series
        self.ranking, self.listing = Ranking(self.link), Listing(self.link)
        self.writes = 0  # by this worker; derived data is refreshed only after this has moved
        self.on_damage: Callable[[str], None] = lambda series_id: None  # told of each series that is found damaged
        self._expiring = asyncio.create_task(keep_expiring(self, expire_after)) if expire_after else None

    @property
    def redis(self) -> Any:
        return self.link.client

    async def close(self) -> None:
        if self._expiring:
            await stop(self._expiring)
        await self.link.close()

    async def refresh(self, known: Sequence[Series]) -> list[Series | MotecastError]:
        """The stored version of each series. One that is unchanged is not sent again; a missing one is blank."""
        replies = await self.link.for_each(_LOAD, [(keys_of(each.id), (each.token,)) for each in known], "state")
        found = [each if reply == 1 else _series_in(each.id, reply) for each, reply in zip(known, replies, strict=True)]
        if damaged := {i: each.id for i, each in enumerate(found) if isinstance(each, Series) and each.is_damaged}:
            for i, loaded in zip(damaged, await self.load_each(list(damaged.values())), strict=True):
                found[i] = loaded if isinstance(loaded, MotecastError) else loaded[0]
        return found

    async def load_each(self, ids: Sequence[str]) -> list[tuple[Series, Log] | MotecastError]:
        """With their logs. A damaged state leaves a series without progress, for the log to rebuild."""
        loaded = [_series_and_log_in(*pair) for pair in zip(ids, await self._read(ids, "log"), strict=True)]
        for each in loaded:
            if not isinstance(each, MotecastError) and each[0].is_damaged:
                self.on_damage(each[0].id)
        return loaded

    async def load_with_logs(self, ids: Sequence[str]) -> list[tuple[Series, Log] | MotecastError]:
        """Like `load_each`, but a fault of Redis is raised, so that an error in the answer is a series' own."""
        return available(await self.load_each(ids))

    async def heads(self, ids: Sequence[str]) -> dict[str, tuple[bytes, Header | None]]:
        """The token of each series that exists, and its header unless that is unreadable."""
        found = zip(ids, available(await self._read(ids, HEADER_BYTES)), strict=True)
        return {series_id: (parts[0], decode_header(parts[1])) for series_id, parts in found if parts}

    async def tokens(self, ids: Sequence[str]) -> list[bytes]:
        """Of each series as it is stored now; empty for one that does not exist."""
        return [parts[0] if parts else b"" for parts in available(await self._read(ids, 1))]

    async def _read(self, ids: Sequence[str], depth: str | int) -> list[Any]:
        return await self.link.for_each(_LOAD, [(keys_of(series_id), (b"",)) for series_id in ids], depth)

    async def commit_each(self, writes: Sequence[Write], holder: str = "") -> list[bool | MotecastError]:
        """Whether each write was stored, rather than beaten by another or kept out by another holder's lease."""
        # A listing skips ids that do not exist but cannot find one that is missing. So it comes first, in case of a
        # crash, and for a new series again afterwards, in case of a delete in between.
        failed = await self.listing.add([commit.after.id for commit, _ in writes if commit.log])
        sent = [(keys_of(commit.after.id), parts) for commit, parts in writes if commit.after.id not in failed]
        replies = iter(await self.link.for_each(_COMMIT, sent, holder))
        outcomes = [failed.get(c.after.id) or _outcome_in(c.after.id, next(replies)) for c, _ in writes]
        pairs = zip(writes, outcomes, strict=True)
        await self.listing.add([c.after.id for (c, _), outcome in pairs if outcome is True and not c.before.version])
        self.writes += 1
        return outcomes

    async def commit(self, writes: Sequence[Write], holder: str = "") -> list[bool]:
        """Like `commit_each`, but the first error is raised."""
        outcomes = await self.commit_each(writes, holder)
        for outcome in outcomes:
            if isinstance(outcome, MotecastError):
                raise outcome
        return [outcome is True for outcome in outcomes]

    async def lease(self, ids: Sequence[str], holder: str, seconds: float) -> None:
        """Keep other writers off these series until the holder's next commit, unless one has a lease already."""
        await self.link.attempt([("SET", keys_of(each)[-1], holder, "NX", "PX", int(seconds * 1000)) for each in ids])

    async def take_turn(self, key: str, seconds: float) -> bool:
        """True for one worker of all, until the seconds have passed or the key is deleted."""
        return bool((await self.link.run([_TURN.call([key], [int(seconds * 1000)])]))[0])

    async def admit(self, ids: Sequence[str], cap: int) -> list[str]:
        """Those of these new series that remote write has room for."""
        (admitted,) = await self.link.run([_ADMIT.call([REMOTE_WRITE_KEY], [cap, *ids])])
        return [member.decode() for member in admitted]

    async def without_room(self, ids: Sequence[str]) -> list[str]:
        """Those of these new series that would pass `max_series`."""
        if refused := await self.listing.beyond(self.max_series, ids) if self.max_series is not None else []:
            await self.link.run([("SREM", REMOTE_WRITE_KEY, *refused)])
        return refused

    async def delete(self, series_id: str) -> bool:
        (existed,) = await self.link.run([("DEL", *keys_of(series_id))])
        await self.forget([series_id])
        return bool(existed)

    async def delete_unchanged(self, tokens: Mapping[str, bytes]) -> list[str]:
        """Delete the series that still have these tokens, and return them for `forget`."""
        gone = await self.link.for_each(_EXPIRE, [(keys_of(key), (token,)) for key, token in tokens.items()])
        return [series_id for series_id, is_gone in zip(tokens, available(gone), strict=True) if is_gone]

    async def forget(self, ids: Sequence[str]) -> None:
        """Take deleted series out of what is derived from them. Embeddings follow at their next sweep."""
        if ids:
            self.writes += 1
            await self.link.run([("SREM", REMOTE_WRITE_KEY, *ids)])
            await self.ranking.remove(ids)
            await self.listing.remove(ids)
            await self.listing.add(list(await self.heads(ids)))  # made again in the meantime

    async def ids(self, prefix: str, after: str | None, limit: int) -> list[str]:
        """Ids in the order of their UTF-8 bytes. A few may belong to series that no longer exist."""
        return await self.listing.page(prefix, after, limit)


def _outcome_in(series_id: str, reply: int | UnavailableError) -> bool | MotecastError:
    if isinstance(reply, UnavailableError):
        return reply
    return damage_to(series_id, "log") if reply < 0 else bool(reply)


def _series_in(series_id: str, reply: Any) -> Series | MotecastError:
    if isinstance(reply, UnavailableError):
        return reply
    try:
        return unpack_series(series_id, *reply[:3]) if reply else Series(series_id)
    except MotecastError as error:
        return error


def _series_and_log_in(series_id: str, reply: Any) -> tuple[Series, Log] | MotecastError:
    if isinstance(series := _series_in(series_id, reply), MotecastError):
        return series
    try:
        return unpack_log(series, *reply[3:]) if reply else (series, Log())
    except MotecastError as error:
        return error
