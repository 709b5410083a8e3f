"""Queues are bounded, and a large request takes turns with small ones."""

import asyncio

import pytest

from motecast.service.engine.lanes import MOST_BATCHES, Lane
from motecast.service.errors import UnavailableError
from tests.store.workers import synchronous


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
