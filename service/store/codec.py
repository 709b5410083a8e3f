"""The stored form of the parts of a series. docs/storage.md describes it."""

import struct
from functools import lru_cache

import cramjam
import numpy as np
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
_STRIDE = 16  # words that are compared at once, since most of a state stays as it is
_RANGE = struct.Struct("<II")


def encode_definition(definition: Definition) -> bytes:
    return _DEFINITION.dump_json(definition, exclude_defaults=True)


@lru_cache(maxsize=1024)  # most series of a fleet have one and the same
def decode_definition(content: bytes) -> Definition:
    return _DEFINITION.validate_json(content)


def progress_parts(progress: Progress | None) -> tuple[memoryview, ...]:
    """As it is stored, without a copy."""
    return (progress.carry.data, progress.state.buffer.data) if progress else ()


def decode_progress(content: bytes, offset: int, definition: Definition) -> Progress | None:
    if len(content) == offset:
        return None
    # The copy is aligned and writable, which the kernels were compiled for.
    words = np.frombuffer(content, np.float64, offset=offset).copy()
    carried = (1 + len(definition.columns)) * CARRY_WIDTH
    return Progress(words[:carried].reshape(-1, CARRY_WIDTH), State(definition.shape, words[carried:]))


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
    return _compressed(columns.tobytes()), _compressed(b"".join(progress_parts(log.snapshot)))


def decode_log(definition: Definition, archive: bytes, snapshot: bytes, tail: bytes) -> Log:
    width = len(definition.columns)
    table = np.frombuffer(_decompressed(archive), np.int64).reshape(2 + width, -1).T.copy()
    table[:, 0] = table[:, 0].cumsum()
    rows = Rows.joined([Rows(table), Rows.from_bytes(tail, width)])
    return Log(rows, decode_progress(_decompressed(snapshot), 0, definition))


@kernel
def _changed_ranges(old: Floats, new: Floats, offset: int) -> Integers:
    was, words = old.view(np.int64), new.view(np.int64)
    patch, size, at = np.empty(len(new) + 1, np.int64), 0, 0
    while at < len(new):
        if at + _STRIDE <= len(new):
            differences = 0
            for i in range(_STRIDE):
                differences |= was[np.uint64(at + i)] ^ words[np.uint64(at + i)]
            if not differences:
                at += _STRIDE
                continue
        while at < len(new) and was[at] == words[at]:
            at += 1
        start = end = at
        while at < min(end + _BRIDGED_WORDS, len(new)):
            if was[at] != words[at]:
                end = at + 1
            at += 1
        if end > start:
            patch[size] = offset + 8 * start + (8 * (end - start) << 32)
            for i in range(end - start):
                patch[size + 1 + i] = words[start + i]
            size += 1 + end - start
    return patch[:size]


def patch_between(old: Floats, new: Floats, front: bytes) -> bytes:
    """For states of one size that are stored after `front`: that, and the ranges in which they differ.

    Each range is its 32-bit offset and length, then its bytes.
    """
    return b"".join((_RANGE.pack(0, len(front)), front, _changed_ranges(old, new, len(front)).data))
