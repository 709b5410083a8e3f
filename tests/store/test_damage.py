"""Damage to what is stored is found, mended from the log where it can be, and kept to its own series."""

import asyncio

import numpy as np
import pytest
import torch

from motecast.models.contrastive.loading import load_encoder
from motecast.service.api.gauges import FleetGauges
from motecast.service.engine import fleet
from motecast.service.errors import NotReadyError
from motecast.service.series.delivery import Receipt
from motecast.service.series.retention import BLOCK, KEPT_STEPS
from motecast.service.similarity.index import KEYS
from motecast.service.similarity.search import Search
from motecast.service.store.header import HEADER_BYTES
from motecast.service.store.ranking import RANKING_KEYS
from motecast.service.store.store import keys_of
from tests.store.workers import NEXT_DAY, VALUES, as_json, forecast, hours, logged, retried, synchronous, workers
from tests.support import assert_same_forecast

STATE, HASH, TAIL, _ = keys_of("hurt")
LENGTH = 3110  # so that it has a snapshot
TRIMMED = (LENGTH - KEPT_STEPS) // BLOCK * BLOCK


def flipped(content, at):
    return content[:at] + bytes([content[at] ^ 2]) + content[at:][1:]


def garbage(content):
    return np.random.default_rng(0).bytes(len(content))


def in_key(key, change):
    return lambda redis: redis.set(key, change(redis.get(key)))


def in_field(field, change):
    return lambda redis: redis.hset(HASH, field, change(redis.hget(HASH, field)))


def as_list(key):
    return lambda redis: redis.delete(key) and redis.lpush(key, "x")


TO_STATE = {
    "missing": lambda redis: redis.delete(STATE),
    "of another type": as_list(STATE),
    "garbage": in_key(STATE, garbage),
    "garbage after the magic": in_key(STATE, lambda state: state[:4] + garbage(state[4:])),
    "zeros": in_key(STATE, lambda state: bytes(len(state))),
    "too long": in_key(STATE, lambda state: state + b"x"),
    **{f"cut to {n}": in_key(STATE, lambda state, n=n: state[:n]) for n in (0, 11, HEADER_BYTES, 1001)},
    **{f"bit in byte {at}": in_key(STATE, lambda state, at=at: flipped(state, at)) for at in (0, 4, 9, 25, 999, -1)},
}
BEYOND_REPAIR = {
    "definition": in_field("definition", lambda content: flipped(content, -4)),
    "archive": in_field("archive", lambda content: content[:-9]),
    "tail": in_key(TAIL, lambda tail: flipped(tail, 20)),
    "missing tail": lambda redis: redis.delete(TAIL),
    "tail of another type": as_list(TAIL),
    "missing hash": lambda redis: redis.delete(HASH),
    "hash of another type": as_list(HASH),
    "tail and state": lambda redis: in_key(TAIL, garbage)(redis) and redis.delete(STATE),
}


@pytest.fixture(scope="module")
def healthy(standalone, catalogue):
    """The keys of two equal series."""

    async def write():
        async with workers(standalone.url, catalogue) as (engine,):
            for part in (hours(LENGTH - 5), hours(LENGTH - 5, LENGTH)):
                await engine.change_many([("hurt", part), ("whole", part)])

    standalone.client.flushall()
    asyncio.run(write())
    return {key: standalone.client.dump(key) for key in standalone.client.scan_iter()}


@pytest.fixture
def stored(redis, healthy):
    for key, content in healthy.items():
        redis.client.restore(key, 0, content)
    return redis


async def is_mended(engine):
    return not (await engine.series_with_log("hurt"))[0].is_damaged


@pytest.mark.parametrize("damage", TO_STATE)
@synchronous
async def test_a_damaged_state_is_rebuilt_by_a_read_and_by_a_write(stored, catalogue, damage):
    async with workers(stored.url, catalogue, 3) as (reader, writer, later):
        TO_STATE[damage](stored.client)
        assert_same_forecast(*map(as_json, await reader.ask_many(["hurt", "whole"], NEXT_DAY)))
        await retried(lambda: is_mended(reader))

        TO_STATE[damage](stored.client)
        writer.store.on_damage = lambda series_id: None  # the write itself must do it
        receipts = await writer.change_many([(name, hours(LENGTH, LENGTH + 1)) for name in ("hurt", "whole")])
        assert [receipt.accepted for receipt in receipts] == [1, 1]
        assert await is_mended(later)
        assert await logged(later, "hurt") == VALUES[TRIMMED : LENGTH + 1]
        assert_same_forecast(await forecast(later, "hurt"), await forecast(later, "whole"))


@synchronous
async def test_updates_from_a_cache_onto_a_damaged_state_are_not_lost(stored, catalogue):
    async with workers(stored.url, catalogue, 2) as (cached, other):
        await cached.series("hurt")
        TO_STATE["cut to 1001"](stored.client)
        await cached.change_many([(name, hours(LENGTH, LENGTH + 1)) for name in ("hurt", "whole")])
        assert_same_forecast(await forecast(other, "hurt"), await forecast(other, "whole"))


@pytest.mark.parametrize("length", [0, 1, 5])
@synchronous
async def test_a_young_series_is_rebuilt_too(redis, catalogue, length):
    async with workers(redis.url, catalogue, 2) as (one, other):
        await one.change("hurt", hours(length) if length else lambda draft, _: draft.configured({"lower": 0}))
        before = await one.series("hurt")
        redis.client.delete(STATE)
        assert (await other.series("hurt"))[:3] == before[:3]
        await retried(lambda: is_mended(other))


@pytest.mark.parametrize("has_state", [True, False])
@synchronous
async def test_without_its_snapshot_a_series_is_replayed_from_the_log_alone(stored, catalogue, has_state):
    in_field("snapshot", lambda content: flipped(content, 500))(stored.client)
    async with workers(stored.url, catalogue) as (engine,):
        await engine.change("short", hours(TRIMMED, LENGTH))
        if not has_state:
            stored.client.delete(STATE)
        await retried(lambda: is_mended(engine))
        assert_same_forecast(await forecast(engine, "hurt"), await forecast(engine, "whole" if has_state else "short"))
        assert await logged(engine, "hurt") == VALUES[TRIMMED:LENGTH]


@pytest.mark.parametrize("damage", BEYOND_REPAIR)
@synchronous
async def test_a_damaged_log_is_an_error_of_its_own_series_until_it_is_deleted(stored, catalogue, damage):
    BEYOND_REPAIR[damage](stored.client)
    async with workers(stored.url, catalogue) as (engine,):
        hurt, whole = await engine.change_many([(name, hours(LENGTH - 1, LENGTH + 1)) for name in ("hurt", "whole")])
        assert (type(hurt), whole.accepted) == (NotReadyError, 1)
        assert "is damaged; delete the series" in str(hurt)
        await engine.delete("hurt")
        assert (await engine.change("hurt", hours(3))).accepted == 3


@pytest.mark.parametrize("damage", ["missing hash", "hash of another type", "tail of another type"])
@synchronous
async def test_an_update_from_a_cache_is_not_acknowledged_without_a_log_to_go_in(stored, catalogue, damage):
    async with workers(stored.url, catalogue) as (engine,):
        await engine.page("", None, 2)
        BEYOND_REPAIR[damage](stored.client)
        outcomes = await engine.change_many([(name, hours(LENGTH, LENGTH + 1)) for name in ("hurt", "whole")])
        assert [type(outcome) for outcome in outcomes] == [NotReadyError, Receipt]


@pytest.mark.parametrize("damage", ["garbage", "of another type", "cut to 1001", "definition", "archive"])
@synchronous
async def test_views_of_the_fleet_outlive_damage_to_a_series_and_to_themselves(stored, catalogue, damage):
    (TO_STATE | BEYOND_REPAIR)[damage](stored.client)
    expected = {"whole"} if damage == "definition" else {"hurt", "whole"}
    async with workers(stored.url, catalogue) as (engine,):
        engine.store.on_damage = lambda series_id: None  # so that every view meets the damage
        for key in (*RANKING_KEYS, *KEYS):
            stored.client.hset(key, "other", b"garbage")
        assert {series.id for series in (await engine.page("", None, 5))[0]} == expected
        assert {row["id"] for row in (await fleet.worst_first(engine.store, "", "", "", 5))["series"]} == expected
        assert b'motecast_series_forecast{level="0.5",series="whole"' in await FleetGauges(engine).exposition()
        search = Search(engine.store, *load_encoder(None, torch.device("cpu")))
        similar = await search.similar(*await engine.series_with_log("whole"), 5)
        assert [series_id for series_id, _ in similar] == ([] if damage in BEYOND_REPAIR else ["hurt"])
