"""Deleting the series that nobody has changed for a while.

A sweep does it, and not Redis' own expiry: that would cost every update three more commands, miss series that were
idle before the option was set, and go on deleting after it was unset.
"""

import asyncio
import logging
import time
from datetime import timedelta
from typing import TYPE_CHECKING

from motecast.service.errors import UnavailableError

if TYPE_CHECKING:
    from motecast.service.store.store import Store

_PAGE = 512
_SHORTEST_PAUSE, _LONGEST_PAUSE = 0.2, 600.0  # seconds between sweeps
_log = logging.getLogger(__name__)


async def sweep(store: "Store", changed_before: int) -> int:
    """Returns how many series it deleted. A version is the time of the write, in microseconds."""
    cursor, deleted = None, 0
    while page := await store.ids("", cursor, _PAGE):
        heads = await store.heads(page)
        idle = {key: token for key, (token, header) in heads.items() if header and header.version < changed_before}
        gone = await store.delete_unchanged(idle)
        await store.forget([*gone, *(series_id for series_id in page if series_id not in heads)])
        cursor, deleted = page[-1], deleted + len(gone)
        await asyncio.sleep(0.02)  # requests come first
    return deleted


async def keep_expiring(store: "Store", after: timedelta) -> None:
    pause = min(max(after.total_seconds() / 10, _SHORTEST_PAUSE), _LONGEST_PAUSE)
    while True:
        await asyncio.sleep(pause)
        try:
            has_turn = await store.take_turn("motecast:expiry:turn", pause)
            if has_turn and (deleted := await sweep(store, int((time.time() - after.total_seconds()) * 1e6))):
                _log.info("Deleted %d series that had not changed for %s.", deleted, after)
        except UnavailableError:
            continue  # requests report that Redis is away
        except Exception:
            _log.exception("Idle series could not be deleted.")
