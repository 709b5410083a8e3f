"""The backup file as a stream of checksummed frames, each a list of byte strings. docs/backups.md describes it."""

import hashlib
import struct
import zlib
from collections.abc import Iterator, Sequence
from typing import IO

from motecast.service.errors import MalformedError

FORMAT = 1
_MAGIC = b"MOTECAST BACKUP\n"

# A number has a checksum of its own, so that a damaged length is neither believed nor taken for a cut.
_NUMBER = struct.Struct("<QI")


def _encoded(number: int) -> bytes:
    return _NUMBER.pack(number, zlib.crc32(number.to_bytes(8, "little")))


class FrameWriter:
    def __init__(self, file: IO[bytes]) -> None:
        self._file, self._digest = file, hashlib.sha256()
        self._put(_MAGIC + _encoded(FORMAT))

    def write(self, parts: Sequence[bytes]) -> None:
        self._put(b"".join((_encoded(len(parts)), *(_encoded(len(part)) + part for part in parts))))
        self._put(self._digest.digest())

    def finish(self) -> None:
        """An empty frame marks the end, so that a file which is cut between two frames is not taken for whole."""
        self.write([])
        self._file.flush()

    def _put(self, content: bytes) -> None:
        self._digest.update(content)
        self._file.write(content)


class FrameReader:
    def __init__(self, file: IO[bytes], name: str) -> None:
        self._file, self._name = file, name
        self._digest, self._offset = hashlib.sha256(), 0

    def __iter__(self) -> Iterator[list[bytes]]:
        self._check_start()
        while parts := self._frame():
            yield parts
        if self._file.read(1):
            raise self._refusal(f"has other data after its end, at byte {self._offset:,}")

    def _check_start(self) -> None:
        start = self._file.read(len(_MAGIC))
        if not start:
            raise self._refusal("is empty")
        if not _MAGIC.startswith(start):
            raise MalformedError(
                f"{self._name} does not start as a Motecast backup does; give a file that `motecast backup` wrote, "
                "unpacked if it was compressed or encrypted since"
            )
        self._digest.update(start)
        self._offset = len(start)
        if (found := self._number()) != FORMAT:
            raise MalformedError(
                f"{self._name} is a backup of format {found}, and this release reads format {FORMAT}; "
                "use the release that wrote it"
            )

    def _frame(self) -> list[bytes]:
        start = self._offset
        parts = [self._take(self._number()) for _ in range(self._number())]
        expected = self._digest.digest()
        if self._take(len(expected)) != expected:
            raise self._damage(start)
        return parts

    def _number(self) -> int:
        content = self._take(_NUMBER.size)
        number: int = _NUMBER.unpack(content)[0]
        if content != _encoded(number):
            raise self._damage(self._offset - _NUMBER.size)
        return number

    def _take(self, length: int) -> bytes:
        content = self._file.read(length)
        self._digest.update(content)
        self._offset += len(content)
        if len(content) < length:
            raise self._refusal(f"is cut short: it ends at byte {self._offset:,}, before the end of the backup")
        return content

    def _damage(self, start: int) -> MalformedError:
        return self._refusal(f"is damaged: the checksum of bytes {start:,} to {self._offset:,} does not match")

    def _refusal(self, cause: str) -> MalformedError:
        return MalformedError(f"{self._name} {cause}; copy it again, or use another backup")
