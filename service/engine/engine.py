"""The engine: everything that can be done to series, behind one object."""

from collections.abc import Sequence
from typing import Any, TypeVar

from motecast.service.catalogue import Catalogue
from motecast.service.engine.cache import SeriesCache
from motecast.service.engine.reader import Reader
from motecast.service.engine.running import compute, now
from motecast.service.engine.writer import Writer
from motecast.service.errors import MotecastError, UnknownSeriesError
from motecast.service.series import status
from motecast.service.series.delivery import Receipt
from motecast.service.series.outlook import Answer, Question
from motecast.service.series.planning import Change, Outcome
from motecast.service.series.record import Log, Series
from motecast.service.series.retracing import timeline_of
from motecast.service.store.link import available
from motecast.service.store.store import Store

CACHE_BYTES = 256 * 2**20

Result = TypeVar("Result")


def _unless_error(result: Result | MotecastError) -> Result:
    if isinstance(result, MotecastError):
        raise result
    return result


class Engine:
    def __init__(self, store: Store, catalogue: Catalogue) -> None:
        self.store, self.catalogue = store, catalogue
        self._cache = SeriesCache(CACHE_BYTES)
        self._writer = Writer(store, catalogue, self._cache)
        self._reader = Reader(store, catalogue, self._cache)
        store.on_damage = self._writer.repair

    async def change(self, series_id: str, change: Change) -> Receipt:
        """Returns once the change is stored."""
        return _unless_error(await self._writer.submit(series_id, change))

    async def change_many(self, changes: Sequence[tuple[str, Change]]) -> list[Outcome]:
        return await self._writer.apply_all(changes)

    async def ask(self, series_id: str, question: Question) -> Answer:
        return _unless_error(await self._reader.submit(series_id, question))

    async def ask_many(self, ids: Sequence[str], question: Question) -> list[Answer | MotecastError]:
        return await self._reader.answer_all(ids, question)

    async def series(self, series_id: str) -> Series:
        return _unless_error((await self._reader.stored([series_id]))[0])

    async def missing(self, ids: Sequence[str]) -> list[str]:
        return [series_id for series_id, token in zip(ids, await self.store.tokens(ids), strict=True) if not token]

    async def admit(self, ids: Sequence[str], cap: int) -> list[str]:
        return await self.store.admit(ids, cap) if ids else []

    async def series_with_log(self, series_id: str) -> tuple[Series, Log]:
        return await self._reader.with_log(series_id)

    async def drift(self, series_id: str) -> dict[str, Any]:
        series = _unless_error((await self._reader.current([series_id]))[0])
        model = self.catalogue.get(series.definition.settings.model)
        return status.full_drift(series, model.beliefs(series.progress.state) if series.progress else [], now())

    async def timeline(self, series_id: str, target: str, limit: int) -> dict[str, Any]:
        series, log = await self._reader.with_log(series_id)
        return await compute(lambda: timeline_of(series, log, self.catalogue, target, limit), is_long=True)

    async def page(self, prefix: str, cursor: str | None, limit: int) -> tuple[list[Series], str | None]:
        """Series in the order of their ids, and the cursor for the next page if there is one."""
        ids = await self.store.ids(prefix, cursor, limit + 1)
        found = available(await self._reader.stored(ids[:limit]))
        return [series for series in found if isinstance(series, Series)], ids[limit - 1] if len(ids) > limit else None

    async def delete(self, series_id: str) -> None:
        existed = await self.store.delete(series_id)
        self._cache.drop(series_id)
        if not existed:
            raise UnknownSeriesError(series_id)

    async def ping(self) -> None:
        """Fails unless a write could be stored now."""
        await self.store.link.ping()
