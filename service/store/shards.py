"""Spreading derived data over a few keys, so that no one key grows with the whole fleet."""

import zlib
from collections import defaultdict
from collections.abc import Iterable, Sequence


def by_shard(keys: Sequence[str], ids: Iterable[str]) -> dict[str, list[str]]:
    grouped = defaultdict[str, list[str]](list)
    for series_id in ids:
        grouped[keys[zlib.crc32(series_id.encode()) % len(keys)]].append(series_id)
    return grouped
