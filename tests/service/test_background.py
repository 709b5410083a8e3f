import asyncio
from contextlib import suppress

from motecast.service.background import in_background


def test_a_task_that_loses_a_cancellation_still_ends():
    ended = []

    async def stubborn():
        with suppress(asyncio.CancelledError):
            await asyncio.sleep(5)
        try:
            await asyncio.sleep(5)
        except asyncio.CancelledError:
            ended.append("cancelled")

    async def serve():
        async with in_background(stubborn()):
            await asyncio.sleep(0)

    asyncio.run(serve())
    assert ended == ["cancelled"]
