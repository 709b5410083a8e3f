"""Series as the first release stored them must open in every later one, whatever its model."""

import asyncio
from dataclasses import replace

import numpy as np
import pytest

from motecast.models.forecaster import State
from motecast.service.api.gauges import FleetGauges
from motecast.service.backup.commands import restore_from
from motecast.service.engine import fleet
from motecast.service.series.history import history_of
from motecast.service.series.record import Progress
from motecast.service.series.rows import NO_ROWS
from motecast.service.series.status import summary_of
from motecast.service.series.updating import Commit
from motecast.service.store.store import prepare
from tests.store.workers import as_json, delivery_of, forecast, synchronous, workers
from tests.store.write_format_1 import BACKUP, post, posted_then, restore
from tests.support import assert_same_forecast


async def assert_alike(engine, series_id, twin_id):
    histories = []
    for name in (series_id, twin_id):
        series, log = await engine.series_with_log(name)
        assert not series.is_damaged
        histories.append(as_json(history_of(series, log.rows)) | {"version": 0})
    assert histories[0] == histories[1]
    if series.definition.grid:
        one, other = [await forecast(engine, name) for name in (series_id, twin_id)]
        for target in one.get("targets", [""]):
            assert_same_forecast(*(each | each.get("targets", {}).get(target, {}) for each in (one, other)))


async def assert_all_open_and_go_on(engine, posted):
    """Each is held against a twin that is made now, from the rows that its state can still know of."""
    assert {series.id for series in (await engine.page("", None, 100))[0]} == set(posted)
    assert len((await fleet.worst_first(engine.store, "", "", "", 100))["series"]) == len(posted)
    assert b"motecast_redis_up 1" in await FleetGauges(engine).exposition()
    model = engine.catalogue.get("default")
    for series_id, each in posted.items():
        series, rows = await engine.series(series_id), each["rows"]
        assert summary_of(series)["declared"] == each["settings"]
        if series.definition.fingerprint != model.fingerprint:
            rows = rows[-series.tally.rows :]
        elif series.progress:
            size = len(model.start(series.definition.shape).buffer)
            assert len(series.progress.state.buffer) == size, "a new layout needs a new fingerprint"
        await post(engine, "twin", each["settings"], rows)
        await assert_alike(engine, series_id, "twin")
        step = rows[-1]["t"] - rows[-2]["t"] if len(rows) > 1 else 3600
        for name in (series_id, "twin"):
            assert (await engine.change(name, delivery_of([rows[-1] | {"t": rows[-1]["t"] + step}]))).accepted == 1
        await assert_alike(engine, series_id, "twin")
        await engine.delete("twin")


@synchronous
async def test_the_stored_series_open_and_go_on(redis, catalogue):
    async with workers(redis.url, catalogue) as (engine,):
        await assert_all_open_and_go_on(engine, restore(redis.client))


@synchronous
async def test_the_backed_up_series_are_restored_and_go_on(redis, catalogue):
    await asyncio.to_thread(restore_from, BACKUP, redis.url, (), replace=False)
    async with workers(redis.url, catalogue) as (engine,):
        await assert_all_open_and_go_on(engine, posted_then())


@pytest.mark.parametrize("words", [3, 20_001])
@synchronous
async def test_states_of_another_size_and_model_are_replayed_from_the_log(redis, catalogue, words):
    def foreign(progress):
        buffer = np.random.default_rng(0).integers(-(2**63), 2**63 - 1, words).view(np.float64)
        return progress and Progress(progress.carry, State(progress.state.shape, buffer))

    async with workers(redis.url, catalogue) as (engine,):
        posted = restore(redis.client)
        for series, log in await engine.store.load_with_logs(list(posted)):
            definition = replace(series.definition, fingerprint="another.0")
            after = series._replace(definition=definition, progress=foreign(series.progress), token=b"another!")
            commit = Commit(series, after, NO_ROWS, log._replace(snapshot=foreign(log.snapshot)))
            assert await engine.store.commit([prepare(commit)]) == [True]
        assert (await engine.drift("trimmed"))["chi"]
        assert (await engine.timeline("trimmed", "", 10))["t"]
        await assert_all_open_and_go_on(engine, posted)
