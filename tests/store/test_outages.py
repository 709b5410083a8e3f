"""A Redis that is away, full, read-only, loading or slow, and one that comes back with older data."""

import asyncio
import signal
import time

import pytest
from redis.crc import key_slot

from bench.proxy import proxy_to
from bench.redises import SLOTS, redis_cluster, redis_server
from motecast.service.api.gauges import FleetGauges
from motecast.service.engine import fleet
from motecast.service.errors import UnavailableError
from motecast.service.series.delivery import Receipt
from motecast.service.store.link import DEADLINE_SECONDS
from motecast.service.store.store import keys_of
from tests.store.workers import VALUES, delivery_of, forecast, hours, logged, retried, synchronous, workers
from tests.support import START, assert_same_forecast

IDS = [f"s{i}" for i in range(12)]
ON_FIRST_NODE = [series_id for series_id in IDS if key_slot(keys_of(series_id)[0]) < SLOTS // 3]


async def refused(call, cause="not available"):
    with pytest.raises(UnavailableError, match=cause):
        await call


@pytest.mark.parametrize(
    ("option", "cause"), [("maxmemory", "memory is full"), ("min-replicas-to-write", "Not enough good replicas")]
)
@synchronous
async def test_a_node_that_refuses_writes_fails_the_ping_but_is_still_read(nodes, catalogue, option, cause):
    async with workers(nodes[-1].url, catalogue) as (engine,):
        await engine.change_many([(series_id, hours(40)) for series_id in IDS])
        stuck, doomed = ON_FIRST_NODE[:2]
        nodes[0].client.config_set(option, 1)
        try:
            await refused(engine.ping(), cause)
            await refused(engine.change(stuck, hours(40, 41)), cause)
            assert await logged(engine, stuck) == VALUES[:40]
            assert len((await fleet.worst_first(engine.store, "", "", "", 100))["series"]) == len(IDS)
            scrape = (await FleetGauges(engine).exposition()).decode()
            assert "motecast_redis_up 0.0" in scrape
            assert scrape.count("motecast_series_status{") == len(IDS)
            if option == "maxmemory":
                await engine.delete(doomed)
                assert await engine.store.take_turn(keys_of(doomed)[-1], 0.01)
                assert await engine.store.delete_unchanged({stuck: b"outdated"}) == []
                assert set(await engine.store.ids("", None, 100)) == set(IDS) - {doomed}
        finally:
            nodes[0].client.config_set(option, 0)
        await engine.ping()
        assert (await engine.change(stuck, hours(40, 41))).accepted == 1


@synchronous
async def test_a_frozen_node_costs_one_deadline_and_only_its_own_series(nodes, catalogue):
    frozen = ON_FIRST_NODE if len(nodes) > 1 else IDS
    async with workers(nodes[0].url, catalogue) as (engine,):
        await engine.change_many([(series_id, hours(40)) for series_id in IDS])
        nodes[0].process.send_signal(signal.SIGSTOP)
        try:
            started = time.monotonic()
            for step in range(40, 48):
                outcomes = await engine.change_many([(series_id, hours(step, step + 1)) for series_id in IDS])
                assert [type(each) for each in outcomes] == [UnavailableError if i in frozen else Receipt for i in IDS]
            await refused(engine.ping(), "no answer")
            await refused(forecast(engine, frozen[0]), "no answer")
            assert time.monotonic() - started < 6 * DEADLINE_SECONDS  # ten calls met the frozen node
        finally:
            nodes[0].process.send_signal(signal.SIGCONT)
        await retried(lambda: engine.change(frozen[0], hours(40, 48)))
        assert await logged(engine, frozen[0]) == VALUES[:48]


@pytest.mark.parametrize("share_waited", [0, 0.55])
@synchronous
async def test_a_worker_that_is_itself_held_up_does_not_blame_redis(redis, catalogue, share_waited):
    def hold_up_while_redis_answers():
        redis.process.send_signal(signal.SIGCONT)
        time.sleep((1.05 - share_waited) * DEADLINE_SECONDS)

    async with workers(redis.url, catalogue) as (engine,):
        await engine.change("s", hours(3))
        redis.process.send_signal(signal.SIGSTOP)
        try:
            asyncio.get_running_loop().call_later(share_waited * DEADLINE_SECONDS, hold_up_while_redis_answers)
            assert await logged(engine, "s") == VALUES[:3]
        finally:
            redis.process.send_signal(signal.SIGCONT)


@synchronous
async def test_a_worker_can_start_while_redis_is_away_or_loading(redis, catalogue):
    redis.client.mset({f"filler{i}": bytes(1000) for i in range(100)})
    redis.kill()
    async with workers(redis.url, catalogue) as (engine,):
        await refused(engine.change("s", hours(3)), "connecting")
        redis.start()
        assert (await engine.change("s", hours(3))).accepted == 3
        redis.client.config_set("key-load-delay", 10_000, "loading-process-events-interval-bytes", 1024)
        redis.client.config_set("rdbcompression", "no")
        reloading = asyncio.create_task(asyncio.to_thread(redis.client.execute_command, "DEBUG RELOAD"))
        causes = set()
        while not reloading.done():
            causes.add(str((await asyncio.gather(engine.ping(), return_exceptions=True))[0]))
            await asyncio.sleep(0.02)
        redis.client.config_set("key-load-delay", 0)
        assert any("loading" in cause for cause in causes)
        assert (await retried(lambda: engine.change("s", hours(3, 4)))).accepted == 1


@pytest.mark.parametrize("aggregate", ["sum", "mean"])
@synchronous
async def test_an_event_whose_commit_was_never_answered_counts_once(catalogue, aggregate):
    events = [{"t": START + 1800 * i, "y": VALUES[i], "event_id": f"e{i}"} for i in range(100)]
    with redis_server() as redis, proxy_to(redis.port) as proxy:
        async with workers(f"redis://127.0.0.1:{proxy.port}", catalogue) as (engine,):
            for name, count in (("cut", 97), ("quiet", 100)):
                await engine.change(name, lambda draft, _: draft.configured({"freq": "1h", "aggregate": aggregate}))
                await engine.change(name, delivery_of(events[:count]))
            proxy.swallows_replies = True
            sending = asyncio.create_task(refused(engine.change("cut", delivery_of(events[97:98]))))
            await retried(lambda: asyncio.to_thread(redis.client.exists, keys_of("cut")[2]))
            if aggregate == "mean":  # the other waits for the deadline
                proxy.cut()
            await sending
            proxy.swallows_replies = False
            proxy.cut()
            receipt = await retried(lambda: engine.change("cut", delivery_of(events[97:])))
            assert (receipt.accepted, receipt.duplicates) == (2, 1)
            assert_same_forecast(await forecast(engine, "cut"), await forecast(engine, "quiet"))


@synchronous
async def test_a_failover_to_a_replica_that_lags_is_followed_and_the_cache_is_not_believed(catalogue):
    with redis_server() as old, redis_server() as new, proxy_to(old.port) as name:
        async with workers(f"redis://127.0.0.1:{name.port}", catalogue, 2) as (writer, reader):
            await writer.change("s", hours(100))
            for key in old.client.scan_iter():
                new.client.restore(key, 0, old.client.dump(key))
            await writer.change("s", hours(100, 105))
            assert (await reader.series("s")).tally.rows == 105
            old.client.replicaof("127.0.0.1", new.port)
            name.target_port = new.port
            await refused(reader.ping(), "read only")
            assert (await reader.series("s")).tally.rows == 100
            await refused(writer.change("s", hours(105, 106)), "read only")
            assert (await writer.change("s", hours(105, 106))).accepted == 1
            assert (await writer.change("s", hours(106))).accepted == 5
            await writer.change("quiet", hours(106))
            assert_same_forecast(await forecast(reader, "s"), await forecast(reader, "quiet"))


@synchronous
async def test_a_cluster_is_followed_through_a_failover(catalogue):
    with redis_cluster(replicas=1, cluster_node_timeout=1000) as cluster:
        async with workers(cluster.url, catalogue) as (engine,):
            await engine.change_many([(series_id, hours(40)) for series_id in IDS])
            cluster.nodes[0].client.set(keys_of(ON_FIRST_NODE[0])[-1], "", px=1)
            assert cluster.nodes[0].client.wait(1, 4000) == 1
            cluster.nodes[0].kill()
            for series_id in IDS:
                await retried(lambda series_id=series_id: engine.change(series_id, hours(40, 41)))
                assert await retried(lambda series_id=series_id: logged(engine, series_id)) == VALUES[:41]
            await engine.ping()
