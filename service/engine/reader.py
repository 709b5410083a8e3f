"""Reading series and answering questions about them. Nothing here writes to the store."""

import asyncio
from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

from motecast.service.catalogue import DEFAULT, Catalogue
from motecast.service.engine.cache import SeriesCache
from motecast.service.engine.lanes import LIVE_WAIT_SECONDS, Lane
from motecast.service.engine.running import compute, now
from motecast.service.errors import MotecastError, UnknownSeriesError
from motecast.service.series.outlook import Answer, Question, answer_all
from motecast.service.series.planning import plan_with_log
from motecast.service.series.record import Log, Series
from motecast.service.series.updating import carry_out
from motecast.service.store.store import Store

_LONG_HORIZON = 256
_LONG_WORK = 2000
_BATCH = 2048  # by weight
_REBUILT_BYTES = 64 * 2**20


class _Job(NamedTuple):
    id: str
    question: Question


def _steps_in(job: _Job) -> int:
    return job.question.horizon if isinstance(job.question.horizon, int) else _LONG_HORIZON


def _weight_of(job: _Job) -> int:
    return min(8 + _steps_in(job), _BATCH)


def _is_trained(series: Series) -> bool:
    """Such a model calls its network at every step of every path."""
    return series.definition.settings.model != DEFAULT


class Reader:
    def __init__(self, store: Store, catalogue: Catalogue, cache: SeriesCache) -> None:
        self._store, self._catalogue, self._cache = store, catalogue, cache
        # Series replayed under a model that has changed. The store keeps the old state until the next write.
        self._rebuilt = SeriesCache(_REBUILT_BYTES)
        self._short = Lane[_Job, Answer](partial(self._answer, is_long=False), _weight_of, _BATCH, LIVE_WAIT_SECONDS)
        self._long = Lane[_Job, Answer](partial(self._answer, is_long=True), _weight_of, _BATCH)

    def submit(self, series_id: str, question: Question) -> "asyncio.Future[Answer | MotecastError]":
        job = _Job(series_id, question)
        is_long = _steps_in(job) >= _LONG_HORIZON or _is_trained(self._cache.get(series_id))
        return (self._long if is_long else self._short).submit(job)

    async def answer_all(self, ids: Sequence[str], question: Question) -> list[Answer | MotecastError]:
        return await self._long.run_all([_Job(series_id, question) for series_id in ids])

    async def stored(self, ids: Sequence[str]) -> list[Series | MotecastError]:
        found = await self._store.refresh([self._cache.get(series_id) for series_id in ids])
        for series in found:
            if isinstance(series, Series):
                self._cache.put(series)
        return [
            UnknownSeriesError(each.id) if isinstance(each, Series) and not each.version else each for each in found
        ]

    async def current(self, ids: Sequence[str]) -> list[Series | MotecastError]:
        """Each series with a state from its model as that is now."""
        found = await self.stored(ids)
        for i, series in enumerate(found):
            if isinstance(series, Series) and series.definition.grid:
                try:
                    fingerprint = self._catalogue.get(series.definition.settings.model).fingerprint
                    if fingerprint != series.definition.fingerprint or series.is_damaged:
                        found[i] = await self._replayed(series, fingerprint)
                except MotecastError as error:
                    found[i] = error
        return found

    async def with_log(self, series_id: str) -> tuple[Series, Log]:
        (found,) = await self._store.load_with_logs([series_id])
        if isinstance(found, MotecastError):
            raise found
        if not found[0].version:
            raise UnknownSeriesError(series_id)
        return found

    async def _replayed(self, stale: Series, fingerprint: str) -> Series:
        rebuilt = self._rebuilt.get(stale.id)
        if stale.is_damaged or (rebuilt.token, rebuilt.definition.fingerprint) != (stale.token, fingerprint):
            series, log = await self.with_log(stale.id)
            plan = plan_with_log(series, log, [], self._catalogue, now())
            (commit,) = await compute(lambda: carry_out([plan], now()), is_long=True)
            rebuilt = commit.after._replace(version=series.version, token=series.token)
            self._rebuilt.put(rebuilt)
        return rebuilt

    async def _answer(self, jobs: Sequence[_Job], is_long: bool) -> list[Answer | MotecastError]:
        found = await self.current([job.id for job in jobs])
        asked = [(series, job.question) for series, job in zip(found, jobs, strict=True) if isinstance(series, Series)]
        work = sum(
            _steps_in(job) * len(s.definition.columns)
            for s, job in zip(found, jobs, strict=True)
            if isinstance(s, Series)
        )
        is_long = is_long or work > _LONG_WORK or any(_is_trained(series) for series, _ in asked)
        answers = iter(await compute(lambda: answer_all(asked, self._catalogue, now()), is_long=is_long))
        return [next(answers) if isinstance(series, Series) else series for series in found]
