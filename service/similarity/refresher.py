"""The background task that keeps embeddings current, in the time that requests leave."""

import asyncio
import logging
import time
from collections.abc import AsyncIterator, Sequence
from contextlib import AbstractAsyncContextManager, asynccontextmanager

from motecast.service.background import in_background
from motecast.service.errors import UnavailableError
from motecast.service.similarity.index import KEYS
from motecast.service.similarity.search import Search
from motecast.service.store.store import Store

IDLE_SHARE, BUSY_SHARE = 0.2, 0.01  # of the worker's time
REPAIR_SECONDS = 600  # finds the writes of a worker that stopped before its own sweep
_BUSY = 0.2  # the share of a rest that requests must fill
_BETWEEN_SWEEPS, _LONGEST_REST, _BUSY_REST = 1.0, 2.0, 0.5  # seconds
_PAGE, _BATCH = 128, 16  # series checked, and embedded, at a time
_TURN_KEY, _TURN_SECONDS = "motecast:embeddings:turn", 10


@asynccontextmanager
async def paced() -> AsyncIterator[None]:
    """Rest after a piece of work, and go on resting, up to a point, while the worker has requests to serve."""
    started = time.monotonic()
    yield
    worked = time.monotonic() - started
    rest, until = min(worked * (1 / IDLE_SHARE - 1), _LONGEST_REST), started + min(worked / BUSY_SHARE, _TURN_SECONDS)
    while rest > 0:
        used = time.process_time()
        await asyncio.sleep(rest)
        is_busy = time.process_time() - used > _BUSY * rest
        rest = min(until - time.monotonic(), _BUSY_REST) if is_busy else 0


@asynccontextmanager
async def _turn(store: Store) -> AsyncIterator[None]:
    while not await store.take_turn(_TURN_KEY, _TURN_SECONDS):
        await asyncio.sleep(0.1)
    try:
        yield
    finally:
        await store.link.attempt([("DEL", _TURN_KEY)])


async def _catch_up(search: Search, ids: Sequence[str]) -> None:
    async with paced():
        outdated = await search.index.outdated(ids)
    for start in range(0, len(outdated), _BATCH):
        # Workers take turns, and each checks again in its own, so that no series is embedded twice.
        async with paced(), _turn(search.store):
            await search.refresh(outdated[start : start + _BATCH])


async def sweep(search: Search) -> None:
    """Visit every series, then the entries of those that are no longer listed."""
    async for page in search.store.listing.pages(_PAGE):
        await _catch_up(search, page)
    if await search.index.count() > await search.store.listing.count():
        for key in KEYS:
            async for strays in search.store.listing.strays(key):
                await _catch_up(search, strays)


async def _keep_current(search: Search) -> None:
    swept_writes, repair_at = None, 0.0
    while True:
        await asyncio.sleep(_BETWEEN_SWEEPS)
        if (writes := search.store.writes) == swept_writes and time.monotonic() < repair_at:
            continue
        try:
            await sweep(search)
        except UnavailableError:
            continue  # requests report that Redis is away
        except Exception:
            logging.getLogger(__name__).exception("The embeddings could not be refreshed.")
        swept_writes, repair_at = writes, time.monotonic() + REPAIR_SECONDS


def refreshing(search: Search) -> AbstractAsyncContextManager[None]:
    return in_background(_keep_current(search))
