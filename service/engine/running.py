"""Where work runs, and the clock that it goes by."""

import asyncio
import time
from collections.abc import Callable
from typing import TypeVar

Result = TypeVar("Result")


def now() -> int:
    return time.time_ns() // 1000


async def compute(work: Callable[[], Result], *, is_long: bool) -> Result:
    """Long work goes to a thread, so that other requests are served; for short work that would cost more."""
    return await asyncio.to_thread(work) if is_long else work()
