"""Between a series and the contents of its keys. Nothing leaves here for a kernel until its checksum holds."""

import time
import zlib
from functools import lru_cache

import numpy as np
from xxhash import xxh3_64_digest

from motecast.service.errors import NotReadyError
from motecast.service.limits import MAX_MAGNITUDE
from motecast.service.series.record import Definition, Log, Progress, Series, Tally
from motecast.service.series.rows import Rows
from motecast.service.series.updating import Commit
from motecast.service.store import codec
from motecast.service.store.header import FORMAT, HEADER_BYTES, decode_header, encode_header, later_format_of

_SEAL_BYTES = 8
_FURTHEST_STAMP = 2**58  # microseconds: beyond the year 9999

# A commit as the arguments of its script.
Write = tuple[Commit, tuple[bytes, ...]]


def _sealed(content: bytes) -> bytes:
    return xxh3_64_digest(content) + content


def _unsealed(stored: bytes) -> bytes | None:
    content = stored[_SEAL_BYTES:]
    return content if xxh3_64_digest(content) == stored[:_SEAL_BYTES] else None


def damage_to(series_id: str, part: str) -> NotReadyError:
    return NotReadyError(
        f"the stored {part} of series {series_id!r} is damaged; "
        "delete the series, then restore it from a backup or post its history again"
    )


def _state_or_patch(old: Progress | None, series: Series) -> tuple[bytes, bytes]:
    new, body = series.progress, codec.progress_parts(series.progress)
    header = encode_header(series, body)
    if old and new and old.carry.size == new.carry.size and old.state.buffer.size == new.state.buffer.size:
        return b"", codec.patch_between(old.state.buffer, new.state.buffer, header + body[0])
    return b"".join((header, *body)), b""


def prepare(commit: Commit) -> Write:
    """Encode a commit. This is the costly part of a write, and needs no connection."""
    before, after, appended, log = commit
    rows = appended.table.tobytes()
    after = after._replace(tail_check=zlib.crc32(rows, 0 if log else before.tail_check))
    # A state that goes with a new log is written whole, which mends any damage to it.
    state, patch = _state_or_patch(None if log else before.progress, after)
    is_redefined = log or after.definition is not before.definition
    definition = _sealed(codec.encode_definition(after.definition)) if is_redefined else b""
    archive, snapshot = map(_sealed, codec.encode_log(log)) if log else (b"", b"")
    arguments = before.token, after.token, state, patch, rows, definition, archive, snapshot
    return Commit(before, after, appended, log), arguments


def unpack_series(series_id: str, token: bytes, state: bytes, stored_definition: bytes) -> Series:
    """A damaged state gives a series without progress, and without a version if its header is lost too."""
    if stored_format := later_format_of(state):
        raise NotReadyError(
            f"series {series_id!r} is stored in format {stored_format}, and this release reads format {FORMAT}; "
            "use the release that wrote it"
        )
    if (definition_json := _unsealed(stored_definition)) is None:
        raise damage_to(series_id, "definition")
    definition = codec.decode_definition(definition_json)
    if (header := decode_header(state)) is None:
        return Series(series_id, definition, token=token, is_damaged=True)
    is_whole = header.vouches_for(state)
    progress = codec.decode_progress(state, HEADER_BYTES, definition) if is_whole else None
    is_damaged = not is_whole or (progress is None and definition.grid is not None)
    return Series(
        series_id,
        definition,
        header.tally,
        progress,
        header.score,
        header.version,
        token,
        header.tail_check,
        is_damaged,
    )


def unpack_log(series: Series, stored_archive: bytes, stored_snapshot: bytes, tail: bytes) -> tuple[Series, Log]:
    """The log, less a damaged snapshot, and the series with whatever its damaged header no longer tells."""
    archive, snapshot = _unsealed(stored_archive), _unsealed(stored_snapshot)
    is_tail_whole = zlib.crc32(tail) == series.tail_check if series.version else _is_plausible(series.definition, tail)
    if archive is None or not is_tail_whole:
        raise damage_to(series.id, "log")
    log = codec.decode_log(series.definition, archive, _no_snapshot() if snapshot is None else snapshot, tail)
    if not series.version:
        series = series._replace(tally=_tally_of(series.definition, log), version=time.time_ns() // 1000)
    return series._replace(is_damaged=True) if snapshot is None else series, log


@lru_cache
def _no_snapshot() -> bytes:
    return codec.encode_log(Log())[1]


def _is_plausible(definition: Definition, tail: bytes) -> bool:
    """For a tail whose checksum was lost with the header."""
    try:
        rows = Rows.from_bytes(tail, len(definition.columns))
    except ValueError:
        return False
    stamps = rows.stamps
    is_ordered = ((stamps > -_FURTHEST_STAMP) & (stamps < _FURTHEST_STAMP)).all() and (np.diff(stamps) >= 0).all()
    return bool(is_ordered and not (np.abs(rows.values) > MAX_MAGNITUDE).any())


def _tally_of(definition: Definition, log: Log) -> Tally:
    stamps = log.rows.stamps
    if not len(stamps):
        return Tally()
    steps = definition.steps_of(stamps) if definition.grid else np.zeros(1, np.int64)
    return Tally(len(stamps), len(np.unique(steps)), 0, int(stamps[-1]), int(steps[-1]))
