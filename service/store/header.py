"""The first bytes of a stored state, and the checksums by which damage is found."""

import struct
import zlib
from collections.abc import Sequence
from typing import NamedTuple

from xxhash import xxh3_64

from motecast.service.series.record import Series, Tally

FORMAT = 1
_LAST_FORMAT = 255  # a larger number is garbage
_MAGIC = b"MOTE"
_START = _MAGIC + FORMAT.to_bytes(4, "little")

# The scripts read the token at bytes 8 to 15. The header's own checksum covers these fields, and follows them.
_FIELDS = struct.Struct("<8sq3I2qd2I")
_FIELDS_END = len(_START) + _FIELDS.size
HEADER_BYTES = _FIELDS_END + 4


class Header(NamedTuple):
    version: int
    tally: Tally
    score: float
    body_check: int
    tail_check: int

    def vouches_for(self, state: bytes) -> bool:
        return state.startswith(_START) and _body_check_of(memoryview(state)[HEADER_BYTES:]) == self.body_check


def _body_check_of(*parts: memoryview) -> int:
    digest = xxh3_64()
    for part in parts:
        digest.update(part)
    return digest.intdigest() & 0xFFFF_FFFF


def _check_of(fields: bytes) -> bytes:
    return zlib.crc32(fields).to_bytes(4, "little")


def encode_header(series: Series, body: Sequence[memoryview]) -> bytes:
    checks = _body_check_of(*body), series.tail_check
    fields = _FIELDS.pack(series.token, series.version, *series.tally, series.anomaly_score, *checks)
    return _START + fields + _check_of(fields)


def decode_header(state: bytes) -> Header | None:
    """None unless it is whole and of this format."""
    fields = state[len(_START) : _FIELDS_END]
    if state[_FIELDS_END:HEADER_BYTES] != _check_of(fields):
        return None
    _, version, *tally, score, body_check, tail_check = _FIELDS.unpack(fields)
    return Header(version, Tally(*tally), score, body_check, tail_check)


def later_format_of(state: bytes) -> int | None:
    """A later format must fail this one's header check, which tells it from a flipped bit in the number."""
    number = int.from_bytes(state[len(_MAGIC) : len(_START)], "little")
    is_later = FORMAT < number <= _LAST_FORMAT and state.startswith(_MAGIC) and not decode_header(state)
    return number if is_later else None
