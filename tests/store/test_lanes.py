"""Queues are bounded, and a large request takes turns with small ones."""

import asyncio
import threading

import pytest

from motecast.service.engine import fleet
from motecast.service.engine.lanes import MOST_BATCHES, Lane
from motecast.service.errors import UnavailableError
from motecast.service.series.outlook import Question
from tests.store.workers import hours, synchronous, workers


def held_lane(**options):
    """A lane of ten jobs a batch that doubles them once the gate opens, with the batches that it has taken."""
    gate, batches = asyncio.Event(), []

    async def handle(jobs):
        batches.append(jobs)
        await gate.wait()
        await asyncio.sleep(0)
        return [2 * job for job in jobs]

    return Lane(handle, lambda job: 1, 10, **options), gate, batches


@synchronous
async def test_a_full_queue_refuses_work_until_it_has_room():
    lane, gate, _ = held_lane()
    waiting = [lane.submit(job) for job in range(10 * MOST_BATCHES)]
    with pytest.raises(UnavailableError, match="too much work"):
        lane.submit(0)
    with pytest.raises(UnavailableError, match="too much work"):
        await lane.run_all([0])
    gate.set()
    assert await asyncio.gather(*waiting) == list(range(0, 20 * MOST_BATCHES, 2))
    assert await lane.submit(4) == 8


@synchronous
async def test_a_queue_that_does_not_move_refuses_work():
    lane, gate, _ = held_lane(longest_wait=0.05)
    waiting = [lane.resubmit(job) for job in range(11)]
    await asyncio.sleep(0.06)
    with pytest.raises(UnavailableError):
        lane.submit(0)
    gate.set()
    assert (await asyncio.gather(*waiting))[-1] == 20


@synchronous
async def test_a_request_larger_than_the_queue_is_served_and_lets_others_in_between():
    lane, gate, batches = held_lane()
    large = asyncio.create_task(lane.run_all(range(20 * MOST_BATCHES)))
    await asyncio.sleep(0.01)
    small = lane.submit(-1)
    gate.set()
    assert (await small, await large) == (-2, list(range(0, 40 * MOST_BATCHES, 2)))
    assert -1 in batches[1]


@synchronous
async def test_forecasts_of_many_series_are_made_off_the_event_loop(redis, catalogue):
    where = Question(1, lambda _: {"is_on_loop": threading.current_thread() is threading.main_thread()})
    async with workers(redis.url, catalogue) as (engine,):
        await engine.change_many([(series_id, hours(40)) for series_id in "ab"])
        assert (await engine.ask("a", where))["is_on_loop"]
        assert [answer["is_on_loop"] for answer in await engine.ask_many(["a", "b"], where)] == [False, False]


@synchronous
async def test_a_worker_makes_one_survey_at_a_time(redis, catalogue):
    async with workers(redis.url, catalogue) as (engine,):
        await engine.change("s", hours(40))
        read, events = engine.store.ranking.read, []

        async def noted_read(ids):
            events.append("read")
            return await read(ids)

        async def survey():
            events.append(len((await fleet.survey(engine.store, 5)).first))

        engine.store.ranking.read = noted_read
        await asyncio.gather(survey(), survey(), survey())
        assert events == ["read", 1] * 3
