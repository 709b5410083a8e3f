"""Writes format_1.zip: the raw keys of a few varied series, and what was posted to them. And their backup.

    python -m tests.store.write_format_1

Every later release must open those files, so they are never written again once format 1 is released.
"""

import asyncio
import json
import zipfile
from pathlib import Path

import torch

from bench.redises import redis_server
from motecast.service.backup.commands import back_up
from motecast.service.catalogue import Catalogue
from tests.store.workers import VALUES, delivery_of, workers
from tests.support import DAY, HOUR, MINUTE, START

FIXTURE = Path(__file__).with_name("format_1.zip")
BACKUP = FIXTURE.with_suffix(".backup")


def _rows(count, step, row_at):
    return [{"t": START + step * i} | row_at(i, VALUES[i]) for i in range(count)]


def _shop_day(i, value):
    covariates = {"price": 5 + i % 4, "weather": ("sun", "rain", "snow")[i % 3]}
    return {"y": {"cups": round(value), "cakes": round(value / 3)}, "x": covariates}


POSTED = {
    "trimmed": {"settings": {}, "rows": _rows(3110, HOUR, lambda i, y: {"y": None if i % 500 == 7 else y})},
    "café/{shop} with a long id": {"settings": {"lower": 0, "holidays": "US"}, "rows": _rows(120, DAY, _shop_day)},
    "sales": {
        "settings": {"freq": "h", "aggregate": "sum", "gaps": "zero", "timezone": "Europe/Paris"},
        "rows": _rows(200, 20 * MINUTE, lambda i, y: {"y": y, "event_id": f"order-{i}"}),
    },
    "counter": {"settings": {"kind": "counter"}, "rows": _rows(90, HOUR, lambda i, y: {"y": 500 * (i % 60) + y})},
    "lone": {"settings": {"alert_above": 200}, "rows": _rows(1, HOUR, lambda i, y: {"y": y})},
}


async def post(engine, series_id, settings, rows):
    """The last rows go apart, so that they lie in the tail of the log."""
    await engine.change(series_id, lambda draft, _: draft.configured(settings))
    for part in filter(None, (rows[:-3], rows[-3:])):
        await engine.change(series_id, delivery_of(part))


def _values_of(redis, key):
    """By field, or by member of an index. A string has the one field ''."""
    kind = redis.type(key).decode()
    if kind == "hash":
        return kind, redis.hgetall(key)
    return kind, dict.fromkeys(redis.zrange(key, 0, -1), b"") if kind == "zset" else {b"": redis.get(key)}


def posted_then():
    with zipfile.ZipFile(FIXTURE) as archive:
        return json.loads(archive.read("posted.json"))


def restore(redis):
    """Put the fixture's keys into a Redis, and return what was posted."""
    with zipfile.ZipFile(FIXTURE) as archive:
        for number, (key, kind, field) in enumerate(json.loads(archive.read("keys.json"))):
            content = archive.read(f"values/{number}")
            commands = {"string": ("SET", key, content), "hash": ("HSET", key, field, content)}
            redis.execute_command(*commands.get(kind, ("ZADD", key, 0, field)))
    return posted_then()


async def _write():
    with redis_server() as redis, zipfile.ZipFile(FIXTURE, "w", zipfile.ZIP_DEFLATED) as archive:
        async with workers(redis.url, Catalogue(torch.device("cpu"))) as (engine,):
            for series_id, posted in POSTED.items():
                await post(engine, series_id, **posted)
        entries = []
        for key in sorted(redis.client.scan_iter()):
            kind, values = _values_of(redis.client, key)
            for field, content in values.items():
                archive.writestr(f"values/{len(entries)}", content)
                entries.append((key.decode(), kind, field.decode()))
        archive.writestr("keys.json", json.dumps(entries))
        archive.writestr("posted.json", json.dumps(POSTED))
        await asyncio.to_thread(back_up, redis.url, BACKUP, overwrite=True)


if __name__ == "__main__":
    asyncio.run(_write())
