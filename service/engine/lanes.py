"""Gathering the jobs that are in flight together into batches."""

import asyncio
from collections import deque
from collections.abc import Awaitable, Callable, Coroutine, Sequence
from functools import partial
from typing import Generic, TypeAlias, TypeVar

from motecast.service.errors import MotecastError

Job = TypeVar("Job")
Result = TypeVar("Result")

# What became of a job: its result, its error, or how to go on with it outside the lane.
Verdict: TypeAlias = Result | MotecastError | partial[Coroutine[None, None, Result | MotecastError]]


class Lane(Generic[Job, Result]):
    """Runs one batch at a time. A lone job starts at once; jobs that arrive meanwhile form the next batch."""

    def __init__(
        self,
        handle: Callable[[Sequence[Job]], Awaitable[Sequence[Verdict[Result]]]],
        weight_of: Callable[[Job], int],
        batch_weight: int,
    ) -> None:
        self._handle = handle
        self._weight_of = weight_of
        self._batch_weight = batch_weight
        self._waiting = deque[tuple[Job, asyncio.Future[Result | MotecastError]]]()
        self._elsewhere: dict[asyncio.Task[Result | MotecastError], asyncio.Future[Result | MotecastError]] = {}
        self._runner: asyncio.Task[None] | None = None

    def submit(self, job: Job) -> "asyncio.Future[Result | MotecastError]":
        future = asyncio.get_running_loop().create_future()
        self._waiting.append((job, future))
        if self._runner is None:
            self._runner = asyncio.create_task(self._run())
        return future

    async def _run(self) -> None:
        try:
            while self._waiting:
                await self._run_batch(self._take_batch())
        finally:
            self._runner = None

    def _take_batch(self) -> list[tuple[Job, "asyncio.Future[Result | MotecastError]"]]:
        batch, weight = [], 0
        while self._waiting and weight < self._batch_weight:
            batch.append(self._waiting.popleft())
            weight += self._weight_of(batch[-1][0])
        return batch

    async def _run_batch(self, batch: list[tuple[Job, "asyncio.Future[Result | MotecastError]"]]) -> None:
        results: Sequence[Verdict[Result]]
        try:
            results = await self._handle([job for job, _ in batch])
        except MotecastError as error:
            results = [error] * len(batch)
        except Exception as error:
            if len(batch) > 1:  # a fault in one job must not fail its neighbours, and every job is safe to repeat
                for entry in batch:
                    await self._run_batch([entry])
            elif not batch[0][1].done():
                batch[0][1].set_exception(error)
            return
        for (_, future), result in zip(batch, results, strict=True):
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
