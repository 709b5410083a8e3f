"""Several workers on one Redis, or on a cluster."""

import asyncio
from datetime import timedelta

import pytest
import torch
from redis.asyncio.connection import AbstractConnection

from motecast.models.contrastive.loading import load_encoder
from motecast.service.api.gauges import FleetGauges
from motecast.service.engine import fleet
from motecast.service.errors import TooLargeError, UnknownSeriesError
from motecast.service.series.delivery import Receipt
from motecast.service.similarity.refresher import sweep
from motecast.service.similarity.search import Search
from tests.store.workers import NEXT_DAY, VALUES, delivery_of, forecast, hours, logged, retried, synchronous, workers
from tests.support import HOUR, START, assert_same_forecast

IDS = sorted(["{a}", "}{", "a b", "ü" * 40, *(f"s{i}" for i in range(8))], key=str.encode)


def search_of(engine):
    return Search(engine.store, *load_encoder(None, torch.device("cpu")))


def calls_of(nodes, command):
    return [node.client.info("commandstats").get(f"cmdstat_{command}", {"calls": 0})["calls"] for node in nodes]


@synchronous
async def test_everything_works_from_any_node_and_after_a_flush_of_scripts(nodes, catalogue):
    async with workers(nodes[0].url, catalogue) as (one,), workers(nodes[-1].url, catalogue) as (other,):
        assert await one.admit(IDS, 5) == IDS[:5]
        for engine, part in ((one, hours(100)), (other, hours(100, 101)), (one, hours(101, 102))):
            receipts = await engine.change_many([(series_id, part) for series_id in IDS])
            assert {receipt.accepted for receipt in receipts} == {len(part.stamps)}
            for node in nodes:
                node.client.script_flush()
        assert all(node.client.dbsize() for node in nodes)
        await other.ping()
        assert await logged(other, "}{") == VALUES[:102]
        assert len({answer["t"][0] for answer in await other.ask_many(IDS, NEXT_DAY)}) == 1
        assert [series.id for series in (await other.page("", None, 100))[0]] == IDS

        await one.delete(IDS[0])
        assert await other.missing(IDS) == IDS[:1]
        assert await other.admit(["new", "newer"], 5) == ["new"]
        assert (await fleet.worst_first(other.store, "", "", "", 5))["counts"]["stale"] == len(IDS) - 1
        assert (await FleetGauges(other).exposition()).count(b'level="0.5"') == len(IDS) - 1
        similar = await search_of(other).similar(*await other.series_with_log("s0"), 50)
        assert {series_id for series_id, _ in similar} == set(IDS[1:]) - {"s0"}


@synchronous
async def test_a_batch_of_updates_is_one_round_trip_a_node(nodes, catalogue, monkeypatch):
    ports, send = [], AbstractConnection.send_packed_command

    def counted(connection, *arguments, **options):
        ports.append(connection.port)
        return send(connection, *arguments, **options)

    async with workers(nodes[0].url, catalogue) as (engine,):
        await engine.change_many([(series_id, hours(40)) for series_id in IDS])
        engine.store.ranking.write = lambda entries: asyncio.sleep(0)  # due now and then, by the clock
        for node in nodes:
            node.client.config_resetstat()
        monkeypatch.setattr(AbstractConnection, "send_packed_command", counted)
        await asyncio.gather(*(engine.change(series_id, hours(40, 41)) for series_id in IDS))
        assert sorted(ports) == sorted(node.port for node in nodes)
        assert sum(calls_of(nodes, "evalsha")) == (1 if len(nodes) == 1 else len(IDS))


@synchronous
async def test_a_hot_series_takes_every_event_of_many_writers(nodes, catalogue):
    events = [{"t": START + HOUR * (i // 6), "y": VALUES[i], "event_id": i} for i in range(144)]

    async def write(engine, own):
        return [(await engine.change("hot", delivery_of([event]))).accepted for event in own]

    async with workers(nodes[0].url, catalogue, 4) as engines:
        for name in ("hot", "quiet"):
            await engines[0].change(name, lambda draft, _: draft.configured({"freq": "1h", "aggregate": "sum"}))
        accepted = await asyncio.gather(*(write(engines[i % 4], events[i::12]) for i in range(12)))
        assert accepted == [[1] * 12] * 12
        await engines[0].change("quiet", delivery_of(events))
        assert await logged(engines[1], "hot") == VALUES[:144]
        assert_same_forecast(await forecast(engines[2], "hot"), await forecast(engines[3], "quiet"))


@synchronous
async def test_past_the_cap_only_new_series_are_refused(nodes, catalogue):
    async with workers(nodes[0].url, catalogue, 2, max_series=5) as (one, other):
        outcomes = await one.change_many([(series_id, hours(3)) for series_id in IDS[:7]])
        assert [type(outcome) for outcome in outcomes] == [Receipt] * 5 + [TooLargeError] * 2
        assert await other.admit(["new"], 1) == ["new"]
        with pytest.raises(TooLargeError, match=r"5 series.*--max-series"):
            await other.change("new", hours(3))
        assert await other.admit(["newer"], 1) == ["newer"]
        assert await other.store.ids("", None, 100) == IDS[:5]
        assert (await other.change(IDS[0], hours(3, 4))).accepted == 1
        await one.delete(IDS[1])
        assert (await other.change("new", hours(3))).accepted == 3


@synchronous
async def test_idle_series_expire_with_all_that_is_derived_from_them(nodes, catalogue):
    async with workers(nodes[0].url, catalogue) as (early,):
        await early.change_many([(series_id, hours(100)) for series_id in IDS])
        await early.change(IDS[0], hours(100, 101))
        await early.admit(IDS, 100)
        await search_of(early).refresh(IDS)
        async with workers(nodes[0].url, catalogue, 2, expire_after=timedelta(seconds=1)) as (one, _):
            steps = iter(range(101, 4000))

            async def only_the_live_one_is_left():
                await one.change("s0", hours(step := next(steps), step + 1))
                return await one.store.ids("", None, 100) == ["s0"]

            await retried(only_the_live_one_is_left)
        assert await logged(early, "s0") == VALUES[:100] + VALUES[101 : next(steps)]
        with pytest.raises(UnknownSeriesError):
            await early.series(IDS[0])
        await sweep(search := search_of(early))
        assert list(await early.store.ranking.read(IDS)) == ["s0"]
        assert (await search.index.count(), await search.index.outdated(IDS)) == (1, [])
        assert await early.admit(["new", "newer"], 2) == ["new"]
        assert {key.partition(b"}")[0] for node in nodes for key in node.client.keys("*{*")} == {b"motecast:{s0"}


@synchronous
async def test_a_series_that_is_written_as_it_expires_stays(redis, catalogue):
    async with workers(redis.url, catalogue) as (engine,):
        await engine.change("late", hours(3))
        (token,) = await engine.store.tokens(["late"])
        await engine.change("late", hours(3, 4))
        assert await engine.store.delete_unchanged({"late": token}) == []
        assert await logged(engine, "late") == VALUES[:4]
