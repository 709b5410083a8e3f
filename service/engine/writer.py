"""Applying changes: plan, run the model, commit, and start again wherever another writer came first."""

import asyncio
import random
from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from motecast.service.catalogue import Catalogue
from motecast.service.engine.cache import SeriesCache
from motecast.service.engine.lanes import Lane
from motecast.service.engine.running import compute, now, reaching_redis
from motecast.service.errors import MotecastError, UnavailableError
from motecast.service.series.delivery import Delivery, Receipt
from motecast.service.series.planning import Change, Outcome, Plan, plan_append, plan_with_log
from motecast.service.series.record import Series
from motecast.service.series.updating import carry_out, work_in
from motecast.service.store.store import Store, Write, prepare

ATTEMPTS = 40
BULK_ROWS = 256  # a delivery this long takes the bulk lane, so that live updates do not queue behind it
_LONG_WORK = 2000


class _Job(NamedTuple):
    id: str
    change: Change


def _rows_in(job: _Job) -> int:
    return len(job.change.stamps) if isinstance(job.change, Delivery) else 1


class Writer:
    def __init__(self, store: Store, catalogue: Catalogue, cache: SeriesCache) -> None:
        self._store, self._catalogue, self._cache = store, catalogue, cache
        self._live = Lane[_Job, Receipt](self._apply, lambda job: 8 + _rows_in(job), 2304)
        self._bulk = Lane[_Job, Receipt](self._apply_bulk, _rows_in, 20_000)
        self._in_bulk: set[str] = set()

    def submit(self, series_id: str, change: Change) -> "asyncio.Future[Outcome]":
        job = _Job(series_id, change)
        # Live updates of a series that is being imported wait their turn, or they would void the import forever.
        is_bulk = _rows_in(job) >= BULK_ROWS or series_id in self._in_bulk
        return (self._bulk if is_bulk else self._live).submit(job)

    async def _apply_bulk(self, jobs: Sequence[_Job]) -> list[Outcome]:
        self._in_bulk = {job.id for job in jobs}
        try:
            return await self._apply(jobs)
        finally:
            self._in_bulk = set()

    async def _apply(self, jobs: Sequence[_Job]) -> list[Outcome]:
        pending = defaultdict[str, list[Change]](list)
        for series_id, change in jobs:
            pending[series_id].append(change)
        outcomes: dict[str, Sequence[Outcome]] = {}
        with reaching_redis():
            for attempt in range(ATTEMPTS):
                outcomes |= await self._attempt({key: pending[key] for key in pending if key not in outcomes})
                if len(outcomes) == len(pending):
                    break
                # The first conflict only shows that the cache was behind.
                await asyncio.sleep(random.uniform(0, 0.001 * attempt))
        busy = UnavailableError("other writers keep changing this series; it is safe to send the request again")
        in_order = {key: iter(outcomes.get(key) or [busy] * len(changes)) for key, changes in pending.items()}
        return [next(in_order[job.id]) for job in jobs]

    async def _attempt(self, pending: dict[str, list[Change]]) -> dict[str, Sequence[Outcome]]:
        """The outcomes for the series that need no further attempt."""
        settled: dict[str, Sequence[Outcome]] = {}
        plans = await self._plan(pending, settled)

        def run() -> list[Write]:
            return [prepare(commit) for commit in carry_out(plans, now()) if commit.after is not commit.before]

        writes = await compute(run, is_long=work_in(plans) > _LONG_WORK)
        settled |= {plan.before.id: plan.outcomes for plan in plans}
        for (commit, _), is_stored in zip(writes, await self._store.commit(writes) if writes else [], strict=True):
            if is_stored:
                self._cache.put(commit.after)
            else:
                self._cache.drop(commit.after.id)
                del settled[commit.after.id]
        return settled

    async def _plan(self, pending: dict[str, list[Change]], settled: dict[str, Sequence[Outcome]]) -> list[Plan]:
        # A cached series is trusted here, since the commit fails if it is behind.
        known = {series_id: self._cache.get(series_id) for series_id in pending}
        if unknown := [series for series in known.values() if not series.version]:
            known |= {found.id: found for found in await self._store.refresh(unknown) if isinstance(found, Series)}
        moment, catalogue = now(), self._catalogue
        appends = {key: plan_append(known[key], changes, catalogue, moment) for key, changes in pending.items()}
        plans = [plan for plan in appends.values() if plan]
        if not (others := [series_id for series_id, plan in appends.items() if plan is None]):
            return plans
        loaded = await self._store.load_with_logs(others)

        def plan_others() -> None:
            for series_id, found in zip(others, loaded, strict=True):
                if isinstance(found, MotecastError):
                    settled[series_id] = [found] * len(pending[series_id])
                else:
                    plans.append(plan_with_log(*found, pending[series_id], catalogue, moment))

        rows = sum(_rows_in(_Job(key, change)) + 200 for key in others for change in pending[key])
        await compute(plan_others, is_long=rows > _LONG_WORK)
        return plans
