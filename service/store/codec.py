"""The stored form of the parts of a series. docs/architecture.md describes it."""

from functools import lru_cache

import cramjam
import numpy as np
from numpy.typing import NDArray
from pydantic import TypeAdapter

from motecast.models.arrays import Floats, Integers
from motecast.models.forecaster import State
from motecast.models.kernels import kernel
from motecast.service.series.record import Definition, Log, Progress
from motecast.service.series.rows import Rows
from motecast.service.series.stepping import CARRY_WIDTH

_DEFINITION = TypeAdapter(Definition)

# Two changed ranges this close, in words, are cheaper to write as one.
_BRIDGED_WORDS = 10


def encode_definition(definition: Definition) -> bytes:
    return _DEFINITION.dump_json(definition, exclude_defaults=True)


@lru_cache(maxsize=1024)  # most series of a fleet have one and the same
def decode_definition(content: bytes) -> Definition:
    return _DEFINITION.validate_json(content)


def _progress_parts(progress: Progress | None) -> tuple[Floats, ...]:
    return (progress.carry, progress.state.buffer) if progress else ()


def decode_progress(content: bytes, offset: int, definition: Definition) -> Progress | None:
    if len(content) == offset:
        return None
    # The copy is aligned and writable, which the kernels were compiled for.
    words = np.frombuffer(content, np.float64, offset=offset).copy()
    carried = (1 + len(definition.columns)) * CARRY_WIDTH
    return Progress(words[:carried].reshape(-1, CARRY_WIDTH), State(definition.shape, words[carried:]))


def encode_progress(progress: Progress | None) -> bytes:
    return b"".join(part.data for part in _progress_parts(progress))


def _compressed(words: bytes) -> bytes:
    """The first bytes of all words, then the second, and so on: like bytes compress far better together."""
    planes = np.frombuffer(words, np.uint8).reshape(-1, 8).T.tobytes()
    return bytes(cramjam.zstd.compress(planes, level=1))


def _decompressed(content: bytes) -> bytes:
    return np.frombuffer(bytes(cramjam.zstd.decompress(content)), np.uint8).reshape(8, -1).T.tobytes()


def encode_log(log: Log) -> tuple[bytes, bytes]:
    """The rows, column by column with stamps as differences, and the snapshot; both compressed."""
    columns = log.rows.table.T.copy()
    columns[0, 1:] = np.diff(columns[0])
    return _compressed(columns.tobytes()), _compressed(encode_progress(log.snapshot))


def decode_log(definition: Definition, archive: bytes, snapshot: bytes, tail: bytes) -> Log:
    width = len(definition.columns)
    table = np.frombuffer(_decompressed(archive), np.int64).reshape(2 + width, -1).T.copy()
    table[:, 0] = table[:, 0].cumsum()
    rows = Rows.joined([Rows(table), Rows.from_bytes(tail, width)])
    return Log(rows, decode_progress(_decompressed(snapshot), 0, definition))


@kernel
def _changed_ranges(old: Integers, new: Integers) -> Integers:
    patch, size, at = np.empty(2 * len(new), np.int64), 0, 0
    while at < len(new):
        if old[at] == new[at]:
            at += 1
            continue
        start = end = at
        while at < min(end + _BRIDGED_WORDS, len(new)):
            if old[at] != new[at]:
                end = at + 1
            at += 1
        patch[size] = 8 * start + (8 * (end - start) << 32)
        patch[size + 1 : size + 1 + end - start] = new[start:end]
        size += 1 + end - start
    return patch[:size]


def patch_between(old: bytes, new: bytes) -> bytes:
    """The ranges that differ between two states of one size: for each, 32-bit offset and length, then bytes."""
    words: NDArray[np.int64] = _changed_ranges(np.frombuffer(old, np.int64), np.frombuffer(new, np.int64))
    return words.tobytes()
