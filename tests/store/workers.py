"""Engines on a real Redis, and what the tests do with them."""

import asyncio
import functools
import time
from contextlib import asynccontextmanager, suppress

import numpy as np
import orjson

from motecast.service.api.observations import parse_rows
from motecast.service.engine.engine import Engine
from motecast.service.errors import UnavailableError
from motecast.service.series.answers import Forecast
from motecast.service.series.outlook import Question
from motecast.service.store.store import Store
from tests.support import HOUR, START, daily_cycle

VALUES = daily_cycle(4000, np.random.default_rng(0)).round(3).tolist()
NEXT_DAY = Question(24, Forecast())


@asynccontextmanager
async def workers(url, catalogue, count=1, **options):
    engines = [Engine(Store(url, **options), catalogue) for _ in range(count)]
    try:
        yield engines
    finally:
        for engine in engines:
            await engine.store.close()


def synchronous(test):
    """Runs an async test."""

    @functools.wraps(test)
    def run(*arguments, **options):
        asyncio.run(test(*arguments, **options))

    return run


def delivery_of(rows):
    return parse_rows({"observations": rows})[0]


def hours(*bounds):
    return delivery_of([{"t": START + HOUR * step, "y": VALUES[step]} for step in range(*bounds)])


def as_json(answer):
    return orjson.loads(orjson.dumps(answer, option=orjson.OPT_SERIALIZE_NUMPY, default=np.ndarray.tolist))


async def forecast(engine, series_id):
    return as_json(await engine.ask(series_id, NEXT_DAY))


async def logged(engine, series_id):
    return (await engine.series_with_log(series_id))[1].rows.values[:, 0].tolist()


async def retried(attempt, seconds=30):
    """The first true result, as a client gets it that sends its request again after a 503."""
    deadline = time.monotonic() + seconds
    while True:
        with suppress(UnavailableError):
            if result := await attempt():
                return result
        assert time.monotonic() < deadline
        await asyncio.sleep(0.05)
