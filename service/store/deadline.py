"""A timeout that leaves out the time for which the worker was itself held up."""

import asyncio
from typing import Any

_TICK_SECONDS = 0.1


class Deadline:
    """Counts turns of a short timer. By the clock, a busy worker would blame Redis for a reply that is waiting."""

    def __init__(self, seconds: float) -> None:
        self._ticks_left = round(seconds / _TICK_SECONDS)
        self._timeout = asyncio.timeout(None)

    async def __aenter__(self) -> None:
        await self._timeout.__aenter__()
        self._tick()

    async def __aexit__(self, *raised: Any) -> None:
        self._timer.cancel()
        await self._timeout.__aexit__(*raised)

    def _tick(self) -> None:
        loop = asyncio.get_running_loop()
        if self._ticks_left:
            self._ticks_left -= 1
            self._timer = loop.call_later(_TICK_SECONDS, self._tick)
        else:
            self._timeout.reschedule(loop.time())
