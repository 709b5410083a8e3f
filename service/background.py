"""A task that runs for as long as the service does."""

import asyncio
from collections.abc import AsyncIterator, Coroutine
from contextlib import asynccontextmanager


async def stop(task: "asyncio.Task[None]") -> None:
    # A cancellation can be lost inside a call to Redis, as asyncio.wait_for does on Python 3.11.
    while task.cancel():
        await asyncio.wait([task], timeout=0.1)


@asynccontextmanager
async def in_background(work: Coroutine[None, None, None]) -> AsyncIterator[None]:
    task = asyncio.create_task(work)
    try:
        yield
    finally:
        await stop(task)
