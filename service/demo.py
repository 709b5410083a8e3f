"""The demo: synthetic series that drift in different ways, posted to the service as any feed would be.

Each value is a function of its step, counted from the demo's start, so that all workers would post the same.
"""

import asyncio
import logging
import math
import time
import zlib
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from functools import lru_cache
from typing import Any, NamedTuple

import httpx
import numpy as np
from fastapi import FastAPI
from redis import RedisError

from motecast.service.background import in_background
from motecast.service.keys import Keys
from motecast.service.store.store import Store

STEP_SECONDS = 2
HISTORY = 480  # steps before the start
_CYCLE = 60 // STEP_SECONDS
_REGIME = 200  # steps until a change is undone, and as many until it returns, so that the demo never settles
_START_KEY, _POSTED_KEY = "motecast:demo:start", "motecast:demo:posted"

Row = dict[str, Any]


@lru_cache(maxsize=1024)
def _noise(stream: str, step: int) -> float:
    return float(np.random.default_rng([zlib.crc32(stream.encode()), step % 2**32]).standard_normal())


def _wave(step: int) -> float:
    return math.sin(2 * math.pi * step / _CYCLE)


def _has_changed(step: int, onset: int) -> bool:
    return step >= onset and (step - onset) // _REGIME % 2 == 0


def _level_shift(step: int) -> Row:
    return {"y": 120 + 38 * _has_changed(step, -24) + 16 * _wave(step) + 4 * _noise("level", step)}


def _tripled_noise(step: int) -> Row:
    return {"y": 80 + (9 if _has_changed(step, -36) else 3) * _noise("noise", step)}


def _changed_dynamics(step: int) -> Row:
    departure = 0.0
    for past in range(step - 40, step + 1):  # what came before has died away
        departure = (-0.7 if _has_changed(past, -50) else 0.7) * departure + _noise("dynamics", past)
    return {"y": 50 + 2 * departure}


def _fading_promotion(step: int) -> Row:
    is_promoted = _noise("promotion", step // 3) > 0.5
    effect = 6 + 34 * float(np.mean([not _has_changed(step - lag, -70) for lag in range(20)]))
    return {"y": 100 + effect * is_promoted + 8 * _wave(step) + 3 * _noise("sales", step), "x": {"promo": is_promoted}}


def _stable(step: int) -> Row:
    return {"y": 300 + 60 * _wave(step) + 20 * _wave(2 * step) + 7 * _noise("stable", step)}


def _lone_spike(step: int) -> Row:
    return {"y": 20 + 14 * (step >= -12 and (step + 12) % _REGIME == 0) + _noise("spike", step)}


def _two_targets(step: int) -> Row:
    shared = 10 * _wave(step) + 2 * _noise("shops", step)
    return {"y": {"north": 90 + shared + 2 * _noise("north", step), "south": 60 + shared + _noise("south", step)}}


def _gauge(step: int) -> Row:
    return {"y": 21 + 1.5 * _wave(step) + 0.3 * _noise("gauge", step)}


class Feed(NamedTuple):
    row_at: Callable[[int], Row]
    steps: range = range(-HISTORY, 2**62)


FEEDS = {
    "orders.level-shift": Feed(_level_shift),
    "latency.noise-triples": Feed(_tripled_noise),
    "pressure.dynamics-change": Feed(_changed_dynamics),
    "sales.promotion-fades": Feed(_fading_promotion),
    "traffic.stable": Feed(_stable),
    "queue.lone-spike": Feed(_lone_spike),
    "shops.two-targets": Feed(_two_targets),
    "sensor.stopped": Feed(_gauge, range(-HISTORY, -90)),
    "thermostat.young": Feed(_gauge, range(-8 * _CYCLE, 2**62, _CYCLE)),
}


def _clock_step() -> int:
    return int(time.time() // STEP_SECONDS)


async def _post_due(client: httpx.AsyncClient, store: Store, start: int) -> None:
    """Of several workers, the first to reach a step claims it, and any steps that were missed before it."""
    newest = _clock_step() - start
    posted = await store.redis.set(_POSTED_KEY, newest, get=True)
    due = range(max(int(posted) + 1, newest - HISTORY) if posted else -HISTORY, newest + 1)
    for series_id, feed in FEEDS.items():
        if rows := [{"t": (start + step) * STEP_SECONDS} | feed.row_at(step) for step in due if step in feed.steps]:
            (await client.post(f"/v1/series/{series_id}/observations", json={"observations": rows})).raise_for_status()


async def _keep_posting(client: httpx.AsyncClient, store: Store, start: int) -> None:
    while True:
        await asyncio.sleep(STEP_SECONDS - time.time() % STEP_SECONDS)
        try:
            await _post_due(client, store, start)
        except (RedisError, httpx.HTTPError) as error:
            logging.getLogger(__name__).warning("The demo missed a step: %s", error)


@asynccontextmanager
async def streaming_demo(app: FastAPI, store: Store, keys: Keys) -> AsyncIterator[None]:
    """Post the history, and then a point each step. No socket is used, so any --host and --port will do."""
    await store.redis.set(_START_KEY, _clock_step(), nx=True)
    start = int(await store.redis.get(_START_KEY) or 0)
    headers = {"Authorization": f"Bearer {keys.api_key.get_secret_value()}"} if keys.api_key else {}
    transport = httpx.ASGITransport(app)
    async with httpx.AsyncClient(transport=transport, base_url="http://localhost", headers=headers) as client:
        # Left to the calendar, they would also have an hour's and a day's cycle, which the history is too short for.
        for series_id in FEEDS:
            (await client.put(f"/v1/series/{series_id}", json={"cycles": [_CYCLE]})).raise_for_status()
        await _post_due(client, store, start)
        async with in_background(_keep_posting(client, store, start)):
            yield
