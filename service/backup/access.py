"""Reaching the store from outside the service, whether or not that is running."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import TypeVar

from motecast.service.errors import UnavailableError
from motecast.service.store.connection import check_redis
from motecast.service.store.embedded import redis_of
from motecast.service.store.store import Store

Result = TypeVar("Result")

SERIES_AT_ONCE = 32  # few enough that the service's own calls hardly wait behind them
PATIENCE_SECONDS = 15.0  # outlasts a restart of Redis, or a failover


def run_on(place: str | Path, work: Callable[[Store], Awaitable[Result]], *, to_write: bool) -> Result:
    """`place` is a Redis URL or a data folder."""

    async def run(url: str) -> Result:
        store = Store(url)
        try:
            return await work(store)
        finally:
            await store.close()

    if isinstance(place, str):
        check_redis(place, to_write=to_write)
        return asyncio.run(run(place))
    with redis_of(place) as url:
        return asyncio.run(run(url))


async def patiently(step: Callable[[], Awaitable[Result]]) -> Result:
    """Repeat a step while Redis is away, since an hour's work should not be lost to a second's fault."""
    deadline = time.monotonic() + PATIENCE_SECONDS
    while True:
        try:
            return await step()
        except UnavailableError:
            if time.monotonic() > deadline:
                raise
            await asyncio.sleep(0.2)
