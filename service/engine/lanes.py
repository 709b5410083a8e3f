"""Gathering the jobs that are in flight together into batches."""

import asyncio
import math
import time
from collections import deque
from collections.abc import Awaitable, Callable, Coroutine, Sequence
from functools import partial
from typing import Generic, NamedTuple, TypeAlias, TypeVar

from motecast.service.errors import MotecastError, UnavailableError

Job = TypeVar("Job")
Result = TypeVar("Result")

# What became of a job: its result, its error, or how to go on with it outside the lane.
Verdict: TypeAlias = Result | MotecastError | partial[Coroutine[None, None, Result | MotecastError]]

MOST_BATCHES = 64  # that may wait in one lane
LIVE_WAIT_SECONDS = 5


class _Waiting(NamedTuple, Generic[Job, Result]):
    job: Job
    future: "asyncio.Future[Result | MotecastError]"
    weight: int
    since: float


class Lane(Generic[Job, Result]):
    """Runs one batch at a time. A lone job starts at once; jobs that arrive meanwhile form the next batch.

    New work is refused while the queue is full, or its oldest job has waited over `longest_wait` seconds.
    """

    def __init__(
        self,
        handle: Callable[[Sequence[Job]], Awaitable[Sequence[Verdict[Result]]]],
        weight_of: Callable[[Job], int],
        batch_weight: int,
        longest_wait: float = math.inf,
    ) -> None:
        self._handle, self._weight_of = handle, weight_of
        self._batch_weight, self._longest_wait = batch_weight, longest_wait
        self._waiting, self._waiting_weight = deque[_Waiting[Job, Result]](), 0
        self._elsewhere: dict[asyncio.Task[Result | MotecastError], asyncio.Future[Result | MotecastError]] = {}
        self._runner: asyncio.Task[None] | None = None

    def submit(self, job: Job) -> "asyncio.Future[Result | MotecastError]":
        self._check_room()
        return self.resubmit(job)

    def resubmit(self, job: Job) -> "asyncio.Future[Result | MotecastError]":
        """For work that has been let in already."""
        future, weight = asyncio.get_running_loop().create_future(), self._weight_of(job)
        self._waiting.append(_Waiting(job, future, weight, time.monotonic()))
        self._waiting_weight += weight
        if self._runner is None:
            self._runner = asyncio.create_task(self._run())
        return future

    async def run_all(self, jobs: Sequence[Job]) -> list[Result | MotecastError]:
        """The jobs of one request. They queue a batch at a time, so that other requests get their turns between."""
        if jobs:
            self._check_room()
        results, futures, full_at = [], [], self._waiting_weight + self._batch_weight
        for count, job in enumerate(jobs, start=1):
            futures.append(self.resubmit(job))
            if self._waiting_weight >= full_at or count == len(jobs):
                results += [await future for future in futures]
                if all(isinstance(result, UnavailableError) for result in results[-len(futures) :]):
                    return results + results[-1:] * (len(jobs) - count)
                futures, full_at = [], self._waiting_weight + self._batch_weight
        return results

    def _check_room(self) -> None:
        if self._waiting and (
            self._waiting_weight >= MOST_BATCHES * self._batch_weight
            or time.monotonic() - self._waiting[0].since > self._longest_wait
        ):
            raise UnavailableError("this worker has too much work waiting; it is safe to send the request again")

    async def _run(self) -> None:
        try:
            while self._waiting:
                await self._run_batch(self._take_batch())
        finally:
            self._runner = None

    def _take_batch(self) -> list[_Waiting[Job, Result]]:
        batch, weight = [], 0
        while self._waiting and weight < self._batch_weight:
            batch.append(self._waiting.popleft())
            weight += batch[-1].weight
        self._waiting_weight -= weight
        return batch

    async def _run_batch(self, batch: list[_Waiting[Job, Result]]) -> None:
        results: Sequence[Verdict[Result]]
        try:
            results = await self._handle([entry.job for entry in batch])
        except MotecastError as error:
            results = [error] * len(batch)
        except Exception as error:
            if len(batch) > 1:  # a fault in one job must not fail its neighbours, and every job is safe to repeat
                for entry in batch:
                    await self._run_batch([entry])
            elif not batch[0].future.done():
                batch[0].future.set_exception(error)
            return
        for (_, future, _, _), result in zip(batch, results, strict=True):
            if isinstance(result, partial):
                task = asyncio.create_task(result())
                self._elsewhere[task] = future
                task.add_done_callback(self._pass_on)
            elif not future.done():
                future.set_result(result)

    def _pass_on(self, task: "asyncio.Task[Result | MotecastError]") -> None:
        future = self._elsewhere.pop(task)
        if task.cancelled() or future.done():
            future.cancel()
        elif error := task.exception():
            future.set_exception(error)
        else:
            future.set_result(task.result())
