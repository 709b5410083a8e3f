"""What is written to Redis: atomic, versioned and bounded."""

import asyncio

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from redis import Redis

from bench.fleets import bytes_of
from motecast.service.api.observations import parse_rows
from motecast.service.engine.engine import Engine
from motecast.service.series.planning import plan_with_log
from motecast.service.series.retention import BLOCK, KEPT_STEPS
from motecast.service.series.updating import carry_out
from motecast.service.store import codec
from motecast.service.store.embedded import embedded_redis
from motecast.service.store.header import FORMAT
from motecast.service.store.store import Store, keys_of, prepare
from tests.support import HOUR, MINUTE, START, daily_cycle


@pytest.fixture(scope="module")
def redis_url(tmp_path_factory):
    with embedded_redis(tmp_path_factory.mktemp("store")) as url:
        yield url


@pytest.fixture
def servers_redis(server, data_folder):
    with Redis(unix_socket_path=str(data_folder / "redis.sock")) as redis:
        yield redis


@settings(derandomize=True, deadline=None)
@given(st.dictionaries(st.integers(0, 199), st.integers(-5, 5)))
def test_a_patch_turns_the_old_state_into_the_new(changes):
    new = np.zeros(200, np.int64)
    new[list(changes)] = list(changes.values())
    patched, patch = bytearray(1605), codec.patch_between(np.zeros(200), new.view(np.float64), b"front")
    while patch:
        offset, length = np.frombuffer(patch[:8], "<u4")
        patched[offset : offset + length], patch = patch[8 : 8 + length], patch[8 + length :]
    assert patched == b"front" + new.tobytes()


def test_of_two_writes_from_one_version_only_the_first_is_stored(redis_url, catalogue):
    async def race():
        store = Store(redis_url)

        async def write_of(hours, value):
            (found,) = await store.load_with_logs(["raced"])
            delivery, _ = parse_rows({"observations": [{"t": START + HOUR * hour, "y": value} for hour in hours]})
            return prepare(*carry_out([plan_with_log(*found, [delivery], catalogue, 0)], 1))

        await store.commit([await write_of(range(5), 1.0)])
        first, second = await write_of([5], 2.0), await write_of([5], 3.0)
        results = [await store.commit([write]) for write in (first, second, first)]
        ((_, log),) = await store.load_with_logs(["raced"])
        await store.close()
        return results, log.rows.values.ravel().tolist()

    # The third is the first one resent, as after a timeout.
    assert asyncio.run(race()) == ([[True], [False], [True]], [1, 1, 1, 1, 1, 2])


def test_a_series_takes_no_more_room_at_100_000_points_than_at_10_000(series, servers_redis):
    values, sizes = daily_cycle(100_000, np.random.default_rng(0)), []
    for start, end in ((0, 10_000), (10_000, 100_000)):
        series.post(values[start:end], first=start - 100_000)
        sizes.append(bytes_of(servers_redis, series.id))
        assert KEPT_STEPS <= series.summary()["kept_rows"] < KEPT_STEPS + BLOCK
    assert series.summary()["steps"] == 100_000
    assert sizes[1] < 1.2 * sizes[0]


def test_an_hourly_series_takes_under_64_kb_at_its_fullest(series, servers_redis):
    settled = 2 * KEPT_STEPS
    values = np.random.default_rng(0).standard_normal(settled + BLOCK - 1)
    series.post(values[:settled])
    for i in range(settled, len(values)):  # one at a time, since Redis keeps spare room after an append
        series.post([values[i]], first=i)
    assert series.summary()["kept_rows"] == KEPT_STEPS + BLOCK - 1
    assert 8 * KEPT_STEPS < bytes_of(servers_redis, series.id) < 64_000


@pytest.mark.parametrize("step", [HOUR, 5 * MINUTE, MINUTE])
def test_an_update_writes_under_6_kb_on_average(series, servers_redis, step):
    values = daily_cycle(12_000 + BLOCK, np.random.default_rng(0))
    series.post(values[:12_000], step=step)
    before = servers_redis.info("persistence")["aof_current_size"]
    for i in range(12_000, len(values)):
        series.post([values[i]], first=i, step=step)
    assert 1000 < (servers_redis.info("persistence")["aof_current_size"] - before) / BLOCK < 6000


def test_a_later_format_is_refused_and_left_alone(series, servers_redis):
    series.post([1, 2, 3])
    state_key = keys_of(series.id)[0]
    servers_redis.setrange(state_key, 4, (FORMAT + 1).to_bytes(4, "little") + b"newtoken")
    stored = servers_redis.get(state_key)
    assert "format 2" in series.forecast(status=409)["detail"]
    assert "format 2" in series.post([4], first=3, status=409)["detail"]
    assert servers_redis.get(state_key) == stored


def test_a_backfill_gets_through_while_another_worker_takes_live_updates(redis_url, catalogue):
    def delivery(steps):
        return parse_rows({"observations": [{"t": START + HOUR * step, "y": step % 24} for step in steps]})[0]

    async def contend():
        importer, feeder = (Engine(Store(redis_url), catalogue) for _ in range(2))
        await feeder.change("contended", delivery([0, 1]))
        backfill, live = asyncio.create_task(importer.change("contended", delivery(range(-15_000, 0)))), 2
        while not backfill.done():
            assert (await feeder.change("contended", delivery([live]))).accepted == 1
            live += 1
            await asyncio.sleep(0.01)
        series = await importer.series("contended")
        for engine in (importer, feeder):
            await engine.store.close()
        return backfill.result().accepted, series.definition.trimmed_steps + series.tally.steps - live

    assert asyncio.run(contend()) == (15_000, 15_000)
