"""Putting the series of a backup into the store, each atomically, and beside a service that may be writing."""

import os
import sys
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from enum import Enum
from functools import partial
from itertools import islice

from motecast.service.backup.access import SERIES_AT_ONCE, patiently
from motecast.service.backup.records import Saved
from motecast.service.engine.entries import entry_of
from motecast.service.engine.fleet import load
from motecast.service.engine.running import now
from motecast.service.errors import MotecastError, UnavailableError
from motecast.service.series.record import Series
from motecast.service.store.header import Header
from motecast.service.store.store import Store

_EXAMPLES = 5
_LEASE_SECONDS = 2


class Outcome(Enum):
    CREATED = "restored"
    REPLACED = "replaced"
    SAME = "already as in the backup"
    NEWER = "left alone, being newer than in the backup"
    OLDER = "left alone, though older than in the backup"
    DAMAGED = "left alone, though damaged"


class Restorer:
    def __init__(self, replace: bool) -> None:
        self._replace, self._name = replace, f"restore:{os.urandom(8).hex()}"
        self.counts = Counter[Outcome]()
        self.examples = defaultdict[Outcome, list[str]](list)

    async def restore(self, store: Store, records: Iterable[Saved], advance: Callable[[int], None]) -> None:
        remaining = iter(records)
        while page := {record.series.id: record for record in islice(remaining, SERIES_AT_ONCE)}:
            size = len(page)
            await patiently(partial(self._settle, store, page))
            advance(size)

    async def _settle(self, store: Store, pending: dict[str, Saved]) -> None:
        """Takes each series out of `pending` once it is dealt with, so that another try starts with the rest."""
        heads = await store.heads(list(pending))
        if heads and not self._replace:
            for series_id, found in zip(heads, await store.load_with_logs(list(heads)), strict=True):
                if isinstance(found, MotecastError):
                    self._note(pending, series_id, Outcome.DAMAGED)
                elif found[0].version:
                    self._note(pending, series_id, _compared(found[0], pending[series_id].series))
            heads = {}  # so that what is left can only be created

        writes = []
        for series_id, record in pending.items():
            series = record.series._replace(token=os.urandom(8))
            token, header = heads.get(series_id, (b"", None))
            if token:
                series = series._replace(version=_version_over(header, series.version))
            writes.append(record._replace(series=series).as_write(token))
        if remote := [series_id for series_id, record in pending.items() if record.is_from_remote_write]:
            await store.admit(remote, sys.maxsize)
        outcomes = await store.commit(writes, self._name) if writes else []
        stored = [commit.after for (commit, _), is_stored in zip(writes, outcomes, strict=True) if is_stored]
        for series in stored:
            self._note(pending, series.id, Outcome.REPLACED if series.id in heads else Outcome.CREATED)
        await _rank(store, stored)
        if pending:
            if self._replace:  # a busy series would win every race
                await store.lease(list(pending), self._name, _LEASE_SECONDS)
            raise UnavailableError(f"other writers keep series {next(iter(pending))!r} busy")

    def _note(self, pending: dict[str, Saved], series_id: str, outcome: Outcome) -> None:
        del pending[series_id]
        self.counts[outcome] += 1
        if self.counts[outcome] <= _EXAMPLES:
            self.examples[outcome].append(series_id)


def _compared(stored: Series, saved: Series) -> Outcome:
    if stored.version == saved.version:
        return Outcome.DAMAGED if stored.is_damaged and not saved.is_damaged else Outcome.SAME
    return Outcome.NEWER if stored.version > saved.version else Outcome.OLDER


def _version_over(stored: Header | None, saved: int) -> int:
    """Clients and the fleet index rely on a version never going back."""
    if stored and stored.version <= saved:
        return saved
    return max(now(), (stored.version if stored else saved) + 1)


async def _rank(store: Store, restored: Sequence[Series]) -> None:
    """The service would mend the index by itself, but within one request for the whole fleet."""
    moment = now()
    await store.ranking.write({series.id: entry_of(series, moment) for series in await load(store, restored)})
