"""The bounds on work in flight, around an application that waits until it is told to answer."""

import asyncio
from contextlib import asynccontextmanager

import httpx
import pytest
from starlette.responses import Response

from motecast.service.api.access import Keyless
from motecast.service.api.guard import Guard
from motecast.service.limits import MAX_BODY_BYTES, MAX_BYTES_IN_FLIGHT


class Holding:
    def __init__(self, **options):
        self.held, self.release = asyncio.Queue(), asyncio.Event()
        transport = httpx.ASGITransport(Guard(self.app, Keyless("localhost"), **options))
        self.client = httpx.AsyncClient(transport=transport, base_url="http://localhost")

    async def app(self, scope, receive, send):
        if scope["path"] == "/hold":
            self.held.put_nowait(None)
            await self.release.wait()
        if scope["path"] == "/fault":
            raise KeyError("private")
        await Response(str(len(scope.get("body", b""))))(scope, receive, send)

    async def hold(self, body=b""):
        task = asyncio.create_task(self.client.post("/hold", content=body))
        await asyncio.wait_for(self.held.get(), 10)
        return task

    @asynccontextmanager
    async def holding(self, count, body=b""):
        tasks = [await self.hold(body) for _ in range(count)]
        yield
        self.release.set()
        assert [(await task).text for task in tasks] == [str(len(body))] * count


def assert_told_to_retry(response):
    assert (response.status_code, response.headers["retry-after"]) == (503, "1")


async def paced(chunks, size, pause):
    for _ in range(chunks):
        yield bytes(size)
        await asyncio.sleep(pause)


def test_requests_beyond_the_bound_are_refused_but_not_health_checks():
    async def scenario():
        site = Holding(max_requests=3)
        async with site.holding(3):
            for _ in range(5):
                assert_told_to_retry(await site.client.get("/v1/series"))
            assert [(await site.client.get(path)).status_code for path in ("/healthz", "/readyz")] == [200, 200]
        site.release.clear()
        async with site.holding(2):
            assert (await site.client.get("/v1/series")).status_code == 200

    asyncio.run(scenario())


def test_large_bodies_share_a_budget_that_small_ones_do_not_need():
    async def scenario():
        site, largest = Holding(max_requests=100), bytes(MAX_BODY_BYTES)
        for _ in range(2):  # the second round shows that the first, with its refusals, gave everything back
            site.release.clear()
            async with site.holding(MAX_BYTES_IN_FLIGHT // MAX_BODY_BYTES, largest):
                assert_told_to_retry(await site.client.post("/", content=bytes(100_000)))
                assert_told_to_retry(await site.client.post("/", content=paced(10, 10_000, 0)))
                assert (await site.client.post("/", content=bytes(1000))).text == "1000"

    asyncio.run(scenario())


@pytest.mark.parametrize(("size", "pause"), [(1_000_000, 60), (1, 0.01)], ids=["stalled", "dripping"])
def test_a_slow_upload_gives_up_its_slot(size, pause):
    async def scenario():
        site = Holding(max_requests=1, stall_seconds=0.1)
        response = await site.client.post("/", content=paced(1000, size, pause))
        assert (response.status_code, response.headers["connection"]) == (408, "close")
        assert (await site.client.get("/")).status_code == 200

    asyncio.run(asyncio.wait_for(scenario(), 5))


def test_a_steady_upload_may_take_long():
    site = Holding(max_requests=1, stall_seconds=0.4)
    assert asyncio.run(site.client.post("/", content=paced(30, 10_000, 0.02))).text == "300000"


def test_a_fault_is_logged_and_not_shown(caplog):
    site = Holding(max_requests=1)
    for _ in range(2):
        response = asyncio.run(site.client.get("/fault"))
        assert (response.status_code, "private" in response.text) == (500, False)
    assert "KeyError: 'private'" in caplog.text


def test_a_request_cut_off_by_the_end_of_draining_is_told_to_retry():
    async def scenario():
        task = await Holding(max_requests=1).hold()
        task.cancel()
        assert_told_to_retry(await task)

    asyncio.run(scenario())
