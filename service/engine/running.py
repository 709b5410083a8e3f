"""Where work runs, and what happens when Redis fails under it."""

import asyncio
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TypeVar

from redis import RedisError

from motecast.service.errors import UnavailableError

Result = TypeVar("Result")


def now() -> int:
    return time.time_ns() // 1000


async def compute(work: Callable[[], Result], *, is_long: bool) -> Result:
    """Long work goes to a thread, so that other requests are served; for short work that would cost more."""
    return await asyncio.to_thread(work) if is_long else work()


@contextmanager
def reaching_redis() -> Iterator[None]:
    try:
        yield
    except (RedisError, OSError) as error:
        raise UnavailableError(f"Redis is not available ({error}); it is safe to send the request again") from error
