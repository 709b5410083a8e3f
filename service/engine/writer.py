"""Applying changes: plan, run the model, commit, and start again wherever another writer came first."""

import asyncio
import logging
import random
import secrets
import time
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import partial
from typing import NamedTuple

from motecast.service.catalogue import DEFAULT, Catalogue
from motecast.service.engine.cache import SeriesCache
from motecast.service.engine.entries import entry_of, is_due
from motecast.service.engine.lanes import LIVE_WAIT_SECONDS, Lane, Verdict
from motecast.service.engine.running import compute, now
from motecast.service.errors import MotecastError, TooLargeError, UnavailableError, UnknownSeriesError
from motecast.service.series.appending import plan_appends
from motecast.service.series.delivery import Delivery, Receipt
from motecast.service.series.draft import Draft
from motecast.service.series.planning import Change, Outcome, Plan, plan_with_log
from motecast.service.series.record import Series
from motecast.service.series.updating import carry_out
from motecast.service.store.store import Store, Write, prepare

PATIENCE_SECONDS = 30
BULK_ROWS = 256  # a delivery this long takes the bulk lane, so that live updates do not queue behind it
_LONG_WORK = 4000  # values for the model: some tens of milliseconds
_LAST_PART = 64  # series, at most
_MOST_REPAIRS = 256  # waiting at a time

# The series that were not stored, each with its error, or None if another writer came first.
_Unstored = dict[str, MotecastError | None]


class _Job(NamedTuple):
    id: str
    change: Change
    is_bulk: bool
    first_try: float
    conflicts: int = 0


def _rows_in(job: _Job) -> int:
    return len(job.change.stamps) if isinstance(job.change, Delivery) else 1


def _job_of(series_id: str, change: Change) -> _Job:
    return _Job(series_id, change, isinstance(change, Delivery) and len(change.stamps) >= BULK_ROWS, time.monotonic())


def _parts_of(plans: Sequence[Plan]) -> Iterator[Sequence[Plan]]:
    """Few, as each call of the model has its cost, and shrinking, as nothing overlaps with storing the last."""
    left = sorted(plans, key=lambda plan: plan.snapshot_stage is None)  # snapshots advance in one call
    while left:
        size = len(left) * 2 // 3 if len(left) > _LAST_PART else len(left)
        yield left[:size]
        left = left[size:]


class Writer:
    def __init__(self, store: Store, catalogue: Catalogue, cache: SeriesCache) -> None:
        self._store, self._catalogue, self._cache = store, catalogue, cache
        self._name = secrets.token_hex(8)
        self._live = Lane[_Job, Receipt](
            partial(self._apply, is_bulk=False), lambda job: 3 + _rows_in(job), 2304, LIVE_WAIT_SECONDS
        )
        self._bulk = Lane[_Job, Receipt](partial(self._apply, is_bulk=True), lambda job: 500 + _rows_in(job), 20_000)
        self._repairing = set[str]()

    def submit(self, series_id: str, change: Change) -> "asyncio.Future[Outcome]":
        job = _job_of(series_id, change)
        return (self._bulk if job.is_bulk else self._live).submit(job)

    async def apply_all(self, changes: Sequence[tuple[str, Change]]) -> list[Outcome]:
        jobs = [_job_of(*change) for change in changes]
        live = iter(await self._live.run_all([job for job in jobs if not job.is_bulk]))
        bulk = iter(await self._bulk.run_all([job for job in jobs if job.is_bulk]))
        return [next(bulk if job.is_bulk else live) for job in jobs]

    def repair(self, series_id: str) -> None:
        """Write a damaged series afresh, in the background. If that fails, the next reading of it tries again."""

        def unchanged(draft: Draft, _: Receipt) -> Draft:
            if not draft.definition.fingerprint:  # deleted meanwhile
                raise UnknownSeriesError(series_id)
            return draft

        if series_id not in self._repairing and len(self._repairing) < _MOST_REPAIRS:
            logging.getLogger(__name__).warning("Series %r is damaged, and is rebuilt from its log.", series_id)
            self._repairing.add(series_id)
            outcome = self._bulk.resubmit(_Job(series_id, unchanged, True, time.monotonic()))
            outcome.add_done_callback(lambda _: self._repairing.discard(series_id))

    async def _again(self, job: _Job) -> Outcome:
        """Try a job again, without holding up its lane meanwhile."""
        if job.conflicts > 1:  # the first only shows that the cache was behind
            if time.monotonic() > job.first_try + PATIENCE_SECONDS and job.conflicts > 5:
                return UnavailableError("other writers keep this series busy; it is safe to send the request again")
            await asyncio.sleep(random.uniform(0, min(0.001 * job.conflicts**2, 0.1)))
        return await (self._bulk if job.is_bulk else self._live).resubmit(job)

    async def _apply(self, jobs: Sequence[_Job], is_bulk: bool) -> list[Verdict[Receipt]]:
        pending = defaultdict[str, list[_Job]](list)
        for job in jobs:
            pending[job.id].append(job)
        verdicts: dict[str, Sequence[Verdict[Receipt]]] = {}
        plans = []
        for series_id, plan in (await self._within_cap(await self._plan(pending))).items():
            if isinstance(plan, MotecastError):
                verdicts[series_id] = [plan] * len(pending[series_id])
            elif not is_bulk and plan.work > _LONG_WORK:
                verdicts[series_id] = [partial(self._again, job._replace(is_bulk=True)) for job in pending[series_id]]
            else:
                plans.append(plan)
                verdicts[series_id] = plan.outcomes
        started, holder, starved = time.monotonic(), f"{self._name}:{is_bulk}", []
        for key, error in (await self._carry_out(plans, holder)).items():
            verdicts[key] = [
                error or partial(self._again, job._replace(conflicts=job.conflicts + 1)) for job in pending[key]
            ]
            if not error and (is_bulk or max(job.conflicts for job in pending[key]) > 3):
                starved.append(key)
        if starved:  # long work would lose to every live update for ever, so it asks the other writers to wait for it
            await self._store.lease(starved, holder, 0.5 + 3 * (time.monotonic() - started))
        in_order = {series_id: iter(each) for series_id, each in verdicts.items()}
        return [next(in_order[job.id]) for job in jobs]

    async def _plan(self, pending: dict[str, list[_Job]]) -> dict[str, Plan | MotecastError]:
        # A cached series is trusted here, since the commit fails if it is behind.
        known = {series_id: self._cache.get(series_id) for series_id in pending}
        if unknown := [series for series in known.values() if not series.version]:
            known |= {found.id: found for found in await self._store.refresh(unknown) if isinstance(found, Series)}
        changes, moment = {key: [job.change for job in jobs] for key, jobs in pending.items()}, now()
        plans = dict[str, Plan | MotecastError](plan_appends(known, changes, self._catalogue, moment))
        if others := [series_id for series_id in pending if series_id not in plans]:
            loaded = await self._store.load_each(others)

            def plan_others() -> None:
                for key, found in zip(others, loaded, strict=True):
                    if isinstance(found, MotecastError):
                        plans[key] = found
                    else:
                        plans[key] = plan_with_log(*found, changes[key], self._catalogue, moment)

            rows = sum(1000 + known[key].tally.rows + sum(map(_rows_in, pending[key])) for key in others)
            await compute(plan_others, is_long=rows > 5 * _LONG_WORK)
        return plans

    async def _within_cap(self, plans: dict[str, Plan | MotecastError]) -> dict[str, Plan | MotecastError]:
        new = [key for key, it in plans.items() if isinstance(it, Plan) and it.is_change and not it.before.version]
        try:
            if new and (refused := await self._store.without_room(new)):
                full = f"the limit of {self._store.max_series:,} series is reached; delete some, or raise --max-series"
                plans |= dict.fromkeys(refused, TooLargeError(full))
        except UnavailableError as error:
            plans |= dict.fromkeys(new, error)
        return plans

    async def _carry_out(self, plans: Sequence[Plan], holder: str) -> _Unstored:
        """Many go in parts and in a thread, so that Redis stores each part while the model runs on the next."""
        if len(plans) <= _LAST_PART:
            return await self._commit(await self._writes_of(plans, is_long=False), holder)
        commits = list[asyncio.Task[_Unstored]]()
        try:
            for part in _parts_of(plans):
                writes = await self._writes_of(part, is_long=True)
                commits.append(asyncio.create_task(self._commit(writes, holder)))
        finally:
            parts = await asyncio.gather(*commits)
        return {key: error for part in parts for key, error in part.items()}

    async def _writes_of(self, plans: Sequence[Plan], *, is_long: bool) -> list[Write]:
        def run() -> list[Write]:
            return [prepare(commit) for commit in carry_out(plans, now()) if commit.after is not commit.before]

        # Now and then an update makes a forecast for the track record, which a trained model takes long over.
        is_trained = any(plan.definition.settings.model != DEFAULT for plan in plans)
        return await compute(run, is_long=is_long or is_trained or sum(plan.work for plan in plans) > _LONG_WORK / 2)

    async def _commit(self, writes: Sequence[Write], holder: str) -> _Unstored:
        outcomes = await self._store.commit_each(writes, holder) if writes else []
        entries, unstored, moment = {}, {}, now()
        for (commit, _), outcome in zip(writes, outcomes, strict=True):
            if outcome is True:
                self._cache.put(commit.after)
                if is_due(commit, moment):
                    entries[commit.after.id] = entry_of(commit.after, moment)
            else:
                self._cache.drop(commit.after.id)
                unstored[commit.after.id] = outcome or None
        if entries:
            await self._store.ranking.write(entries)
        return unstored
