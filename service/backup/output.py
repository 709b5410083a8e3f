"""A file that appears whole or not at all."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

from motecast.service.errors import InvalidError, MotecastError


@contextmanager
def written_atomically(path: Path, overwrite: bool) -> Iterator[IO[bytes]]:
    """Only its owner can read it, and it is on the disk before it has its name."""
    if path.exists() and not path.is_file():
        raise InvalidError(f"{path} is not a plain file; name one, or - for standard output")
    if path.exists() and not overwrite:
        raise InvalidError(f"{path} exists; choose another name, or pass --overwrite")
    target = path.resolve()
    try:
        descriptor, partial = tempfile.mkstemp(".partial", ".motecast-", target.parent)
        try:
            with os.fdopen(descriptor, "wb") as file:
                yield file
                file.flush()
                os.fsync(descriptor)
            Path(partial).replace(target)
        finally:
            Path(partial).unlink(missing_ok=True)
        folder = os.open(target.parent, os.O_RDONLY)
        os.fsync(folder)
        os.close(folder)
    except OSError as error:
        raise MotecastError(f"cannot write {path}: {error.strerror}") from None
