"""Results of long runs, kept in the folder MOTECAST_BENCH_CACHE if it is set."""

import json
import os
from collections.abc import Callable
from functools import cache
from pathlib import Path

from motecast.models.folders import write_atomically


@cache
def kept(key: str, compute: Callable[..., object], *arguments: object) -> object:
    if not (folder := os.environ.get("MOTECAST_BENCH_CACHE")):
        return compute(*arguments)
    path = Path(folder) / f"{'-'.join(map(str, (key, *arguments))).replace('/', '-')}.json"
    if not path.exists():
        write_atomically(path, json.dumps(compute(*arguments)).encode())
    return json.loads(path.read_text())
