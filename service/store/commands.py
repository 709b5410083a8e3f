"""Redis commands as plain tuples, and the Lua scripts beside this file as commands."""

import hashlib
from collections.abc import Sequence
from importlib.resources import files
from typing import Any

Command = tuple[Any, ...]

_TEXTS: dict[str, bytes] = {}  # by digest


def _source(name: str) -> bytes:
    return files(__package__).joinpath(f"{name}.lua").read_bytes()


class Script:
    def __init__(self, name: str) -> None:
        text = _source(name).replace(b"--#include token\n", _source("token"))
        self._digest = hashlib.sha1(text, usedforsecurity=False).hexdigest()
        _TEXTS[self._digest] = text

    def call(self, keys: Sequence[Any], arguments: Sequence[Any] = ()) -> Command:
        return "EVALSHA", self._digest, len(keys), *keys, *arguments


def key_of(command: Command) -> Any:
    """The key that decides which node of a cluster takes the command."""
    return command[3 if command[0] == "EVALSHA" else 1]


def with_text(call: Command) -> Command:
    """A script's call for a Redis that does not know the script."""
    return "EVAL", _TEXTS[call[1]], *call[2:]
